// Package backend is the boundary between solvers and devices: the narrow interface that the cpu and gpu
// packages implement, and the packed forms in which they take rows.
//
// A device keeps data and does arithmetic. Policy (what to select, when to shrink, when to stop)
// belongs to the solver, which never asks which device it has.
package backend

import (
	"context"

	"gputrain/kernels"
	"gputrain/matrix"
)

// Device is a processor that kernel machines train and predict on. It is safe for concurrent use.
type Device interface {
	// Name is the device as users write it: "cpu" or "gpu:0".
	Name() string
	// Open makes the rows of a space resident. Caches of kernel values, over the lanes of a plan,
	// stay within cacheBytes; 0 leaves the size to the device.
	Open(ctx context.Context, space *Space, cacheBytes int64) (Gram, error)
	Close() error
}

// Precision is the floating-point width in which kernel values are computed.
type Precision uint8

// The precisions. Sums of kernel values are kept in float64 under both.
const (
	// Single computes kernel values in float32. It may overflow, or lose digits to cancellation.
	Single Precision = iota
	// Double computes them in float64. On a dense space it takes a radial kernel's distances from
	// differences, so that they are accurate however far the rows lie from their centre.
	Double
)

// Arithmetic says how to compute kernel values. The kernel has the kind and degree of the space's
// own; its other parameters are free, so that a search over them shares one upload.
type Arithmetic struct {
	Kernel    kernels.Kernel
	Precision Precision
}

// Gram stands for the kernel matrix K of a space's rows. It is safe for concurrent use.
type Gram interface {
	// Plan says how this device is best kept busy by so many problems of up to so many rows.
	Plan(problems, rows int) Plan
	// NewLane opens one of the lanes of a plan.
	NewLane(plan Plan) (Lane, error)
	// Expand evaluates weighted sums of the resident rows' kernel functions at other rows:
	// out[q·outputs + o] = Σᵢ weights[o][i]·K(queries[q], row i), with outputs = weights.Rows().
	// Columns of the queries that the space lacks count in a radial kernel's distance.
	Expand(ctx context.Context, arithmetic Arithmetic, queries, weights *matrix.Matrix, out []float64) error
	// Entries is the number of kernel values computed so far.
	Entries() int64
	// Close frees the rows. Lanes must be closed first.
	Close() error
}

// KernelFunctionCost is about what a kernel function and the sum that follows it take, counted in the
// multiply-adds of a dense product. It is the number of instructions for RBF, on either device.
const KernelFunctionCost = 16

// Plan is a device's advice on how to spread problems over it.
type Plan struct {
	Lanes      int // lanes to run at once, each from its own goroutine
	Slots      int // problems that each lane holds and steps together
	WorkingSet int // the most rows that one Block may have, but see WholeRows
	Rows       int // of the largest problem, if the device sizes its buffers by that
	// ReviewCost is about how many kernel values a lane computes in the time that the host takes to read
	// one row's gradient and judge it. It sets how often shrinking pays.
	ReviewCost int
	// WholeRows is the most rows whose whole kernel matrix a slot has room for in float32, or 0 if values are too
	// cheap to keep. In that precision, a Block and an Update may have so many rows, whatever the WorkingSet.
	WholeRows int
	// Caches says that a Block may be read from cached values, which is quickest if its positions rise.
	Caches bool
}

// Lane is one queue of work on a device: a stream on a GPU, a worker on the CPU. It holds a problem
// in each of its slots: a list of active rows, with a gradient and priority shifts for each.
//
// Each call takes at most one request for a slot (Sum takes any number), has read its inputs when it
// returns, and has then filled its outputs. A lane belongs to one goroutine at a time. After an
// error, a cancelled context included, it can only be closed.
type Lane interface {
	Load(ctx context.Context, requests []*Load) error
	Select(ctx context.Context, requests []*Selection) error
	Block(ctx context.Context, requests []*Block) error
	Update(ctx context.Context, requests []*Update) error
	Read(ctx context.Context, requests []*Read) error
	Sum(ctx context.Context, requests []*Sum) error
	Close() error
}

// MaxQueues is the largest number of queues in a problem.
const MaxQueues = 4

// Load puts a problem into a slot, in place of whatever was there. A solver shrinks a problem by
// loading fewer of its rows; a device may keep cached kernel values for the rows that stay.
//
// A problem ranks its rows in 2 or 4 queues. A row's priority in queue k is QueueSign(k)·gradient +
// Shifts[k][position], in float64. A shift of −∞ keeps the row out of that queue.
type Load struct {
	Slot       int
	Arithmetic Arithmetic
	Rows       []int32 // at least one row of the space, without repeats; a position is an index into it
	Gradient   []float64
	Shifts     [][]float32
}

// QueueSign is +1 for the even queues, which rank rows whose coefficient can rise, and −1 for the
// odd ones, which rank those whose coefficient can fall.
func QueueSign(queue int) float64 { return float64(1 - 2*(queue&1)) }

// Candidate is a row that a Selection found.
type Candidate struct {
	Position int32
	Gradient float64
}

// Selection finds the rows of highest priority in each queue.
type Selection struct {
	Slot  int
	Count int // from 1 to the plan's WorkingSet

	// Top[k] receives the Count best rows of queue k, or all of them if it has fewer, in any order.
	// Priorities may be compared after rounding priority − QueueSign(k)·Centre to float32. Ties fall
	// either way, but the same way on every run. Rows whose priority is NaN are left out.
	Top    [MaxQueues][]Candidate
	Centre float64
}

// Block computes the kernel matrix of a working set, and reads its gradient.
type Block struct {
	Slot      int
	Positions []int32 // without repeats

	// Outputs. They belong to the lane, and hold until its next Block call. The one of Singles and
	// Doubles that matches the slot's precision has len(Positions) rows, Stride apart. Stride is a
	// multiple of BlockAlignment, and the padding at the end of each row may hold anything.
	Singles  []float32
	Doubles  []float64
	Stride   int
	Gradient []float64
}

// BlockAlignment is the number of elements that a Block's rows are padded to a multiple of.
const BlockAlignment = 64

// Update applies a change of coefficients: gradient −= K(active rows, changed rows)·Steps. It also
// sets the changed rows' shifts.
type Update struct {
	Slot      int
	Positions []int32     // the changed rows, without repeats; at most as many as a Block may have, maybe none
	Steps     []float64   // by changed row
	Shifts    [][]float32 // by queue, then by changed row
}

// Read copies a slot's gradient into Gradient, which has the length of the slot's rows.
type Read struct {
	Slot     int
	Gradient []float64
}

// Sum sets Out = K(Targets, Sources)·Weights for any rows of the space, and touches no slot. Either
// list may be empty, or as long as the space.
type Sum struct {
	Arithmetic Arithmetic
	Targets    []int32
	Sources    []int32
	Weights    []float64
	Out        []float64
}

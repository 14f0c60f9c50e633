package backend

import (
	"context"
	"math"

	"gorgonia.org/tensor"

	"gputrain/graph"
)

// Descender is a processor that linear models train on by gradient steps. It computes in float32, and
// is safe for concurrent use.
type Descender interface {
	// Hold makes examples resident, for any number of descents. They must not change until it is closed.
	Hold(ctx context.Context, examples *Examples) (Held, error)
	NewDescent(ctx context.Context, objective *Objective) (Descent, error)
}

// Held stands for resident examples.
type Held interface {
	Close() error
}

// Sizes that Examples are padded to.
const (
	ColumnGroup = 16 // The number of columns is a multiple of this,
	EntryGroup  = 4  // and the number of entries in a sparse row of this.
)

// Examples are at least one row, packed for descent. An intercept is a column like any other.
type Examples struct {
	Rows, Columns int
	Used          int // The columns from here on are padding, and hold zeros.

	// Dense is a float32 tensor of Rows by Columns, or nil if the rows are sparse. Row i is then
	// Entries[Start[i]:Start[i+1]], in any order and with no column twice.
	Dense   *tensor.Dense
	Entries []Entry
	Start   []int

	// Targets holds each row's target, or its class where a model has several outputs.
	Targets []float32
	Weights []float32 // of the rows' losses; nil for all 1
}

// Entry is a value of a sparse row.
type Entry struct {
	Column int32
	Value  float32
}

// RowCost returns the mean number of values in a row.
func (e *Examples) RowCost() int {
	if e.Dense != nil {
		return e.Columns
	}
	return max(1, len(e.Entries)/e.Rows)
}

// Objective is what a descent minimises. It trains a model for each λ, all in the same passes.
//
// Weights and gradients are flat: model by model, output by output, with Columns values each.
type Objective struct {
	Loss    graph.Loss
	Lowered graph.LoweredLoss
	Epsilon float64
	Penalty graph.LoweredPenalty
	Lambdas []float64
	Outputs int // of one model
	Columns int
	Sparse  bool // the form of all examples
	// Units has a positive number for each of the leading columns, which are the penalised ones. The
	// penalty applies to weight·unit. Under Penalty.Norm, all units are the same.
	Units []float64
}

// AllOutputs returns the number of outputs over all models.
func (o *Objective) AllOutputs() int { return len(o.Lambdas) * o.Outputs }

// Descent holds the weights of an objective on a device. It belongs to one goroutine at a time. A
// cancelled call leaves it in order, with some whole steps taken; after another error it can only be
// closed. The same calls give the same results on every run.
type Descent interface {
	// Measure passes once over all rows. It does not disturb the descent's weights.
	Measure(ctx context.Context, rows Held, m *Measure) error
	// Start sets the weights, the drift and the trend, and empties the average. Nil stands for zeros.
	Start(weights, drift, trend []float64) error
	// Step takes many steps.
	Step(ctx context.Context, rows Held, s *Steps) error
	// Read fills weights, unless that is nil, and adds to sum all that joined the average since the last
	// Start or Read.
	Read(weights, sum []float64) error
	Close() error
}

// Measure sums the loss, and its gradient, over rows.
type Measure struct {
	Weights  []float64
	Losses   []float64 // Each model's sum is added here.
	Gradient []float64 // The sum is added here, unless this is nil.
	// Anchor keeps each row's derivatives for anchored steps over the same rows. It needs a Gradient.
	Anchor bool
}

// Steps is a run of Count steps. Step t, from 0, takes Batch rows of the order from place t·Batch on,
// and subtracts Rate(t) times the mean gradient of their losses. If it is Anchored, each row's kept
// derivatives are first taken off its present ones.
//
// What touches every weight is done only in each Period-th step and in the last, and then for the sum A
// of the rates since it was last done; for dense rows, Period is 1. Such a step also subtracts A·(drift +
// λ·the gradient of the penalty's smooth part), at the weights that it began with. It then takes the
// proximal step of size A·λ. Last, if t ≥ AverageFrom, the weights join the average once for each step
// since the last such.
//
// Anchored steps foresee what is put off: they score their rows at weights − A·trend, with A the sum of
// the rates that are waiting. The penalty's gradient is taken there too, since the weights themselves hold
// steps that only the waiting drift will cancel.
type Steps struct {
	Order        Order
	Count, Batch int
	Period       int
	Schedule     Schedule
	Anchored     bool
	AverageFrom  int
}

// Settles returns 0, or if step t touches every weight, the number of steps that it does so for.
func (s *Steps) Settles(t int) int {
	if s.Period == 1 {
		return 1
	}
	if due := t%s.Period + 1; due == s.Period || t == s.Count-1 {
		return due
	}
	return 0
}

// Averaged returns how many times the weights join the average.
func (s *Steps) Averaged() int {
	if s.AverageFrom >= s.Count {
		return 0
	}
	return s.Count - s.AverageFrom/s.Period*s.Period
}

// Schedule gives step i, from 1, the rate First / (1 + Decay·i^Power).
type Schedule struct {
	First, Decay, Power float64
	Done                int // steps before this run
}

// Rate returns the rate of step t of a run, from 0.
func (s *Schedule) Rate(t int) float64 {
	i := float64(s.Done + t + 1)
	switch {
	case s.Decay == 0:
		return s.First
	case s.Power != 1:
		i = math.Exp(s.Power * math.Log(i))
	}
	return s.First / (1 + s.Decay*i)
}

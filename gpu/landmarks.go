//go:build gpu

package gpu

import (
	"context"
	"errors"
	"fmt"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/matrix"
)

// maxLandmarks keeps the grids within their limits. The matrices of so many would fit no device.
const maxLandmarks = 1 << 19

// landmarks implements backend.Landmarks. They are the rows of a gram, whose tasks compute all kernel values.
type landmarks struct {
	*gram
	kernel kernels.Kernel
	points *points
	every  []int32 // landmark
	outer  *cuda.Module
}

func (d *device) OpenLandmarks(ctx context.Context, space *backend.Space, a backend.Arithmetic) (backend.Landmarks, error) {
	switch {
	case space.Table:
		return nil, errors.New("the rows of a table cannot be landmarks")
	case space.Singles.Count > maxLandmarks:
		return nil, d.named(fmt.Errorf("the model has more than %d landmarks", maxLandmarks))
	}
	opened, err := d.Open(ctx, space, 0)
	if err != nil {
		return nil, err
	}
	l := &landmarks{gram: opened.(*gram), kernel: a.Kernel, every: buffer.Sequence(space.Singles.Count)}
	l.outer, err = d.module(source.OuterProducts(a.Precision == backend.Double))
	if err == nil {
		l.points, err = l.pointsFor(ctx, a.Precision, l.every)
	}
	if err != nil {
		_ = l.free() // The first failure is the one to report.
		return nil, d.named(err)
	}
	return l, nil
}

// heldPoints implements backend.Held for landmarks. The rows live on the device if they take at most two thirds of
// its free memory. Otherwise they are pinned on the host, and cross the bus as they are needed.
type heldPoints struct {
	points
	device   *device
	examples source.Examples // with targets and weights alone
}

func (l *landmarks) Hold(ctx context.Context, e *backend.LandmarkExamples) (_ backend.Held, err error) {
	d, count := l.device, e.Rows.Rows()
	if count > maxSide {
		return nil, d.named(fmt.Errorf("the data has more than %d rows", maxSide))
	}
	h := &heldPoints{points: *l.points, device: d, examples: source.Examples{Rows: count}}
	h.rows, h.uploaded = source.Rows{Count: count}, nil
	pack := packedArrays[float32]
	if h.Doubles {
		pack = packedArrays[float64]
	}
	arrays, err := pack(ctx, l.gram, &h.points, e.Rows)
	if err != nil {
		return nil, err
	}
	arrays = append(arrays, plainArray(&h.examples.Targets, e.Targets))
	if e.Weights != nil {
		arrays = append(arrays, plainArray(&h.examples.Factors, e.Weights))
	}
	h.memory, h.resident, err = d.place(ctx, arrays, 2.0/3)
	if err != nil {
		return nil, d.named(err)
	}
	return h, nil
}

// packedArrays packs a matrix, and lists the arrays that make it the rows of p.
func packedArrays[T matrix.Float](ctx context.Context, g *gram, p *points, rows *matrix.Matrix) ([]array, error) {
	packed, err := backend.PackMatrix[T](ctx, g.device.pool, g.space, rows)
	if err != nil {
		return nil, err
	}
	return queryArrays(g, p, packed, &p.rows), nil
}

func (h *heldPoints) Close() error {
	memory := h.memory
	h.memory = nil
	return h.device.named(h.device.cuda.Free(memory...))
}

// features returns the task K(listed rows, landmarks), yet to be given an output.
func (l *landmarks) features(h *heldPoints, list cuda.Pointer, count int) task {
	t := l.newTask(l.points, l.kernel, h.listed(list, count), l.every, 0)
	if !h.resident {
		t.points = &h.points
	}
	return t
}

// run queues a task, behind all earlier work of the batch. It is not cancelled, since that would end the stream.
func (b *launchBatch) run(t task) {
	b.add(context.Background(), t)
	b.flush()
}

// roomFor returns how many rows of so many bytes a piece has room for: at most what holds `rows`.
func (l *landmarks) roomFor(rows, rowBytes int) int {
	const mostRows = 1 << 20 // More would make a piece no faster.
	room := min(mostRows, l.scratch/rowBytes)
	if room > l.points.tile {
		room -= room % l.points.tile
	}
	return buffer.RoundUp(max(1, min(room, rows)), source.TileRows)
}

// Close lets the compiler finish, as a gram's does.
func (l *landmarks) Close() error {
	l.outer.WaitForCompiler()
	return l.gram.Close()
}

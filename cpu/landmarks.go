package cpu

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/kernels"
	"gputrain/matrix"
)

const (
	// featureBytes keeps a group's features in the second-level cache, between their making and their two uses.
	featureBytes = 256 << 10
	// dearFeatureCost is the number of multiply-adds from which it matters more to share the landmarks' panels
	// among many rows.
	dearFeatureCost = 64
	// mostStrays is the share of rows off the landmarks' grid up to which the others are held on it.
	mostStrays = 0.25
)

// landmarks implements backend.Landmarks. The landmarks lie in panels, and the rows pass them a group at a time.
type landmarks[T matrix.Float] struct {
	*device
	kernel kernels.Kernel
	count  int // M
	padded int // the same, in whole panels
	height int // the most rows in a group

	plain  *landmarkPanels[T]
	onGrid *landmarkPanels[T] // nil if the landmarks lie on no grid

	zeros   []T
	numbers []int32
	groups  sync.Pool // of *group
}

// landmarkPanels are the landmarks as one engine takes them.
type landmarkPanels[T matrix.Float] struct {
	*engine[T]
	panels panels[T]
}

// OpenLandmarks implements backend.LandmarkDevice.
func (d *device) OpenLandmarks(ctx context.Context, space *backend.Space, a backend.Arithmetic) (backend.Landmarks, error) {
	if space.Table {
		return nil, errors.New("the rows of a table cannot be landmarks")
	}
	opened, err := d.Open(ctx, space, 0)
	if err != nil {
		return nil, err
	}
	if a.Precision == backend.Double {
		return newLandmarks(opened.(*gram).doubles, a.Kernel), nil
	}
	return newLandmarks(opened.(*gram).singles, a.Kernel), nil
}

func newLandmarks[T matrix.Float](e *engine[T], kernel kernels.Kernel) *landmarks[T] {
	count := e.space.Rows.Rows()
	l := &landmarks[T]{device: e.device, kernel: kernel, count: count, padded: buffer.RoundUp(count, e.panelSize)}
	l.plain = layLandmarks(e)
	if e.grid != nil {
		l.plain, l.onGrid = layLandmarks(e.plain), l.plain
	}
	l.height = tallTile
	if e.cost < dearFeatureCost {
		l.height = shortTile * max(1, min(tallTile, featureBytes/(l.padded*e.size()))/shortTile)
	}
	l.zeros, l.numbers = simd.Aligned[T](nil, tallTile), buffer.Sequence(tallTile)
	l.groups.New = func() any { return newGroup(l) }
	return l
}

func layLandmarks[T matrix.Float](e *engine[T]) *landmarkPanels[T] {
	laid := &landmarkPanels[T]{engine: e}
	points, rows := e.gather(&laid.panels.packed, buffer.Sequence(e.space.Rows.Rows()))
	e.lay(&laid.panels, points, rows)
	return laid
}

func (*landmarks[T]) Close() error { return nil }

// heldPoints implements backend.Held for landmarks.
type heldPoints[T matrix.Float] struct {
	points   *backend.Points[T] // nil if each group packs its own
	unpacked *matrix.Matrix     // the rows in that case
	examples backend.Examples   // with their number, targets and weights alone

	// Where most rows lie on the landmarks' grid: all rows in that form, and which of them are void in it.
	onGrid *backend.Points[T]
	stray  []bool
}

func (*heldPoints[T]) Close() error { return nil }

func (l *landmarks[T]) Hold(ctx context.Context, e *backend.LandmarkExamples) (_ backend.Held, err error) {
	h := &heldPoints[T]{examples: backend.Examples{Rows: e.Rows.Rows(), Targets: e.Targets, Weights: e.Weights}}
	if e.Lent && l.packsQuickly(e.Rows) {
		h.unpacked = e.Rows
		return h, ctx.Err()
	}
	if h.points, err = backend.PackMatrix[T](ctx, l.pool, l.plain.space, e.Rows); err != nil {
		return nil, err
	}
	if l.onGrid != nil {
		err = l.placeOnGrid(ctx, any(h).(*heldPoints[float32]))
	}
	return h, err
}

// packsQuickly reports whether some rows are dense, both as they are and once packed, and need no encoding.
func (l *landmarks[T]) packsQuickly(rows *matrix.Matrix) bool {
	return rows.Sparse() == nil && l.plain.space.Dense && l.onGrid == nil
}

// placeOnGrid encodes the rows, unless too many are strays. A few are usual: they have a column that no landmark has.
func (l *landmarks[T]) placeOnGrid(ctx context.Context, h *heldPoints[float32]) error {
	grid, count := l.onGrid.grid, h.points.Count
	onGrid, stray, limit := grid.newPoints(count), make([]bool, count), int64(mostStrays*float64(count))
	var strays atomic.Int64
	err := l.pool.For(ctx, count, 256, func(from, to int) {
		for i := from; i < to && strays.Load() <= limit; i++ {
			if !grid.encodeRange(onGrid, h.points, i, i+1) {
				stray[i] = true
				strays.Add(1)
			}
		}
	})
	if strays.Load() <= limit {
		h.onGrid, h.stray = onGrid, stray
	}
	return err
}

package cpu

import (
	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
)

// RowKernel computes, in float64, the kernel values of one query against every row of a space. The
// space's rows are the ones in panels, so that a single query fills the vectors. It is safe for
// concurrent use, and allocates nothing once its buffers have grown.
type RowKernel struct {
	engine *engine[float64]
	panels panels[float64]
}

// NewRowKernel lays out a space, which must not be a table.
func NewRowKernel(space *backend.Space) *RowKernel {
	e := newEngine[float64](&gram{device: &device{pool: parallel.NewPool(1), level: simd.Best()}, space: space})
	k := &RowKernel{engine: e, panels: panels[float64]{oneLine: true}}
	points, rows := e.gather(new(backend.Points[float64]), buffer.Sequence(space.Rows.Rows()))
	e.lay(&k.panels, points, rows)
	if !e.refines {
		k.panels.points = nil
	}
	return k
}

// RowBuffer is the working memory of one goroutine's calls of one RowKernel. The zero value is ready.
type RowBuffer struct {
	worker *worker[float64]
	values []float64
}

// Values returns the kernel values of the query with the given entries. They hold until the buffer's
// next use.
func (k *RowKernel) Values(columns []int32, values []float64, buffer *RowBuffer) []float64 {
	e, count := k.engine, k.engine.panelCount(&k.panels)
	if buffer.worker == nil {
		buffer.worker, buffer.values = e.worker(e.space.Kernel), simd.Aligned[float64](nil, count*e.panelSize)
	}
	w, first := buffer.worker, k.panels.rows[:1]
	w.packed.PackOne(e.space, columns, values)
	for panel := range count {
		w.multiply(buffer.values[panel*e.panelSize:], &k.panels, panel, e.vectors(&k.panels, panel), &w.packed, first)
	}
	if e.hasTail() {
		e.addTail(buffer.values, &k.panels, count, &w.packed, first)
	}
	if e.usesNorms || e.refines {
		for panel := range count {
			line := buffer.values[panel*e.panelSize:][:e.panelSize]
			t := tile[float64]{lines: line, count: 1, panel: panel, vectors: e.vectors(&k.panels, panel)}
			w.complete(t, &k.panels, &w.packed, first)
			w.store(t, line, e.panelSize)
		}
	} else { // One line of each panel's tile, end to end, makes a tall tile that is finished in one call.
		w.store(tile[float64]{lines: buffer.values, count: count, vectors: simd.PanelVectors}, buffer.values, e.panelSize)
	}
	return buffer.values[:len(k.panels.rows)]
}

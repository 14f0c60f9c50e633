package descent

import (
	"context"
	"slices"

	"gputrain/backend"
	"gputrain/internal/buffer"
)

// rowSum is a sum over many rows at fixed weights, which threads share.
type rowSum struct {
	weights    []float32 // nil for zeros
	order      *backend.Sampler
	from, rows int // places in the order

	losses, gradient bool // what to sum
	anchored, anchor bool // whether to subtract the kept derivatives, and whether to keep the new ones
}

// part sums a run of a rowSum's rows. The runs depend on the data alone, and so the result does not
// depend on the number of threads.
type part struct {
	*stepper
	losses   []float64 // by model
	gradient runningSum
}

func (d *descent) part(i int) *part {
	for len(d.parts) <= i {
		d.parts = append(d.parts, &part{stepper: newStepper(d), losses: make([]float64, len(d.Lambdas))})
	}
	return d.parts[i]
}

// partsFor returns into how many parts a sum over so many rows is worth cutting. Each must outweigh
// waking a thread, and adding up its own copy of the gradient.
func (d *descent) partsFor(h *held, rows int) int {
	const leastWork, mostParts = 1 << 15, 64 // in multiply-adds of vectors, or of single entries
	perRow, gradientRows := h.RowCost(), 16*d.Columns/h.RowCost()
	if h.Dense != nil {
		gradientRows *= 4 // Dense rows share each load of the weights.
	}
	if h.Dense != nil && d.width == 1 {
		perRow = 4 + perRow/8
	}
	return max(1, min(mostParts, rows*perRow*d.panels/leastWork, rows/max(1, gradientRows)))
}

// sumRows leaves its sums in the first part. If there are several, the gradient is flushed.
func (d *descent) sumRows(ctx context.Context, h *held, s rowSum) error {
	parts := d.partsFor(h, s.rows)
	for i := range parts {
		if p := d.part(i); s.gradient && p.gradient.recent == nil {
			p.gradient = d.newSum()
		}
	}
	err := d.pool.For(ctx, parts, 1, func(i, _ int) {
		d.parts[i].run(ctx, h, s, s.from+i*s.rows/parts, s.from+(i+1)*s.rows/parts)
	})
	if err != nil {
		return err
	}
	total := d.parts[0]
	if s.gradient && parts > 1 {
		total.gradient.flush()
	}
	for _, p := range d.parts[1:parts] {
		for model, loss := range p.losses {
			total.losses[model] += loss
		}
		if s.gradient {
			total.gradient.absorb(&p.gradient)
		}
	}
	return nil
}

func (p *part) run(ctx context.Context, h *held, s rowSum, from, to int) {
	const tileValues = 1 << 14 // of the rows that are scored, and then read again from the cache
	clear(p.losses)
	if s.gradient {
		p.gradient.reset()
	}
	tile := max(16, min(sumTerms, tileValues/h.RowCost())&^15)
	flushRows, unflushed := max(sumTerms, 16*p.Columns/h.RowCost()), 0
	for ; from < to && ctx.Err() == nil; from += tile {
		count := min(tile, to-from)
		p.gather(h, s.order, from, count, count, s.anchored)
		p.score(s.weights, 0, count)
		if s.losses {
			p.addLosses(p.losses, count)
		}
		if !s.gradient {
			continue
		}
		p.differentiate(0, count)
		if s.anchor {
			p.keep(from, count)
		}
		p.add(p.gradient.recent, 0, count, 1)
		unflushed += count
		if unflushed >= flushRows && from+count < to {
			p.gradient.flush()
			unflushed = 0
		}
	}
}

func (d *descent) Measure(ctx context.Context, rows backend.Held, m *backend.Measure) error {
	h := rows.(*held)
	if err := d.prepareBits(h, h.Rows); err != nil {
		return err
	}
	var weights []float32 // A descent begins at zeros, which need no products.
	if slices.ContainsFunc(m.Weights, func(w float64) bool { return w != 0 }) {
		weights = d.measured
		d.narrow(weights, m.Weights)
	}
	if m.Anchor {
		d.anchors = buffer.Resize(d.anchors, h.Rows*d.panels*d.width)
	}
	err := d.sumRows(ctx, h, rowSum{
		weights: weights, order: backend.Order{Sampling: backend.Cyclic}.Over(h.Rows), rows: h.Rows,
		losses: true, gradient: m.Gradient != nil, anchor: m.Anchor,
	})
	if err != nil {
		return err
	}
	for model, loss := range d.parts[0].losses {
		m.Losses[model] += loss
	}
	if m.Gradient != nil {
		d.parts[0].gradient.addTo(m.Gradient)
	}
	return nil
}

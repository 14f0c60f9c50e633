package cpu

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/cpu/internal/descent"
	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/matrix"
)

// pass is a sum over many rows at fixed weights, which threads share.
type pass struct {
	weights    []float64
	order      *backend.Sampler
	from, rows int // places in the order

	losses   []float64 // Each model's sum is added here, unless this is nil.
	gradient []float64 // likewise
	// Whether to subtract the kept derivatives, and whether to keep the new ones.
	anchored, anchor bool
}

// passPart sums a run of a pass's rows. The runs depend on the data alone, and so the result does not depend on
// the number of threads.
type passPart[T matrix.Float] struct {
	*landmarkDescent[T]
	lossTile *descent.LossTile
	list     []int32
	scores   []float64 // by output, then by row
	slopes   []T       // likewise

	losses     []float64 // by model
	gradient   []float64 // as group.addGradient has it
	intercepts []float64 // their gradient, by output
}

// partsFor returns into how many parts a pass over so many rows is worth cutting.
func (d *landmarkDescent[T]) partsFor(rows int) int {
	const (
		leastFeatures = 1 << 16 // that repay waking a thread
		mostParts     = 64
		mostValues    = 1 << 23 // of all parts' gradients
	)
	parts := min(mostParts, rows/d.height, rows*d.padded/leastFeatures, mostValues/(d.AllOutputs()*d.padded))
	return max(1, parts)
}

// sum makes a pass. A thread meanwhile does the other task, unless that is nil.
func (d *landmarkDescent[T]) sum(ctx context.Context, h *heldPoints[T], s *pass, otherTask func()) error {
	for output := range d.AllOutputs() {
		place := output % d.together
		values := d.narrowed[(output-place)*d.padded+place:]
		for j, weight := range s.weights[output*d.Columns:][:d.count] {
			values[j*d.together] = T(weight)
		}
	}
	parts, groups := d.partsFor(s.rows), (s.rows+d.height-1)/d.height
	for len(d.parts) < parts {
		d.parts = append(d.parts, &passPart[T]{landmarkDescent: d, lossTile: d.loss.NewTile()})
	}
	start := func(part int) int { return s.from + min(s.rows, part*groups/parts*d.height) }
	err := d.pool.For(ctx, 1+parts, 1, func(task, _ int) {
		if task > 0 {
			d.parts[task-1].run(ctx, h, s, start(task-1), start(task))
		} else if otherTask != nil {
			otherTask()
		}
	})
	if err != nil {
		return err
	}
	d.addParts(s, d.parts[:parts])
	return nil
}

func (d *landmarkDescent[T]) addParts(s *pass, parts []*passPart[T]) {
	for _, p := range parts {
		floats.Add(s.losses, p.losses)
	}
	if s.gradient == nil {
		return
	}
	total, outputs, panelSize := parts[0], d.AllOutputs(), d.plain.panelSize
	for _, p := range parts[1:] {
		d.doubles.Widen(&total.gradient[0], &p.gradient[0], len(p.gradient))
		floats.Add(total.intercepts, p.intercepts)
	}
	for output, intercept := range total.intercepts {
		line := s.gradient[output*d.Columns:][:d.Columns]
		for first := 0; first < d.count; first += panelSize {
			stretch := line[first:min(d.count, first+panelSize)]
			floats.Add(stretch, total.gradient[first*outputs+output*panelSize:][:len(stretch)])
		}
		line[d.count] += intercept
	}
}

func (p *passPart[T]) run(ctx context.Context, h *heldPoints[T], s *pass, from, to int) {
	p.losses = buffer.Resize(p.losses, len(s.losses))
	clear(p.losses)
	if s.gradient != nil {
		p.gradient = simd.Aligned(p.gradient, p.AllOutputs()*p.padded)
		p.intercepts = buffer.Resize(p.intercepts, p.AllOutputs())
		clear(p.gradient)
		clear(p.intercepts)
	}
	g := p.group()
	defer g.release()
	for ; from < to && ctx.Err() == nil; from += p.height {
		p.list = buffer.Resize(p.list, min(p.height, to-from))
		s.order.Fill(p.list, from)
		g.compute(h, p.list)
		p.score(g, s.weights)
		p.lossTile.Fill(&h.examples, p.list, p.scores, s.anchored)
		if s.losses != nil {
			p.lossTile.AddLosses(p.losses)
		}
		if s.gradient == nil {
			continue
		}
		p.lossTile.Differentiate()
		if s.anchor {
			p.lossTile.Keep(from)
		}
		p.addGradient(g)
	}
}

func (p *passPart[T]) score(g *group[T], weights []float64) {
	p.scores = buffer.Resize(p.scores, p.AllOutputs()*g.rows)
	var lines []float64
	for output := range p.AllOutputs() {
		scores, intercept := p.scores[output*g.rows:][:g.rows], weights[output*p.Columns+p.count]
		for i := range scores {
			scores[i] = intercept
		}
		if p.together == 1 {
			g.addScores(scores, p.narrowed[output*p.padded:])
			continue
		}
		place := output % p.together
		if place == 0 {
			lines = g.scoreTogether(p.narrowed[output*p.padded:], min(p.together, p.AllOutputs()-output))
		}
		for i := range scores {
			scores[i] += lines[i*p.together+place]
		}
	}
}

func (p *passPart[T]) addGradient(g *group[T]) {
	p.slopes = buffer.Resize(p.slopes, len(p.scores))
	for output := range p.intercepts {
		line, sum := p.slopes[output*g.rows:], 0.0
		for i, slope := range p.lossTile.Slopes(output) {
			line[i] = T(slope)
			sum += float64(slope)
		}
		p.intercepts[output] += sum
	}
	g.addGradient(p.gradient, p.slopes)
}

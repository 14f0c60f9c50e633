package descent

import (
	"math"

	"gputrain/graph"
	"gputrain/internal/simd"
)

// jointLoss computes the part of a loss that ties a row's scores together.
type jointLoss struct {
	mapped, finish               *program
	slopes                       []float32 // of the map, in the tile's layout
	sums, finished, finishSlopes []float32 // by model, then row
	panel                        []float32 // stands for all whole panels of the tile
}

// outputWork takes one output's values, which are the stepper's width apart, and a value for each row.
type outputWork func(values, byRow []float32)

// prepare shifts the scores so that each row's largest is 0, and then maps, sums and finishes them.
func (j *jointLoss) prepare(w *stepper, count int) {
	n, width := (len(w.Lambdas)*count+w.routines.Width-1)&^(w.routines.Width-1), w.width
	j.sums, j.finished, j.finishSlopes = simd.Aligned(j.sums, n), simd.Aligned(j.finished, n), simd.Aligned(j.finishSlopes, n)
	j.slopes, j.panel = simd.Aligned(j.slopes, len(w.scores)), simd.Aligned(j.panel, w.lines*width)

	fill(j.sums, -math.MaxFloat32)
	j.reduce(w, graph.Max, w.scores, j.sums, count, func(scores, largest []float32) {
		for i := range largest {
			largest[i] = max(largest[i], scores[i*width])
		}
	})
	j.apply(w, graph.Sub, w.scores, j.sums, count, func(scores, largest []float32) {
		for i, shift := range largest {
			scores[i*width] -= shift
		}
	})
	j.mapped.run(w.values, j.slopes, w.scores, nil, len(w.scores))
	clear(j.sums)
	j.reduce(w, graph.Add, w.values, j.sums, count, func(values, sums []float32) {
		for i := range sums {
			sums[i] += values[i*width]
		}
	})
	j.finish.run(j.finished, j.finishSlopes, j.sums, nil, n)
}

// chain multiplies the map's derivatives by those of the finish.
func (j *jointLoss) chain(w *stepper, count int) {
	width := w.width
	j.apply(w, graph.Mul, j.slopes, j.finishSlopes, count, func(slopes, factors []float32) {
		for i, factor := range factors {
			slopes[i*width] *= factor
		}
	})
}

// reduce joins each row's values in a tile into one for each model. The work does so for one output, by op.
func (j *jointLoss) reduce(w *stepper, op graph.Op, tile, byModel []float32, count int, work outputWork) {
	whole, size := w.wholePanels(), len(j.panel)
	if whole > 0 {
		copy(j.panel, tile)
		for panel := 1; panel < whole; panel++ {
			w.routines.Elementwise[op](&j.panel[0], &j.panel[0], &tile[panel*size], size)
		}
		for element := range w.width {
			work(j.panel[element:], byModel[:count])
		}
	}
	w.eachOutputFrom(whole*w.width, tile, byModel, count, work)
}

// apply changes each row's values in a tile by the one of their model. The work does so for one output, by op.
func (j *jointLoss) apply(w *stepper, op graph.Op, tile, byModel []float32, count int, work outputWork) {
	whole, size := w.wholePanels(), len(j.panel)
	if whole > 0 {
		for i, value := range byModel[:count] {
			line := j.panel[i*w.width:][:w.width]
			for element := range line {
				line[element] = value
			}
		}
		for panel := range whole {
			w.routines.Elementwise[op](&tile[panel*size], &tile[panel*size], &j.panel[0], size)
		}
	}
	w.eachOutputFrom(whole*w.width, tile, byModel, count, work)
}

// wholePanels returns how many leading panels are worth taking as vectors. They must be full, and of one model.
func (w *stepper) wholePanels() int {
	if w.width == 1 || len(w.Lambdas) > 1 || w.Outputs < 2*w.width {
		return 0
	}
	return w.Outputs / w.width
}

// eachOutputFrom works on each output's values in a tile, and on its model's part of an array that has count values
// for each model.
func (w *stepper) eachOutputFrom(first int, tile, byModel []float32, count int, work outputWork) {
	for output := first; output < w.AllOutputs(); output++ {
		work(tile[w.place(output, w.lines):], byModel[output/w.Outputs*count:][:count])
	}
}

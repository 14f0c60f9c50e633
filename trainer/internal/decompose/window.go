package decompose

import (
	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/simd"
)

// Window is a working set's kernel block and gradient in float64, for solvers that take their own kind
// of step. A "place" is an index into its rows. Its vectors are padded with zeros to a multiple of
// backend.BlockAlignment.
type Window struct {
	// Rows are the problem's rows, by place.
	Rows []int32
	// Gradient is that of each row's first variable, as the device had it. Keeping it up to date is left
	// to the solver.
	Gradient []float64

	state   *State
	block   backend.Block
	kernel  []float64
	steps   []float64
	moved   []bool
	changed []int32
}

// Open fetches the block of the active rows at the given positions, which must not repeat.
func (w *Window) Open(s *State, positions []int32) error {
	w.state, w.block.Positions = s, positions
	if err := s.Slot.Block(&w.block); err != nil {
		return err
	}
	count := len(positions)
	padded := buffer.RoundUp(count, backend.BlockAlignment)
	w.Rows, w.steps, w.moved = buffer.Resize(w.Rows, count), buffer.Resize(w.steps, count), buffer.Resize(w.moved, count)
	w.Gradient, w.kernel = simd.Aligned(w.Gradient, padded), simd.Aligned(w.kernel, count*padded)
	clear(w.Gradient[copy(w.Gradient, w.block.Gradient):])
	for place, position := range positions {
		w.Rows[place], w.steps[place], w.moved[place] = s.Active[position], 0, false
		row, from := w.Kernel(place), place*w.block.Stride
		if s.Solution.Precision == backend.Double {
			copy(row, w.block.Doubles[from:][:count])
		} else {
			for j, value := range w.block.Singles[from:][:count] {
				row[j] = float64(value)
			}
		}
		clear(row[count:])
	}
	return nil
}

// Kernel returns the row of the block at a place.
func (w *Window) Kernel(place int) []float64 {
	return w.kernel[place*len(w.Gradient):][:len(w.Gradient)]
}

// Move adds a step, which must be within its bounds, to a variable of the row at a place.
func (w *Window) Move(place, variable int, step float64) {
	p, beta := w.state.Problem, w.state.Solution.Beta
	bound, before := p.Upper[variable], beta[variable]
	if step < 0 {
		bound = p.Lower[variable]
	}
	beta[variable] = advance(before, step, bound)
	w.steps[place], w.moved[place] = w.steps[place]+(beta[variable]-before), true
}

// Close tells the device of the moves, and reports whether there were any.
func (w *Window) Close() (moved bool, err error) {
	w.changed = w.changed[:0]
	for place, position := range w.block.Positions {
		if w.moved[place] {
			w.steps[len(w.changed)], w.changed = w.steps[place], append(w.changed, position)
		}
	}
	if len(w.changed) == 0 {
		return false, nil
	}
	return true, w.state.Apply(w.changed, w.steps[:len(w.changed)])
}

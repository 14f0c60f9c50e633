package descent

import (
	"unsafe"

	"gputrain/backend"
	"gputrain/graph"
	"gputrain/internal/buffer"
	"gputrain/internal/simd"
)

// stepper takes rows through a descent's loss, on one thread.
//
// It first gathers a run of rows: a short loop fetches each thing that they need, so that the waits for
// memory overlap. It then scores and differentiates a tile of them at a time.
type stepper struct {
	*descent
	rows    *held
	product simd.Product // for the form that the rows are gathered in
	data    *byte

	list                         []int32
	spans                        []simd.Span
	targets, factors, rowAnchors []float32 // by panel, row and element
	trends                       []float32 // the same: the rows' products with the trend, or none
	runLines                     int
	anchored                     bool

	scores, slopes, values []float32 // the tile
	lines                  int       // rows in a panel of the tile, padded to whole vectors

	term, slope *program
	joint       *jointLoss
}

// program is an interpreter with room for the lists that it takes.
type program struct {
	*simd.Interpreter[float32]
	outputs, streams [2][]float32
}

func newProgram(d *descent, p *graph.Program, streams int, parameters ...float64) *program {
	interpreter := simd.NewInterpreter(d.routines, p, streams)
	interpreter.Bind(parameters...)
	return &program{Interpreter: interpreter}
}

func (p *program) run(value, slope, first, second []float32, n int) {
	p.outputs, p.streams = [2][]float32{value, slope}, [2][]float32{first, second}
	p.Run(p.outputs[:], p.streams[:], n)
}

func newStepper(d *descent) *stepper {
	w := &stepper{descent: d, term: newProgram(d, d.Lowered.Term.Only(0), 2, d.Epsilon)}
	if w.fused == nil {
		w.slope = newProgram(d, d.Lowered.Term.Only(1), 2, d.Epsilon)
	}
	if d.Loss.Joint() {
		w.joint = &jointLoss{mapped: newProgram(d, d.Lowered.Map, 1), finish: newProgram(d, d.Lowered.Finish, 1)}
	}
	return w
}

// gather fetches count rows of an order, from a place on. They will be scored so many together.
func (w *stepper) gather(h *held, order *backend.Sampler, from, count, together int, anchored bool) {
	w.rows, w.anchored = h, anchored
	w.list, w.spans = buffer.Resize(w.list, count+simd.RowsAhead), buffer.Resize(w.spans, count+simd.RowsAhead)
	order.Fill(w.list, from)
	spans := w.spans[:len(w.list)]
	w.product, w.data = w.descent.product, h.data
	if bits := w.bitsOf(h, together); bits != nil {
		w.product, w.data = w.routines.Descent.Bits, (*byte)(unsafe.Pointer(&bits.data[0]))
		for i, row := range w.list {
			from := bits.first + int(row)*bits.rowBytes
			spans[i] = simd.Span{from, from + bits.rowBytes}
		}
	} else {
		for i, row := range w.list {
			spans[i] = simd.SpanOf(h.Examples, int(row))
		}
	}

	w.gatherTargets(w.list[:count])
	w.trends = w.trends[:0]
	if anchored && w.trend != nil && h.Dense == nil {
		w.trends = simd.Aligned(w.trends, len(w.targets))
		w.multiply(w.trends, w.runLines, w.trend, 0, count)
	}
}

// gatherTargets fetches what the loss needs of some rows, besides their scores.
func (w *stepper) gatherTargets(list []int32) {
	h, count := w.rows, len(list)
	w.runLines = count + w.vectorRows // The last vector may reach past the last row.
	size := w.panels * w.runLines * w.width
	w.targets = simd.Aligned(w.targets, size)
	if w.Outputs == 1 {
		w.spread(w.targets, list, h.Targets)
	} else {
		w.markClasses(list)
	}
	if h.Weights != nil {
		w.factors = simd.Aligned(w.factors, size)
		w.spread(w.factors, list, h.Weights)
	}
	if w.anchored {
		w.rowAnchors = simd.Aligned(w.rowAnchors, size)
		w.gatherAnchors(list)
	}
}

// spread gathers a value of each row in all of its elements.
func (w *stepper) spread(to []float32, list []int32, byRow []float32) {
	if w.width == 1 {
		for i, row := range list {
			to[i] = byRow[row]
		}
	} else {
		for i, row := range list {
			fill(to[i*w.width:][:w.width], byRow[row])
		}
	}
	for panel := 1; panel < w.panels; panel++ {
		copy(to[panel*w.runLines*w.width:], to[:len(list)*w.width])
	}
}

// fill sets all values, by copies that double in length.
func fill(values []float32, value float32) {
	values[0] = value
	for n := 1; n < len(values); n *= 2 {
		copy(values[n:], values[:n])
	}
}

// markClasses gathers the target +1 for the output of each row's class, and −1 for the others.
func (w *stepper) markClasses(list []int32) {
	fill(w.targets, -1)
	for first := 0; first < w.AllOutputs(); first += w.Outputs {
		for i, row := range list {
			w.targets[w.place(first+int(w.rows.Targets[row]), w.runLines)+i*w.width] = 1
		}
	}
}

func (w *stepper) gatherAnchors(list []int32) {
	width, stride := w.width, w.panels*w.width
	for panel := range w.panels {
		to, anchors := w.rowAnchors[panel*w.runLines*width:], w.anchors[panel*width:]
		for i, row := range list {
			if width == 1 {
				to[i] = anchors[int(row)*stride]
			} else {
				copy(to[i*width:][:width], anchors[int(row)*stride:])
			}
		}
	}
}

// keep saves the tile's derivatives as the anchors of consecutive rows.
func (w *stepper) keep(row, count int) {
	width, stride := w.width, w.panels*w.width
	if w.panels == 1 {
		copy(w.anchors[row*stride:], w.slopes[:count*width])
		return
	}
	for panel := range w.panels {
		for i := range count {
			copy(w.anchors[(row+i)*stride+panel*width:][:width], w.slopes[(panel*w.lines+i)*width:])
		}
	}
}

// multiply fills an array, which has so many lines to a panel, with the products of some gathered rows.
func (w *stepper) multiply(to []float32, lines int, weights []float32, first, count int) {
	for panel := range w.panels {
		w.product.Score(&to[panel*lines*w.width], &weights[panel*w.Columns*w.width], w.data, &w.spans[first], count, w.rows.Used)
	}
}

// resizeTile makes room in the tile for so many rows.
func (w *stepper) resizeTile(count int) {
	w.lines = (count + w.vectorRows - 1) &^ (w.vectorRows - 1)
	if size := w.panels * w.lines * w.width; size != len(w.scores) {
		w.scores, w.slopes, w.values = simd.Aligned(w.scores, size), simd.Aligned(w.slopes, size), simd.Aligned(w.values, size)
	}
}

// score fills the tile with the scores of some gathered rows. Nil weights are zeros.
func (w *stepper) score(weights []float32, first, count int) {
	w.resizeTile(count)
	if weights == nil {
		clear(w.scores)
	} else {
		w.multiply(w.scores, w.lines, weights, first, count)
	}
	for panel := 0; panel < w.panels && len(w.trends) > 0 && w.elapsed != 0; panel++ {
		scores, waiting := w.scores[panel*w.lines*w.width:], float32(w.elapsed)
		for i, change := range w.trends[(panel*w.runLines+first)*w.width:][:count*w.width] {
			scores[i] -= waiting * change
		}
	}
	if w.joint != nil {
		w.joint.prepare(w, count)
	}
}

// differentiate fills the tile with the derivatives of the scored rows' losses.
func (w *stepper) differentiate(first, count int) {
	n, apply := w.lines*w.width, &w.routines.Elementwise
	if w.joint != nil {
		w.joint.chain(w, count)
	}
	for panel := range w.panels {
		place := (panel*w.runLines + first) * w.width
		slopes := &w.slopes[panel*n]
		if w.fused != nil {
			w.fused(slopes, &w.scores[panel*n], &w.targets[place], float32(w.Epsilon), n)
		} else {
			w.slope.run(w.slopes[panel*n:], nil, w.scores[panel*n:], w.targets[place:], n)
		}
		if w.joint != nil {
			apply[graph.Add](slopes, slopes, &w.joint.slopes[panel*n], n)
		}
		if w.rows.Weights != nil {
			apply[graph.Mul](slopes, slopes, &w.factors[place], n)
		}
		if w.anchored {
			apply[graph.Sub](slopes, slopes, &w.rowAnchors[place], n)
		}
	}
}

// add adds factor times the gradient of the differentiated rows to an array.
func (w *stepper) add(to []float32, first, count int, factor float32) {
	for panel := range w.panels {
		w.product.Add(&w.slopes[panel*w.lines*w.width], &to[panel*w.Columns*w.width], w.data, &w.spans[first], count, w.rows.Used, factor)
	}
}

// addLosses adds up the losses of all gathered rows, which have been scored.
func (w *stepper) addLosses(losses []float64, count int) {
	n := w.lines * w.width
	for panel := range w.panels {
		w.term.run(w.values[panel*n:], nil, w.scores[panel*n:], w.targets[panel*w.runLines*w.width:], n)
	}
	total := func(values []float32, step int) (sum float64) {
		for i := range count {
			if loss := float64(values[i*step]); w.rows.Weights == nil {
				sum += loss
			} else {
				sum += loss * float64(w.factors[i*w.width])
			}
		}
		return sum
	}
	for output := range w.AllOutputs() {
		losses[output/w.Outputs] += total(w.values[w.place(output, w.lines):], w.width)
	}
	for model := 0; w.joint != nil && model < len(losses); model++ {
		losses[model] += total(w.joint.finished[model*count:], 1)
	}
}

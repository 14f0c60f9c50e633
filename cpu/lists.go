package cpu

import (
	"math"
	"unsafe"

	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/kernels"
)

const (
	maxListColumns = 4096 // Wider panels take too long to lay out.
	maxListLength  = 127  // so that a distance fits in a byte

	// placeCost is the time of a place in a list, in dense multiply-adds.
	placeCost = 0.5

	// leastFactor keeps the products of looked-up factors clear of subnormal numbers, which are slow.
	leastFactor = 0x1p-50
)

// The lines of a panel, for lists.
const (
	startLine       = iota // the counts against an empty row
	paddingLine            // zeros
	firstColumnLine        // what column 0 of a row adds to the counts, and so on
)

// lists holds each row of indicators as the places of its columns' lines in a panel. A line has a byte for each point,
// so one addition serves a whole panel. The sums count the columns that differ, or for the Tanimoto kernel
// those that are shared.
type lists struct {
	*indicators
	routines *simd.Routines[float32]
	capacity int // of a row, in places
	shared   bool
	blank    []byte // a panel of empty points
}

// asLists returns the grid of lists, or nil if the rows are too long for one.
func (d *indicators) asLists(routines *simd.Routines[float32]) *grid {
	if routines.ListSums == nil || d.space.Columns > maxListColumns || d.longest > maxListLength {
		return nil
	}
	l := &lists{
		indicators: d, routines: routines, shared: d.space.Kernel.Kind == kernels.Tanimoto,
		capacity: buffer.RoundUp(min(maxListLength, 1+d.longest*3/2), simd.ListGroup), // A query may be longer.
		blank:    make([]byte, (firstColumnLine+d.space.Columns)*routines.PanelSize()),
	}
	if !l.shared {
		for k := firstColumnLine * routines.PanelSize(); k < len(l.blank); k++ {
			l.blank[k] = 1
		}
	}
	g := &grid{words: l.capacity / 2, cost: placeCost * d.mean, encode: l.encode, product: routines.ListSums, lists: l}
	if l.givesKernelValues() {
		g.product = routines.ListPowers
	}
	return g
}

// givesKernelValues reports whether the kernel is a power of the count, so that it can be looked up by digits.
func (l *lists) givesKernelValues() bool {
	return l.space.Kernel.Kind == kernels.RBF || l.space.Kernel.Kind == kernels.Laplacian
}

// tables returns what the product looks up: values of the kernel with the given parameters, or else similarities.
func (l *lists) tables(parameters []float64) []float32 {
	return l.routines.DigitTables(func(count int) float64 {
		switch {
		case l.shared:
			return float64(count)
		case !l.givesKernelValues():
			return -float64(count)
		}
		value := l.space.Program.Eval(append([]float64{-float64(count)}, parameters...)...)[0]
		if value < leastFactor {
			return 0
		}
		return value
	})
}

// panelElements returns the number of float32 elements that a panel takes.
func (l *lists) panelElements() int { return len(l.blank) / 4 }

// places returns the room for a point's list.
func (l *lists) places(values []float32, point int) []uint16 {
	return unsafe.Slice((*uint16)(unsafe.Pointer(&values[point*l.capacity/2])), l.capacity)
}

// place returns that of a line of a panel.
func (l *lists) place(line int32) uint16 { return uint16(int(line) * l.routines.PanelSize() / 8) }

// encode leaves the padded length of a list in its Offset.
func (l *lists) encode(points, packed *backend.Points[float32], i int) bool {
	list := l.places(points.Values, i)[:0]
	fits := l.indicators.encode(points, packed, i, func(column int32) { list = append(list, l.place(firstColumnLine+column)) })
	if !fits || len(list) > min(l.capacity, maxListLength) {
		return false
	}
	for len(list)%simd.ListGroup != 0 {
		list = append(list, l.place(paddingLine))
	}
	points.Offset[i] = math.Float32frombits(uint32(len(list)))
	return true
}

// fill lays out the given points in a panel.
func (l *lists) fill(panel []float32, points *backend.Points[float32], rows []int32) {
	lines := unsafe.Slice((*byte)(unsafe.Pointer(&panel[0])), len(l.blank))
	copy(lines, l.blank)
	padding, mark := l.place(paddingLine), byte(1)
	if !l.shared { // A point's column counts as a difference from the start, unless the row has it too.
		mark = math.MaxUint8 // −1
	}
	for point, row := range rows {
		bytes := lines[l.routines.ListByte(point):]
		length := 0
		for _, place := range l.places(points.Values, int(row))[:math.Float32bits(points.Offset[row])] {
			bytes[8*int(place)] = mark
			length += branchless.Count(place != padding)
		}
		bytes[8*int(padding)] = 0
		if !l.shared {
			bytes[startLine] = byte(length)
		}
	}
}

// sumLists adds the weighted kernel values of each of the rows against all panels to that row's vector in partial.
func sumLists(w *worker[float32], p *panels[float32], rows []int32, weights []float32) {
	points, count := w.resident.Load(), w.panelCount(p)
	for first := 0; first < count; first += simd.ListPanels {
		w.simd.ListTotals(&w.partial[0], &p.lines[first*w.panelElements], &w.tables[0], min(simd.ListPanels, count-first),
			&points.Values[0], &points.Offset[0], &rows[0], len(rows), w.head, w.panelElements, &weights[first*w.panelSize])
	}
	w.entries.Add(int64(len(rows)) * int64(len(p.rows)))
}

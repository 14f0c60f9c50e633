package cpu

import (
	"gputrain/backend"
	"gputrain/internal/simd"
	"gputrain/matrix"
)

// group holds the kernel values of a few rows against all landmarks, for one thread.
//
// They lie as a tile for each panel of landmarks. Such a tile has the form of a panel too, with a line for each row,
// so the gradient is a second dense product.
type group[T matrix.Float] struct {
	*landmarks[T]
	simd      *simd.Routines[T]
	panelSize int

	features []T
	rows     int
	packed   backend.Points[T] // the rows, if they are held unpacked

	partial     []T // zero between uses
	products    []T // a tile
	scoreLines  []float64
	strays      []int32
	strayPlaces []int // in the group
}

func newGroup[T matrix.Float](l *landmarks[T]) *group[T] {
	routines := l.plain.simd
	return &group[T]{
		landmarks: l, simd: routines, panelSize: routines.PanelSize(),
		features: simd.Aligned[T](nil, l.height*l.padded), partial: simd.Aligned[T](nil, l.height*routines.Width),
		products: simd.Aligned[T](nil, l.height*routines.PanelSize()),
	}
}

// group takes scratch space from the pool. Release it afterwards.
func (l *landmarks[T]) group() *group[T] { return l.groups.Get().(*group[T]) }

func (g *group[T]) release() { g.groups.Put(g) }

// line returns the features from those of one row against one panel on.
func (g *group[T]) line(panel, row int) []T { return g.features[(panel*g.height+row)*g.panelSize:] }

func (g *group[T]) vectors(panel int) int { return g.plain.vectors(&g.plain.panels, panel) }

// compute fills the group with the features of up to height rows.
func (g *group[T]) compute(h *heldPoints[T], rows []int32) {
	g.rows = len(rows)
	inOrder := func(w *worker[T], t tile[T]) { w.store(t, g.line(t.panel, t.first), g.panelSize) }
	if h.unpacked != nil {
		g.packed.Pack(g.plain.space, h.unpacked, rows)
		g.eachTile(g.plain, &g.packed, g.numbers[:len(rows)], inOrder)
		return
	}
	if h.onGrid == nil {
		g.eachTile(g.plain, h.points, rows, inOrder)
		return
	}
	g.eachTile(g.onGrid, h.onGrid, rows, inOrder)

	g.strays, g.strayPlaces = g.strays[:0], g.strayPlaces[:0]
	for place, row := range rows {
		if h.stray[row] {
			g.strays, g.strayPlaces = append(g.strays, row), append(g.strayPlaces, place)
		}
	}
	if len(g.strays) == 0 {
		return
	}
	g.eachTile(g.plain, h.points, g.strays, func(w *worker[T], t tile[T]) {
		w.store(t, t.lines, g.panelSize)
		for i, place := range g.strayPlaces[t.first:][:t.count] {
			copy(g.line(t.panel, place), t.lines[i*g.panelSize:][:t.vectors*g.simd.Width])
		}
	})
}

func (g *group[T]) eachTile(laid *landmarkPanels[T], points *backend.Points[T], rows []int32, visit func(*worker[T], tile[T])) {
	w := laid.worker(g.kernel)
	defer w.release()
	w.eachTileOf(&laid.panels, points, rows, shortTile, func(t tile[T]) { visit(w, t) })
}

// addScores adds each row's product with one output's weights, which are padded with zeros, to its score.
func (g *group[T]) addScores(scores []float64, weights []T) {
	for first := 0; first < g.padded; first += maxSources {
		for panel := first / g.panelSize; panel < min(g.padded, first+maxSources)/g.panelSize; panel++ {
			g.simd.Plain.Sum(&g.line(panel, 0)[0], g.vectors(panel), g.rows, nil, nil, &g.zeros[0],
				&weights[panel*g.panelSize], &g.partial[0])
		}
		g.simd.Total(&scores[0], &g.partial[0], g.rows)
	}
}

// scoreTogether is addScores for up to a panel's size of outputs. Their weights have a line for each landmark. It
// returns the products, with a line for each row.
func (g *group[T]) scoreTogether(weights []T, outputs int) []float64 {
	size, vectors := g.rows*g.panelSize, (outputs+g.simd.Width-1)/g.simd.Width
	g.scoreLines = simd.Aligned(g.scoreLines, size)
	clear(g.scoreLines)
	for panel := range g.padded / g.panelSize {
		g.simd.Dense(&g.products[0], &weights[panel*g.panelSize*g.panelSize], &g.zeros[0], vectors,
			&g.line(panel, 0)[0], &g.zeros[0], &g.numbers[0], g.rows, g.panelSize)
		g.simd.Widen(&g.scoreLines[0], &g.products[0], size)
	}
	return g.scoreLines
}

// addGradient adds the product of the slopes and the features to a gradient. The slopes go by output, then by row.
// The gradient goes by panel, then by output, then by landmark.
func (g *group[T]) addGradient(gradient []float64, slopes []T) {
	outputs := len(slopes) / g.rows
	for panel := range g.padded / g.panelSize {
		for first := 0; first < outputs; first += shortTile {
			count := min(shortTile, outputs-first)
			g.simd.Dense(&g.products[0], &g.line(panel, 0)[0], &g.zeros[0], g.vectors(panel),
				&slopes[first*g.rows], &g.zeros[0], &g.numbers[0], count, g.rows)
			g.simd.Widen(&gradient[(panel*outputs+first)*g.panelSize], &g.products[0], count*g.panelSize)
		}
	}
}

// widen writes the rows' features end to end, each with the 1 of the intercept.
func (g *group[T]) widen(out []float64) {
	whole := g.count / g.panelSize * g.panelSize
	for i := range g.rows {
		row := out[i*(g.count+1):][:g.count+1]
		clear(row)
		for first := 0; first < whole; first += g.panelSize {
			g.simd.Widen(&row[first], &g.line(first/g.panelSize, i)[0], g.panelSize)
		}
		for j := whole; j < g.count; j++ {
			row[j] = float64(g.line(whole/g.panelSize, i)[j-whole])
		}
		row[g.count] = 1
	}
}

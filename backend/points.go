package backend

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/gonum"

	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
)

// Points holds rows packed for a space. The similarity of two points x and z, which is the first input of
// the kernel's program, is Offset[x] + Offset[z] plus a term for each column. That term is xₖ·zₖ, but for the
// Manhattan similarity. There it is min(xₖ, zₖ) in a dense space, and (|xₖ| + |zₖ| − |xₖ − zₖ|)/2 in a sparse one.
type Points[T matrix.Float] struct {
	Count int
	// Values holds Count rows of Space.Columns in a dense space, and the non-zeros in a sparse one.
	Values []T
	// In a sparse space, point i has the entries from Start[i] to Start[i+1], in no particular order
	// but that those in the space's head columns come first and end at HeadEnd[i]. If the space
	// RefinesNearPairs, they are in rising order.
	Index   []int32
	Start   []int
	HeadEnd []int
	// Offset is −‖x‖²/2 for the Euclidean similarity. For the Manhattan one it is −Σxₖ/2 in a dense space and
	// −‖x‖₁/2 in a sparse one. Otherwise it is 0.
	Offset []T
	// Outside is the part of Offset that comes from columns that the space lacks. It is 0 for the
	// space's own rows. A similarity that is taken from differences adds Outside[x] + Outside[z].
	Outside []T
	// SquaredNorm is ‖x‖², with the columns that the space lacks.
	SquaredNorm []T

	norms   normRange
	widened []float64
	centred []float64
	later   []entry // those of a sparse point that are not yet in their place
}

// normRange holds the least and the largest of some squared lengths, leaving out those that are 0.
type normRange struct{ least, largest float64 }

func (r *normRange) add(length float64) {
	if r.least == 0 || length > 0 && length < r.least {
		r.least = length
	}
	r.largest = max(r.largest, length)
}

// leftOut sums up the values of a row that have no place in a space.
type leftOut struct{ squares, sizes float64 }

func (l leftOut) with(value float64) leftOut {
	return leftOut{l.squares + value*value, l.sizes + math.Abs(value)}
}

type entry struct {
	column int32
	value  float64
}

// Pack replaces the points with the given rows of m, which is the space's own matrix or one with the
// same meaning of columns. Rows are centred in float64 before they are narrowed. It reuses storage.
func (p *Points[T]) Pack(s *Space, m *matrix.Matrix, rows []int32) {
	p.reset(s, len(rows))
	sameLayout := s.direct != nil && m.Sparse() == nil && m.Columns() == s.Rows.Columns()
	for i, row := range rows {
		first := int(row) * m.Columns()
		switch {
		case !sameLayout:
			columns, values := m.Row(int(row), &p.widened)
			p.set(s, i, columns, values)
		case m.Singles() != nil:
			setDirectly(p, s, i, m.Singles()[first:][:m.Columns()])
		default:
			setDirectly(p, s, i, m.Doubles()[first:][:m.Columns()])
		}
	}
}

// PackOne is Pack for a single row, given by its entries.
func (p *Points[T]) PackOne(s *Space, columns []int32, values []float64) {
	p.reset(s, 1)
	p.set(s, 0, columns, values)
}

func (p *Points[T]) reset(s *Space, count int) {
	p.Count, p.norms, p.SquaredNorm = count, normRange{}, buffer.Resize(p.SquaredNorm, count)
	p.Offset, p.Outside = buffer.Resize(p.Offset, count), buffer.Resize(p.Outside, count)
	if s.Dense {
		p.Values = buffer.Resize(p.Values, count*s.Columns)
	} else {
		p.Values, p.Index, p.Start, p.HeadEnd = p.Values[:0], p.Index[:0], append(p.Start[:0], 0), p.HeadEnd[:0]
	}
}

// set packs point i, which must follow the last one that was set.
func (p *Points[T]) set(s *Space, i int, columns []int32, values []float64) {
	var packed []T
	var outside leftOut
	if s.Dense {
		packed = p.Values[i*s.Columns:][:s.Columns]
		outside = packDense(s, packed, columns, values)
	} else {
		outside = p.appendSparse(s, columns, values)
		packed = p.Values[p.Start[i]:]
	}
	p.setLengths(s, i, packed, outside)
}

// setLengths sets what depends on a point's length, and on the part of that outside the space.
func (p *Points[T]) setLengths(s *Space, i int, packed []T, outside leftOut) {
	length := squaredLength(packed) + outside.squares
	p.norms.add(length)
	p.Offset[i], p.Outside[i], p.SquaredNorm[i] = 0, 0, T(length)
	switch similarity := s.Kernel.Kind.Similarity(); {
	case s.Table:
	case similarity == kernels.Euclidean:
		p.Offset[i], p.Outside[i] = T(-length/2), T(-outside.squares/2)
	case similarity == kernels.Manhattan:
		sum := outside.sizes
		for _, v := range packed {
			if s.Dense {
				sum += float64(v)
			} else {
				sum += math.Abs(float64(v))
			}
		}
		p.Offset[i], p.Outside[i] = T(-sum/2), T(-outside.sizes/2)
	}
}

// packDense fills one packed row, and returns what has no place in it.
func packDense[T matrix.Float](s *Space, packed []T, columns []int32, values []float64) (outside leftOut) {
	centre := s.centre
	for j, c := range centre {
		packed[j] = T(-c)
	}
	clear(packed[len(centre):])
	for k, v := range values[:len(columns)] {
		switch j := int(s.columns.Get(columns[k]) - 1); {
		case j < 0:
			outside = outside.with(v)
		case j < len(centre):
			packed[j] = T(v - centre[j])
		default:
			packed[j] = T(v)
		}
	}
	return outside
}

// appendSparse is packDense for a sparse space.
func (p *Points[T]) appendSparse(s *Space, columns []int32, values []float64) (outside leftOut) {
	p.centred, p.later = buffer.Resize(p.centred, len(s.centre)), p.later[:0]
	clear(p.centred)
	rising := s.RefinesNearPairs()
	place := func(j int32, v float64) {
		if int(j) < s.Head && !rising {
			p.Index, p.Values = append(p.Index, j), append(p.Values, T(v))
		} else {
			p.later = append(p.later, entry{j, v})
		}
	}
	for k, v := range values[:len(columns)] {
		if v == 0 {
			continue
		}
		switch j := s.columns.Get(columns[k]) - 1; {
		case j < 0:
			outside = outside.with(v)
		case int(j) < len(p.centred):
			p.centred[j] = v
		default:
			place(j, v)
		}
	}
	for j, v := range p.centred {
		if v != s.centre[j] {
			place(int32(j), v-s.centre[j])
		}
	}
	if rising {
		slices.SortFunc(p.later, func(a, b entry) int { return cmp.Compare(a.column, b.column) })
	}
	headEnd := len(p.Values)
	for _, e := range p.later {
		p.Index, p.Values = append(p.Index, e.column), append(p.Values, T(e.value))
		if int(e.column) < s.Head {
			headEnd++
		}
	}
	p.HeadEnd, p.Start = append(p.HeadEnd, headEnd), append(p.Start, len(p.Values))
	return outside
}

func squaredLength[T matrix.Float](values []T) float64 {
	const vectorLength = 16 // from which a call of gonum's assembly pays
	if singles, ok := any(values).([]float32); ok && len(values) >= vectorLength {
		return gonum.Implementation{}.Dsdot(len(singles), singles, 1, singles, 1)
	}
	var even, odd float64
	for ; len(values) >= 2; values = values[2:] {
		even += float64(values[0]) * float64(values[0])
		odd += float64(values[1]) * float64(values[1])
	}
	for _, v := range values {
		even += float64(v) * float64(v)
	}
	return even + odd
}

// PackAll packs every row of a space, in parallel.
func PackAll[T matrix.Float](ctx context.Context, pool *parallel.Pool, s *Space) (*Points[T], error) {
	return PackMatrix[T](ctx, pool, s, s.Rows)
}

// PackMatrix is PackAll for any matrix that Pack takes.
func PackMatrix[T matrix.Float](ctx context.Context, pool *parallel.Pool, s *Space, m *matrix.Matrix) (*Points[T], error) {
	n := m.Rows()
	grain := max(1, min(512, (1<<22)*n/max(1, m.Stored()))) // A cancellation waits for one part.
	rows := buffer.Sequence(n)
	all := &Points[T]{Count: n, Offset: make([]T, n), Outside: make([]T, n), SquaredNorm: make([]T, n)}
	// A part's values start at room(its first row), which leaves space for the most that they can be.
	room := func(row int) int { return row * s.Columns }
	if c := m.Sparse(); !s.Dense && c != nil {
		room = func(row int) int { return c.Start[row] + row*len(s.centre) }
	} else if !s.Dense {
		room = func(int) int { return 0 } // They may be far fewer than the cells, so each part grows as needed.
	}
	all.Values = hugepage.Make[T](room(n))
	if !s.Dense {
		all.Index = hugepage.Make[int32](room(n))
	}
	parts := make([]Points[T], (n+grain-1)/grain)
	err := pool.For(ctx, n, grain, func(from, to int) {
		part := &parts[from/grain]
		part.Offset, part.Outside, part.SquaredNorm = all.Offset[from:to], all.Outside[from:to], all.SquaredNorm[from:to]
		part.Values = all.Values[room(from):room(to):room(to)]
		if !s.Dense {
			part.Index = all.Index[room(from):room(to):room(to)]
		}
		part.Pack(s, m, rows[from:to])
	})
	if err != nil {
		return nil, err
	}
	stored := 0
	for i := range parts {
		all.norms.add(parts[i].norms.least)
		all.norms.add(parts[i].norms.largest)
		stored += len(parts[i].Index)
	}
	if s.Dense {
		return all, nil
	}
	if stored > room(n) || 2*stored < room(n) { // Otherwise the parts close their gaps where they lie.
		all.Values, all.Index = hugepage.Make[T](stored), hugepage.Make[int32](stored)
	}
	all.Values, all.Index = all.Values[:0], all.Index[:0]
	all.Start, all.HeadEnd = slices.Grow([]int{0}, n), make([]int, 0, n)
	for i := range parts {
		all.appendSparsePart(&parts[i])
	}
	return all, nil
}

func (p *Points[T]) appendSparsePart(part *Points[T]) {
	for i := range part.Count {
		p.HeadEnd = append(p.HeadEnd, len(p.Values)+part.HeadEnd[i])
		p.Start = append(p.Start, len(p.Values)+part.Start[i+1])
	}
	p.Values, p.Index = append(p.Values, part.Values...), append(p.Index, part.Index...)
}

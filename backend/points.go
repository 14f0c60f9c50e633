package backend

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/blas/gonum"

	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// Points holds rows packed for a space. The similarity of two points x and z, which is the input of
// the kernel's program, is x·z + Offset[x] + Offset[z].
type Points[T matrix.Float] struct {
	Count int
	// Values holds Count rows of Space.Columns in a dense space, and the non-zeros in a sparse one.
	Values []T
	// In a sparse space, point i has the entries from Start[i] to Start[i+1], in no particular order
	// but that those in the space's head columns come first and end at HeadEnd[i].
	Index   []int32
	Start   []int
	HeadEnd []int
	// Offset is −‖x‖²/2 for a radial kernel, and 0 for the others.
	Offset []T
	// Outside is the part of Offset that comes from columns that the space lacks. It is 0 for the
	// space's own rows. From differences, the similarity is −‖x − z‖²/2 + Outside[x] + Outside[z].
	Outside []T

	maxSquaredNorm float64 // the largest squared length
	widened        []float64
	centred        []float64
	tail           []entry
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
	p.Count, p.maxSquaredNorm = count, 0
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
	var outside float64
	if s.Dense {
		packed = p.Values[i*s.Columns:][:s.Columns]
		outside = packDense(s, packed, columns, values)
	} else {
		outside = p.appendSparse(s, columns, values)
		packed = p.Values[p.Start[i]:]
	}
	p.setLength(s, i, squaredLength(packed)+outside, outside)
}

// setLength sets what depends on a point's squared length, and on the part of that outside the space.
func (p *Points[T]) setLength(s *Space, i int, length, outside float64) {
	p.maxSquaredNorm = max(p.maxSquaredNorm, length)
	p.Offset[i], p.Outside[i] = 0, 0
	if s.Kernel.Kind.Radial() && !s.Table {
		p.Offset[i], p.Outside[i] = T(-length/2), T(-outside/2)
	}
}

// packDense fills one packed row, and returns the squared length of what has no place in it.
func packDense[T matrix.Float](s *Space, packed []T, columns []int32, values []float64) (outside float64) {
	centre := s.centre
	for j, c := range centre {
		packed[j] = T(-c)
	}
	clear(packed[len(centre):])
	for k, v := range values[:len(columns)] {
		switch j := int(s.columns.Get(columns[k]) - 1); {
		case j < 0:
			outside += v * v
		case j < len(centre):
			packed[j] = T(v - centre[j])
		default:
			packed[j] = T(v)
		}
	}
	return outside
}

// appendSparse is packDense for a sparse space.
func (p *Points[T]) appendSparse(s *Space, columns []int32, values []float64) (outside float64) {
	p.centred, p.tail = buffer.Resize(p.centred, len(s.centre)), p.tail[:0]
	clear(p.centred)
	place := func(j int32, v float64) {
		if int(j) < s.Head {
			p.Index, p.Values = append(p.Index, j), append(p.Values, T(v))
		} else {
			p.tail = append(p.tail, entry{j, v})
		}
	}
	for k, v := range values[:len(columns)] {
		if v == 0 {
			continue
		}
		switch j := s.columns.Get(columns[k]) - 1; {
		case j < 0:
			outside += v * v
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
	p.HeadEnd = append(p.HeadEnd, len(p.Values))
	for _, e := range p.tail {
		p.Index, p.Values = append(p.Index, e.column), append(p.Values, T(e.value))
	}
	p.Start = append(p.Start, len(p.Values))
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
	n := s.Rows.Rows()
	grain := max(1, min(512, (1<<22)*n/max(1, s.Rows.Stored()))) // A cancellation waits for one part.
	rows := buffer.Sequence(n)
	all := &Points[T]{Count: n, Offset: make([]T, n), Outside: make([]T, n)}
	// A part's values start at room(its first row), which leaves space for the most that they can be.
	room := func(row int) int { return row * s.Columns }
	if c := s.Rows.Sparse(); !s.Dense && c != nil {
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
		part.Offset, part.Outside = all.Offset[from:to], all.Outside[from:to]
		part.Values = all.Values[room(from):room(to):room(to)]
		if !s.Dense {
			part.Index = all.Index[room(from):room(to):room(to)]
		}
		part.Pack(s, s.Rows, rows[from:to])
	})
	if err != nil {
		return nil, err
	}
	stored := 0
	for i := range parts {
		all.maxSquaredNorm, stored = max(all.maxSquaredNorm, parts[i].maxSquaredNorm), stored+len(parts[i].Index)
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

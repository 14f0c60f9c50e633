package backend

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/gonum"

	"gputrain/internal/branchless"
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

// appendSparse is packDense for a sparse space. No processor could predict which of the head, the centred
// columns and the tail a value belongs to. So each is written to all three, and kept in one.
func (p *Points[T]) appendSparse(s *Space, columns []int32, values []float64) (outside leftOut) {
	centres, most := len(s.centre), len(columns)+len(s.centre)
	p.centred, p.later = buffer.Resize(p.centred, centres+1), buffer.Resize(p.later, len(columns))
	clear(p.centred)
	p.Index, p.Values = slices.Grow(p.Index, most), slices.Grow(p.Values, most)
	start, centred, later := len(p.Values), p.centred, p.later
	index, packed := p.Index[start:start+most], p.Values[start:start+most]

	count, waiting, head := 0, 0, s.Head
	for k, v := range values[:len(columns)] {
		j := int(s.columns.Get(columns[k]) - 1)
		if j < 0 {
			outside = outside.with(v)
			continue
		}
		inCentre := branchless.Count(j < centres)
		centred[centres+inCentre*(j-centres)] = v
		kept, inHead := branchless.Count(v != 0)&^inCentre, branchless.Count(j < head)
		index[count], packed[count], later[waiting] = int32(j), T(v), entry{int32(j), v}
		count += kept & inHead
		waiting += kept &^ inHead
	}
	later = later[:waiting]
	for j, centre := range s.centre {
		v := centred[j] - centre
		if j < head {
			index[count], packed[count] = int32(j), T(v)
			count += branchless.Count(v != 0)
		} else if v != 0 {
			later = append(later, entry{int32(j), v})
		}
	}
	p.HeadEnd = append(p.HeadEnd, start+count)
	if s.RefinesNearPairs() {
		for k := range count {
			later = append(later, entry{index[k], float64(packed[k])})
		}
		count = 0
		slices.SortFunc(later, func(a, b entry) int { return cmp.Compare(a.column, b.column) })
	}
	for k, e := range later {
		index[count+k], packed[count+k] = e.column, T(e.value)
	}
	end := start + count + len(later)
	p.Index, p.Values, p.Start, p.later = p.Index[:end], p.Values[:end], append(p.Start, end), later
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
	room, inPlace := func(row int) int { return row * s.Columns }, true
	if c := m.Sparse(); !s.Dense && c != nil && 4*n*len(s.centre) <= m.Stored() {
		room = func(row int) int { return c.Start[row] + row*len(s.centre) }
	} else if !s.Dense { // They may be far fewer than that, so each part has storage of its own.
		room, inPlace = func(int) int { return 0 }, false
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
			part.Start, part.HeadEnd = make([]int, 0, to-from+1), make([]int, 0, to-from)
		}
		if !inPlace {
			likely := int(1.25 * s.nonZeros * float64(to-from))
			part.Values, part.Index = make([]T, likely), make([]int32, likely)
		}
		part.Pack(s, m, rows[from:to])
	})
	if err != nil {
		return nil, err
	}
	for i := range parts {
		all.norms.add(parts[i].norms.least)
		all.norms.add(parts[i].norms.largest)
	}
	if !s.Dense {
		all.join(pool, parts, grain)
	}
	return all, nil
}

// join puts the entries of sparse parts, of so many rows each, end to end. If they lie in the points' own
// storage and fill most of it, they close their gaps there.
func (p *Points[T]) join(pool *parallel.Pool, parts []Points[T], rows int) {
	starts := make([]int, len(parts)+1)
	for i := range parts {
		starts[i+1] = starts[i] + len(parts[i].Index)
	}
	stored, grain := starts[len(parts)], len(parts)
	if stored > len(p.Index) || 2*stored < len(p.Index) {
		p.Values, p.Index = hugepage.Make[T](stored), hugepage.Make[int32](stored)
		grain = 1 + len(parts)/pool.Threads()
	}
	p.Values, p.Index, p.Start, p.HeadEnd = p.Values[:stored], p.Index[:stored], make([]int, p.Count+1), make([]int, p.Count)
	pool.Do(len(parts), grain, func(from, to int) {
		for k := from; k < to; k++ {
			part := &parts[k]
			copy(p.Values[starts[k]:], part.Values)
			copy(p.Index[starts[k]:], part.Index)
			for i := range part.Count {
				p.HeadEnd[k*rows+i], p.Start[k*rows+i+1] = starts[k]+part.HeadEnd[i], starts[k]+part.Start[i+1]
			}
		}
	})
}

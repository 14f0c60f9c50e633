package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gputrain/graph"
	"gputrain/internal/buffer"
	"gputrain/internal/columns"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
)

const (
	centreSample = 63   // rows whose median is a column's centre
	denseShare   = 0.35 // from this share of non-zeros, dense products are the faster
	headShare    = 0.03 // a column that this share of rows use is cheaper dense than as a list
	fewColumns   = 512  // up to here, every column is in the head
	maxHead      = 2048

	// A radial kernel's exponent, computed from norms in float64, is off by about its Spread times 2⁻⁵³. Past
	// the first bound on that, distances are better taken from differences, which needs dense rows.
	// Past the second, they must be.
	preferDifferences = 1e7
	needDifferences   = 1e11
	maxForcedDense    = 1 << 29 // values

	leastSingleNorm = 1e-70 // Below it, float32 has lost the values to underflow.
)

// Space is a matrix prepared for one kind of kernel, in the form that every device computes from.
// Unused columns are gone, a radial kernel's rows are centred, and the rows are dense or sparse as
// their share of non-zeros suits, whichever way they came.
type Space struct {
	Rows    *matrix.Matrix
	Kernel  kernels.Kernel
	Program *graph.Program // of the kernel

	Columns int // of a packed row; at least 1
	Dense   bool
	// Table says that rows hold their similarities: that of x and row j is x[j]. The space is then dense,
	// and keeps its columns. A precomputed kernel is always a table.
	Table bool
	// Head is the number of leading columns that many rows use. In a sparse space, products over the
	// others are cheaper from lists of rows by column.
	Head int
	// Singles holds every row, packed in float32.
	Singles *Points[float32]
	// MaxSquaredNorm is the largest squared length of a packed row. Unlike Singles, it has the range of float64.
	MaxSquaredNorm float64
	// MinSquaredNorm is the least one that is not 0, or 0 if all are.
	MinSquaredNorm float64

	columns  columns.Table[int32] // packed column + 1, by the user's column
	centre   []float64            // of the leading packed columns
	nonZeros float64              // in a packed row, as estimated before packing
	direct   *directLayout        // nil unless both Rows and the space are dense
}

// NewSpace prepares rows for a kernel.
func NewSpace(ctx context.Context, pool *parallel.Pool, rows *matrix.Matrix, kernel kernels.Kernel) (*Space, error) {
	s, err := newSpace(ctx, pool, rows, kernel, kernel.Kind == kernels.Precomputed)
	if err != nil {
		return nil, err
	}
	spread := s.Spread(kernel)
	if kernel.Kind.Radial() && !s.Dense && spread > preferDifferences {
		if rows.Rows()*s.Columns <= maxForcedDense {
			s.Dense, s.Head = true, s.Columns
			return s, s.packSingles(ctx, pool)
		}
		if spread > needDifferences {
			return nil, errors.New("the features are too large for this gamma to give accurate distances: scale them")
		}
	}
	return s, nil
}

// NewUnpackedSpace lays out rows for a linear kernel, for a solver that reads them itself. It has no Singles and
// no norms, and no device can open it.
func NewUnpackedSpace(ctx context.Context, pool *parallel.Pool, rows *matrix.Matrix) (*Space, error) {
	s := &Space{Rows: rows, Kernel: kernels.Kernel{Kind: kernels.Linear}}
	return s, s.chooseLayout(ctx, pool)
}

// Tabulates reports whether NewTableSpace can serve a kernel. Distances that come from products would be too
// rough for the exponential one.
func Tabulates(kind kernels.Kind) bool {
	return kind == kernels.RBF || kind.Similarity() == kernels.Product
}

// NewTableSpace makes a table from the products xᵢ·xⱼ of n rows, which it overwrites. The kernel is one
// that Tabulates allows.
func NewTableSpace(ctx context.Context, pool *parallel.Pool, n int, products []float64, kernel kernels.Kernel) (*Space, error) {
	halves, longest := make([]float64, n), 0.0
	for i := range halves {
		halves[i], longest = products[i*n+i]/2, max(longest, products[i*n+i])
	}
	if kernel.Kind.Radial() {
		longest = 0 // No digits cancel in a distance that is looked up.
		for i, half := range halves {
			for j, other := range halves {
				products[i*n+j] -= half + other
			}
		}
	}
	rows, err := matrix.FromValues(n, n, products)
	if err != nil {
		return nil, err
	}
	s, err := newSpace(ctx, pool, rows, kernel, true)
	if err == nil {
		s.MaxSquaredNorm = longest
	}
	return s, err
}

func newSpace(ctx context.Context, pool *parallel.Pool, rows *matrix.Matrix, kernel kernels.Kernel, table bool) (*Space, error) {
	program, err := kernel.Program()
	if err != nil {
		return nil, err
	}
	s := &Space{Rows: rows, Kernel: kernel, Program: program, Table: table}
	switch {
	case !table:
		if err := s.chooseLayout(ctx, pool); err != nil {
			return nil, err
		}
	case rows.Columns() != rows.Rows():
		return nil, fmt.Errorf("a precomputed kernel must be square, not %d by %d", rows.Rows(), rows.Columns())
	default:
		s.Columns, s.Dense, s.columns = max(1, rows.Columns()), true, newColumnMap(rows, buffer.Sequence(rows.Columns()))
	}
	return s, s.packSingles(ctx, pool)
}

func (s *Space) packSingles(ctx context.Context, pool *parallel.Pool) (err error) {
	if s.Singles, err = PackAll[float32](ctx, pool, s); err != nil {
		return err
	}
	s.MinSquaredNorm, s.MaxSquaredNorm = s.Singles.norms.least, s.Singles.norms.largest
	if s.MaxSquaredNorm > leastSingleNorm && !math.IsInf(s.MaxSquaredNorm, 0) {
		return nil
	}
	doubles, err := PackAll[float64](ctx, pool, s)
	if err == nil {
		s.MinSquaredNorm, s.MaxSquaredNorm = doubles.norms.least, doubles.norms.largest
	}
	return err
}

// SquaredLength returns that of a packed row, as far as float32 holds it. In a table, where no value is
// made of products, it is 0.
func (s *Space) SquaredLength(row int32) float64 {
	switch p := s.Singles; {
	case s.Table:
		return 0
	case s.Kernel.Kind.Radial():
		return float64(p.SquaredNorm[row])
	case s.Dense:
		return squaredLength(p.Values[int(row)*s.Columns:][:s.Columns])
	default:
		return squaredLength(p.Values[p.Start[row]:p.Start[row+1]])
	}
}

// EntryCost estimates the multiply-adds behind one kernel value, before the kernel function.
func (s *Space) EntryCost() float64 {
	switch {
	case s.Table:
		return 1
	case s.Dense:
		return float64(s.Columns)
	}
	return float64(len(s.Singles.Values)) / float64(max(1, s.Singles.Count))
}

// usedColumn is a column in which some row is not zero.
type usedColumn struct {
	index  int32
	share  float64 // of rows that differ from the centre
	centre float64
}

// chooseLayout numbers the used columns, the centred ones first and then the most used.
func (s *Space) chooseLayout(ctx context.Context, pool *parallel.Pool) error {
	used := usedColumns(pool, s.Rows)
	if s.Kernel.Kind.Radial() {
		if err := findCentres(ctx, pool, s.Rows, used); err != nil {
			return err
		}
	}
	for _, column := range used {
		s.nonZeros += column.share
	}
	s.Columns = max(1, len(used))
	s.Dense = s.nonZeros >= denseShare*float64(len(used))
	s.Head = s.Columns
	if !s.Dense {
		rank := func(c usedColumn) float64 {
			if c.centre != 0 {
				return 2
			}
			return c.share
		}
		// Only the head needs sorting, and wide data has few columns that could be in it.
		common := len(used)
		if common > fewColumns {
			common = 0
			for i, column := range used {
				if rank(column) >= headShare {
					used[common], used[i], common = column, used[common], common+1
				}
			}
			s.Head = max(1, min(maxHead, common))
		}
		slices.SortFunc(used[:common], func(a, b usedColumn) int {
			return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(a.index, b.index))
		})
	}

	order := make([]int32, len(used))
	for packed, column := range used {
		order[packed] = column.index
		if column.centre != 0 {
			s.centre = append(append(s.centre, make([]float64, packed-len(s.centre))...), column.centre)
		}
	}
	if s.Dense && s.Rows.Sparse() == nil && len(order) > 0 {
		s.direct = newDirectLayout(s.Rows, order, s.centre)
	}
	s.columns = newColumnMap(s.Rows, order)
	return nil
}

// findCentres gives each mostly non-zero column the median of a sample of its values. Unlike the
// mean, that keeps whole numbers exact, ignores outliers, and makes a 0/1 column sparse.
func findCentres(ctx context.Context, pool *parallel.Pool, m *matrix.Matrix, used []usedColumn) error {
	rows := make([]int, min(centreSample, m.Rows()))
	for i := range rows {
		rows[i] = spreadRow(i, len(rows), m.Rows())
	}
	return pool.For(ctx, len(used), max(128, len(used)/(8*pool.Threads())), func(from, to int) {
		sample := make([]float64, len(rows))
		for k := from; k < to; k++ {
			column := &used[k]
			if column.share <= 0.5 {
				continue
			}
			for i, row := range rows {
				sample[i] = m.At(row, int(column.index))
			}
			slices.Sort(sample)
			column.centre, column.share = sample[len(rows)/2], 0
			for _, v := range sample {
				if v != column.centre {
					column.share += 1 / float64(len(rows))
				}
			}
		}
	})
}

// spreadRow returns the i-th of count rows spread over n, off any period that the rows may have.
func spreadRow(i, count, n int) int {
	from, to := i*n/count, (i+1)*n/count
	return from + int(uint32(i)*2654435761>>8)%(to-from)
}

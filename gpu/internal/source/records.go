package source

// A launch takes an array of one of these records, and gives a slice of its grid to each. That is how
// one launch serves many problems. An address of 0 is a null pointer.

// Move copies Count items of Words 4-byte words. A list of places reorders its side.
type Move struct {
	To           uint64 `to:"unsigned"`
	From         uint64 `to:"const unsigned"`
	ToPlaces     uint64 `to:"const int"`
	FromPlaces   uint64 `to:"const int"`
	Count, Words int
}

// Ranking finds the Keep rows of highest priority in each Segment of a list.
type Ranking struct {
	Gradient     uint64 `to:"const double"`
	Shifts       uint64 `to:"const float"`
	Sign, Centre float64
	Positions    uint64 `to:"const int"` // the list, in which −1 is a gap; null is 0, 1, 2, …
	Count, Keep  int
	Top          uint64 `to:"int"`    // Keep positions for each segment, filled up with −1
	TopGradient  uint64 `to:"double"` // the gradient at those positions, if not null
}

// Rows is a list of packed points.
type Rows struct {
	Values  uint64 `to:"const Real"`
	Columns uint64 `to:"const int"`       // of the values of sparse points
	Start   uint64 `to:"const long long"` // of each sparse point's values
	Offset  uint64 `to:"const Real"`      // each point's squared norm instead, if the kernel uses norms
	Outside uint64 `to:"const Real"`      // only where near pairs are refined; null for the space's own points
	List    uint64 `to:"const int"`       // which points; null is First, First + 1, …
	First   int
	Count   int
}

// Slice returns a part of the list.
func (r Rows) Slice(from, to int) Rows {
	if r.Count = to - from; r.List != 0 {
		r.List += 4 * uint64(from)
	} else {
		r.First += from
	}
	return r
}

// Gather copies dense points to consecutive rows.
type Gather struct {
	From   Rows
	Values uint64 `to:"Real"`
	Offset uint64 `to:"Real"`
	Stride int
}

// Panel holds one tile of sparse sources as a dense matrix, with a line for each column.
type Panel struct {
	Lines uint64 `to:"Real"`
	// Table maps the columns that these sources use to their lines, by open addressing. An entry is
	// (column + 1)·2³² + line. Without a table, each column of the space has the line of its number.
	Table     uint64 `to:"unsigned long long"`
	TableBits int
}

// Job is the matrix K(Targets, Sources), which is either summed with weights or stored.
type Job struct {
	Targets, Sources Rows
	Gamma, Coef0     float64
	Span             int // sources for one block; a multiple of the tile

	// With Weights, each span's sums go to its line of Partial, and collectSums then sets
	// Total = Scale·ΣPartial, plus the former Total if Accumulate is set.
	Weights    uint64 `to:"const Real"`
	Partial    uint64 `to:"double"`
	Total      uint64 `to:"double"`
	Scale      float64
	Accumulate bool

	// Without, K(target t, source s) goes to Out[OutLines[s]·OutStride + OutPlaces[t]]. A null list
	// counts from 0.
	Out       uint64 `to:"Real"`
	OutLines  uint64 `to:"const int"`
	OutPlaces uint64 `to:"const int"`
	OutStride int

	// For dense points.
	Stride int

	// For sparseTiles.
	Panels     uint64 `to:"const Panel"` // one for each tile of sources
	FirstLines uint64 `to:"const int"`   // by source: the first line of its panel that it may claim

	// For tableTiles, which finds the value for points t and s at t·TargetStep + s·SourceStep. That is
	// a product x·z, or the kernel value itself if Finished is set.
	Table                  uint64 `to:"const Real"`
	TargetStep, SourceStep int
	Finished               bool
}

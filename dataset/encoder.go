package dataset

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sort"

	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// encoder turns a table's cells into numbers. A numeric feature has one column of the result, and a
// categorical one has a column for each category: all zeros if the cell is missing or unknown.
type encoder struct {
	features []*Column
	fill     []float64
	start    []int32          // feature j has the columns from start[j] up to start[j+1]
	codes    []map[string]int // nil for a numeric feature

	categorical int // how many features are
}

func newEncoder(features []*Column, fill []float64) *encoder {
	e := &encoder{features, fill, make([]int32, len(features)+1), make([]map[string]int, len(features)), 0}
	for j, feature := range features {
		e.start[j+1] = e.start[j] + 1
		if feature.Role == Categorical {
			e.start[j+1] = e.start[j] + int32(len(feature.Categories))
			e.categorical++
			e.codes[j] = make(map[string]int, len(feature.Categories))
			for code, name := range feature.Categories {
				e.codes[j][name] = code
			}
		}
	}
	return e
}

func (e *encoder) width() int32 { return e.start[len(e.features)] }

// featureOf returns the feature that a column of the result comes from.
func (e *encoder) featureOf(column int32) int {
	return sort.Search(len(e.features), func(j int) bool { return e.start[j+1] > column })
}

func (e *encoder) name(column int32) string {
	j := e.featureOf(column)
	if e.codes[j] == nil {
		return e.features[j].Name
	}
	return e.features[j].Name + "=" + e.features[j].Categories[column-e.start[j]]
}

func (e *encoder) code(feature int, name string) float64 {
	if e != nil && feature >= 0 && feature < len(e.codes) {
		if code, ok := e.codes[feature][name]; ok {
			return float64(code)
		}
		if code := Find(e.features[feature].Categories, name)[0]; code >= 0 {
			return float64(code)
		}
	}
	return math.NaN()
}

// encode takes one cell for each feature, NaN where it is missing.
func (e *encoder) encode(cells []float64, out *entries) {
	out.reset()
	for j, v := range cells {
		switch {
		case e.codes[j] != nil:
			if v >= 0 && v < float64(e.start[j+1]-e.start[j]) {
				out.add(e.start[j]+int32(v), 1)
			}
		case math.IsNaN(v):
			out.add(e.start[j], e.fill[j])
		case v != 0:
			out.add(e.start[j], v)
		}
	}
}

// cellsOf returns row i of a table, with NaN for its missing cells, in the storage of the buffer.
func cellsOf(d *Dataset, i int, buffer *RowBuffer) []float64 {
	columns, values := d.X.Row(i, &buffer.scaled.values)
	buffer.cells = scatter(buffer.cells, d.X.Columns(), columns, values)
	if d.Missing != nil {
		missing, _ := d.Missing.Sparse().Row(i)
		for _, feature := range missing {
			buffer.cells[feature] = math.NaN()
		}
	}
	return buffer.cells
}

// countCategories returns, for each categorical feature of d, how often each category occurs.
func countCategories(d *Dataset, features []*Column) ([][]int, error) {
	counts := make([][]int, len(features))
	var categorical []int
	for j, feature := range features {
		if feature.Role == Categorical {
			categorical, counts[j] = append(categorical, j), make([]int, len(feature.Categories))
		}
	}
	var buffer RowBuffer
	for i := 0; i < d.Rows() && categorical != nil; i++ {
		cells := cellsOf(d, i, &buffer)
		for _, j := range categorical {
			switch code := cells[j]; {
			case code >= 0 && code < float64(len(counts[j])):
				counts[j][int(code)]++
			case !math.IsNaN(code):
				return nil, fmt.Errorf("row %d (from 0): %v is not the place of a category of %q", i, code, features[j].Name)
			}
		}
	}
	return counts, nil
}

// encodeAll returns the encoded and scaled rows of a table.
func (t *Transform) encodeAll(ctx context.Context, pool *parallel.Pool, d *Dataset, m *matching) (*matrix.Matrix, error) {
	stored := d.X.Stored() + d.Rows()*(len(t.scaler.zero.columns)+t.encoder.categorical)
	if d.Missing != nil {
		stored += d.Missing.Stored()
	}
	shape := outputShape{d.Rows(), max(int(t.encoder.width()), t.scaler.width), min(stored, d.Rows()*len(m.source))}
	return shape.build(ctx, pool, func(i int, buffer *RowBuffer) *entries {
		cells := cellsOf(d, i, buffer)
		ordered := slices.Grow(buffer.scaled.values[:0], len(m.source))
		for j, source := range m.source {
			v := cells[source]
			if m.recode[j] != nil && !math.IsNaN(v) {
				v = m.recode[j][int(v)]
			}
			ordered = append(ordered, v)
		}
		t.encoder.encode(ordered, &buffer.encoded)
		buffer.scaled.values = ordered
		t.scaler.row(buffer.encoded.columns, buffer.encoded.values, &buffer.scaled)
		return &buffer.scaled
	})
}

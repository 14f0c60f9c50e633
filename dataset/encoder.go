package dataset

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sort"

	"gputrain/dataset/internal/tfidf"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// encoder turns a table's cells into numbers. A numeric feature has one column of the result, and a
// categorical one has a column for each category: all zeros if the cell is missing or unknown. A date has
// the columns of its calendar, and a text has one for each term of its vocabulary.
type encoder struct {
	features  []*Column
	fill      []float64
	start     []int32          // feature j has the columns from start[j] up to start[j+1]
	codes     []map[string]int // nil except for a categorical feature
	calendars []*Calendar      // nil except for a date or a time
	terms     []*tfidf.Encoder // nil except for a text

	added int // a bound on the entries of a row that come from categories and dates; 0 if all features are numeric
}

func newEncoder(features []*Column, saved *savedTransform) (*encoder, error) {
	count := len(features)
	e := &encoder{
		features: features, fill: saved.Fill, start: make([]int32, count+1),
		codes: make([]map[string]int, count), calendars: make([]*Calendar, count), terms: make([]*tfidf.Encoder, count),
	}
	for j, feature := range features {
		width := 1
		switch {
		case feature.Role == Categorical:
			width = len(feature.Categories)
			e.added++
			e.codes[j] = make(map[string]int, width)
			for code, name := range feature.Categories {
				e.codes[j][name] = code
			}
		case feature.HoldsDates():
			e.calendars[j] = saved.Calendars[j]
			if err := e.calendars[j].validate(); err != nil {
				return nil, err
			}
			width = len(e.calendars[j].names())
			e.added += max(width, 1)
		case feature.Role == Text:
			var err error
			if e.terms[j], err = tfidf.NewEncoder(saved.Vocabularies[j]); err != nil {
				return nil, err
			}
			width = len(e.terms[j].Terms)
			e.added++
		}
		e.start[j+1] = e.start[j] + int32(width)
	}
	return e, nil
}

func (e *encoder) width() int32 { return e.start[len(e.features)] }

// featureOf returns the feature that a column of the result comes from.
func (e *encoder) featureOf(column int32) int {
	return sort.Search(len(e.features), func(j int) bool { return e.start[j+1] > column })
}

// mostEntries returns how many entries a row can have beside the terms of its texts.
func (e *encoder) mostEntries() int {
	most := e.added
	for _, feature := range e.features {
		if feature.Role == Numeric {
			most++
		}
	}
	return most
}

func (e *encoder) name(column int32) string {
	j := e.featureOf(column)
	feature, place := e.features[j], column-e.start[j]
	switch {
	case e.codes[j] != nil:
		return feature.Name + "=" + feature.Categories[place]
	case e.calendars[j] != nil:
		return feature.Name + ":" + e.calendars[j].names()[place]
	case e.terms[j] != nil:
		return feature.Name + ":" + e.terms[j].Terms[place]
	}
	return feature.Name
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

// encode takes one cell for each feature, NaN where it is missing. It asks for the terms of each text.
func (e *encoder) encode(cells []float64, out *entries, termsOf func(feature int) entries) {
	out.reset()
	for j, v := range cells {
		switch {
		case e.codes[j] != nil:
			if v >= 0 && v < float64(e.start[j+1]-e.start[j]) {
				out.add(e.start[j]+int32(v), 1)
			}
		case e.calendars[j] != nil:
			e.calendars[j].encode(v, e.start[j], out)
		case e.terms[j] != nil:
			terms := termsOf(j)
			for _, column := range terms.columns {
				out.columns = append(out.columns, e.start[j]+column)
			}
			out.values = append(out.values, terms.values...)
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
	stored := d.X.Stored() + d.Rows()*(len(t.scaler.zero.columns)+t.encoder.added)
	if d.Missing != nil {
		stored += d.Missing.Stored()
	}
	texts, terms, err := t.encoder.encodeTexts(ctx, pool, d, m.source)
	if err != nil {
		return nil, err
	}
	stored = min(stored, d.Rows()*t.encoder.mostEntries()) + terms
	shape := outputShape{d.Rows(), max(int(t.encoder.width()), t.scaler.width), stored}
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
		t.encoder.encode(ordered, &buffer.encoded, func(feature int) entries { return texts[feature][i] })
		buffer.scaled.values = ordered
		if !t.Rescales() {
			return &buffer.encoded
		}
		t.scaler.row(buffer.encoded.columns, buffer.encoded.values, &buffer.scaled)
		return &buffer.scaled
	})
}

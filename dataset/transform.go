package dataset

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"gputrain/dataset/internal/tfidf"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

const maxColumns = matrix.MaxSize

// Transform turns rows as they were read into the rows that a model works on. It encodes each
// category as a 0/1 column, each date as a trend and cycles, and free text by its words. It fills a missing
// number with its column's mean, and scales. Numbered features keep their numbers.
//
// A Transform is saved and loaded as JSON, and is safe for concurrent use.
type Transform struct {
	saved   savedTransform
	encoder *encoder // nil for numbered features
	scaler  scaler

	findings findings // only of one that was fitted, not loaded
}

// savedTransform is all that defines a Transform. Saved models depend on its JSON form.
type savedTransform struct {
	Scale   Scale     `json:"scale,omitempty"`
	Width   int       `json:"width,omitempty"` // the columns of the training rows' X; 0 if unknown
	Schema  *Schema   `json:"schema,omitempty"`
	Fill    []float64 `json:"fill,omitempty"`   // by feature
	Filled  []int     `json:"filled,omitempty"` // by feature: how many training cells were missing
	Merged  []string  `json:"merged,omitempty"` // for the user: spellings that were taken for others
	Scaling Scaling   `json:"scaling,omitzero"`
	Weights Weights   `json:"weights,omitzero"` // for the user: they are folded into the Scaling

	Calendars    map[int]*Calendar         `json:"calendars,omitempty"`    // by feature
	Vocabularies map[int]*tfidf.Vocabulary `json:"vocabularies,omitempty"` // by feature
}

// Identity returns the Transform that changes nothing.
func Identity() *Transform {
	return &Transform{saved: savedTransform{Scale: ScaleNone}, scaler: newScaler(Scaling{})}
}

func newTransform(saved savedTransform) (*Transform, error) {
	if err := errors.Join(saved.Scaling.validate(), saved.Weights.validate()); err != nil {
		return nil, err
	}
	t := &Transform{saved: saved, scaler: newScaler(saved.Scaling)}
	var features []*Column
	if saved.Schema != nil {
		features = saved.Schema.Features()
		var err error
		if t.encoder, err = newEncoder(features, &saved); err != nil {
			return nil, err
		}
	}
	if len(saved.Fill) != len(features) || len(saved.Filled) != len(features) {
		return nil, errors.New("a transform needs one fill for each feature of a table")
	}
	return t, nil
}

// MarshalJSON implements json.Marshaler.
func (t *Transform) MarshalJSON() ([]byte, error) { return json.Marshal(t.saved) }

// UnmarshalJSON implements json.Unmarshaler.
func (t *Transform) UnmarshalJSON(text []byte) error {
	var saved savedTransform
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // One that this version does not know may change the rows.
	if err := decoder.Decode(&saved); err != nil {
		return err
	}
	loaded, err := newTransform(saved)
	if err == nil {
		*t = *loaded
	}
	return err
}

// Schema returns the layout of the training table, with the categories that occurred in it, or nil if
// the features are known by number alone.
func (t *Transform) Schema() *Schema { return t.saved.Schema }

// Scaling returns the scaling, which applies after encoding and filling.
func (t *Transform) Scaling() Scaling { return t.saved.Scaling }

// Rescales reports whether the scaling changes any column.
func (t *Transform) Rescales() bool {
	s := &t.saved.Scaling
	return len(s.Columns)+len(s.Clips)+len(s.Dropped) > 0 || s.Closed
}

// Scale returns the rule that the Transform follows.
func (t *Transform) Scale() Scale { return t.saved.Scale }

// ExplainsFarTargets reports whether some training rows were far from the others in both a feature and
// the target, which shows that neither is an error.
func (t *Transform) ExplainsFarTargets() bool { return t.findings.explained }

// Encodes reports whether the training rows had missing cells, or features other than numbers.
func (t *Transform) Encodes() bool {
	for j, filled := range t.saved.Filled {
		if filled > 0 || t.encoder.features[j].Role != Numeric {
			return true
		}
	}
	return false
}

// Name returns the name of a column of the result, such as "age", "sex=Male", "sold:trend", "review:not bad" or "17".
func (t *Transform) Name(column int32) string {
	if t.encoder == nil || column >= t.encoder.width() {
		return strconv.Itoa(int(column))
	}
	return t.encoder.name(column)
}

// Category returns the value that stands for a category of a table's feature in [Transform.Row]. It
// is NaN, like a missing cell, for one that training never had.
func (t *Transform) Category(feature int, name string) float64 { return t.encoder.code(feature, name) }

// Apply returns the matrix of d for a model, and the categories in d that training never had. A
// table's columns are matched by name. If nothing changes, the result is d.X itself.
func (t *Transform) Apply(ctx context.Context, d *Dataset, threads int) (*matrix.Matrix, Unseen, error) {
	if err := d.Validate(); err != nil {
		return nil, nil, err
	}
	match, err := t.match(d)
	if err != nil {
		return nil, nil, err
	}
	pool := parallel.NewPool(threads)
	x := d.X
	switch {
	case match != nil:
		x, err = t.encodeAll(ctx, pool, d, match)
	case t.Rescales():
		x, err = t.scaler.matrix(ctx, pool, x)
	}
	if err != nil {
		return nil, nil, err
	}
	return x, match.unseenCategories(), nil
}

// RowBuffer is the working memory of [Transform.Row]. The zero value is ready for use.
type RowBuffer struct {
	every           []int32
	cells           []float64
	encoded, scaled entries
	terms           tfidf.Buffer
}

// entries is a sparse row.
type entries struct {
	columns []int32
	values  []float64
}

func (e *entries) reset() { e.columns, e.values = e.columns[:0], e.values[:0] }

func (e *entries) add(column int32, value float64) {
	e.columns, e.values = append(e.columns, column), append(e.values, value)
}

// Row transforms one row, given by rising columns and their values, or by values alone if columns is
// nil. A table's row has the features of the Schema in their order, with NaN for a missing cell and
// categories as [Transform.Category] gives them. A date is its seconds since 1970, as from
// [time.Time.Unix], and a time of day its seconds since midnight. Free text needs [Transform.RowWithTexts].
//
// The results are read-only, and valid until the next use of scratch. Row allocates nothing once the
// scratch has grown to the size of a row.
func (t *Transform) Row(columns []int32, values []float64, scratch *RowBuffer) ([]int32, []float64, error) {
	return t.RowWithTexts(columns, values, nil, scratch)
}

// RowWithTexts is [Transform.Row] for a table with free text. The value of such a feature is the place of its
// text among the texts, or NaN if it is missing. It allocates for a text that is not in Unicode's form NFKC.
func (t *Transform) RowWithTexts(columns []int32, values []float64, texts []string, scratch *RowBuffer) ([]int32, []float64, error) {
	if columns == nil {
		if t.encoder != nil && len(values) != len(t.encoder.features) {
			return nil, nil, fmt.Errorf("the row has %d values, but the model has %d features", len(values), len(t.encoder.features))
		}
		if len(scratch.every) < len(values) {
			scratch.every = buffer.Sequence(len(values))
		}
		columns = scratch.every[:len(values)]
	}
	if err := t.checkRow(columns, values); err != nil {
		return nil, nil, err
	}
	if t.encoder != nil {
		scratch.cells = scatter(scratch.cells, len(t.encoder.features), columns, values)
		if err := t.encoder.encodeRow(texts, scratch); err != nil {
			return nil, nil, err
		}
		columns, values = scratch.encoded.columns, scratch.encoded.values
	}
	if t.Rescales() {
		t.scaler.row(columns, values, &scratch.scaled)
		columns, values = scratch.scaled.columns, scratch.scaled.values
	}
	for k, v := range values {
		if !finite(v) {
			return nil, nil, fmt.Errorf("feature %s is not a finite number", t.Name(columns[k]))
		}
	}
	return columns, values, nil
}

func (t *Transform) checkRow(columns []int32, values []float64) error {
	if len(columns) != len(values) {
		return fmt.Errorf("the row has %d columns but %d values", len(columns), len(values))
	}
	previous := int32(-1)
	for _, column := range columns {
		if column <= previous || t.encoder != nil && int(column) >= len(t.encoder.features) {
			return fmt.Errorf("column %d of the row is out of order or out of range", column)
		}
		previous = column
	}
	return nil
}

// scatter returns a row with all its zeros, in the storage of cells.
func scatter(cells []float64, width int, columns []int32, values []float64) []float64 {
	cells = buffer.Resize(cells, width)
	if len(values) == width {
		copy(cells, values)
		return cells
	}
	clear(cells)
	for k, column := range columns {
		cells[column] = values[k]
	}
	return cells
}

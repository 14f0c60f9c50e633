package dataset

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gputrain/dataset/internal/tfidf"
	"gputrain/internal/parallel"
)

// textsPerTask is how many texts one task of a parallel loop encodes.
const textsPerTask = 128

// textAt returns the text that a cell stands for, which is empty for a missing cell.
func textAt(place float64, texts []string, column *Column) (string, error) {
	switch {
	case math.IsNaN(place):
		return "", nil
	case place >= 0 && place < float64(len(texts)):
		return texts[int(place)], nil
	}
	return "", fmt.Errorf("%q is a feature of text, and %v is no place among the %d texts that came with it",
		column.Name, place, len(texts))
}

// textsOf returns each row's text of a feature.
func textsOf(d *Dataset, feature int) ([]string, error) {
	column, texts := d.Schema.Features()[feature], make([]string, d.Rows())
	for i := range texts {
		place := d.X.At(i, feature)
		if d.Missing != nil && d.Missing.At(i, feature) != 0 {
			place = math.NaN()
		}
		var err error
		if texts[i], err = textAt(place, column.Texts, column); err != nil {
			return nil, fmt.Errorf("row %d (from 0): %w", i, err)
		}
	}
	return texts, nil
}

// addTexts counts the terms of a table's texts.
func (f *Fitter) addTexts(ctx context.Context, d *Dataset) error {
	for j, feature := range d.Schema.Features() {
		if feature.Role != Text {
			continue
		}
		if f.terms[j] == nil {
			f.terms[j] = &tfidf.Counter{}
		}
		if f.template != nil { // Vocabularies come from the template's sample.
			continue
		}
		texts, err := textsOf(d, j)
		if err != nil {
			return err
		}
		texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })
		if err := f.terms[j].Add(ctx, f.pool, texts); err != nil {
			return err
		}
	}
	return nil
}

// encodeTexts returns, by feature of the encoder, the terms of each row of d, and how many those are in all.
// The source says where d has each feature.
func (e *encoder) encodeTexts(ctx context.Context, pool *parallel.Pool, d *Dataset, source []int) (map[int][]entries, int, error) {
	encoded, stored := map[int][]entries{}, 0
	for j, terms := range e.terms {
		if terms == nil {
			continue
		}
		if d.Schema == nil {
			return nil, 0, fmt.Errorf("the model needs the text %q, which only a table can hold", e.features[j].Name)
		}
		texts, err := textsOf(d, source[j])
		if err != nil {
			return nil, 0, err
		}
		rows := make([]entries, len(texts))
		err = pool.For(ctx, len(rows), textsPerTask, func(from, to int) {
			var buffer tfidf.Buffer
			for i := from; i < to; i++ {
				columns, values := terms.Encode(texts[i], &buffer)
				rows[i] = entries{slices.Clone(columns), slices.Clone(values)}
			}
		})
		if err != nil {
			return nil, 0, err
		}
		encoded[j] = rows
		for _, row := range rows {
			stored += len(row.columns)
		}
	}
	return encoded, stored, nil
}

// encodeRow encodes the cells of a buffer, of which those of text are places among the texts.
func (e *encoder) encodeRow(texts []string, b *RowBuffer) (err error) {
	e.encode(b.cells, &b.encoded, func(feature int) entries {
		text, fault := textAt(b.cells[feature], texts, e.features[feature])
		if fault != nil {
			err = fault
		}
		columns, values := e.terms[feature].Encode(text, &b.terms)
		return entries{columns, values}
	})
	return err
}

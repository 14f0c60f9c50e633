package dataset

import (
	"context"
	"errors"
	"slices"

	"gputrain/internal/columns"
	"gputrain/internal/parallel"
)

// Fit returns the Transform for the training rows d. It uses all processors if threads is 0.
func Fit(ctx context.Context, d *Dataset, scale Scale, threads int) (*Transform, error) {
	fitter := NewFitter(scale, threads)
	if err := fitter.Add(ctx, d); err != nil {
		return nil, err
	}
	return fitter.Transform()
}

// Fitter fits a Transform on training rows that come in chunks. Its memory follows the columns in
// use, not the rows.
type Fitter struct {
	scale      Scale
	pool       *parallel.Pool
	started    bool
	width      int
	schema     *Schema
	statistics columns.Statistics
	missing    []int            // by feature
	categories []map[string]int // by feature: how often each occurs
}

// NewFitter returns a Fitter that has seen no rows.
func NewFitter(scale Scale, threads int) *Fitter {
	return &Fitter{scale: scale, pool: parallel.NewPool(threads)}
}

// Add counts more training rows. All chunks must have the same layout.
func (f *Fitter) Add(ctx context.Context, d *Dataset) error {
	if err := d.Validate(); err != nil {
		return err
	}
	if !f.started && d.Schema != nil {
		f.schema, f.missing, f.categories = d.Schema, make([]int, d.X.Columns()), make([]map[string]int, d.X.Columns())
	}
	f.started, f.width = true, max(f.width, d.X.Columns())
	if !sameLayout(f.schema, d.Schema) {
		return errors.New("the chunks of training data have different columns")
	}
	if d.Schema != nil {
		if err := f.addCells(d); err != nil {
			return err
		}
	} else if f.scale == ScaleNone {
		return nil
	}
	return f.statistics.Add(ctx, f.pool, d.X)
}

func sameLayout(a, b *Schema) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.EqualFunc(a.Features(), b.Features(), func(a, b *Column) bool { return a.Name == b.Name && a.Role == b.Role })
}

// addCells counts a table's missing cells and notes its categories.
func (f *Fitter) addCells(d *Dataset) error {
	if d.Missing != nil {
		for _, feature := range d.Missing.Sparse().Index {
			f.missing[feature]++
		}
	}
	features := d.Schema.Features()
	counts, err := countCategories(d, features)
	for j, byCode := range counts {
		if f.categories[j] == nil && byCode != nil {
			f.categories[j] = map[string]int{}
		}
		for code, count := range byCode {
			if count > 0 {
				f.categories[j][features[j].Categories[code]] += count
			}
		}
	}
	return err
}

// Transform returns the Transform for the rows so far.
func (f *Fitter) Transform() (*Transform, error) {
	scale, err := ParseScale(string(f.scale))
	if err != nil {
		return nil, err
	}
	saved := savedTransform{Scale: scale, Width: f.width}
	var used []usedColumn
	if f.schema != nil {
		used = f.fitTable(&saved)
	} else {
		for index, column := range f.statistics.Used {
			used = append(used, usedColumn{index, column})
		}
	}
	saved.Scaling = fitScaling(scale, used, f.statistics.Rows)
	return newTransform(saved)
}

// fitTable sets the categories and the fills. It returns the numeric columns as they are once encoded
// and filled.
func (f *Fitter) fitTable(saved *savedTransform) (used []usedColumn) {
	saved.Schema = &Schema{Columns: slices.Clone(f.schema.Columns), Named: f.schema.Named}
	saved.Fill, saved.Filled = make([]float64, f.width), slices.Clone(f.missing)
	output := int32(0)
	for j, feature := range saved.Schema.Features() {
		if feature.Role == Categorical {
			var merged []string
			feature.Categories, merged = feature.categoriesAmong(f.categories[j])
			saved.Merged = append(saved.Merged, merged...)
			output += int32(len(feature.Categories))
			continue
		}
		column := f.statistics.NonZeros.Get(int32(j))
		saved.Fill[j], _ = column.Padded(f.statistics.Rows - f.missing[j]).Summary()
		if saved.Fill[j] != 0 {
			column.Merge(columns.Repeated(saved.Fill[j], f.missing[j]))
		}
		if column.Count > 0 {
			used = append(used, usedColumn{output, &column})
		}
		output++
	}
	return used
}

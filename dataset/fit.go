package dataset

import (
	"context"
	"errors"
	"maps"
	"slices"

	"gputrain/dataset/internal/tfidf"
	"gputrain/internal/columns"
	"gputrain/internal/parallel"
)

// Rule is a Scale, with what ScaleAuto must allow for in the model.
type Rule struct {
	Scale Scale
	// KeepUnits leaves data that lies in [-1, 1] as it is, however small. A given γ needs that.
	KeepUnits bool
	// KeepOrigin shifts no column. The Tanimoto kernel needs that, as does a one-class model whose kernel
	// depends on the origin.
	KeepOrigin bool
	// KeepOutliers leaves clipped cells far from the others, for a model that is to find outliers.
	KeepOutliers bool
	// ExtendTrend lets the trend of a date go on beyond the training dates, for as long again as they span.
	// That suits a linear model. Otherwise the trend stays level beyond them, under any Scale.
	ExtendTrend bool
	// Local says that a row bears only on predictions near it, as under an RBF kernel. Such a model learns
	// nothing from one far row, even if its target is far too.
	Local bool
}

// Fit returns the Transform for the training rows d. It uses all processors if threads is 0.
func Fit(ctx context.Context, d *Dataset, scale Scale, threads int) (*Transform, error) {
	fitter := NewFitter(Rule{Scale: scale}, threads)
	if err := fitter.AddAll(ctx, d); err != nil {
		return nil, err
	}
	return fitter.Transform()
}

// Refit returns the Transform for some of the rows that t was fitted on. It keeps what t found in all
// of them: which cells are wild, and whether the data is scaled already.
func (t *Transform) Refit(ctx context.Context, d *Dataset, threads int) (*Transform, error) {
	f := NewFitter(t.findings.rule, threads)
	d, err := withClips(ctx, f.pool, d, t.findings.clips)
	if err != nil {
		return nil, err
	}
	if err := f.count(ctx, d); err != nil {
		return nil, err
	}
	saved := savedTransform{Scale: f.rule.Scale, Width: f.width}
	numeric := f.numericColumns(&saved, nil)
	return t.findings.transform(saved, numeric)
}

// findings is what a Fitter decides from all rows.
type findings struct {
	rule      Rule
	clips     []Clip  // by rising feature, which their Column holds
	unit      float64 // see commonUnit
	explained bool
}

// Fitter fits a Transform on training rows that come in chunks. Its memory follows the columns in
// use, not the rows.
type Fitter struct {
	rule       Rule
	pool       *parallel.Pool
	started    bool
	width      int
	schema     *Schema
	statistics columns.Statistics
	histograms map[int32]*columns.Histogram // by feature
	classes    map[string]int32             // their numbers in the histograms
	missing    []int                        // by feature
	categories []map[string]int             // by feature: how often each occurs
	dates      map[int]*datePlaces          // by feature
	terms      map[int]*tfidf.Counter       // by feature
	template   *Template                    // nil unless the rows are one part of many
}

// NewFitter returns a Fitter that has seen no rows.
func NewFitter(rule Rule, threads int) *Fitter {
	if rule.Scale == "" || rule.Scale == ScaleLearned {
		rule.Scale = ScaleAuto
	}
	return &Fitter{
		rule: rule, pool: parallel.NewPool(threads),
		histograms: map[int32]*columns.Histogram{}, classes: map[string]int32{},
		dates: map[int]*datePlaces{}, terms: map[int]*tfidf.Counter{},
	}
}

// Add counts more training rows. All chunks must have the same layout.
func (f *Fitter) Add(ctx context.Context, d *Dataset) error { return f.add(ctx, d, false) }

// AddAll is a quicker Add for the only chunk.
func (f *Fitter) AddAll(ctx context.Context, d *Dataset) error { return f.add(ctx, d, true) }

func (f *Fitter) add(ctx context.Context, d *Dataset, allRows bool) error {
	if err := f.count(ctx, d); err != nil || f.rule.Scale != ScaleAuto {
		return err
	}
	return f.watch(ctx, d, allRows)
}

func (f *Fitter) count(ctx context.Context, d *Dataset) error {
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
		if err := f.addTexts(ctx, d); err != nil {
			return err
		}
	} else if f.rule.Scale == ScaleNone {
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

// addCells counts a table's missing cells and notes its categories and dates.
func (f *Fitter) addCells(d *Dataset) error {
	if d.Missing != nil {
		for _, feature := range d.Missing.Sparse().Index {
			f.missing[feature]++
		}
	}
	features := d.Schema.Features()
	f.addDates(d, features)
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
	if _, err := ParseScale(string(f.rule.Scale)); err != nil {
		return nil, err
	}
	found := findings{rule: f.rule}
	if f.rule.Scale == ScaleAuto && f.rule.KeepUnits && withinUnit(f.numericColumns(&savedTransform{}, nil)) {
		found.rule.Scale = ScaleNone
		clear(f.histograms)
	}
	wild, explained := f.findWild()
	found.explained = explained
	for _, feature := range slices.Sorted(maps.Keys(wild)) {
		clip := newClip(wild[feature], f.rule.keepsApart(wild[feature]))
		clip.Column = feature
		found.clips = append(found.clips, clip)
	}
	saved := savedTransform{Scale: found.rule.Scale, Width: f.width}
	numeric := f.numericColumns(&saved, wild)
	if found.rule.Scale == ScaleAuto {
		found.unit = commonUnit(numeric)
	}
	return found.transform(saved, numeric)
}

func (found findings) transform(saved savedTransform, numeric []numericColumn) (*Transform, error) {
	if saved.Scale != ScaleNone {
		saved.Scaling = fitScaling(found, numeric, saved.Schema == nil)
	}
	t, err := newTransform(saved)
	if err == nil {
		t.findings = found
	}
	return t, err
}

// numericColumns returns the numeric columns as they are once encoded and filled, without their wild
// cells. For a table, it sets the categories, the calendars, the vocabularies and the fills.
func (f *Fitter) numericColumns(saved *savedTransform, wild map[int32]columns.Split) (numeric []numericColumn) {
	describe := func(feature, output int32) numericColumn {
		nonZeros := f.statistics.NonZeros.Get(feature)
		column := numericColumn{feature, output, nonZeros.Count, nonZeros.Padded(nonZeros.Count + f.zeros(feature))}
		if split, found := wild[feature]; found {
			column.Moments = split.Tame
		}
		return column
	}
	if f.schema == nil {
		numeric = make([]numericColumn, 0, min(f.width, f.statistics.Stored, 1<<16))
		for feature := range f.statistics.Used {
			numeric = append(numeric, describe(feature, feature))
		}
		return numeric
	}
	saved.Schema = &Schema{Columns: slices.Clone(f.schema.Columns), Named: f.schema.Named}
	saved.Fill, saved.Filled = make([]float64, f.width), slices.Clone(f.missing)
	saved.Calendars, saved.Vocabularies = map[int]*Calendar{}, map[int]*tfidf.Vocabulary{}
	output := int32(0)
	for j, feature := range saved.Schema.Features() {
		if feature.Role == Categorical {
			var merged []string
			feature.Categories, merged = feature.categoriesAmong(f.categories[j])
			saved.Merged = append(saved.Merged, merged...)
			output += int32(len(feature.Categories))
			continue
		}
		if feature.Role == Text {
			feature.Texts, saved.Vocabularies[j] = nil, f.terms[j].Vocabulary()
			output += int32(len(saved.Vocabularies[j].Terms))
			continue
		}
		column := describe(int32(j), output)
		if feature.HoldsDates() {
			saved.Calendars[j] = f.dates[j].calendar(feature.Role, column.Moments, f.rule.ExtendTrend)
			output += int32(len(saved.Calendars[j].names()))
			continue
		}
		saved.Fill[j], _ = column.Summary()
		column.Merge(columns.Repeated(saved.Fill[j], f.missing[j]))
		if saved.Fill[j] != 0 {
			column.nonZeros += f.missing[j]
		}
		numeric = append(numeric, column)
		output++
	}
	return numeric
}

package dataset

import (
	"maps"
	"slices"

	"gputrain/matrix"
)

// Extend returns the Transform of a model that goes on training on the rows so far. It is the model's
// own, but clips these rows' wild cells too, and scales the columns that vary for the first time.
func (f *Fitter) Extend(t *Transform) (*Transform, error) {
	saved, columnOf := t.saved, f.columnsIn(t)
	clips := map[int32]Clip{}
	for _, clip := range saved.Scaling.Clips {
		clips[clip.Column] = clip
	}
	wild, explained := f.findWild()
	for feature, split := range wild {
		if column, found := columnOf(feature); found {
			clip := newClip(split, f.rule.keepsApart(split))
			clip.Column = column
			clips[column] = clip
		}
	}
	saved.Scaling.Clips = nil
	for _, column := range slices.Sorted(maps.Keys(clips)) {
		saved.Scaling.Clips = append(saved.Scaling.Clips, clips[column])
	}

	// The model has no weight for a column that it drops, so any scaling of that column keeps its function.
	added := map[int32]columnMap{}
	for _, c := range f.numericColumns(&savedTransform{}, wild) {
		if column, found := columnOf(c.feature); found && saved.Scaling.Drops(column) && !c.Constant() {
			centre, spread := f.rule.centreAndSpread(&c)
			if c.mostlyZero() {
				centre = 0
			}
			added[column] = columnMap{centre: centre, spread: spread}
		}
	}
	saved.Scaling = saved.Scaling.with(added)
	if saved.Schema != nil && f.schema != nil {
		saved.Schema = saved.Schema.weightedLike(f.schema)
	}

	extended, err := newTransform(saved)
	if err == nil {
		extended.findings.explained = explained
	}
	return extended, err
}

// weightedLike returns a copy of a schema in which the column of weights is that of another.
func (s *Schema) weightedLike(other *Schema) *Schema {
	weights := other.Having(Weight)
	columns := slices.Clone(s.Columns)
	for i, column := range columns {
		switch {
		case column.Role != Weight && column.Role != Ignored:
		case weights != nil && (column.Name == weights.Name || column.Role == Weight && s.Named != other.Named):
			columns[i].Role, columns[i].Reason = Weight, ""
		default:
			columns[i].Role = Ignored
		}
	}
	return &Schema{Columns: columns, Named: s.Named}
}

// with returns a Scaling that also scales some columns which s drops.
func (s Scaling) with(added map[int32]columnMap) Scaling {
	all := maps.Clone(added)
	for k, column := range s.Columns {
		all[column] = columnMap{centre: s.Centre[k], spread: s.Spread[k]}
	}
	s.Columns, s.Centre, s.Spread = slices.Sorted(maps.Keys(all)), nil, nil
	for _, column := range s.Columns {
		s.Centre, s.Spread = append(s.Centre, all[column].centre), append(s.Spread, all[column].spread)
	}
	s.Dropped = slices.DeleteFunc(slices.Clone(s.Dropped), func(column int32) bool { return added[column].spread != 0 })
	return s
}

// columnsIn returns a function that finds the column of t's result for a numeric feature of the rows.
func (f *Fitter) columnsIn(t *Transform) func(feature int32) (column int32, found bool) {
	if t.encoder == nil {
		return func(feature int32) (int32, bool) { return feature, true }
	}
	empty, _ := matrix.NewSparse(f.width, matrix.CSR{Start: []int{0}})
	sources, _ := t.findFeatures(&Dataset{X: empty, Schema: f.schema}) // Apply reports a missing feature.
	columns := map[int32]int32{}
	for place, feature := range sources {
		if t.encoder.features[place].Role == Numeric {
			columns[int32(feature)] = t.encoder.start[place]
		}
	}
	return func(feature int32) (int32, bool) {
		column, found := columns[feature]
		return column, found
	}
}

package dataset

import (
	"context"
	"maps"

	"gputrain/internal/columns"
)

// Template lets the parts of some training rows be counted apart, so that their Counts can be merged. It comes
// from a Fitter that has seen a sample of the rows. Both types travel by package encoding/gob.
type Template struct {
	Rule       Rule
	Histograms map[int32]*columns.Histogram // blank, by feature
	Classes    map[string]int32             // their numbers in the histograms
}

// Counts is what a Fitter learns from rows, but for the words of their texts.
type Counts struct {
	Statistics columns.Statistics
	Histograms map[int32]*columns.Histogram
	// By feature:
	Missing    []int
	Categories map[int]map[string]int
	Dates      map[int]*datePlaces
}

// Template returns the Template for the rows that those so far are a sample of.
func (f *Fitter) Template() *Template {
	return &Template{Rule: f.rule, Histograms: blank(f.histograms), Classes: f.classes}
}

func blank(histograms map[int32]*columns.Histogram) map[int32]*columns.Histogram {
	blanks := make(map[int32]*columns.Histogram, len(histograms))
	for feature, histogram := range histograms {
		blanks[feature] = histogram.Blank()
	}
	return blanks
}

// Count counts one part of the rows, which has the layout of the sample.
func (t *Template) Count(ctx context.Context, d *Dataset, threads int) (*Counts, error) {
	f := NewFitter(t.Rule, threads)
	f.template, f.histograms = t, blank(t.Histograms)
	maps.Copy(f.classes, t.Classes)
	if err := f.Add(ctx, d); err != nil {
		return nil, err
	}
	// The other parts would not share the pivot of a feature that the sample has no value of.
	maps.DeleteFunc(f.histograms, func(feature int32, _ *columns.Histogram) bool { return t.Histograms[feature] == nil })
	c := &Counts{Statistics: f.statistics, Histograms: f.histograms, Missing: f.missing, Dates: f.dates}
	c.Categories = map[int]map[string]int{}
	for feature, counts := range f.categories {
		if counts != nil {
			c.Categories[feature] = counts
		}
	}
	return c, nil
}

// Merge adds the counts of another part, under the same Template. It may take over pieces of other.
func (c *Counts) Merge(other *Counts) {
	c.Statistics.Merge(&other.Statistics)
	for feature, missing := range other.Missing {
		c.Missing[feature] += missing
	}
	c.Histograms = mergeMaps(c.Histograms, other.Histograms, (*columns.Histogram).Merge)
	c.Dates = mergeMaps(c.Dates, other.Dates, (*datePlaces).merge)
	c.Categories = mergeMaps(c.Categories, other.Categories, func(into, from map[string]int) {
		for category, count := range from {
			into[category] += count
		}
	})
}

func mergeMaps[K comparable, V any](into, from map[K]V, merge func(into, from V)) map[K]V {
	if into == nil {
		return from
	}
	for key, value := range from {
		if known, found := into[key]; found {
			merge(known, value)
		} else {
			into[key] = value
		}
	}
	return into
}

// Replace puts the Counts of all rows in the place of the sample's. The vocabularies of texts stay the sample's.
func (f *Fitter) Replace(c *Counts) {
	f.statistics, f.histograms, f.missing, f.dates = c.Statistics, c.Histograms, c.Missing, c.Dates
	for feature, counts := range c.Categories {
		f.categories[feature] = counts
	}
}

package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// Weights holds a factor for some columns of a Transform's result. The others have the factor 1.
type Weights struct {
	Columns []int32   `json:"columns,omitempty"` // rising
	Values  []float64 `json:"values,omitempty"`
}

func (w Weights) of(column int32) float64 {
	if k, found := slices.BinarySearch(w.Columns, column); found {
		return w.Values[k]
	}
	return 1
}

func (w Weights) validate() error {
	outOfRange := func(weight float64) bool { return weight <= 0 || !finite(weight) }
	negative := len(w.Columns) > 0 && w.Columns[0] < 0
	if len(w.Values) != len(w.Columns) || negative || !slices.IsSorted(w.Columns) || slices.ContainsFunc(w.Values, outOfRange) {
		return errors.New("the features' weights need rising columns, and a value above 0 for each")
	}
	return nil
}

// Weighted returns a Transform that also multiplies columns by weights. They are folded into its Scaling.
// t itself must have none.
func (t *Transform) Weighted(weights Weights) (*Transform, error) {
	if err := weights.validate(); err != nil {
		return nil, err
	}
	saved, plain := t.saved, t.saved.Scaling
	saved.Weights = weights
	scaling := &saved.Scaling
	scaling.Columns = slices.Concat(plain.Columns, weights.Columns)
	slices.Sort(scaling.Columns)
	scaling.Columns, scaling.Centre, scaling.Spread = slices.Compact(scaling.Columns), nil, nil
	for _, column := range scaling.Columns {
		centre, spread := plain.Of(column)
		scaling.Centre, scaling.Spread = append(scaling.Centre, centre), append(scaling.Spread, spread/weights.of(column))
	}
	weighted, err := newTransform(saved)
	if err == nil {
		weighted.findings = t.findings
	}
	return weighted, err
}

// Weights returns those that Weighted folded in.
func (t *Transform) Weights() Weights { return t.saved.Weights }

// FeatureWeight is the learned weight of a feature as it was read.
type FeatureWeight struct {
	Feature string  `json:"feature"`
	Weight  float64 `json:"weight"`
}

// FeatureWeights returns the learned weights, the heaviest first, or nil if there are none. A feature that
// is encoded as several columns has the weight of the heaviest.
func (t *Transform) FeatureWeights() (features []FeatureWeight) {
	for k, column := range t.saved.Weights.Columns {
		name, weight := strconv.Itoa(int(column)), t.saved.Weights.Values[k]
		if t.encoder != nil && column < t.encoder.width() {
			name = t.encoder.features[t.encoder.featureOf(column)].Name
		}
		if last := len(features) - 1; last >= 0 && features[last].Feature == name {
			features[last].Weight = max(features[last].Weight, weight)
		} else {
			features = append(features, FeatureWeight{name, weight})
		}
	}
	slices.SortStableFunc(features, func(a, b FeatureWeight) int { return cmp.Compare(b.Weight, a.Weight) })
	return features
}

// DescribeWeights returns a line on the heaviest features, or none if no weights were learned.
func (t *Transform) DescribeWeights() []string {
	features := t.FeatureWeights()
	if len(features) > 1 && features[0].Weight == features[len(features)-1].Weight {
		return []string{"learned weights: all equal, since the rows gave no clear sign of better ones"}
	}
	var items []string
	for _, feature := range features {
		items = append(items, fmt.Sprintf("%s (%.3g)", feature.Feature, feature.Weight))
	}
	return appendList(nil, "learned weights", items)
}

package prepare

import (
	"cmp"

	"gputrain/dataset"
	"gputrain/internal/columns"
)

// addTargets counts labels that may be a regression's targets.
func (s *survey) addTargets(labels *dataset.Labels) {
	if !labels.Numeric() || s.job.Task == dataset.Classify {
		return
	}
	for _, value := range labels.Values {
		if value == 0 {
			s.zeros++
		} else {
			s.targets.Add(value, 0)
		}
	}
}

// measureTargets sets the deviations that a regression's defaults come from, and what is to be clipped.
func (s *survey) measureTargets(d *Data) {
	j := s.job
	_, deviation := s.tally.Moments()
	d.FullDeviation = cmp.Or(deviation, 1)
	d.Deviation = d.FullDeviation
	split, found := s.targets.Split(s.zeros)
	if d.Task != dataset.Regress || !found || d.Transform.ExplainsFarTargets() || j.LIBSVMRules || isGroup(split) {
		return
	}
	_, d.Deviation = split.Tame.Summary()
	tame, wild := split.Tame, split.Wild()
	example, action := wild.High, "left out of the defaults"
	if split.High.Count == 0 {
		example = wild.Low
	}
	// A squared loss would follow a wild target however far it lies.
	if d.Transform.Scale() == dataset.ScaleAuto && j.OwnLoss == nil {
		d.targetRange, action = &[2]float64{tame.Low, tame.High}, "clipped in training"
		d.FullDeviation = d.Deviation
	}
	j.Noticef("wild targets, %s: %d, such as %.6g, where the others lie from %.6g to %.6g",
		action, wild.Count, example, tame.Low, tame.High)
}

// isGroup reports whether far targets are a group of their own, such as the prices of a rare kind of
// goods. They are if they are more than a handful, and not one code for a missing value.
func isGroup(split columns.Split) bool {
	const handful, leastShare = 5, 0.005
	count := split.Wild().Count
	varied := !split.Low.Constant() || !split.High.Constant()
	return varied && count > handful && float64(count) > leastShare*float64(split.Tame.Count)
}

// clipped returns the targets with the wild ones clipped. It leaves the given ones as they are.
func (d *Data) clipped(targets []float64) []float64 {
	if d.targetRange == nil {
		return targets
	}
	clipped := make([]float64, len(targets))
	for row, target := range targets {
		clipped[row] = min(max(target, d.targetRange[0]), d.targetRange[1])
	}
	return clipped
}

package prepare

import (
	"cmp"
	"context"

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
			s.targets.Add(value, columns.Label{})
		}
	}
}

// measureTargets sets the deviations that a regression's defaults come from, and what is to be clipped.
func (s *survey) measureTargets(ctx context.Context, d *Data, rows eachChunk) error {
	j := s.job
	_, deviation := s.tally.Moments()
	d.FullDeviation = cmp.Or(deviation, 1)
	d.Deviation = d.FullDeviation
	split, found := s.targets.Split(s.zeros)
	if d.Task != dataset.Regress || !found || d.Transform.ExplainsFarTargets() || j.LIBSVMRules {
		return nil
	}
	if group, err := s.isGroup(ctx, d, split, rows); group || err != nil {
		return err
	}
	_, d.Deviation = split.Tame.Summary()
	tame, wild := split.Tame, split.Wild()
	example, action := wild.High, "left out of the defaults"
	if split.High.Count == 0 {
		example = wild.Low
	}
	// A squared loss would follow a wild target however far it lies.
	if d.Transform.Scale() == dataset.ScaleAuto && j.OwnLoss == nil {
		d.targetRange, action = &[2]float64{tame.Low, tame.High}, "clipped"
		d.FullDeviation = d.Deviation
	}
	j.Noticef("wild targets, %s: %d, such as %.6g, where the others lie from %.6g to %.6g",
		action, wild.Count, example, tame.Low, tame.High)
	return nil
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

package descent

import (
	"math"

	"gputrain/dataset"
	"gputrain/graph"
	"gputrain/option"
)

// lambdaSource says where a plan's λ comes from.
type lambdaSource int

const (
	byDefault     lambdaSource = iota // A fit may choose a better one from its rows.
	asGiven                           // in the options, or by the model to resume
	chosenEarlier                     // by the fit of the model to resume
)

// lambdaUnit returns the factor on λ that gives the same fit whatever the unit of the target.
func (p *plan) lambdaUnit(loss graph.Loss, penalty string) float64 {
	if p.allRows.Task != dataset.Regress || loss.Degree == 0 {
		return 1
	}
	penaltyDegree := 2
	if penalty == "l1" || penalty == "norm" {
		penaltyDegree = 1
	}
	return math.Pow(p.allRows.Deviation, float64(loss.Degree-penaltyDegree))
}

// settleLambda takes λ from the options, or else from the model to resume, or else the default.
func (p *plan) settleLambda() error {
	j, loss, penalty := p.job, p.settings.Loss, p.settings.Penalty
	unit := p.lambdaUnit(loss, penalty.Name)
	if j.Lambda != nil {
		p.lambda, p.lambdaFrom = *j.Lambda, asGiven
		return nil
	}
	p.lambda = 0.5 / float64(p.allRows.Training.Rows) * unit
	if j.Resume == nil || penalty.Inner == nil {
		return nil
	}
	old, err := savedIn(j.Resume)
	if err != nil || old.Lambda == nil {
		return err
	}
	switch {
	case old.Growing != nil && old.Growing.ChooseLambda: // The choice was cut short.
	case !old.ForResume.LambdaChosen:
		p.lambda, p.lambdaFrom = p.converted(&old, unit), asGiven
	case old.Loss == loss.Name && j.Resume.HasLandmarks():
		p.lambda, p.lambdaFrom = *old.Lambda, chosenEarlier
	}
	return nil
}

// converted returns a model's λ in the unit of the plan's loss and penalty, so that it stands for the same C.
func (p *plan) converted(old *saved, unit float64) float64 {
	oldLoss, err := graph.LossNamed(old.Loss)
	if own := err != nil; own {
		oldLoss = p.settings.Loss
	}
	oldUnit := p.lambdaUnit(oldLoss, old.Penalty)
	if unit == oldUnit {
		return *old.Lambda
	}
	lambda := *old.Lambda * unit / oldUnit
	p.job.Noticef("the model's lambda of %.4g is as strong as %.4g under this loss and penalty, which is taken; %s gives another",
		*old.Lambda, lambda, option.Lambda)
	return lambda
}

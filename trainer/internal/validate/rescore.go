package validate

import (
	"context"
	"errors"
	"slices"

	"gputrain/model"
	"gputrain/trainer/search"
)

// Rescore corrects an SVM's log loss where rows come in groups or in time, and otherwise does nothing. Sigmoids
// from a fold's own rows would learn the classes of its groups or of its period, which new rows do not share.
// So the candidate is fitted again, and each fold gets its sigmoids from other folds.
func (s *Scorer) Rescore(ctx context.Context, plan *search.Plan, c *search.Candidate) error {
	dependent := s.Data.Source.Groups != nil || s.Data.Source.Times != nil
	if !dependent || s.Metric != LogLoss || !s.Plan.Traits().CalibratesOnFolds {
		return nil
	}
	folds, err := s.heldOutScores(ctx, c)
	if err != nil {
		return err
	}
	parts := min(len(folds), mostParts)
	pooled := newLogLossEstimate(s.Data, 0)
	kept := make([]float64, len(folds))
	for fold, estimate := range folds {
		for class, rows := range estimate.byClass {
			for i := range rows {
				rows[i].part = fold % parts
			}
			pooled.byClass[class] = append(pooled.byClass[class], rows...)
			kept[fold] += float64(len(rows))
		}
	}
	for part := range parts {
		calibration := pooled.calibrationWithout(part)
		for fold := part; fold < len(folds); fold += parts {
			c.Scores[fold].Chosen = folds[fold].sumOfPart(part, calibration) / kept[fold]
		}
	}
	c.Mean = plan.Pool(c.Scores)
	return nil
}

// heldOutScores fits a candidate on every fold, and returns each fold's decision values.
func (s *Scorer) heldOutScores(ctx context.Context, c *search.Candidate) ([]*logLossEstimate, error) {
	var trials []search.Trial
	var folds []*logLossEstimate
	rows := len(slices.Concat(s.Folds...))
	for fold := range s.Folds {
		trials = append(trials, c.Trial(fold))
		folds = append(folds, newLogLossEstimate(s.Data, rows))
	}
	s.Highest = c.Point
	err := s.Run(ctx, trials, func(ctx context.Context, path *Path) error {
		if fit := path.Fits[0]; fit.Model == nil {
			return fit.Trouble
		}
		s.count(path)
		return path.Predict(ctx, model.PredictOptions{Scores: true}, func(_ int, rows []int32, batch *model.Predictions) error {
			folds[path.Fold].add(rows, batch.Scores)
			return nil
		})
	})
	return folds, errors.Join(err, s.Close())
}

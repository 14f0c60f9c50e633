package report

import (
	"gputrain/internal/clock"
	"gputrain/trainer"
)

// AddFinalFit says on which rows a search scored its winner, and how that was fitted in the end.
func (r *Report) AddFinalFit(t *trainer.Tuning) {
	r.Set("search_rows", t.Best.Rows)
	r.Set("final_fit", t.FinalFit)
	if t.ExactTime > 0 {
		r.Set("exact_seconds", t.ExactTime.Seconds())
	}
	training := &t.Final.Model.Training
	if t.Best.Rows == 0 || training.Partial != "" {
		return
	}
	r.Linef("searched on samples of up to %d rows, which the scores are from", t.Best.Rows)
	switch t.FinalFit {
	case trainer.OnAllRows:
		r.Linef("fitted to all %d rows, by %s", training.Rows, training.Solver)
	case trainer.OnLandmarks:
		r.Linef("fitted to all %d rows on landmarks, since an exact fit would take about %s", training.Rows, clock.Roughly(t.ExactTime))
	case trainer.OnSample:
		r.Linef("fitted exactly to a sample of %d rows, since all would take about %s, and no landmark model does as well",
			training.Rows, clock.Roughly(t.ExactTime))
	}
}

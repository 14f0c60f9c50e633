package calibrate

import (
	"context"
	"slices"

	"gputrain/model"
	"gputrain/trainer/internal/calibrate/sigmoid"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/validate"
	"gputrain/trainer/search"
)

// heldOut holds the held-out scores of a classifier with a score for each pair of classes.
type heldOut struct {
	job     *job.Job
	data    *prepare.Data
	classes int
	byClass [][]int32
	// against has, by row, its score against each other class.
	against [][]float64
	// sampled has, by row, all of its scores. It is nil for most rows of a large job.
	sampled [][]float64
	// oneFold says, by class, that its rows are in one fold. No fit that held them out knew of the class.
	oneFold []bool
}

// fitPairs fits a sigmoid for each pair of classes.
func fitPairs(ctx context.Context, m *model.Model, loop *validate.Loop, point search.Point) (*model.Calibration, error) {
	h := newHeldOut(loop)
	if err := eachHeldOut(ctx, m, loop, point, h.keep); err != nil {
		return nil, err
	}
	pairs := model.PairCount(h.classes)
	c := &model.Calibration{Method: model.Sigmoid, Slopes: make([]float64, pairs), Intercepts: make([]float64, pairs)}
	err := loop.Job.Pool.For(ctx, h.classes, 1, func(earlier, _ int) {
		for later := earlier + 1; later < h.classes; later++ {
			pair := model.PairNumber(h.classes, earlier, later)
			c.Slopes[pair], c.Intercepts[pair] = sigmoid.Fit(append(h.observe(earlier, later), h.observe(later, earlier)...))
		}
	})
	if err != nil || loop.Job.LIBSVMRules {
		return c, err
	}
	c.KeepsVote = true
	if h.classes > 2 {
		err = h.sharpen(ctx, c)
	}
	return c, err
}

func newHeldOut(loop *validate.Loop) *heldOut {
	data, classes := loop.HeldOut(), loop.Data.Classes.Len()
	h := &heldOut{
		job: loop.Job, data: data, classes: classes, byClass: data.ByClass(slices.Concat(loop.Folds...)), oneFold: make([]bool, classes),
		against: make([][]float64, data.X.Rows()), sampled: make([][]float64, data.X.Rows()),
	}
	inLead := loop.Data.ByClass(loop.Lead)
	for _, fold := range loop.Folds {
		for class, rows := range data.ByClass(fold) {
			if len(rows) == len(h.byClass[class]) && inLead[class] == nil && !loop.Job.LIBSVMRules {
				h.oneFold[class] = true
			}
		}
	}
	return h
}

func (h *heldOut) keep(_ int, row int32, scores []float64) {
	own := h.data.Class(row)
	h.against[row] = make([]float64, h.classes)
	for other := range h.classes {
		if other != own {
			h.against[row][other] = scores[model.PairNumber(h.classes, min(own, other), max(own, other))]
		}
	}
	if h.inSample(row) && !h.oneFold[own] {
		h.sampled[row] = slices.Clone(scores)
	}
}

// observe returns the rows of one class, as the pair of that and another sees them.
func (h *heldOut) observe(class, other int) (observations []sigmoid.Observation) {
	target, margin := 0.0, -1.0
	if class > other {
		target, margin = 1, 1
	}
	for _, row := range h.byClass[class] {
		o := sigmoid.Observation{Score: h.against[row][other], Target: target, Weight: h.data.Weight(row)}
		if h.oneFold[class] { // Its score says nothing, and a support vector lies on its margin.
			o.Score = margin
		}
		if h.job.LIBSVMRules { // LIBSVM leaves the class weights out.
			o.Weight = 1
		}
		observations = append(observations, o)
	}
	return observations
}

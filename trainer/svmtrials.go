package trainer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/search"
)

// scoresAtOnce bounds the decision values of one batch of held-out rows.
const scoresAtOnce = 1 << 19

// at returns the parameters with a point's values in place.
func (p parameters) at(point search.Point) parameters {
	for parameter, field := range map[search.Parameter]*float64{
		search.Cost: &p.cost, search.Gamma: &p.kernel.Gamma, search.Epsilon: &p.epsilon, search.Nu: &p.nu,
	} {
		*field = cmp.Or(point[parameter], *field)
	}
	return p
}

// scorePath fits the SVMs of a path, each from the last one's solution, and scores them together.
func (v *validator) scorePath(ctx context.Context, device backend.Device, path []search.Trial) ([]search.Score, error) {
	fold, scores := path[0].Fold, slices.Repeat([]search.Score{failed()}, len(path))
	m, err := v.machineFor(ctx, device, fold)
	if err != nil {
		return nil, err
	}
	settings := make([]parameters, len(path))
	for i, trial := range path {
		settings[i] = v.base.at(trial.Point)
	}
	if err := settings[len(path)-1].checkAgainst(v.data); err != nil {
		v.note(err)
		return scores, nil
	}
	fits, err := m.fitPath(ctx, v.trainingRows(fold), settings)
	if errors.Is(err, decompose.ErrOverflow) {
		v.note(err)
		return scores, nil
	} else if err != nil || ctx.Err() != nil {
		return nil, cmp.Or(err, ctx.Err())
	}

	// Only the later fits, at a large C, are likely to have needed float64.
	rough := slices.IndexFunc(fits, func(f *fitted) bool { return f.precision() == backend.Double })
	if rough < 0 {
		rough = len(fits)
	}
	if err := v.scoreFits(ctx, m, fold, fits[:rough], scores[:rough]); err != nil {
		return nil, err
	}
	return scores, v.scoreFits(ctx, m, fold, fits[rough:], scores[rough:])
}

// scoreFits sets the scores of those fits that gave a model, from one pass over the held-out rows.
func (v *validator) scoreFits(ctx context.Context, m *machine, fold int, fits []*fitted, scores []search.Score) error {
	if len(fits) == 0 {
		return nil
	}
	marks := make([]*marking, len(fits))
	for i := range marks {
		marks[i] = newMarking(v.metric, v.blank())
	}
	terms, err := m.termsOf(fits)
	if err != nil {
		return err
	}
	err = m.scoreRows(ctx, terms, v.folds[fold], func(rows []int32, values []float64) (err error) {
		labels := v.data.source.Labels.Take(rows)
		for i, predictions := range terms.decide(values, v.metric, marks[0].model.Classifier()) {
			err = cmp.Or(err, marks[i].add(&predictions, labels))
		}
		return err
	})
	for i, f := range fits {
		if v.note(cmp.Or(f.failure(), f.unfinished())); f.failure() == nil {
			scores[i] = marks[i].score()
		}
	}
	return err
}

// terms are the weighted sums of kernel values that several fits of one kernel need.
type terms struct {
	arithmetic backend.Arithmetic
	weights    *matrix.Matrix // a row for each sum
	biases     []float64      // by sum
	sums       [][]int32      // by fit, then by output
}

// termsOf lists the expansions of a path's fits, and those that successive fits share only once. The
// space's rows must be in order of class.
func (m *machine) termsOf(fits []*fitted) (t terms, err error) {
	t.arithmetic.Kernel = fits[0].kernel
	var distinct []*expansion
	csr := matrix.CSR{Start: []int{0}}
	for i, f := range fits {
		t.arithmetic.Precision = max(t.arithmetic.Precision, f.precision())
		t.sums = append(t.sums, make([]int32, len(f.expansions)))
		for output := range f.expansions {
			e := &f.expansions[output]
			if i > 0 && e.repeated {
				t.sums[i][output] = t.sums[i-1][output]
				continue
			}
			t.sums[i][output], distinct = int32(len(distinct)), append(distinct, e)
			t.biases, csr.Start = append(t.biases, e.bias), append(csr.Start, csr.Start[len(csr.Start)-1]+len(e.rows))
		}
	}
	stored := csr.Start[len(distinct)]
	csr.Index, csr.Values = make([]int32, 0, stored), make([]float64, 0, stored)
	for _, e := range distinct {
		csr.Index, csr.Values = append(csr.Index, e.rows...), append(csr.Values, e.coefficients...)
	}
	t.weights, err = matrix.NewSparse(m.space.Rows.Rows(), csr)
	return t, err
}

// decide returns each fit's predictions from some rows of sums.
func (t *terms) decide(values []float64, metric Metric, classify func(scores []float64) int) []model.Predictions {
	all, scores := make([]model.Predictions, len(t.sums)), make([]float64, len(t.sums[0]))
	for row := range slices.Chunk(values, len(t.biases)) {
		floats.Add(row, t.biases)
		for fit, own := range t.sums {
			for output, sum := range own {
				scores[output] = row[sum]
			}
			p := &all[fit]
			if metric == AUC {
				p.Scores = append(p.Scores, scores...)
			}
			if metric == RMSE {
				p.Values = append(p.Values, scores[0])
			} else {
				p.Classes = append(p.Classes, int32(classify(scores)))
			}
		}
	}
	return all
}

// scoreRows hands use, batch by batch, the sums of some terms at some rows of the data.
func (m *machine) scoreRows(ctx context.Context, t terms, rows []int32, use func(rows []int32, values []float64) error) error {
	var values []float64
	for batch := range slices.Chunk(rows, max(256, scoresAtOnce/t.weights.Rows())) {
		places := make([]int32, len(batch))
		for i, row := range batch {
			places[i] = m.place[row]
		}
		values = buffer.Resize(values, len(batch)*t.weights.Rows())
		if err := m.gram.Expand(ctx, t.arithmetic, m.space.Rows.Take(places), t.weights, values); err != nil {
			return err
		}
		if err := use(batch, values); err != nil {
			return err
		}
	}
	return nil
}

package trainer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"gputrain/backend"
	"gputrain/model"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/search"
)

// scoresAtOnce bounds the decision values of one batch of held-out rows.
const scoresAtOnce = 1 << 22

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
	err := m.scoreRows(ctx, fits, v.folds[fold], func(rows []int32, values []float64) (err error) {
		labels := v.data.source.Labels.Take(rows)
		for i, k := range marks {
			err = cmp.Or(err, k.add(predictionsOf(k, fits[i], values[i*m.outputs():], len(rows), len(fits)*m.outputs()), labels))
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

// predictionsOf adds a fit's biases to its values, whose rows are stride apart, and decides each row.
func predictionsOf(k *marking, f *fitted, values []float64, rows, stride int) *model.Predictions {
	p, classify, biases := &model.Predictions{}, k.model.Classifier(), make([]float64, len(f.expansions))
	for output := range biases {
		biases[output] = f.expansions[output].bias
	}
	for row := range rows {
		scores := values[row*stride:][:len(biases)]
		for output, bias := range biases {
			scores[output] += bias
		}
		if k.metric == AUC {
			p.Scores = append(p.Scores, scores...)
		}
		if k.metric == RMSE {
			p.Values = append(p.Values, scores[0])
		} else {
			p.Classes = append(p.Classes, int32(classify(scores)))
		}
	}
	return p
}

// scoreRows hands use, batch by batch, the scores of several fits of one kernel at some rows of the data,
// less their biases: by row, then by fit, then by output. The space's rows must be in order of class.
func (m *machine) scoreRows(ctx context.Context, fits []*fitted, rows []int32, use func(rows []int32, values []float64) error) error {
	arithmetic, terms := backend.Arithmetic{Kernel: fits[0].kernel}, backend.CSR{Start: []int{0}}
	stored := 0
	for _, f := range fits {
		for i := range f.expansions {
			stored += len(f.expansions[i].rows)
		}
	}
	terms.Index, terms.Values = make([]int32, 0, stored), make([]float64, 0, stored)
	for _, f := range fits {
		for _, e := range f.expansions {
			terms.Index, terms.Values = append(terms.Index, e.rows...), append(terms.Values, e.coefficients...)
			terms.Start = append(terms.Start, len(terms.Index))
		}
		arithmetic.Precision = max(arithmetic.Precision, f.precision())
	}
	weights, err := backend.NewSparse(m.space.Rows.Rows(), terms)
	if err != nil {
		return err
	}
	var values []float64
	for batch := range slices.Chunk(rows, max(256, scoresAtOnce/weights.Rows())) {
		places := make([]int32, len(batch))
		for i, row := range batch {
			places[i] = m.place[row]
		}
		values = backend.Resize(values, len(batch)*weights.Rows())
		if err := m.gram.Expand(ctx, arithmetic, m.space.Rows.Take(places), weights, values); err != nil {
			return err
		}
		if err := use(batch, values); err != nil {
			return err
		}
	}
	return nil
}

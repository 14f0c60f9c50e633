package harness

import (
	"context"
	"errors"
	"os"

	"gputrain/backend"
	"gputrain/bench/cases"
	"gputrain/dataset"
	"gputrain/dataset/libsvm"
	"gputrain/internal/svmflags"
	"gputrain/model"
	"gputrain/trainer"
)

// Trial is a case that is ready to run.
type Trial struct {
	*cases.Case
	Files
	Dir string // scratch space that lasts as long as the case
}

// EachTrial makes each case ready and measures it. A case that cannot be made ready or measured is a
// failure, and the others go on. The error is the context's.
func (e *Env) EachTrial(ctx context.Context, failures *Failures, measure func(*Trial) error) error {
	for _, c := range e.Cases {
		err := e.runTrial(ctx, &c, measure)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			failures.Failf("case %s: %v", c.Name, err)
			e.Logf("FAIL: case %s: %v", c.Name, err)
		}
	}
	return nil
}

func (e *Env) runTrial(ctx context.Context, c *cases.Case, measure func(*Trial) error) (err error) {
	t := &Trial{Case: c}
	if t.Dir, err = os.MkdirTemp(e.Dir, "case-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(t.Dir)) }()
	if e.isOwnFile(c) {
		err = e.convert(ctx, t)
	} else {
		t.Files, err = e.Files(ctx, c.Data, t.Dir)
	}
	if err != nil {
		return err
	}
	return measure(t)
}

// isOwnFile reports whether a case's Data names a file, rather than a shape or NAME.train.
func (e *Env) isOwnFile(c *cases.Case) bool {
	_, noFile := os.Stat(e.inDataDir(c.Data))
	_, noPair := e.FindFiles(c.Data)
	return c.OwnDefaults || noFile == nil && noPair != nil
}

// Load reads LIBSVM text into this process.
func (e *Env) Load(ctx context.Context, path string) (*dataset.Dataset, error) {
	return libsvm.ReadFile(ctx, path, dataset.Options{Threads: e.Threads})
}

// Train solves a problem in this process, within the time limit.
func (e *Env) Train(ctx context.Context, data *dataset.Dataset, p svmflags.Problem, device backend.Device) (*trainer.Result, error) {
	options := p.Options()
	options.Backend, options.Threads, options.TimeLimit = device, e.Threads, e.Limit
	return trainer.Train(ctx, data, options)
}

// Evaluate scores a model on labelled rows, in this process.
func (e *Env) Evaluate(ctx context.Context, m *model.Model, data *dataset.Dataset, device backend.Device) (*model.Evaluation, error) {
	predictor, err := m.NewPredictor(ctx, model.PredictOptions{Device: device, Threads: e.Threads})
	if err != nil {
		return nil, err
	}
	evaluation := model.NewEvaluation(m.Classes)
	predictions, err := predictor.Predict(ctx, data)
	if err == nil {
		err = evaluation.Add(predictions, data.Labels)
	}
	return evaluation, errors.Join(err, predictor.Close())
}

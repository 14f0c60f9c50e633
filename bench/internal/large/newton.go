package large

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"gputrain/bench/internal/harness"
	"gputrain/internal/parallel"
	"gputrain/model"
)

const (
	checkedLandmarks = 1024
	allowedExcess    = 0.01 // of the objective, over the optimum
)

// reference is a data set with the parameters that LIBSVM's users know it by.
type reference struct {
	name, loss  string
	gamma, cost float64 // A cost of 0 leaves λ to its default.
	accuracy    float64 // to reach, or 0
}

// newton compares the objective of models with the optimum on their own landmarks.
func (s *suite) newton(ctx context.Context) error {
	for _, r := range []reference{
		{"a9a", "logistic", 0.05, 1, 0}, {"ijcnn1", "logistic", 2, 32, 0.984}, {"ijcnn1", "squared-hinge", 2, 32, 0.984}, {"cadata", "squared", 1, 0, 0},
	} {
		files, err := s.env.FindFiles(r.name)
		if errors.Is(err, fs.ErrNotExist) {
			s.env.Notef("The optimum was not checked on %s: the data folder has no %[1]s.train.", r.name)
			continue
		}
		if err == nil {
			err = s.checkOptimum(ctx, r, files)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *suite) checkOptimum(ctx context.Context, r reference, files harness.Files) error {
	data, err := s.env.Load(ctx, files.Train)
	if err != nil {
		return err
	}
	flags := []string{"--scale=none", "--loss=" + r.loss, fmt.Sprint("--gamma=", r.gamma), fmt.Sprint("--landmarks=", s.shrunk(checkedLandmarks))}
	if r.cost > 0 {
		flags = append(flags, fmt.Sprintf("--lambda=%.6g", 1/(2*r.cost*float64(data.Rows()))))
	}
	run, err := s.descend(ctx, r.name, files, flags...)
	if err != nil {
		return err
	}
	m, err := model.Load(s.modelPath())
	if err != nil {
		return err
	}
	s.env.Logf("%s: Newton's method", r.name)
	reached, optimum, err := objectives(ctx, parallel.NewPool(s.env.Threads), m, data, losses()[r.loss], run.Lambda)
	if err != nil {
		return err
	}
	name, excess := fmt.Sprintf("%s, %s loss", r.name, r.loss), reached/optimum-1
	s.target(fmt.Sprintf("%s: H within %g%% of the optimum", name, 100*allowedExcess),
		fmt.Sprintf("%.6g, which is %.3f%% over %.6g", reached, 100*excess, optimum), excess <= allowedExcess)
	if r.accuracy > 0 {
		s.wantAccuracy(name, run.Accuracy, r.accuracy)
	}
	return nil
}

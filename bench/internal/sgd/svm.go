package sgd

import (
	"context"

	"gputrain/bench/internal/harness"
)

// compareSVMs times whole commands for a linear SVM with C = 1, each at its default tolerance.
func (s *suite) compareSVMs(ctx context.Context) error {
	return s.eachSet(ctx, s.present("a9a", "imdb"), func(_ string, data trainingFile) error { return s.compareSVM(ctx, data) })
}

func (s *suite) compareSVM(ctx context.Context, data trainingFile) (err error) {
	c, lambda := Comparison{Data: data.name, Loss: "hinge", Device: "cpu", Rows: data.rows, Bytes: data.bytes}, 0.5/float64(data.rows)
	if c.Peer, err = s.runLIBLINEAR(ctx, data, c.Loss, lambda, "-B", "1"); err != nil {
		return err
	}
	s.Logf("%s, linear kernel: gputrain", data.name)
	var modelPath string
	c.Own, err = s.fastest(commandSeconds, func() (run harness.DescentRun, err error) {
		run, modelPath, err = s.Descend(ctx, c.Device, data.path, "--kernel=linear", "--scale=none", "--task=classify")
		return run, err
	})
	if err != nil || c.Own.OverLimit {
		return err
	}
	weights, err := loadOwnWeights(modelPath)
	if err != nil {
		return err
	}
	if c.Own.Objective, err = objective(ctx, weights, data.path, c.Loss, lambda); err != nil {
		return err
	}
	if c.Peer.Objective > 0 && c.Own.Objective > c.Peer.Objective {
		s.findings.Failf("%s, linear kernel: the objective %v is above LIBLINEAR's %v", data.name, c.Own.Objective, c.Peer.Objective)
	}
	s.findings.SVMs = append(s.findings.SVMs, c)
	return nil
}

package large

import (
	"context"
	"errors"
	"fmt"
	"os"

	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
	"gputrain/trainer"
)

const (
	ridgeRows, ridgeTestRows = 1_000_000, 200_000
	ridgeAccuracy            = 0.88 // of a possible 0.884
	plainLandmarks           = 1000
	// accuracySlack is how far below a peer's accuracy still counts as the same.
	accuracySlack = 0.003
)

func (s *suite) ridgeShape(rows int) string { return fmt.Sprintf("ridge(%d,20)", s.shrunk(rows)) }

func (s *suite) ridgeFiles(ctx context.Context) (harness.Files, error) {
	if s.ridge == nil {
		files, err := s.env.Generate(ctx, s.ridgeShape(ridgeRows), s.env.Dir, s.shrunk(ridgeTestRows))
		if err != nil {
			return files, err
		}
		s.ridge = &files
	}
	return *s.ridge, nil
}

// learned compares landmarks under learned scaling with gradient boosting.
func (s *suite) learned(ctx context.Context) error {
	data := s.ridgeShape(ridgeRows)
	files, err := s.ridgeFiles(ctx)
	if err != nil {
		return err
	}
	own, err := s.descend(ctx, data, files, "--scale=learned")
	if err != nil {
		return err
	}
	s.wantAccuracy(data, own.Accuracy, ridgeAccuracy)
	if boosted, ran := s.boost(ctx, data, peer.Table{Train: files.Train, Test: files.Test, Metric: trainer.Accuracy}); ran {
		s.wantSpeedup(own.ScoredRun, boosted, boosting, 2)
	}
	return nil
}

const boosting = "HistGradientBoosting"

// boost runs HistGradientBoosting with its defaults, if it is there.
func (s *suite) boost(ctx context.Context, data string, table peer.Table) (run harness.ScoredRun, ran bool) {
	if !peer.FindBoosting(ctx, s.env) {
		return run, false
	}
	s.env.Logf("%s: %s", data, boosting)
	boosted, err := peer.BoostWithDefaults(ctx, s.env, table)
	switch {
	case err != nil:
	case boosted.OverLimit:
		err = harness.ErrOverLimit
	case table.Metric == trainer.Accuracy:
		run = harness.ScoredRun{Accuracy: 1 - boosted.Error, Seconds: boosted.Seconds}
	default:
		run = harness.ScoredRun{RMSE: boosted.Error, Seconds: boosted.Seconds}
	}
	ran = s.addPeer(data, boosting, 0, &run, err)
	return run, ran
}

// plain compares a thousand landmarks with the peers that have them, at the same γ.
func (s *suite) plain(ctx context.Context) error {
	data := s.ridgeShape(ridgeRows)
	files, err := s.ridgeFiles(ctx)
	if err != nil {
		return err
	}
	own, err := s.descend(ctx, data, files, fmt.Sprint("--landmarks=", plainLandmarks))
	if err != nil {
		return err
	}
	s.wantPeakBelow(own.ScoredRun, 500)
	problem := peer.LowRank{Files: files, Landmarks: plainLandmarks, Gamma: own.Gamma, Cost: 1}
	compare := func(name string, speedup float64, runs ...harness.ScoredRun) {
		if len(runs) == 0 {
			return
		}
		fastest, accuracy := runs[0], 0.0
		for _, run := range runs {
			if accuracy = max(accuracy, run.Accuracy); run.Seconds < fastest.Seconds {
				fastest = run
			}
		}
		s.wantSpeedup(own.ScoredRun, fastest, name, speedup)
		if accuracy > 0 {
			s.wantAccuracy("within 0.3 points of "+name, own.Accuracy, accuracy-accuracySlack)
		}
	}

	if s.env.LPDSVM == "" {
		s.env.Notef("LPD-SVM was not measured: no path to it was given.")
	} else {
		s.env.Logf("%s: LPD-SVM", data)
		if run, err := peer.FitLPDSVM(ctx, s.env, problem); s.addPeer(data, "LPD-SVM", plainLandmarks, &run, err) {
			compare("LPD-SVM", 20, run)
		}
	}
	if !peer.FindNystroem(ctx, s.env) {
		return nil
	}
	var runs []harness.ScoredRun
	for _, linear := range peer.NystroemModels() {
		name := "Nystroem and " + linear
		s.env.Logf("%s: %s", data, name)
		if run, err := peer.FitNystroem(ctx, s.env, problem, linear); s.addPeer(data, name, plainLandmarks, &run, err) {
			runs = append(runs, run)
		}
	}
	compare("Nystroem", 10, runs...)
	return nil
}

// stream trains on two files that are not held in memory, of which one has ten times the rows.
func (s *suite) stream(ctx context.Context) (err error) {
	const fewer, more = 3_000_000, 30_000_000
	const linearSlack = 1.2
	dir, err := os.MkdirTemp(s.env.Dir, "stream-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	var runs []trained
	for _, rows := range []int{fewer, more} {
		files, err := s.env.Generate(ctx, s.ridgeShape(rows), dir, s.shrunk(ridgeTestRows))
		if err != nil {
			return err
		}
		run, err := s.descend(ctx, s.ridgeShape(rows), files, "--stream", "--scale=learned")
		if err != nil {
			return err
		}
		runs = append(runs, run)
	}
	s.wantAccuracy(s.ridgeShape(more), runs[1].Accuracy, ridgeAccuracy)
	s.wantPeakBelow(runs[1].ScoredRun, 1000)
	growth, most := runs[1].CommandSeconds/runs[0].CommandSeconds, linearSlack*more/fewer
	s.target(fmt.Sprintf("ten times the rows in at most %g× the time", most), harness.Figure(growth)+"×", growth <= most)
	return nil
}

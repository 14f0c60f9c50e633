// Package sgd is the suite that compares linear models with LIBLINEAR, scikit-learn and least squares.
// It computes every objective itself, in float64, from the model that a contender wrote.
package sgd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gputrain/bench/internal/generate"
	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
)

const (
	comparedLambda = 5e-5 // of the comparisons with the optimum and with scikit-learn
	timedEpochs    = 10
)

// Findings are the suite's results.
type Findings struct {
	Optimum     []Comparison    `json:"optimum"`     // with LIBLINEAR at a tight tolerance
	Epochs      []Comparison    `json:"epochs"`      // with scikit-learn's SGDClassifier
	Files       []Comparison    `json:"files"`       // with LIBLINEAR at its defaults
	Polynomials []PolynomialFit `json:"polynomials"` // with least squares by QR
	SVMs        []Comparison    `json:"svms"`        // the linear kernel, with LIBLINEAR at its defaults
	Races       []Race          `json:"races"`       // with every solver of LogisticRegression
	harness.Failures
}

// Comparison is gputrain on one device, and a peer, on the same problem.
type Comparison struct {
	Data   string             `json:"data"`
	Loss   string             `json:"loss"`
	Device string             `json:"device"`
	Rows   int                `json:"rows"`
	Bytes  int64              `json:"bytes"`
	Own    harness.DescentRun `json:"gputrain"`
	Peer   harness.DescentRun `json:"peer,omitzero"`
}

// suite is one run of the suite.
type suite struct {
	*harness.Env
	findings  *Findings
	liblinear string // the path of its trainer, or ""
	sklearn   bool
	packages  []string // that have a LogisticRegression
}

// trainingFile is a training file.
type trainingFile struct {
	name, path             string
	rows, columns, classes int
	bytes                  int64
}

// Run runs the suite.
func Run(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	s := &suite{Env: env, findings: &Findings{}}
	var err error
	if s.liblinear, err = exec.LookPath("liblinear-train"); err != nil {
		s.Notef("LIBLINEAR was not measured: liblinear-train is not on the path.")
	}
	s.sklearn, s.packages = peer.FindSGDClassifier(ctx, env), peer.FindLogisticRegression(ctx, env)
	if err := s.compareSVMs(ctx); err != nil { // It measures memory, and so comes while this process is small.
		return s.findings, err
	}
	if err := s.raceAll(ctx); err != nil {
		return s.findings, err
	}

	// The sets of the data folder, or else generated ones of their size.
	small, other := s.present("a9a", "w8a", "ijcnn1"), s.present("news4", "fashion")
	if len(small) == 0 {
		small, other = []string{"sparse(4e4,300,14)", "gauss(4e4,22,1)"}, []string{"classes(2e4,400,10)"}
	}
	large := []string{"gauss(2e5,20,2)", "unscaled(1e5,54,1.1)", "sparse(2e5,1e5,40)", "classes(5e4,100,10)"}
	err = s.eachSet(ctx, slices.Concat(small, other, large), func(name string, data trainingFile) (err error) {
		if slices.Contains(small, name) {
			err = errors.Join(s.compareOptimum(ctx, data, "logistic", 1e-3), s.compareOptimum(ctx, data, "hinge", 1e-2))
		}
		if err == nil && !slices.Contains(large, name) {
			err = s.compareEpochs(ctx, data)
		}
		if err == nil && data.bytes >= 30e6 {
			err = s.compareFiles(ctx, data)
		}
		return err
	})
	if err != nil {
		return s.findings, err
	}
	return s.findings, s.comparePolynomials(ctx)
}

// eachSet prepares those of some sets that are wanted, and hands each to use.
func (s *suite) eachSet(ctx context.Context, names []string, use func(name string, data trainingFile) error) error {
	for _, name := range names {
		if !s.wanted(name) {
			continue
		}
		data, err := s.prepare(ctx, name)
		if err != nil {
			return err
		}
		if err := use(name, data); err != nil {
			return err
		}
	}
	return nil
}

// present returns those of some sets that are in the data folder.
func (s *suite) present(names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		_, err := s.FindFiles(name)
		return s.DataDir == "" || err != nil
	})
}

func (s *suite) wanted(name string) bool {
	kind, _, _ := strings.Cut(name, "(")
	return len(s.Only) == 0 || slices.Contains(s.Only, kind)
}

// prepare finds or generates a set. Where it is not generated and not within [−1, 1], all contenders get
// a copy that is divided by its largest value, as a user of the peers would make.
func (s *suite) prepare(ctx context.Context, name string) (trainingFile, error) {
	files, err := s.Files(ctx, name, s.Dir)
	if err != nil {
		return trainingFile{}, err
	}
	data, largest, err := describe(ctx, name, files.Train)
	if err == nil && largest > 1 && !generate.IsShape(name) {
		data.name, data.path = fmt.Sprintf("%s/%v", name, largest), filepath.Join(s.Dir, "divided.train")
		err = writeDivided(ctx, files.Train, data.path, largest)
	}
	if err != nil {
		return data, err
	}
	info, err := os.Stat(data.path)
	if err == nil {
		data.bytes = info.Size()
	}
	return data, err
}

// describe passes over a file, and also returns its largest value.
func describe(ctx context.Context, name, path string) (data trainingFile, largest float64, err error) {
	data, labels := trainingFile{name: name, path: path}, map[float64]bool{}
	err = harness.EachRow(ctx, path, func(label float64, columns []int32, values []float64) {
		data.rows++
		labels[label] = true
		for k, v := range values {
			data.columns = max(data.columns, int(columns[k])+1)
			largest = max(largest, math.Abs(v))
		}
	})
	data.classes = len(labels)
	return data, largest, err
}

// fastest returns the run with the shortest time among the repeats.
func (s *suite) fastest(seconds func(harness.DescentRun) float64, run func() (harness.DescentRun, error)) (best harness.DescentRun, err error) {
	for i := range s.Repeats {
		next, err := run()
		if errors.Is(err, harness.ErrOverLimit) {
			return harness.DescentRun{OverLimit: true}, nil
		} else if err != nil {
			return best, err
		}
		if i == 0 || seconds(next) < seconds(best) {
			best = next
		}
	}
	return best, nil
}

func trainSeconds(r harness.DescentRun) float64   { return r.TrainSeconds }
func commandSeconds(r harness.DescentRun) float64 { return r.CommandSeconds }

// compare runs gputrain on each device, and returns the results beside the peer's.
func (s *suite) compare(
	ctx context.Context, data trainingFile, loss string, lambda float64, theirs harness.DescentRun, by func(harness.DescentRun) float64, flags ...string,
) (all []Comparison, _ error) {
	flags = append(flags, "--solver=sgd", "--scale=none", "--task=classify", "--loss="+loss, "--lambda="+fmt.Sprint(lambda))
	for _, device := range s.Devices {
		s.Logf("%s, %s: gputrain %s", data.name, loss, device)
		var modelPath string
		own, err := s.fastest(by, func() (run harness.DescentRun, err error) {
			run, modelPath, err = s.Descend(ctx, device, data.path, flags...)
			return run, err
		})
		if err == nil && !own.OverLimit && !slices.Contains(flags, secondDegree) { // A polynomial's H is taken as reported.
			reported := own.Objective
			var weights peer.LinearModel
			if weights, err = loadOwnWeights(modelPath); err == nil {
				own.Objective, err = objective(ctx, weights, data.path, loss, lambda)
			}
			if err == nil && math.Abs(reported-own.Objective) > 1e-5*own.Objective {
				err = fmt.Errorf("it reports the objective %v, but its model has %v", reported, own.Objective)
			}
		}
		if ctx.Err() != nil {
			return all, ctx.Err()
		} else if err != nil {
			s.findings.Failf("%s, %s on %s: %v", data.name, loss, device, err)
			continue
		}
		all = append(all, Comparison{data.name, loss, device, data.rows, data.bytes, own, theirs})
	}
	return all, nil
}

// runLIBLINEAR returns the zero run if LIBLINEAR is absent. Its C is 1/(2λ·rows).
func (s *suite) runLIBLINEAR(ctx context.Context, data trainingFile, loss string, lambda float64, flags ...string) (harness.DescentRun, error) {
	if s.liblinear == "" {
		return harness.DescentRun{}, nil
	}
	s.Logf("%s, %s: LIBLINEAR", data.name, loss)
	modelPath, solver := filepath.Join(s.Dir, "liblinear.model"), map[string]string{"logistic": "0", "hinge": "3"}[loss]
	flags = append(flags, "-q", "-s", solver, "-c", fmt.Sprint(1/(2*lambda*float64(data.rows))), data.path, modelPath)
	run, err := s.fastest(commandSeconds, func() (harness.DescentRun, error) {
		process, err := s.Exec(ctx, s.Limit, s.liblinear, flags...)
		return harness.DescentRun{CommandSeconds: process.Seconds, PeakBytes: process.PeakBytes}, err
	})
	if err != nil || run.OverLimit {
		return run, err
	}
	weights, err := peer.LoadLIBLINEAR(modelPath)
	if err == nil {
		run.Objective, err = objective(ctx, weights, data.path, loss, lambda)
	}
	return run, err
}

// compareOptimum holds the defaults to within a share of the optimum. LIBLINEAR penalises its intercept,
// which a large constant column makes next to free.
func (s *suite) compareOptimum(ctx context.Context, data trainingFile, loss string, allowed float64) error {
	flags := map[string][]string{"logistic": {"-B", "100", "-e", "1e-8"}, "hinge": {"-B", "5", "-e", "1e-3"}}[loss]
	theirs, err := s.runLIBLINEAR(ctx, data, loss, comparedLambda, flags...)
	if err != nil {
		return err
	}
	all, err := s.compare(ctx, data, loss, comparedLambda, theirs, trainSeconds)
	for _, c := range all {
		if theirs.Objective > 0 && c.Own.Objective > (1+allowed)*theirs.Objective {
			s.findings.Failf("%s, %s on %s: the objective %v is more than %v%% above %v", c.Data, loss, c.Device, c.Own.Objective, 100*allowed, theirs.Objective)
		}
	}
	s.findings.Optimum = append(s.findings.Optimum, all...)
	return err
}

// compareEpochs times the same number of epochs. Several classes go one against the rest.
func (s *suite) compareEpochs(ctx context.Context, data trainingFile) error {
	var theirs harness.DescentRun
	if s.sklearn {
		s.Logf("%s: SGDClassifier", data.name)
		weights, seconds, err := peer.FitSGDClassifier(ctx, s.Env, data.path, comparedLambda, timedEpochs)
		theirs.OverLimit = errors.Is(err, harness.ErrOverLimit)
		if err == nil {
			theirs.TrainSeconds, theirs.Epochs = seconds, timedEpochs
			theirs.Objective, err = objective(ctx, weights, data.path, "logistic", comparedLambda)
		}
		if err != nil && !theirs.OverLimit {
			return err
		}
	}
	all, err := s.compare(ctx, data, "logistic", comparedLambda, theirs, trainSeconds, "--epochs="+strconv.Itoa(timedEpochs))
	s.findings.Epochs = append(s.findings.Epochs, all...)
	return err
}

// compareFiles times whole commands, with each program's default tolerance, and C = 1.
func (s *suite) compareFiles(ctx context.Context, data trainingFile) error {
	lambda := 0.5 / float64(data.rows)
	theirs, err := s.runLIBLINEAR(ctx, data, "logistic", lambda, "-B", "1")
	if err != nil {
		return err
	}
	all, err := s.compare(ctx, data, "logistic", lambda, theirs, commandSeconds)
	s.findings.Files = append(s.findings.Files, all...)
	return err
}

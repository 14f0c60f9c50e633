package bench

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

)

//go:embed sgd.py
var sklearnScript []byte

const (
	sgdLambda = 5e-5 // of the comparisons with the optimum and with scikit-learn
	sgdEpochs = 10
)

// SGDFindings are the results of the suite "sgd". The suite computes every objective itself, in float64,
// from the model that a contender wrote.
type SGDFindings struct {
	Optimum     []SGDComparison `json:"optimum"`     // with LIBLINEAR at a tight tolerance
	Epochs      []SGDComparison `json:"epochs"`      // with scikit-learn's SGDClassifier
	Files       []SGDComparison `json:"files"`       // with LIBLINEAR at its defaults
	Polynomials []PolynomialFit `json:"polynomials"` // with least squares by QR
	Failures    []string        `json:"failures,omitempty"`
}

// SGDComparison is gputrain on one device, and a peer, on the same problem.
type SGDComparison struct {
	Data   string `json:"data"`
	Loss   string `json:"loss"`
	Device string `json:"device"`
	Rows   int    `json:"rows"`
	Bytes  int64  `json:"bytes"`
	Own    SGDRun `json:"gputrain"`
	Peer   SGDRun `json:"peer,omitzero"`
}

// SGDRun is one contender's result. What it does not report is 0.
type SGDRun struct {
	Objective      float64 `json:"objective,omitempty"`
	Epochs         int     `json:"epochs,omitempty"`
	ReadSeconds    float64 `json:"read_seconds,omitempty"`
	TrainSeconds   float64 `json:"train_seconds,omitempty"`
	CommandSeconds float64 `json:"command_seconds,omitempty"`
	PeakBytes      int64   `json:"peak_bytes,omitempty"`
	OverLimit      bool    `json:"over_limit,omitempty"`
}

// sgdSuite is one run of the suite.
type sgdSuite struct {
	*Env
	findings  *SGDFindings
	liblinear string // the path of its trainer, or ""
	sklearn   bool
}

// sgdData is a training file.
type sgdData struct {
	name, path string
	rows       int
	bytes      int64
}

func runSGD(ctx context.Context, env *Env) (Findings, error) {
	s := &sgdSuite{Env: env, findings: &SGDFindings{}}
	s.findPeers(ctx)
	// The sets of the data folder, or else generated ones of their size.
	small, other := s.present("a9a", "w8a", "ijcnn1"), s.present("news4", "fashion")
	if len(small) == 0 {
		small, other = []string{"sparse(4e4,300,14)", "gauss(4e4,22,1)"}, []string{"classes(2e4,400,10)"}
	}
	large := []string{"gauss(2e5,20,2)", "unscaled(1e5,54,1.1)", "sparse(2e5,1e5,40)", "classes(5e4,100,10)"}
	for _, name := range slices.Concat(small, other, large) {
		if !s.wanted(name) {
			continue
		}
		data, err := s.sgdData(ctx, name)
		if err == nil && slices.Contains(small, name) {
			err = errors.Join(s.compareOptimum(ctx, data, "logistic", 1e-3), s.compareOptimum(ctx, data, "hinge", 1e-2))
		}
		if err == nil && !slices.Contains(large, name) {
			err = s.compareEpochs(ctx, data)
		}
		if err == nil && data.bytes >= 30e6 {
			err = s.compareFiles(ctx, data)
		}
		if err != nil {
			return s.findings, err
		}
	}
	return s.findings, s.comparePolynomials(ctx)
}

func (s *sgdSuite) findPeers(ctx context.Context) {
	var err error
	if s.liblinear, err = exec.LookPath("liblinear-train"); err != nil {
		s.Notef("LIBLINEAR was not measured: liblinear-train is not on the path.")
	}
	var version string
	if s.Python == "" {
		return
	}
	if _, err := s.ExecPython(ctx, sklearnScript, struct{}{}, &version); err != nil {
		s.Notef("SGDClassifier was not measured: %s: %v", s.Python, err)
		return
	}
	s.sklearn = true
	s.Notef("SGDClassifier is that of scikit-learn %s.", version)
}

// present returns those of some sets that are in the data folder.
func (s *sgdSuite) present(names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		_, err := s.findFiles(name)
		return s.DataDir == "" || err != nil
	})
}

func (e *Env) wanted(name string) bool {
	kind, _, _ := strings.Cut(name, "(")
	return len(e.Only) == 0 || slices.Contains(e.Only, kind)
}

// sgdData finds or generates a set. Where it is not generated and not within [−1, 1], all contenders get
// a copy that is divided by its largest value, as a user of the peers would make.
func (s *sgdSuite) sgdData(ctx context.Context, name string) (sgdData, error) {
	files, err := s.Files(ctx, name, s.Dir)
	if err != nil {
		return sgdData{}, err
	}
	data, largest := sgdData{name: name, path: files.Train}, 0.0
	err = eachRow(ctx, data.path, func(_ float64, _ []int32, values []float64) {
		data.rows++
		for _, v := range values {
			largest = max(largest, math.Abs(v))
		}
	})
	if err == nil && largest > 1 && !isShape(name) {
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

// fastest returns the run with the shortest time among the repeats.
func (e *Env) fastest(seconds func(SGDRun) float64, run func() (SGDRun, error)) (best SGDRun, err error) {
	for i := range e.Repeats {
		next, err := run()
		if errors.Is(err, ErrOverLimit) {
			return SGDRun{OverLimit: true}, nil
		} else if err != nil {
			return best, err
		}
		if i == 0 || seconds(next) < seconds(best) {
			best = next
		}
	}
	return best, nil
}

func trainSeconds(r SGDRun) float64   { return r.TrainSeconds }
func commandSeconds(r SGDRun) float64 { return r.CommandSeconds }

// descend runs gputrain once, and leaves its model at the returned path.
func (e *Env) descend(ctx context.Context, device, data string, flags ...string) (run SGDRun, modelPath string, err error) {
	modelPath = filepath.Join(e.Dir, "gputrain.model")
	process, err := e.Gputrain(ctx, &run, "train", device, append(flags, data, modelPath)...)
	run.CommandSeconds, run.PeakBytes = process.Seconds, process.PeakBytes
	return run, modelPath, err
}

// compare runs gputrain on each device, and returns the results beside the peer's.
func (s *sgdSuite) compare(ctx context.Context, data sgdData, loss string, lambda float64, peer SGDRun, by func(SGDRun) float64, flags ...string) (all []SGDComparison, _ error) {
	flags = append(flags, "--solver=sgd", "--scale=none", "--task=classify", "--loss="+loss, "--lambda="+fmt.Sprint(lambda))
	for _, device := range s.Devices {
		s.Logf("%s, %s: gputrain %s", data.name, loss, device)
		var modelPath string
		own, err := s.fastest(by, func() (run SGDRun, err error) {
			run, modelPath, err = s.descend(ctx, device, data.path, flags...)
			return run, err
		})
		if err == nil && !own.OverLimit {
			reported := own.Objective
			var weights linearWeights
			if weights, err = loadOwnWeights(modelPath); err == nil {
				own.Objective, err = weights.objective(ctx, data.path, loss, lambda)
			}
			if err == nil && math.Abs(reported-own.Objective) > 1e-5*own.Objective {
				err = fmt.Errorf("it reports the objective %v, but its model has %v", reported, own.Objective)
			}
		}
		if ctx.Err() != nil {
			return all, ctx.Err()
		} else if err != nil {
			s.failf("%s, %s on %s: %v", data.name, loss, device, err)
			continue
		}
		all = append(all, SGDComparison{data.name, loss, device, data.rows, data.bytes, own, peer})
	}
	return all, nil
}

func (s *sgdSuite) failf(format string, arguments ...any) {
	s.findings.Failures = append(s.findings.Failures, fmt.Sprintf(format, arguments...))
}

// runLIBLINEAR returns the zero run if LIBLINEAR is absent. Its C is 1/(2λ·rows).
func (s *sgdSuite) runLIBLINEAR(ctx context.Context, data sgdData, loss string, lambda float64, flags ...string) (SGDRun, error) {
	if s.liblinear == "" {
		return SGDRun{}, nil
	}
	s.Logf("%s, %s: LIBLINEAR", data.name, loss)
	modelPath, solver := filepath.Join(s.Dir, "liblinear.model"), map[string]string{"logistic": "0", "hinge": "3"}[loss]
	flags = append(flags, "-q", "-s", solver, "-c", fmt.Sprint(1/(2*lambda*float64(data.rows))), data.path, modelPath)
	run, err := s.fastest(commandSeconds, func() (SGDRun, error) {
		process, err := s.Exec(ctx, s.Limit, s.liblinear, flags...)
		return SGDRun{CommandSeconds: process.Seconds, PeakBytes: process.PeakBytes}, err
	})
	if err != nil || run.OverLimit {
		return run, err
	}
	weights, err := loadLIBLINEARWeights(modelPath)
	if err == nil {
		run.Objective, err = weights.objective(ctx, data.path, loss, lambda)
	}
	return run, err
}

// compareOptimum holds the defaults to within a share of the optimum. LIBLINEAR penalises its intercept,
// which a large constant column makes next to free.
func (s *sgdSuite) compareOptimum(ctx context.Context, data sgdData, loss string, allowed float64) error {
	flags := map[string][]string{"logistic": {"-B", "100", "-e", "1e-8"}, "hinge": {"-B", "5", "-e", "1e-3"}}[loss]
	peer, err := s.runLIBLINEAR(ctx, data, loss, sgdLambda, flags...)
	if err != nil {
		return err
	}
	all, err := s.compare(ctx, data, loss, sgdLambda, peer, trainSeconds)
	for _, c := range all {
		if peer.Objective > 0 && c.Own.Objective > (1+allowed)*peer.Objective {
			s.failf("%s, %s on %s: the objective %v is more than %v%% above %v", c.Data, loss, c.Device, c.Own.Objective, 100*allowed, peer.Objective)
		}
	}
	s.findings.Optimum = append(s.findings.Optimum, all...)
	return err
}

// compareEpochs times the same number of epochs. Several classes go one against the rest.
func (s *sgdSuite) compareEpochs(ctx context.Context, data sgdData) error {
	var peer SGDRun
	if s.sklearn {
		s.Logf("%s: SGDClassifier", data.name)
		var reply struct {
			linearWeights
			Seconds float64 `json:"seconds"`
		}
		request := map[string]any{"train": data.path, "alpha": 2 * sgdLambda, "epochs": sgdEpochs, "threads": s.Threads, "repeats": s.Repeats, "limit": s.Limit.Seconds()}
		_, err := s.ExecPython(ctx, sklearnScript, request, &reply)
		if peer.OverLimit = errors.Is(err, ErrOverLimit); err == nil {
			peer.TrainSeconds, peer.Epochs = reply.Seconds, sgdEpochs
			peer.Objective, err = reply.objective(ctx, data.path, "logistic", sgdLambda)
		}
		if err != nil && !peer.OverLimit {
			return err
		}
	}
	all, err := s.compare(ctx, data, "logistic", sgdLambda, peer, trainSeconds, "--epochs="+strconv.Itoa(sgdEpochs))
	s.findings.Epochs = append(s.findings.Epochs, all...)
	return err
}

// compareFiles times whole commands, with each program's default tolerance, and C = 1.
func (s *sgdSuite) compareFiles(ctx context.Context, data sgdData) error {
	lambda := 0.5 / float64(data.rows)
	peer, err := s.runLIBLINEAR(ctx, data, "logistic", lambda, "-B", "1")
	if err != nil {
		return err
	}
	all, err := s.compare(ctx, data, "logistic", lambda, peer, commandSeconds)
	s.findings.Files = append(s.findings.Files, all...)
	return err
}

package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
)

// Status says how a run ended.
type Status string

// The ways for a run to end.
const (
	Right       Status = "right"       // it has the reference answer
	Wrong       Status = "wrong"       // it has another
	Unchecked   Status = "unchecked"   // there is nothing to compare it with
	OverLimit   Status = "over limit"  // TrainSeconds is the limit
	Unsupported Status = "unsupported" // the contender does not offer this problem
	Failed      Status = "failed"
)

func (s Status) finished() bool { return s == Right || s == Wrong || s == Unchecked }

// Result is one contender's run on one case.
type Result struct {
	Contender string `json:"contender"`
	Peer      bool   `json:"peer"`
	Status    Status `json:"status"`
	// Detail is the cause of a failure, or the input form that suited a peer best.
	Detail string `json:"detail,omitempty"`
	Answer

	TrainSeconds   float64 `json:"train_seconds,omitempty"`
	PredictSeconds float64 `json:"predict_seconds,omitempty"`
	// IncludesReading says that those two times are of whole commands, from file to file.
	IncludesReading bool `json:"includes_reading,omitempty"`
	// The times of training and of prediction from file to file, where those were measured.
	CommandSeconds        float64 `json:"command_seconds,omitempty"`
	PredictCommandSeconds float64 `json:"predict_command_seconds,omitempty"`

	StartupSeconds float64 `json:"startup_seconds,omitempty"`
	PeakBytes      int64   `json:"peak_bytes,omitempty"` // of the host's memory, in training
	SupportVectors int     `json:"support_vectors,omitempty"`

	// OverFloor is the number of kernel values computed, over rows × support vectors summed over
	// class pairs. PeakShare is the arithmetic of their products over the device's peak rate.
	OverFloor float64 `json:"entries_over_floor,omitempty"`
	PeakShare float64 `json:"share_of_peak,omitempty"`

	ownProblem bool // the solver's optimum is not the reference's
}

// CaseResults holds every contender's result on a case.
type CaseResults struct {
	Case
	Results []Result `json:"results"`
}

// SVMFindings are the results of the suite "svm".
type SVMFindings struct {
	Cases    []CaseResults `json:"cases"`
	Speedups []Speedup     `json:"speedups"`
}

// trial is a case that is ready to run.
type trial struct {
	*Case
	Files
	dir string // scratch space that lasts as long as the case
	// yardstick is the reference, or without one the first answer that any contender gave.
	yardstick Answer
}

var errUnsupported = errors.New("unsupported")

// contender trains on a case and scores the model. It is called once for each repeat.
type contender struct {
	name string
	peer bool
	run  func(ctx context.Context, t *trial) (Result, error)
}

func runSVM(ctx context.Context, env *Env) (Findings, error) {
	cases := slices.Clone(env.Cases)
	if len(cases) == 0 {
		return nil, errors.New("there is no case to run")
	}
	for i := range cases {
		if err := errors.Join(cases[i].parseFlags(), env.checkData(&cases[i])); err != nil {
			return nil, err
		}
	}
	peers, err := env.programPeers()
	if err != nil {
		return nil, err
	}
	contenders := slices.Concat(env.ownContenders(), env.oneDALPeers(ctx), peers)

	findings := &SVMFindings{}
	for i := 0; i < len(cases) && err == nil; i++ {
		var results []Result
		if results, err = env.runCase(ctx, &cases[i], contenders); err == nil {
			findings.Cases = append(findings.Cases, CaseResults{cases[i], results})
		}
	}
	findings.Speedups = speedups(findings.Cases)
	return findings, err
}

func (e *Env) runCase(ctx context.Context, c *Case, contenders []contender) (results []Result, err error) {
	t := &trial{Case: c, yardstick: c.Reference}
	if t.dir, err = os.MkdirTemp(e.Dir, "case-"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(t.dir)) }()
	if t.Files, err = e.Files(ctx, c.Data, t.dir); err != nil {
		return nil, err
	}
	for _, contender := range contenders {
		result := e.repeat(ctx, t, contender)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if t.yardstick == (Answer{}) && result.Status.finished() && !result.ownProblem {
			t.yardstick = result.Answer
		}
		e.Logf("%s: %s: %s", c.Name, contender.name, result.brief())
		results = append(results, result)
	}
	return results, nil
}

// repeat returns the fastest of a contender's runs. It stops at one that does not give the answer.
func (e *Env) repeat(ctx context.Context, t *trial, c contender) (best Result) {
	for i := range e.Repeats {
		result, err := c.run(ctx, t)
		result.Contender, result.Peer = c.name, c.peer
		result.judge(t, err, e.Limit.Seconds())
		switch {
		case i > 0 && result.Status == OverLimit:
			return best
		case result.Status != Right && result.Status != Unchecked:
			return result
		case i == 0:
			best = result
		}
		predictSeconds := min(best.PredictSeconds, result.PredictSeconds)
		if result.TrainSeconds < best.TrainSeconds {
			best = result
		}
		best.PredictSeconds = predictSeconds
	}
	return best
}

func (r *Result) judge(t *trial, err error, limit float64) {
	compared, agrees := r.compare(t.yardstick)
	switch {
	case errors.Is(err, ErrOverLimit):
		r.Status, r.TrainSeconds = OverLimit, limit
	case errors.Is(err, errUnsupported):
		r.Status = Unsupported
	case err != nil:
		r.Status, r.Detail = Failed, err.Error()
	case !compared || r.ownProblem:
		r.Status = Unchecked
	case agrees:
		r.Status = Right
	default:
		r.Status = Wrong
	}
}

// Faults describes each run of gputrain that failed or gave a wrong answer.
func (f *SVMFindings) Faults() (faults []string) {
	for _, c := range f.Cases {
		for _, r := range c.Results {
			if !r.Peer && (r.Status == Wrong || r.Status == Failed) {
				faults = append(faults, fmt.Sprintf("%s: %s: %s", c.Name, r.Contender, r.brief()))
			}
		}
	}
	return faults
}

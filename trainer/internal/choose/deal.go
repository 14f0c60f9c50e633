package choose

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"gputrain/model"
	"gputrain/trainer/internal/validate"
	"gputrain/trainer/internal/wire"
	"gputrain/trainer/search"
)

// Deal is trainer.Deal.
type Deal = func(ctx context.Context, tasks [][]byte) (outcomes [][]byte, err error)

// task is one path. It is fitted as it would be among the others on one machine, and so has the same scores.
type task struct {
	Trials      []search.Trial
	Highest     search.Point
	KeepModels  bool
	Fingerprint string
}

// outcome is the scores of a task.
type outcome struct {
	Trials       []search.Trial
	Scores       []search.Score
	Models       map[search.Trial][]byte
	Troubles     int
	FirstTrouble string
}

// fingerprint identifies the rows of the search.
func (c *Chooser) fingerprint() string {
	if c.rowsHash == "" {
		c.rowsHash = c.Data.Fingerprint()
	}
	return c.rowsHash
}

// scoreOrDeal is the scorer's Evaluate, on other machines if there are any.
func (c *Chooser) scoreOrDeal(
	ctx context.Context, scorer *validate.Scorer, trials []search.Trial, report func([]search.Trial, []search.Score) error,
) error {
	if c.Deal == nil {
		return scorer.Evaluate(ctx, trials, report)
	}
	tasks, err := c.tasksOf(scorer, trials)
	if err != nil {
		return err
	}
	ctx, cancel := c.Job.WithTimeLimit(ctx, 0)
	defer cancel()
	for waiting := len(tasks); waiting > 0; tasks = nil {
		outcomes, err := c.Deal(ctx, tasks)
		if ctx.Err() != nil {
			return validate.Unfinished{Cause: context.Cause(ctx)}
		} else if err != nil {
			return err
		}
		for _, encoded := range outcomes {
			if err := c.takeOutcome(scorer, encoded, report); err != nil {
				return err
			}
		}
		waiting -= len(outcomes)
	}
	return nil
}

func (c *Chooser) tasksOf(scorer *validate.Scorer, trials []search.Trial) (tasks [][]byte, _ error) {
	t := task{KeepModels: scorer.Keep != nil, Fingerprint: c.fingerprint()}
	for _, trial := range trials {
		for p, value := range trial.Point {
			t.Highest[p] = max(t.Highest[p], value)
		}
	}
	for _, path := range scorer.Paths(trials) {
		t.Trials = path
		encoded, err := wire.Encode(t)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, encoded)
	}
	return tasks, nil
}

// takeOutcome does all that the scorer does at the end of a path.
func (c *Chooser) takeOutcome(scorer *validate.Scorer, encoded []byte, report func([]search.Trial, []search.Score) error) error {
	o, err := wire.Decode[outcome](encoded)
	if err != nil {
		return err
	}
	for trial, file := range o.Models {
		m, err := model.Read(bytes.NewReader(file))
		if err != nil {
			return err
		}
		scorer.Keep(trial, m)
	}
	if c.FitsByDevice == nil {
		c.FitsByDevice = make([]int, len(c.Devices))
	}
	c.FitsByDevice[0] += len(o.Trials)
	if c.Troubles += o.Troubles; o.Troubles > 0 {
		c.FirstTrouble = cmp.Or(c.FirstTrouble, errors.New(o.FirstTrouble))
	}
	if advance := scorer.Job.Progress.Track(1, float64(len(o.Trials))); advance != nil {
		advance(0, 1)
	}
	return report(o.Trials, o.Scores)
}

// ScoreTask returns the outcome of a task that another Chooser, of the same search, has dealt.
func (c *Chooser) ScoreTask(ctx context.Context, encoded []byte) ([]byte, error) {
	t, err := wire.Decode[task](encoded)
	if err != nil {
		return nil, err
	}
	if t.Fingerprint != c.fingerprint() {
		return nil, errors.New("this machine has read other rows than the one that runs the search")
	}
	if c.fittings == nil {
		c.fittings = map[fittingKey]*Fitting{}
	}
	first := t.Trials[0]
	f, err := c.fittingOf(ctx, first.Model, int(first.Point[search.Degree]))
	if err != nil {
		return nil, err
	}
	var kept standby
	scorer := c.For(f.Job, f.Plan, first.Rows)
	scorer.Tally, scorer.Highest = &validate.Tally{}, t.Highest
	if t.KeepModels {
		scorer.Keep = kept.keep
	}
	o := outcome{Models: map[search.Trial][]byte{}}
	err = scorer.Evaluate(ctx, t.Trials, func(trials []search.Trial, scores []search.Score) error {
		o.Trials, o.Scores = trials, scores // There is one path, and so one call.
		return nil
	})
	if err != nil {
		return nil, err
	}
	for trial, m := range kept.latest {
		var file bytes.Buffer
		if err := m.Write(&file); err != nil {
			return nil, err
		}
		o.Models[trial] = file.Bytes()
	}
	if o.Troubles = scorer.Troubles; o.Troubles > 0 {
		o.FirstTrouble = c.Job.Spelling.Error(scorer.FirstTrouble)
	}
	return wire.Encode(o)
}

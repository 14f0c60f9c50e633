package pipeline

import (
	"cmp"
	"context"

	"gputrain/capi/internal/call"
	"gputrain/internal/frontend/flagset"
	"gputrain/trainer"
)

// TuneOnCluster is Tune as a trainer.Deal has it: each question is new tasks, and each reply is finished outcomes.
func TuneOnCluster(ctx context.Context, c *call.Call, request TrainingRequest) (*TrainingResult, error) {
	return tune(ctx, c, request, func(ctx context.Context, tasks [][]byte) ([][]byte, error) { return c.Ask(ctx, tasks...) })
}

// ServeSearch scores the tasks of TuneOnCluster until it is cancelled. Each reply is a task, and the next question
// is its outcome.
func ServeSearch(ctx context.Context, c *call.Call, request TrainingRequest) (none struct{}, _ error) {
	var j flagset.Tuning
	s := &session{Call: c, job: &j.Job}
	defer s.close()
	if err := s.startTraining(&request, j.AddTo); err != nil {
		return none, err
	}
	if err := cmp.Or(j.Complete(), j.SettleSearch(s.data, j.Search)); err != nil {
		return none, err
	}
	j.Options.Notice, j.Options.TimeLimit = nil, 0
	data, _, err := j.ReadTraining(ctx, s.data)
	if err != nil {
		return none, err
	}
	return none, trainer.ServeSearch(ctx, data, j.Options, j.Search, func(ctx context.Context, outcome []byte) ([]byte, error) {
		reply, err := c.AskFor(ctx, 1, outcome)
		if err != nil {
			return nil, err
		}
		return reply[0], nil
	})
}

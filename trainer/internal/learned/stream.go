package learned

import (
	"context"

	"gputrain/dataset"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
)

// streamRows is how many rows of a stream the weights are learned from, unless it has fewer.
const streamRows = (1 + usualRounds) * mostFitRows

// inMemory returns the data itself, or for a stream, a sample of it.
func inMemory(ctx context.Context, j *job.Job, data *prepare.Data) (_ *prepare.Data, err error) {
	if data.Stream == nil {
		return data, nil
	}
	sample := *data
	sample.Stream = nil
	sample.Chunk, err = data.Stream.First(ctx, j.Seed, func(prepare.Chunk) int { return streamRows })
	return &sample, err
}

// weightedStream returns a stream whose columns are multiplied by weights.
func weightedStream(stream prepare.Stream, weights dataset.Weights) prepare.Stream {
	return func(ctx context.Context, seed uint64, use func(prepare.Chunk) error) error {
		return stream(ctx, seed, func(c prepare.Chunk) (err error) {
			if c.X, err = prepare.ScaleColumns(c.X, weights); err != nil {
				return err
			}
			return use(c)
		})
	}
}

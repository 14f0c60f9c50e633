package prepare

import (
	"context"
	"errors"

	"gputrain/dataset"
	"gputrain/matrix"
)

var errEnough = errors.New("there are enough rows")

// First returns the first chunks of a pass as one, which is a fair sample. It reads until it has as many rows
// as wanted asks for, which sees the first chunk.
func (s Stream) First(ctx context.Context, seed uint64, wanted func(Chunk) int) (all Chunk, err error) {
	var chunks []Chunk
	var parts []*matrix.Matrix
	weighted := false
	err = s(ctx, seed, func(c Chunk) error {
		if c.X.Rows() == 0 {
			return nil
		}
		chunks, parts, weighted = append(chunks, c), append(parts, c.X), weighted || c.Weights != nil
		if all.Targets = append(all.Targets, c.Targets...); len(all.Targets) >= wanted(chunks[0]) {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return all, err
	}
	if chunks == nil {
		return all, dataset.ErrEmpty
	}
	for _, c := range chunks {
		for row := 0; weighted && row < c.X.Rows(); row++ {
			all.Weights = append(all.Weights, weightOf(c.Weights, row))
		}
	}
	all.X, err = matrix.Stack(parts...)
	return all, err
}

// SomeRows returns the rows in memory, or one chunk of a stream.
func (d *Data) SomeRows(ctx context.Context, seed uint64) (Chunk, error) {
	if d.Stream == nil {
		return d.Chunk, nil
	}
	return d.Stream.First(ctx, seed, func(Chunk) int { return 1 })
}

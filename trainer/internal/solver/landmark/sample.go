package landmark

import (
	"context"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat"

	"gputrain/backend"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/solver/sgd"
)

const (
	// A sample takes up to mostSampleRows rows. If they are long it takes fewer, to stay within sampleValues.
	leastSampleRows, mostSampleRows, sampleValues = 1 << 14, 1 << 17, 1 << 23
	// rowsPerLandmark is the most rows for each landmark that the choice of landmarks and a Hessian look at.
	rowsPerLandmark = 64
)

// Sample is a fair sample of the rows, in random order.
type Sample struct {
	sgd.Chunk
	AllRows int // that it stands for
}

// Whole reports whether the sample is all rows.
func (s *Sample) Whole() bool { return s.X.Rows() == s.AllRows }

// SampleRows returns how many of all rows to sample, if each has about so many values. The number of
// landmarks is 0 if that is yet to be chosen.
func SampleRows(allRows int, rowValues float64, landmarks int) int {
	rows := int(min(mostSampleRows, max(leastSampleRows, sampleValues/max(1, rowValues))))
	if landmarks > 0 {
		rows = max(min(rows, max(leastSampleRows, rowsPerLandmark*landmarks)), 4*landmarks)
	}
	if allRows <= rows+rows/2 { // One fit to all rows then costs less than two.
		return allRows
	}
	return rows
}

// Draw samples so many rows in all, which are in memory or in a stream.
func Draw(ctx context.Context, data sgd.Data, allRows, landmarks int, seed uint64) (Sample, error) {
	chunk := prepare.Chunk(data.Chunk)
	wanted := func(c prepare.Chunk) int {
		return SampleRows(allRows, float64(c.X.Stored())/float64(c.X.Rows()), landmarks)
	}
	if data.Stream != nil {
		stream := prepare.Stream(func(ctx context.Context, seed uint64, use func(prepare.Chunk) error) error {
			return data.Stream(ctx, seed, func(c sgd.Chunk) error { return use(prepare.Chunk(c)) })
		})
		var err error
		if chunk, err = stream.First(ctx, seed, wanted); err != nil {
			return Sample{}, err
		}
	}
	return Sample{sgd.Chunk(chunk.Take(DrawRows(wanted(chunk), chunk.X.Rows(), seed))), allRows}, nil
}

// DrawRows returns the numbers of up to so many of all rows, in random order.
func DrawRows(wanted, allRows int, seed uint64) []int32 {
	rows := make([]int32, min(wanted, allRows))
	order := backend.Order{Sampling: backend.Shuffle, Seed: rand.New(rand.NewPCG(seed, 2)).Uint64()}
	order.Over(allRows).Fill(rows, 0)
	return rows
}

func (s *Sample) weight(row int) float64 {
	if s.Weights == nil {
		return 1
	}
	return s.Weights[row]
}

func (s *Sample) meanWeight() float64 {
	if s.Weights == nil {
		return 1
	}
	return stat.Mean(s.Weights, nil)
}

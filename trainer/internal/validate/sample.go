package validate

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/search"
)

// TrainingRows is Training, or a sample of that if the loop takes samples.
func (l *Loop) TrainingRows(fold int) []int32 {
	return l.drawnOnce(fold, false, func() []int32 { return l.sample(l.Data, l.Training(fold), l.SampleRows, fold) })
}

// Sample returns a sample of all rows, of the size that the loop takes.
func (l *Loop) Sample() []int32 {
	return l.sample(l.Data, buffer.Sequence(l.Data.X.Rows()), l.SampleRows, 0)
}

// heldOutRows returns the rows that a fold is scored on.
func (l *Loop) heldOutRows(fold int) []int32 {
	return l.drawnOnce(fold, true, func() []int32 { return l.sample(l.HeldOut(), l.Folds[fold], search.MostHeldOut(l.SampleRows), fold) })
}

type sampleKey struct {
	fold, rows int
	heldOut    bool
}

// drawnOnce returns a fold's sample, which is read-only.
func (l *Loop) drawnOnce(fold int, heldOut bool, draw func() []int32) []int32 {
	if l.SampleRows == 0 || l.samples == nil {
		return draw()
	}
	once, _ := l.samples.LoadOrStore(sampleKey{fold, l.SampleRows, heldOut}, sync.OnceValue(draw))
	return once.(func() []int32)()
}

// sample returns about so many of a fold's rows, rising, or all if the loop takes no samples. Every class keeps
// its share, and at least one row. A sample holds all the rows of a smaller one.
func (l *Loop) sample(data *prepare.Data, rows []int32, count, fold int) (sample []int32) {
	if l.SampleRows == 0 || count >= len(rows) {
		return rows
	}
	order := slices.Clone(rows)
	random := rand.New(rand.NewPCG(l.Job.Seed, uint64(1+fold)))
	random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	groups := [][]int32{order}
	if data.Task == dataset.Classify {
		groups = data.ByClass(order)
	}
	share := float64(count) / float64(len(rows))
	for _, group := range groups {
		sample = append(sample, group[:int(math.Ceil(share*float64(len(group))))]...)
	}
	slices.Sort(sample)
	return sample
}

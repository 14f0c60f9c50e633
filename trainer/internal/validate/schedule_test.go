package validate

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gputrain/internal/proptest"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/search"
)

func TestAScheduleStaysWithinItsBudget(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		size := func(name string) int64 { return 1 << rapid.IntRange(10, 34).Draw(t, name) }
		b := budget{
			Footprint: family.Footprint{MostFit: size("fit"), Problem: size("problem")},
			room:      size("room"), foldBytes: size("fold"),
		}
		if rapid.Bool().Draw(t, "Memory is given") {
			b.given = size("given")
		}
		w := workload{devices: 1, folds: rapid.IntRange(2, 100).Draw(t, "folds"), pathsPerFold: 1, points: rapid.IntRange(1, 7).Draw(t, "points")}
		plan := b.schedule(w, rapid.IntRange(1, 64).Draw(t, "threads"))

		workers := int64(plan.workers)
		require.Positive(t, workers)
		taken := (min(workers, int64(w.folds))-1)*b.foldBytes + (workers-1)*int64(w.points)*b.MostFit + workers*plan.use.WorkBytes
		require.LessOrEqual(t, taken, b.room+b.Problem)
		if b.given > 0 {
			require.LessOrEqual(t, taken, b.given)
		}
	})
}

func TestSmallFoldsFillEveryThread(t *testing.T) {
	b := budget{Footprint: family.Footprint{MostFit: 1 << 20, Problem: 1 << 20}, room: 1 << 30, foldBytes: 1 << 20}
	require.Equal(t, 64, b.schedule(workload{devices: 1, folds: 5, pathsPerFold: 20, points: 3}, 64).workers)
}

func TestALongPathIsSplitInOrder(t *testing.T) {
	var trials []search.Trial
	for lambda := range 5 {
		trials = append(trials, search.Trial{Point: search.Point{search.Lambda: float64(1 + lambda)}})
	}
	shuffled := []search.Trial{trials[3], trials[0], trials[4], trials[2], trials[1]}
	require.ElementsMatch(t, slices.Collect(slices.Chunk(trials, 2)), splitIntoPaths(shuffled, 2))
}

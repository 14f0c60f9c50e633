package learned

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
)

func BenchmarkLearn(b *testing.B) {
	for _, shape := range []struct{ rows, columns, classes int }{{20_000, 20, 2}, {20_000, 16, 26}, {1000, 200, 99}, {5000, 800, 10}} {
		b.Run(fmt.Sprintf("%d rows, %d columns, %d classes", shape.rows, shape.columns, shape.classes), func(b *testing.B) {
			labels := make([]float64, shape.rows)
			for row := range labels {
				labels[row] = float64(row % shape.classes)
			}
			x := backendtest.DenseRows(rand.New(rand.NewPCG(1, 0)), shape.rows, shape.columns, 0)
			source, err := dataset.New(x, dataset.Numbers(labels))
			require.NoError(b, err)
			j := &job.Job{Settings: job.Settings{Task: dataset.Classify}, Pool: parallel.NewPool(0)}
			data, err := prepare.Rows(b.Context(), j, source, nil)
			require.NoError(b, err)
			for b.Loop() {
				_, _, err := learn(b.Context(), j, cpu.New(j.Pool), data)
				require.NoError(b, err)
			}
		})
	}
}

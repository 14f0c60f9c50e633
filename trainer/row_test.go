package trainer

import (
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gputrain/backend/backendtest"
	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/model"
)

func TestSingleRowsAgreeWithBatchesAndAllocateNothing(t *testing.T) {
	rows, labels := blobs(1, 150, 3)
	classes, curve, cubic := table(rows, labels), table(blobs(2, 150, 0)), 3
	text := must(dataset.New(backendtest.SparseRows(rand.New(rand.NewPCG(1, 2)), 150, 1e6, 60), dataset.Numbers(labels)))
	for name, c := range map[string]struct {
		data    *dataset.Dataset
		options Options
	}{
		"probabilities": {classes, Options{Probability: true}},
		"wide sparse":   {text, Options{}},
		"poly kernel":   {curve, Options{Kernel: kernels.Polynomial}},
		"linear kernel": {text, Options{Kernel: kernels.Linear}},
		"laplacian":     {text, Options{Kernel: kernels.Laplacian}},
		"exponential":   {text, Options{Kernel: kernels.Exponential}},
		"tanimoto":      {text, Options{Kernel: kernels.Tanimoto}},
		"own kernel":    {curve, Options{OwnKernel: backendtest.OwnGraph}},
		"one class":     {curve, Options{Task: dataset.OneClass}},
		"softmax":       {classes, Options{Solver: "sgd"}},
		"polynomial":    {curve, Options{Solver: "gd", Degree: &cubic}},
	} {
		t.Run(name, func(t *testing.T) {
			m := fit(t, c.data, c.options).Model
			batch := must(m.NewPredictor(t.Context(), model.PredictOptions{Scores: true, Probabilities: m.HasProbabilities()}))
			defer batch.Close()
			want := must(batch.Predict(t.Context(), c.data))

			var goroutines sync.WaitGroup
			for range 3 {
				goroutines.Go(func() {
					p := must(m.NewRowPredictor(t.Context()))
					for row := range c.data.Rows() {
						got := must(p.Predict(c.data.X.Row(row, new([]float64))))
						assert.InDeltaSlice(t, want.Scores[row*len(got.Scores):][:len(got.Scores)], got.Scores, 1e-9)
						assert.InDeltaSlice(t, want.Probabilities[row*len(got.Probabilities):][:len(got.Probabilities)], got.Probabilities, 1e-9)
						if want.Values != nil {
							assert.InDelta(t, want.Values[row], got.Value, 1e-9)
						} else {
							assert.EqualValues(t, want.Classes[row], got.Class)
						}
					}
				})
			}
			goroutines.Wait()

			p := must(m.NewRowPredictor(t.Context()))
			columns, values := c.data.X.Row(7, new([]float64))
			require.Zero(t, testing.AllocsPerRun(10, func() { must(p.Predict(columns, values)) }))
		})
	}
}

func TestASingleRowOfTheWrongWidthIsRefused(t *testing.T) {
	p := must(fit(t, table(blobs(1, 30, 2)), Options{}).Model.NewRowPredictor(t.Context()))
	_, err := p.Predict(nil, []float64{1, 2, 3})
	require.ErrorContains(t, err, "the row has 3 features, but the model has 2")
}

func BenchmarkPredictRow(b *testing.B) {
	data := wideBlobs(20000, 2, 18)
	m := fit(b, data, Options{}).Model
	p := must(m.NewRowPredictor(b.Context()))
	columns, values := data.X.Row(0, new([]float64))
	for b.Loop() {
		must(p.Predict(columns, values))
	}
	b.ReportMetric(float64(m.SupportVectors()), "vectors")
}

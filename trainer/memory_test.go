package trainer

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// countingDevice is the CPU, and counts what it is asked to hold and to compute.
type countingDevice struct {
	backend.Device
	lock           sync.Mutex
	open, mostOpen int // spaces
	mostLanes      int // in one plan
	scoringValues  int // kernel values behind predictions
}

type countingGram struct {
	backend.Gram
	device *countingDevice
	rows   int
}

func newCountingDevice(threads int) *countingDevice {
	return &countingDevice{Device: cpu.New(parallel.NewPool(threads))}
}

func (d *countingDevice) count(change func()) {
	d.lock.Lock()
	defer d.lock.Unlock()
	change()
	d.mostOpen = max(d.mostOpen, d.open)
}

func (d *countingDevice) Open(ctx context.Context, space *backend.Space, cacheBytes int64) (backend.Gram, error) {
	d.count(func() { d.open++ })
	gram, err := d.Device.Open(ctx, space, cacheBytes)
	return countingGram{gram, d, space.Rows.Rows()}, err
}

func (g countingGram) NewLane(plan backend.Plan) (backend.Lane, error) {
	g.device.count(func() { g.device.mostLanes = max(g.device.mostLanes, plan.Lanes) })
	return g.Gram.NewLane(plan)
}

func (g countingGram) Expand(ctx context.Context, a backend.Arithmetic, queries, weights *matrix.Matrix, out []float64) error {
	g.device.count(func() { g.device.scoringValues += queries.Rows() * g.rows })
	return g.Gram.Expand(ctx, a, queries, weights, out)
}

func (g countingGram) Close() error {
	g.device.count(func() { g.device.open-- })
	return g.Gram.Close()
}

func TestHeldOutRowsAreScoredAgainstSupportVectorsAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var rows [][]float64
	var labels []float64
	for i := range 4000 {
		class := float64(i % 2)
		rows, labels = append(rows, []float64{12*class + random.NormFloat64(), 12*class + random.NormFloat64()}), append(labels, class)
	}
	data := table(rows, labels)
	for _, scale := range []dataset.Scale{dataset.ScaleNone, dataset.ScaleAuto} { // The folds share their rows, or do not.
		vectors := fit(t, data, Options{Scale: scale}).Model.Vectors.Rows()
		require.Less(t, vectors, len(rows)/20)
		device := newCountingDevice(2)
		must(CrossValidate(t.Context(), data, Options{Scale: scale, Backend: device}, ""))
		require.Positive(t, device.scoringValues)
		require.Less(t, device.scoringValues, 2*len(rows)*vectors)
	}
}

func TestMemoryBoundsWhatRunsAtOnceAndKeepsTheScores(t *testing.T) {
	const threads = 8
	data := wideBlobs(600, 4, 100)
	validate := func(memory int64) (*Validation, *countingDevice) {
		device := newCountingDevice(threads)
		options := Options{Scale: dataset.ScaleStandard, Folds: 8, Threads: threads, Memory: memory, Backend: device}
		return must(CrossValidate(t.Context(), data, options, "")), device
	}
	want, roomy := validate(0)
	got, tight := validate(1 << 20)
	require.Equal(t, want.FoldScores, got.FoldScores)
	require.Equal(t, 6, roomy.mostLanes, "one for each pair of classes")
	require.Equal(t, 1, tight.mostLanes)
	require.LessOrEqual(t, tight.mostOpen, 2, "one fold's rows, and its support vectors")
}

package backendtest

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"gputrain/backend"
	"gputrain/graph"
	"gputrain/internal/buffer"
)

// DescentCase is one shape of data under one objective.
type DescentCase struct {
	Name           string
	Rows, Features int
	NonZeros       int // at most, in a sparse row; 0 for dense rows
	Outputs        int
	Loss           graph.Loss
	Penalty        graph.Penalty
	Lambdas        []float64
	Weighted       bool
	TwoValued      bool // Each column of sparse rows has two values; neither is 0 in column 0.
}

// ownLoss returns a program's own loss. Its name is a built-in one's, to show that the graph decides.
func ownLoss() graph.Loss {
	node := gorgonia.Must
	return graph.Loss{Name: "logistic", Term: graph.Term(func(s, y, _ *gorgonia.Node) *gorgonia.Node {
		return node(gorgonia.Log1p(node(gorgonia.Square(node(gorgonia.Sub(node(gorgonia.Tanh(s)), y))))))
	})}
}

// DescentCases lists cases that between them take every route through a device.
func DescentCases() []DescentCase {
	loss := func(name string) graph.Loss { return must(graph.LossNamed(name)) }
	penalty := func(name string) graph.Penalty { return must(graph.PenaltyNamed(name, 0.3)) }
	ownPenalty := graph.Penalty{Name: "own", Inner: graph.Unary(gorgonia.Softplus), Outer: graph.Unary(gorgonia.Sqrt)}
	one, three := []float64{0.02}, []float64{0.05, 0, 0.005}
	return []DescentCase{
		{"narrow", 701, 5, 0, 1, loss("logistic"), penalty("l2"), one, false, false},
		{"wide", 230, 530, 0, 1, loss("huber"), penalty("elastic"), one, true, false},
		{"three classes", 150, 40, 0, 3, loss("softmax"), penalty("norm"), one, false, false},
		{"many classes and lambdas", 150, 170, 0, 19, loss("softmax"), penalty("l1"), three, true, false},
		{"own graphs", 200, 20, 0, 1, ownLoss(), ownPenalty, three, false, false},
		{"sparse", 900, 90, 21, 1, loss("squared"), penalty("l2"), one, true, false},
		{"two-valued", 900, 90, 21, 1, loss("squared"), penalty("l2"), one, false, true},
		{"two-valued and wide", 333, 1100, 120, 1, loss("logistic"), penalty("elastic"), one, true, true},
		{"sparse and wide", 300, 9000, 40, 4, loss("squared-hinge"), penalty("elastic"), one, false, false},
		{"sparse classes", 200, 300, 9, 7, loss("softmax"), penalty("none"), three[:2], false, false},
	}
}

// Make returns the objective, and random rows of about length 1.
func (c DescentCase) Make(random *rand.Rand) (*backend.Objective, *backend.Examples) {
	columns := buffer.RoundUp(c.Features+backend.EntryGroup, backend.ColumnGroup)
	o := &backend.Objective{
		Loss: c.Loss, Lowered: must(c.Loss.Lower()), Epsilon: 0.4, Penalty: must(c.Penalty.Lower()),
		Lambdas: c.Lambdas, Outputs: c.Outputs, Columns: columns, Sparse: c.NonZeros > 0,
	}
	for range c.Features {
		o.Units = append(o.Units, 1.25)
		if o.Penalty.Norm == 0 {
			o.Units[len(o.Units)-1] = 0.5 + random.Float64()
		}
	}
	e := &backend.Examples{Rows: c.Rows, Columns: columns, Used: c.Features + 1, Start: []int{0}}
	var values []float32
	for range c.Rows {
		e.Targets = append(e.Targets, randomTarget(random, c.Outputs))
		if c.Weighted {
			e.Weights = append(e.Weights, 0.25+random.Float32())
		}
		if !o.Sparse {
			for range c.Features {
				values = append(values, float32(random.NormFloat64()/math.Sqrt(float64(c.Features))))
			}
			values = append(append(values, 1), make([]float32, columns-e.Used)...)
			continue
		}
		index, stored := SparseRows(random, 1, c.Features, c.NonZeros).Row(0, nil)
		if c.TwoValued && len(index) == 0 {
			index, stored = []int32{0}, []float64{-1}
		}
		for k, column := range index {
			if c.TwoValued && (column > 0 || stored[k] > 0) {
				stored[k] = 1 + float64(column%3)
			} else if c.TwoValued {
				stored[k] = -2
			}
			e.Entries = append(e.Entries, backend.Entry{Column: column, Value: float32(stored[k] / math.Sqrt(float64(c.NonZeros)))})
		}
		e.Entries = append(e.Entries, backend.Entry{Column: int32(c.Features), Value: 1})
		for column := e.Used; len(e.Entries)%backend.EntryGroup != 0; column++ {
			e.Entries = append(e.Entries, backend.Entry{Column: int32(column)})
		}
		e.Start = append(e.Start, len(e.Entries))
	}
	if !o.Sparse {
		e.Dense, e.Start = tensor.New(tensor.WithShape(c.Rows, columns), tensor.WithBacking(values)), nil
	}
	return o, e
}

// randomTarget returns a class, or ±1 for a single output.
func randomTarget(random *rand.Rand, outputs int) float32 {
	if outputs == 1 {
		return float32(2*random.IntN(2) - 1)
	}
	return float32(random.IntN(outputs))
}

// requireNear fails unless some values are as wanted, within what float32 does to the largest.
func requireNear(t *testing.T, want, got []float64, what string) {
	t.Helper()
	require.False(t, floats.HasNaN(got), what)
	require.LessOrEqual(t, floats.Distance(want, got, math.Inf(1)), 2e-5*floats.Norm(want, math.Inf(1)), what)
}

// RunDescents checks a device's gradient steps on all DescentCases.
func RunDescents(t *testing.T, device backend.Descender) {
	for _, c := range DescentCases() {
		t.Run(c.Name, func(t *testing.T) { c.Run(t, device) })
	}
}

// Run checks a device against plain float64 loops.
func (c DescentCase) Run(t *testing.T, device backend.Descender) {
	random := rand.New(rand.NewPCG(5, 6))
	o, e := c.Make(random)
	held, err := device.Hold(t.Context(), e)
	require.NoError(t, err)
	defer func() { require.NoError(t, held.Close()) }()
	descent, err := device.NewDescent(t.Context(), o)
	require.NoError(t, err)
	defer func() { require.NoError(t, descent.Close()) }()

	r, size := &referenceDescent{Objective: o, rows: e}, o.AllOutputs()*o.Columns
	normals := func(scale float64) []float64 {
		values := make([]float64, size)
		for i := range values {
			if i%o.Columns < e.Used {
				values[i] = float64(float32(scale * random.NormFloat64()))
			}
		}
		return values
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	r.anchor = normals(0.7)
	m := &backend.Measure{Weights: r.anchor, Losses: make([]float64, len(o.Lambdas)), Gradient: make([]float64, size), Anchor: true}
	require.ErrorIs(t, descent.Measure(cancelled, held, m), context.Canceled)
	require.NoError(t, descent.Measure(t.Context(), held, m))
	losses, gradient := r.sum(r.anchor, buffer.Sequence(e.Rows))
	requireNear(t, losses, m.Losses, "losses")
	requireNear(t, gradient, m.Gradient, "gradient")

	period := 1
	if o.Sparse {
		period = 3
	}
	for _, s := range []backend.Steps{
		{Order: backend.Order{Sampling: backend.Shuffle}, Count: 11, Batch: 1, Period: period, AverageFrom: 4},
		{Order: backend.Order{Sampling: backend.Cyclic, First: e.Rows - 50}, Count: 7, Batch: 37, Period: 1, Anchored: true},
		{Order: backend.Order{Sampling: backend.Random}, Count: 5, Batch: 32, Period: period, Anchored: true, AverageFrom: 9},
		{Order: backend.Order{Sampling: backend.Shuffle}, Count: 4, Batch: e.Rows - 9, Period: period, Anchored: true},
	} {
		s.Order.Seed, s.Schedule = random.Uint64(), backend.Schedule{First: 0.2, Decay: 0.1, Power: []float64{1, 0.6}[s.Count%2], Done: 3}
		start, drift, trend := normals(0.7), normals(0.05), normals(0.05)
		if !s.Anchored {
			drift, trend = nil, nil
		}
		wantLast, wantSum := r.steps(start, drift, trend, &s)
		var runs [2][]float64
		for i := range runs {
			require.NoError(t, descent.Start(start, drift, trend))
			require.ErrorIs(t, descent.Step(cancelled, held, &s), context.Canceled)
			require.NoError(t, descent.Step(t.Context(), held, &s))
			// A measure must disturb neither the weights nor the anchors.
			require.NoError(t, descent.Measure(t.Context(), held, &backend.Measure{Weights: start, Losses: m.Losses}))
			last, sum := make([]float64, size), make([]float64, size)
			require.NoError(t, descent.Read(last, sum))
			require.NoError(t, descent.Read(last, sum), "a second Read adds nothing")
			require.NoError(t, descent.Read(nil, sum), "nor does one without the weights")
			requireNear(t, wantLast, last, "weights")
			requireNear(t, wantSum, sum, "sum of the averaged weights")
			runs[i] = slices.Concat(last, sum)
		}
		require.True(t, slices.Equal(runs[0], runs[1]), "two runs differ")
	}
}

// Package qptest checks solvers of the quadratic program against its optimality conditions, recomputed
// in float64 from the original rows.
package qptest

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/internal/buffer"
	"gputrain/internal/exact"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/kernels"
	"gputrain/matrix"
)

// Form is a shape of problem.
type Form string

// The shapes that the five formulations give.
const (
	Classify   Form = "classify"
	Regress    Form = "regress"
	OneClass   Form = "one-class"
	NuClassify Form = "nu-classify"
	NuRegress  Form = "nu-regress"
)

// Forms lists every form.
func Forms() []Form { return []Form{Classify, Regress, OneClass, NuClassify, NuRegress} }

// NewProblem makes a problem over all rows, with noisy targets that depend on their first values, and
// with a bound near cost that differs from row to row.
func NewProblem(random *rand.Rand, form Form, rows *matrix.Matrix, kernel kernels.Kernel, cost float64) *qp.Problem {
	n := rows.Rows()
	p := &qp.Problem{Kernel: kernel, Rows: buffer.Sequence(n), Tolerance: 1e-3}
	targets := make([]float64, n)
	var scratch []float64
	for i := range targets {
		_, values := rows.Row(i, &scratch)
		for _, v := range values[:min(2, len(values))] {
			targets[i] += math.Sin(v)
		}
		targets[i] += 0.3 * random.NormFloat64()
	}
	targets[0], targets[1] = 1, -1

	add := func(linear, sign float64) {
		bound := sign * cost * (0.5 + random.Float64())
		p.Linear, p.Lower, p.Upper = append(p.Linear, linear), append(p.Lower, min(0, bound)), append(p.Upper, max(0, bound))
		if form == NuClassify || form == NuRegress {
			p.Group = append(p.Group, uint8(1-sign)/2)
		}
	}
	for _, y := range targets {
		sign := math.Copysign(1, y)
		switch form {
		case Classify:
			add(sign, sign)
		case NuClassify:
			add(0, sign)
		case OneClass:
			add(0, 1)
		case Regress:
			add(y-0.1, 1)
		case NuRegress:
			add(y, 1)
		}
	}
	for _, y := range targets {
		switch form {
		case Regress:
			add(y+0.1, -1)
		case NuRegress:
			add(y, -1)
		}
	}
	if form != Classify && form != Regress {
		start(p)
	}
	return p
}

// start fills each group's variables in order, to the same share of the smaller group's room.
func start(p *qp.Problem) {
	room := [qp.MaxGroups]float64{}
	for v := range p.Linear {
		room[p.GroupOf(v)] += p.Upper[v] - p.Lower[v]
	}
	total := 0.4 * min(room[0], room[p.Groups()-1])
	left := [qp.MaxGroups]float64{total, total}
	p.Start = make([]float64, len(p.Linear))
	for v := range p.Start {
		amount := min(left[p.GroupOf(v)], p.Upper[v]-p.Lower[v])
		p.Start[v], left[p.GroupOf(v)] = math.Copysign(amount, p.Upper[v]+p.Lower[v]), left[p.GroupOf(v)]-amount
	}
}

// Solve runs a solver on problems that share their rows and their kind of kernel.
func Solve(ctx context.Context, solver qp.Solver, device backend.Device, rows *matrix.Matrix, problems ...*qp.Problem) ([]*qp.Solution, error) {
	pool := parallel.NewPool(0)
	space, err := backend.NewSpace(ctx, pool, rows, problems[0].Kernel)
	if err != nil {
		return nil, err
	}
	gram, err := device.Open(ctx, space, 0)
	if err != nil {
		return nil, err
	}
	defer gram.Close()
	solutions := make([]*qp.Solution, len(problems))
	return solutions, solver(ctx, &qp.Job{
		Space: space, Gram: gram, Pool: pool, Count: len(problems), MaxRows: rows.Rows(),
		Problem: func(index int) *qp.Problem { return problems[index] },
		Solved:  func(index int, _ *qp.Problem, solution *qp.Solution) { solutions[index] = solution },
	})
}

// RequireFeasible checks a solution's bounds and sums.
func RequireFeasible(t require.TestingT, p *qp.Problem, s *qp.Solution) {
	var drift [qp.MaxGroups]float64
	size := 0.0
	for v, beta := range s.Beta {
		require.True(t, p.Lower[v] <= beta && beta <= p.Upper[v], "variable %d is out of bounds", v)
		drift[p.GroupOf(v)] += beta
		if p.Start != nil {
			drift[p.GroupOf(v)] -= p.Start[v]
		}
		size += p.Upper[v] - p.Lower[v]
	}
	require.LessOrEqual(t, math.Abs(drift[0])+math.Abs(drift[1]), 1e-11*size, "the sums have moved")
}

// outputsOf returns Kβ. A linear kernel's goes through w = Σβx, which at a large C is smaller than the
// rounding of the kernel values would let it appear.
func outputsOf(rows *matrix.Matrix, p *qp.Problem, beta []float64) []float64 {
	outputs := make([]float64, len(p.Rows))
	if p.Kernel.Kind != kernels.Linear {
		for j, source := range p.Rows {
			for i, weight := 0, p.Coefficient(beta, j); weight != 0 && i < len(outputs); i++ {
				outputs[i] += weight * backendtest.KernelValue(p.Kernel, rows, int(p.Rows[i]), rows, int(source))
			}
		}
		return outputs
	}
	var scratch []float64
	w := make([]exact.Sum, rows.Columns())
	for i, row := range p.Rows {
		columns, values := rows.Row(int(row), &scratch)
		for k, column := range columns {
			w[column].Add(p.Coefficient(beta, i), values[k])
		}
	}
	for i, row := range p.Rows {
		columns, values := rows.Row(int(row), &scratch)
		for k, column := range columns {
			outputs[i] += w[column].Value() * values[k]
		}
	}
	return outputs
}

// RequireOptimal checks that a solution is feasible, that its true gap is within its tolerance plus the
// error that float32 kernel values are allowed, and that it reports the true objective and bias.
func RequireOptimal(t require.TestingT, rows *matrix.Matrix, p *qp.Problem, s *qp.Solution) {
	require.NoError(t, s.Unfinished)
	RequireFeasible(t, p, s)
	outputs := outputsOf(rows, p, s.Beta)
	slack, objective, size := 3*p.Tolerance, 0.0, 0.0
	for v, beta := range s.Beta {
		output := outputs[v%len(outputs)]
		objective, size = objective+beta*(output/2-p.Linear[v]), size+math.Abs(beta)
		excess := p.Linear[v] - output - s.Bias[p.GroupOf(v)]
		require.False(t, beta < p.Upper[v] && excess > slack, "variable %d should rise: its gradient is %v over the bias", v, excess)
		require.False(t, beta > p.Lower[v] && excess < -slack, "variable %d should fall: its gradient is %v under the bias", v, -excess)
	}
	require.Less(t, s.Gap, p.Tolerance)
	// Where the objective cancels to nearly 0, this sum itself is no better than float64's rounding.
	require.InDelta(t, objective, s.Objective, 1e-4*math.Abs(objective)+1e-15*size*size)
}

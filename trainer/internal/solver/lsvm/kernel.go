package lsvm

import (
	"context"
	"errors"
	"slices"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/internal/symmetric"
	"gputrain/option"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/internal/lockstep"
)

// cholesky applies Q⁻¹ from a factor of the whole of Q.
type cholesky struct {
	*iteration
	ctx    context.Context
	pool   *parallel.Pool
	state  *decompose.State
	factor *symmetric.Matrix
	next   []float64
}

// few is a Gram that plans for no more than so many problems at once.
type few struct {
	backend.Gram
	atOnce int
}

func (f few) Plan(problems, rows int) backend.Plan {
	plan := f.Gram.Plan(problems, rows)
	plan.Lanes, plan.Slots = min(plan.Lanes, f.atOnce), 1
	return plan
}

func solveKernel(ctx context.Context, pool *parallel.Pool, job *qp.Job, atOnce int) error {
	limited := *job
	limited.Gram = few{job.Gram, atOnce}
	return lockstep.Run(ctx, &limited, func(slot *lockstep.Slot, problem *qp.Problem) (*qp.Solution, error) {
		state, err := decompose.New(slot, problem)
		if err != nil {
			return &state.Solution, err
		}
		state.Solution.Precision = backend.Double
		c := &cholesky{iteration: newIteration(problem, slot.Progress), ctx: ctx, pool: pool, state: state}
		solution, err := c.run(c)
		if errors.Is(err, symmetric.ErrIndefinite) {
			err = option.Errorf("lsvm cannot use this kernel at this C: %v: use %s", err, option.Solver.Is("smo"))
		}
		return solution, err
	})
}

// start has the device compute K, from the blocks of each two runs of rows, and factors Q.
func (c *cholesky) start() error {
	if err := c.state.Shrink(decompose.All); err != nil {
		return err
	}
	n, length := len(c.u), c.state.Slot.Plan.WorkingSet
	c.factor, c.next = symmetric.New(c.pool, n), make([]float64, n)
	if n > length {
		length /= 2
	}
	runs := slices.Collect(slices.Chunk(buffer.Sequence(n), length))
	for k, run := range runs {
		partners := runs[k+1:]
		if len(runs) == 1 {
			partners = [][]int32{nil}
		}
		for _, partner := range partners {
			block := backend.Block{Positions: slices.Concat(run, partner)}
			if err := c.state.Slot.Block(&block); err != nil {
				return err
			}
			c.fill(&block)
		}
	}
	for i := range n {
		c.factor.Row(i)[i] += 1 / c.nu(i)
	}
	return c.factor.Factor(c.ctx)
}

// fill sets the upper triangle of D(K + 1)D at a block's rising positions.
func (c *cholesky) fill(block *backend.Block) {
	for a, i := range block.Positions {
		row, kernel := c.factor.Row(int(i)), block.Doubles[a*block.Stride:]
		for b := a; b < len(block.Positions); b++ {
			j := int(block.Positions[b])
			row[j] = c.y(int(i)) * c.y(j) * (kernel[b] + 1)
		}
	}
}

func (c *cholesky) step() error {
	if c.factor == nil {
		if err := c.start(); err != nil {
			return err
		}
	}
	for i, z := range c.z {
		c.next[i] = 1 + z
	}
	c.factor.Solve(c.next)
	for i, u := range c.next {
		c.relax(i, u)
	}
	return c.state.Slot.Context().Err()
}

func (c *cholesky) outputs(beta []float64) ([]float64, error) {
	sum := &backend.Sum{Arithmetic: c.state.Arithmetic(), Targets: c.Rows, Sources: c.Rows, Weights: beta}
	sum.Out = make([]float64, len(beta))
	return sum.Out, c.state.Slot.Sum(sum)
}

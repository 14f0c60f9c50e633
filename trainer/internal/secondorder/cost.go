package secondorder

import "gputrain/backend"

// Weights of the kinds of work, as multiply-adds of a dense pass. They are rough, from profiles on the CPU.
const (
	sparseWork = 4  // a multiply-add of a sparse row
	scoreWork  = 64 // the loss of one score
	outerWork  = 2  // a multiply-add in an outer product
	factorWork = 6  // in a factorisation
	solveWork  = 8  // in a solve, which waits for memory
	// samplePasses is the work of scoring and sketching the sample, in passes over it.
	samplePasses = 4
)

// Cost estimates the work of Minimise. It depends on the problem alone, so that no machine changes the steps.
type Cost struct {
	Pass, Step, Preconditioner float64
	// Bytes is the size of the preconditioner.
	Bytes int
}

// EstimateCost returns the cost for one model of an objective on so many rows.
func EstimateCost(o *backend.Objective, sample *backend.Examples, rows int) Cost {
	perScore := 2 * float64(sample.RowCost())
	if sample.Dense == nil {
		perScore *= sparseWork
	}
	perRow, size := float64(o.Outputs)*(perScore+scoreWork), float64(sample.Used)
	blocks, sampled := blocksFor(o, sample), sampledRows(sample)
	outer := outerWork * float64(min(sampled, sketchRows(sample))) * size * size / 2
	c := Cost{Pass: float64(rows) * perRow, Bytes: blocks * blockBytes(sample)}
	c.Step = c.Pass + solveWork*float64(o.Outputs)*size*size
	c.Preconditioner = samplePasses*float64(sampled)*perRow + float64(blocks)*(outer+factorWork*size*size*size/6)
	return c
}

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
}

// MaxBytes is the most memory that callers should let Minimise take.
const MaxBytes = 2 * blockLimit

// Bytes estimates the memory of Minimise, for so many outputs and columns.
func Bytes(outputs, columns int) float64 {
	const vectors = 128 // that L-BFGS holds, or that share a page with those
	size := float64(columns)
	return 8 * size * (size*float64(blocksFor(outputs, columns)) + vectors*float64(outputs))
}

// EstimateCost returns the cost for one model of an objective on so many rows.
func EstimateCost(o *backend.Objective, sample *backend.Examples, rows int) Cost {
	perScore := 2 * float64(sample.RowCost())
	if sample.Dense == nil {
		perScore *= sparseWork
	}
	perRow, size := float64(o.Outputs)*(perScore+scoreWork), float64(sample.Used)
	blocks, sampled := blocksFor(o.Outputs, sample.Used), sampledRows(sample)
	drawn := int(float64(sampled) / max(1, drawnBelow(blocks)))
	outer := outerWork * float64(min(drawn, sketchRows(sample))) * size * size / 2
	c := Cost{Pass: float64(rows) * perRow}
	c.Step = c.Pass + solveWork*float64(o.Outputs)*size*size
	c.Preconditioner = samplePasses*float64(sampled)*perRow + float64(blocks)*(outer+factorWork*size*size*size/6)
	return c
}

package onnx

import "gputrain/model/onnx/internal/tensors"

// A block has about cachedElements in its widest tensor, so that it stays in the processor's cache. But
// a matrix product needs some rows to be fast, and gets them while they take no more than mostElements.
const (
	cachedElements = 1 << 19
	mostElements   = 1 << 23
	leastBlockRows = 64
)

// blocks is the loop that predicts a block of rows at a time. A runtime's memory then does not grow with
// rows × vectors, however many rows it is given.
//
// A loop's results must have one shape in every round. So the blocks are of one size, the last is filled up
// with copies of the last row, and their results are cut off.
type blocks struct {
	main, body           *tensors.Graph
	round, size, lastRow value
}

func newBlocks(main *tensors.Graph) *blocks {
	return &blocks{main: main, body: main.Body(), round: main.NewName(), size: main.NewName(), lastRow: main.NewName()}
}

func blockRows(widest int) int {
	return max(cachedElements/widest, min(leastBlockRows, mostElements/widest), 1)
}

// take returns the current block of each input.
func (b *blocks) take(inputs []tensors.Port) (taken []value) {
	g := b.body
	first := g.Mul(b.round, b.size)
	rows := g.Op("Min", g.Op("Range", first, g.Add(first, b.size), tensors.Scalar[int64](g, 1)), b.lastRow)
	for _, input := range inputs {
		taken = append(taken, g.Gather(input.Name, rows, 0))
	}
	return taken
}

// result is an output of the graph, with the value that one block has for it.
type result struct {
	tensors.Port
	block value
	// table, unless empty, is a vector in which the block's integers are looked up.
	table value
}

// join ends the loop, and makes outputs of its results. widest is the most elements that one row has in any tensor.
func (b *blocks) join(anyInput value, results []result, widest int) (outputs []tensors.Port) {
	g := b.main
	zero, one := tensors.Scalar[int64](g, 0), tensors.Scalar[int64](g, 1)
	quotientUp := func(a, b value) value { return g.Div(g.Add(a, g.Sub(b, one)), b) }
	rows := g.Gather(g.Op("Shape", anyInput), zero, 0)
	count := quotientUp(rows, tensors.Scalar(g, int64(blockRows(widest))))
	g.Define(b.size, quotientUp(rows, g.Op("Max", count, one)))
	g.Define(b.lastRow, g.Sub(rows, one))

	var collected []tensors.Port
	for _, r := range results {
		port := tensors.Port{Name: r.block, Type: r.Type, Shape: r.Shape}
		if r.table != "" {
			port.Type = tensors.Int64
		}
		collected = append(collected, port)
	}
	for i, stacked := range g.Loop(b.body, count, b.round, "", nil, collected...) {
		r := results[i]
		joined := g.Op("Slice", g.Reshape(stacked, r.Shape...), g.Integers(0), g.Unsqueeze(rows, 0))
		if r.table != "" {
			joined = g.Gather(r.table, joined, 0)
		}
		g.Define(r.Name, joined)
		outputs = append(outputs, r.Port)
	}
	return outputs
}

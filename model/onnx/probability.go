package onnx

import (
	"gputrain/model"
	"gputrain/model/onnx/internal/tensors"
)

// probabilities applies the model's Calibration.
func (e *exporter) probabilities(scores value) value {
	m, c := e.model, e.model.Calibration
	switch c.Method {
	case model.Softmax:
		return e.Op("Softmax", scores)
	case model.Density:
		marks, highest := make([]float64, len(c.Marks)), c.Marks[0]
		for i, mark := range c.Marks { // A mark is passed only after all those before it.
			highest = max(highest, mark)
			marks[i] = highest
		}
		passed := e.Sum(e.Indicator("GreaterOrEqual", scores, tensors.Constant(e.Graph, marks)), 1)
		return e.withComplement(e.Clip(e.Div(passed, e.Number(model.DensityMarks)), model.LeastDensity, 1-model.LeastDensity))
	}
	logits := e.Add(e.Mul(scores, tensors.Constant(e.Graph, c.Slopes)), tensors.Constant(e.Graph, c.Intercepts))
	chances := e.Clip(e.Op("Sigmoid", logits), model.LeastChance, 1-model.LeastChance)
	switch {
	case m.AgainstRest:
		return e.normalised(chances)
	case m.Classes.Len() == 2:
		return e.withComplement(chances)
	}
	return e.couple(chances)
}

func (e *exporter) withComplement(p value) value { return e.Concat(1, e.Sub(e.Number(1), p), p) }

func (e *exporter) normalised(p value) value { return e.Div(p, e.Sum(p, 1)) }

// couple is [model.Calibration.Couple]. That stops well short of the minimum, so this takes the same steps.
func (e *exporter) couple(chances value) value {
	k := e.model.Classes.Len()
	diagonal := make([]float64, k*k)
	for class := range k {
		diagonal[class*k+class] = 1
	}
	identity := tensors.Constant(e.Graph, diagonal, k, k)
	wins := e.contests(chances)
	losses := e.Transpose(wins, 3)
	q := e.Sub(e.Mul(identity, e.Sum(e.Mul(losses, losses), 2)), e.Mul(wins, losses))

	p := e.newState(k)
	p.First = e.Op("Expand", e.Number(1/float64(k)), e.Op("Shape", e.Gather(q, tensors.Scalar[int64](e.Graph, 0), 1)))
	g := e.Body()
	qp := g.Squeeze(g.Sum(g.Mul(q, g.Unsqueeze(p.Name, 1)), 2), 2)
	gap := g.Highest(g.Op("Abs", g.Sub(qp, g.Sum(g.Mul(p.Name, qp), 1))), 1)
	unsettled := g.Indicator("GreaterOrEqual", gap, g.Number(model.CouplingTolerance/float64(k)))
	p.Next = e.couplingRound(g, q, identity, p.Name, qp, unsettled)
	goOn := g.Cast(g.Op("Squeeze", g.Highest(unsettled, 0)), tensors.Bool)
	rounds := tensors.Scalar(e.Graph, int64(model.CouplingRounds(k)))
	return e.Loop(g, rounds, e.NewName(), goOn, []tensors.State{p})[0]
}

// couplingRound takes a step for each class, in the rows where unsettled is 1, and returns the new p.
func (e *exporter) couplingRound(outer *tensors.Graph, q, identity, firstP, firstQP, unsettled value) value {
	k := e.model.Classes.Len()
	p, qp := e.newState(k), e.newState(k)
	p.First, qp.First = firstP, firstQP
	g, class := outer.Body(), e.NewName()
	ofClass := func(x value) value { return g.Gather(x, g.Unsqueeze(class, 0), 1) }
	row := g.Gather(q, class, 1)
	step := g.Mul(unsettled, g.Div(g.Sub(g.Sum(g.Mul(p.Name, qp.Name), 1), ofClass(qp.Name)), ofClass(row)))
	total := g.Add(step, g.Number(1))
	p.Next = g.Div(g.Add(p.Name, g.Mul(step, g.Gather(identity, class, 0))), total)
	qp.Next = g.Div(g.Add(qp.Name, g.Mul(step, row)), total)
	return outer.Loop(g, tensors.Scalar(g, int64(k)), class, "", []tensors.State{p, qp})[0]
}

func (e *exporter) newState(columns int) tensors.State {
	return tensors.State{Port: tensors.Port{Name: e.NewName(), Type: tensors.Double, Shape: []int{tensors.Rows, columns}}}
}

// favour makes the winner of the vote the most probable class, as [model.Calibration.KeepsVote] asks. The level
// at which it meets its rivals is the highest mean of its own probability and the first few of theirs.
func (e *exporter) favour(winner, p value) value {
	k := e.model.Classes.Len()
	isWinner := e.oneHot(e.Unsqueeze(winner, 1), k)
	isRival := e.Sub(e.Number(1), isWinner)
	own, rivals := e.Sum(e.Mul(p, isWinner), 1), e.Mul(p, isRival)
	counts := make([]float64, k)
	for i := range counts {
		counts[i] = float64(i + 2)
	}
	sums := e.Op("CumSum", e.Falling(rivals, k), tensors.Scalar[int64](e.Graph, 1))
	level := e.Highest(e.Div(e.Add(sums, own), tensors.Constant(e.Graph, counts)), 1)
	raised := e.Add(level, e.Mul(e.Add(level, own), e.Number(model.WinnersLead)))
	favoured := e.normalised(e.Add(e.Op("Min", rivals, level), e.Mul(raised, isWinner)))
	return e.Where(e.Op("GreaterOrEqual", e.Highest(rivals, 1), own), favoured, p)
}

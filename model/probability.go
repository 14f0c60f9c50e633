package model

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Method names a way from scores to probabilities.
type Method string

// The methods, and the parameters of a Calibration that each needs.
const (
	// Sigmoid takes each score s to 1/(1 + exp(−Slopes·s − Intercepts)). The results of class pairs
	// are then coupled, and those of one class against the rest are normalised.
	Sigmoid Method = "sigmoid"
	// Softmax makes the probabilities proportional to the exponentials of the classes' scores.
	Softmax Method = "softmax"
	// Density gives a one-class score the probability of being normal from its place among Marks.
	Density Method = "density"
	// Laplace says that a regression's errors have the density exp(−|z|/Scale)/(2·Scale).
	Laplace Method = "laplace"
)

// DensityMarks is the number of marks of the Density method.
const DensityMarks = 10

// Calibration turns a model's scores into probabilities.
type Calibration struct {
	Method     Method    `json:"method"`
	Slopes     []float64 `json:"slopes,omitempty"`
	Intercepts []float64 `json:"intercepts,omitempty"`
	Marks      []float64 `json:"marks,omitempty"`
	Scale      float64   `json:"scale,omitempty"`
	// KeepsVote leaves a classifier the class that wins the vote of the pairs, and makes that the most
	// probable one. Without it, the most probable class wins.
	KeepsVote bool `json:"keeps_vote,omitempty"`
}

func (c *Calibration) validate(m *Model) error {
	fits := false
	switch c.Method {
	case Sigmoid:
		fits = m.classifies() && len(c.Slopes) == len(m.Bias) && len(c.Intercepts) == len(m.Bias)
	case Softmax:
		fits = m.classifies() && m.AgainstRest
	case Density:
		fits = m.detects() && len(c.Marks) == DensityMarks
	case Laplace:
		fits = m.regresses() && c.Scale >= 0
	}
	if !fits || c.KeepsVote && (c.Method != Sigmoid || m.AgainstRest) {
		return fmt.Errorf("the probability method %q does not suit the rest of the model", c.Method)
	}
	if !finite(slices.Concat(c.Slopes, c.Intercepts, c.Marks, []float64{c.Scale})) {
		return errors.New("a probability parameter is not finite")
	}
	return nil
}

// LeastChance keeps a pair's probability away from 0 and 1, where coupling would divide by zero.
const LeastChance = 1e-7

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// chance returns the probability of the side that a positive score favours; or, with side −1, of
// the other.
func (c *Calibration) chance(scores []float64, output int, side float64) float64 {
	return min(max(sigmoid(side*(c.Slopes[output]*scores[output]+c.Intercepts[output])), LeastChance), 1-LeastChance)
}

// probabilities fills out with a probability for each class.
func (m *Model) probabilities(scores, out []float64, scratch *[]float64) {
	c := m.Calibration
	switch {
	case c.Method == Density:
		out[1] = c.density(scores[0])
		out[0] = 1 - out[1]
	case c.Method == Softmax:
		total := floats.LogSumExp(scores)
		for class, score := range scores {
			out[class] = math.Exp(score - total)
		}
	case m.AgainstRest:
		for class := range out {
			out[class] = c.chance(scores, class, 1)
		}
		floats.Scale(1/floats.Sum(out), out)
	case len(out) == 2:
		out[0], out[1] = c.chance(scores, 0, -1), c.chance(scores, 0, 1)
	default:
		c.Couple(scores, out, scratch)
	}
}

// WinnersLead is the share by which KeepsVote puts the winner of the vote ahead of a more probable class.
const WinnersLead = 1e-4

// favour makes a class the most probable one, with the least change. It shares the probability of those
// that are ahead of it equally with them, but for a lead that keeps rows in their order.
func favour(class int, p []float64) {
	own, level := p[class], p[class]
	for { // The level rises to the mean of the class and of all that are above the level.
		sum, count := own, 1.0
		for other, probability := range p {
			if other != class && probability >= level {
				sum, count = sum+probability, count+1
			}
		}
		if count == 1 && level == own {
			return
		}
		if !(sum/count > level) {
			break
		}
		level = sum / count
	}
	for other := range p {
		p[other] = min(p[other], level)
	}
	p[class] = level + WinnersLead*(level+own)
	floats.Scale(1/floats.Sum(p), p)
}

// LeastDensity keeps the probabilities of the Density method away from 0 and 1.
const LeastDensity = 0.001

// density is the binning of Que and Lin: each mark passed adds a tenth.
func (c *Calibration) density(score float64) float64 {
	passed := 0
	for passed < len(c.Marks) && score >= c.Marks[passed] {
		passed++
	}
	return min(max(float64(passed)/DensityMarks, LeastDensity), 1-LeastDensity)
}

// CouplingTolerance, over the number of classes, is where LIBSVM ends the coupling. Ending at the
// same point gives its probabilities from its models.
const CouplingTolerance = 0.005

// CouplingRounds returns the most rounds that the coupling of so many classes takes.
func CouplingRounds(classes int) int { return max(100, classes) }

// Couple finds class probabilities p from those of the pairs, r, by the second method of Wu, Lin and
// Weng: it minimises pᵀQp = Σᵢ<ⱼ (rⱼᵢpᵢ − rᵢⱼpⱼ)² subject to Σp = 1. At the minimum every (Qp)ₜ equals
// pᵀQp; each step makes that so for one class, and normalises. scratch is working memory.
func (c *Calibration) Couple(scores, p []float64, scratch *[]float64) {
	k := len(p)
	*scratch = slices.Grow((*scratch)[:0], k*k+k)[:k*k+k]
	q, qp := (*scratch)[:k*k], (*scratch)[k*k:]
	clear(q)
	for output, pair := range Pairs(k) {
		i, j, later := pair[0], pair[1], c.chance(scores, output, 1)
		earlier := 1 - later
		q[i*k+i] += later * later
		q[j*k+j] += earlier * earlier
		q[i*k+j], q[j*k+i] = -earlier*later, -earlier*later
	}
	for t := range p {
		p[t] = 1 / float64(k)
	}
	for range CouplingRounds(k) {
		for t := range p {
			qp[t] = floats.Dot(q[t*k:][:k], p)
		}
		level := floats.Dot(p, qp)
		if max(floats.Max(qp)-level, level-floats.Min(qp)) < CouplingTolerance/float64(k) {
			return
		}
		for t := range p {
			step := (floats.Dot(p, qp) - qp[t]) / q[t*k+t]
			p[t] += step
			floats.AddScaled(qp, step, q[t*k:][:k])
			floats.Scale(1/(1+step), p)
			floats.Scale(1/(1+step), qp)
		}
	}
}

// steepness bounds how fast a probability changes with a score.
func (c *Calibration) steepness(output int) float64 {
	if c.Method == Sigmoid {
		return math.Abs(c.Slopes[output])
	}
	return 1
}

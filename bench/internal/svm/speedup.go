package svm

import (
	"math"
	"slices"

	"gputrain/bench/internal/harness"
)

// fastestPeer stands, in a Speedup, for whichever peer did best on each case.
const fastestPeer = "fastest peer"

// Speedup compares one of gputrain's contenders with another contender.
type Speedup struct {
	Contender string `json:"contender"`
	Over      string `json:"over"`
	Train     Ratios `json:"train"`
	Command   Ratios `json:"command"` // training, from process start to exit
	Predict   Ratios `json:"predict"`
}

// Ratios are the other contender's times over ours, on the cases where ours has no wrong answer.
type Ratios struct {
	ByCase map[string]Ratio `json:"by_case,omitempty"`
	Mean   Ratio            `json:"geometric_mean,omitzero"`
	Least  Ratio            `json:"least,omitzero"`
}

// Ratio is a speed-up. It is a lower bound if the other contender was stopped at the limit.
type Ratio struct {
	Value   float64 `json:"value"`
	AtLeast bool    `json:"at_least,omitempty"`
}

func (r Ratio) String() string {
	switch {
	case r.Value == 0:
		return ""
	case r.AtLeast:
		return "over " + harness.Figure(r.Value) + "×"
	}
	return harness.Figure(r.Value) + "×"
}

func (r *Ratios) add(name string, ours, theirs float64, atLeast bool) {
	if ours <= 0 || theirs <= 0 {
		return
	}
	ratio := Ratio{theirs / ours, atLeast}
	if r.ByCase == nil {
		r.ByCase, r.Mean, r.Least = map[string]Ratio{}, ratio, ratio
	}
	r.ByCase[name] = ratio
	r.Mean.Value *= math.Pow(ratio.Value/r.Mean.Value, 1/float64(len(r.ByCase)))
	r.Mean.AtLeast = r.Mean.AtLeast || atLeast
	if ratio.Value < r.Least.Value {
		r.Least = ratio
	}
}

// speedups compares each of our contenders with the fastest peer, and then with every other contender
// but our later ones. Every case has the same contenders in the same order.
func speedups(cases []CaseResults) (all []Speedup) {
	if len(cases) == 0 {
		return nil
	}
	for i, own := range cases[0].Results {
		if own.Peer {
			continue
		}
		all = append(all, speedup(cases, i, fastestPeer, func(r Result) bool { return r.Peer }))
		for j, other := range cases[0].Results {
			if other.Peer || j < i {
				all = append(all, speedup(cases, i, other.Contender, func(r Result) bool { return r.Contender == other.Contender }))
			}
		}
	}
	return slices.DeleteFunc(all, func(s Speedup) bool { return s.Train.ByCase == nil })
}

// speedup compares contender number own with the best of the rivals on each case.
func speedup(cases []CaseResults, own int, over string, isRival func(Result) bool) Speedup {
	s := Speedup{Contender: cases[0].Results[own].Contender, Over: over}
	for _, c := range cases {
		ours := c.Results[own]
		if ours.Status != Right && ours.Status != Unchecked {
			continue
		}
		var best, bestCommand Result
		predictSeconds := 0.0
		for _, rival := range c.Results {
			if !isRival(rival) {
				continue
			}
			if rival.betterThan(best) {
				best = rival
			}
			if command := rival.asCommand(); command.TrainSeconds > 0 && command.betterThan(bestCommand) {
				bestCommand = command
			}
			if rival.PredictSeconds > 0 && (predictSeconds == 0 || rival.PredictSeconds < predictSeconds) {
				predictSeconds = rival.PredictSeconds
			}
		}
		s.Train.add(c.Name, ours.TrainSeconds, best.TrainSeconds, best.Status == OverLimit)
		s.Command.add(c.Name, ours.CommandSeconds, bestCommand.TrainSeconds, bestCommand.Status == OverLimit)
		s.Predict.add(c.Name, ours.PredictSeconds, predictSeconds, false)
	}
	return s
}

// asCommand returns the result with the whole command's time, if it has one, for that of training.
func (r Result) asCommand() Result {
	if r.Status != OverLimit {
		r.TrainSeconds = r.CommandSeconds
	}
	return r
}

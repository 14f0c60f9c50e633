package svm

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"gputrain/trainer/internal/family"
)

// checkpoint is a partial model's Training.Checkpoint: where its solver stood. The model itself may predict with
// an earlier solution, which is better than one in the midst of being changed.
type checkpoint struct {
	Rows     string         `json:"rows"`     // their fingerprint
	Settings string         `json:"settings"` // under which the finished problems stay so
	Work     float64        `json:"work"`     // so far, as package cost counts it
	Problems []savedProblem `json:"problems"` // by score
}

type savedProblem struct {
	Rows         []int32         `json:"rows"` // of the data
	Coefficients []float64       `json:"coefficients"`
	Copies       []int32         `json:"copies"`
	Bias         float64         `json:"bias"`
	Finished     *family.Problem `json:"finished,omitempty"`
}

func (r *fitter) settingsText(p parameters) string { return fmt.Sprint(r.solver.name, p.settings()) }

// checkpointOf records a fit whose expansions are still its solver's.
func (r *fitter) checkpointOf(f *fitted, work float64) ([]byte, error) {
	c := checkpoint{Rows: r.data.Fingerprint(), Settings: r.settingsText(f.parameters), Work: work}
	for output := range f.expansions {
		e := &f.expansions[output]
		var problem savedProblem
		switch {
		case e.unfinished == nil:
			problem.Finished, problem.Bias = &e.Problem, e.bias
		case !e.started() && f.resumed != nil:
			e = &f.resumed.iterates[output]
		}
		problem.Coefficients, problem.Copies = e.coefficients, e.copies
		for _, place := range e.rows {
			problem.Rows = append(problem.Rows, r.source[place])
		}
		c.Problems = append(c.Problems, problem)
	}
	return json.Marshal(c)
}

var errUnsolved = errors.New("it has yet to be solved")

// readCheckpoint sets where a resumed model's solver stood. The problems that need no more solving under these
// parameters come with their figures, and are not unfinished.
func (r *fitter) readCheckpoint(from *resumed, text []byte, p parameters) error {
	damaged := errors.New("the checkpoint of the model to resume from is damaged")
	var c checkpoint
	if err := json.Unmarshal(text, &c); err != nil || len(c.Problems) != len(from.predictors) {
		return damaged
	}
	if c.Rows != r.data.Fingerprint() {
		return otherRows("these differ from them in their values, labels, weights or order")
	}
	rows := int32(len(r.place))
	outside := func(list []int32, lowest, highest int32) bool {
		return len(list) > 0 && (slices.Min(list) < lowest || slices.Max(list) > highest)
	}
	sameSettings := c.Settings == r.settingsText(p)
	from.iterates, from.work = make([]expansion, len(c.Problems)), c.Work
	for output, problem := range c.Problems {
		count := len(problem.Rows)
		if len(problem.Coefficients) != count || len(problem.Copies) != count || outside(problem.Rows, 0, rows-1) || outside(problem.Copies, 1, rows) {
			return damaged
		}
		e := expansion{rows: problem.Rows, coefficients: problem.Coefficients, copies: problem.Copies, bias: problem.Bias, unfinished: errUnsolved}
		for k, row := range e.rows {
			e.rows[k] = r.place[row]
		}
		if problem.Finished != nil && sameSettings {
			e.Problem, e.unfinished = *problem.Finished, nil
		}
		from.iterates[output] = e
	}
	return nil
}

package onnx

import (
	"math"
	"strings"

	"gputrain/dataset"
	"gputrain/model"
	"gputrain/model/onnx/internal/tensors"
)

// decide returns the label, the scores and any probabilities.
func (e *exporter) decide(scores value) []result {
	m := e.model
	label := result{Port: tensors.Port{Name: labelOutput, Type: tensors.Double, Shape: []int{tensors.Rows}}}
	var probabilities value
	if m.HasProbabilities() {
		probabilities = e.probabilities(scores)
	}
	switch {
	case m.Task == dataset.Regress:
		label.block = e.Squeeze(scores, 1)
	case m.Task == dataset.OneClass:
		label.block = e.Cast(e.Op("Greater", e.Squeeze(scores, 1), e.Number(0)), tensors.Int64)
	case probabilities != "" && !m.Calibration.KeepsVote:
		label.block = e.PlaceOfHighest(probabilities)
	case m.AgainstRest:
		label.block = e.PlaceOfHighest(scores)
	default:
		label.block = e.vote(scores)
		if probabilities != "" {
			probabilities = e.favour(label.block, probabilities)
		}
	}
	if m.Task != dataset.Regress {
		label.table, label.Type = e.labels()
	}
	results := []result{label, columnsOutput(scoresOutput, scores, len(m.Bias))}
	if probabilities != "" {
		results = append(results, columnsOutput(probabilitiesOutput, probabilities, m.Classes.Len()))
	}
	return results
}

func columnsOutput(name, block value, columns int) result {
	return result{Port: tensors.Port{Name: name, Type: tensors.Double, Shape: []int{tensors.Rows, columns}}, block: block}
}

// labels returns the classes as integers if they all are, and otherwise as they were written.
func (e *exporter) labels() (value, tensors.Type) {
	classes := e.model.Classes
	var integers []int64
	for class, number := range classes.Values {
		code := number != 0 && strings.HasPrefix(classes.Names[class], "0") // such as 02134
		if number == math.Trunc(number) && math.Abs(number) < 1<<53 && !code {
			integers = append(integers, int64(number))
		}
	}
	if len(integers) == classes.Len() {
		return tensors.Constant(e.Graph, integers), tensors.Int64
	}
	return tensors.Constant(e.Graph, classes.Names), tensors.String
}

// vote returns the first of the classes that win the most pairs.
func (e *exporter) vote(scores value) value {
	laterWins := e.Indicator("GreaterOrEqual", scores, e.Number(0))
	return e.PlaceOfHighest(e.Squeeze(e.Sum(e.contests(laterWins), 2), 2))
}

// contests spreads the share that the later class has in each pair over [rows, classes, classes]. The element
// (i, j) is the share of class i against class j, and the diagonal is 0.
func (e *exporter) contests(later value) value {
	classes, pairs := e.model.Classes.Len(), len(e.model.Bias)
	e.widest = max(e.widest, classes*classes)
	shares := e.Op("Pad", e.Concat(1, later, e.Sub(e.Number(1), later)), e.Integers(0, 1, 0, 0)) // 0 comes first.
	places := make([]int32, classes*classes)
	for number, pair := range model.Pairs(classes) {
		places[pair[1]*classes+pair[0]] = int32(1 + number)
		places[pair[0]*classes+pair[1]] = int32(1 + pairs + number)
	}
	return e.Gather(shares, tensors.Constant(e.Graph, places, classes, classes), 1)
}

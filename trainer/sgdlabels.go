package trainer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gputrain/dataset"
	"gputrain/internal/buffer"
)

// labelSurvey sums up the labels of rows that may come in many chunks.
type labelSurvey struct {
	tally   dataset.Tally
	totals  map[string]float64 // of the row weights, by label as written; only for balanced classes
	dropped int
}

// withWeight returns the rows of a chunk whose own weight and whose class's weight are not 0.
func withWeight(data *dataset.Dataset, o *Options) (*dataset.Dataset, error) {
	if err := data.Validate(); err != nil {
		return nil, err
	}
	if data.Labels == nil {
		return nil, errors.New("the rows have no labels: name them with --label or --labels")
	}
	var dropped []string
	for name, weight := range o.ClassWeights {
		if weight == 0 {
			classes, err := data.Labels.Classes()
			if err != nil {
				return nil, err
			}
			if class := classes.Find(name); class >= 0 {
				dropped = append(dropped, classes.Names[class])
			}
		}
	}
	if kept := rowsWithWeight(data, dropped); kept != nil {
		return data.Take(kept), nil
	}
	return data, nil
}

// add counts a chunk, and returns its rows that have weight.
func (s *labelSurvey) add(data *dataset.Dataset, o *Options) (*dataset.Dataset, error) {
	kept, err := withWeight(data, o)
	if err != nil {
		return nil, err
	}
	s.tally.Add(kept.Labels)
	s.dropped += data.Rows() - kept.Rows()
	if o.Balanced && s.totals == nil {
		s.totals = map[string]float64{}
	}
	for row := 0; o.Balanced && row < kept.Rows() && len(s.totals) <= 4*dataset.MaxClasses; row++ {
		s.totals[kept.Labels.Text(row)] += (&prepared{weights: kept.Weights}).rowWeight(int32(row))
	}
	return kept, nil
}

// prepared returns all that the labels settle, without rows. A resumed model keeps its own task,
// classes and transform.
func (s *labelSurvey) prepared(o *Options, method solver) (p *prepared, err error) {
	if s.tally.Rows() == 0 {
		return nil, errors.New("there are no rows of data that have weight")
	}
	if s.dropped > 0 {
		o.notice("%d of %d rows have weight 0 and are left out", s.dropped, s.dropped+s.tally.Rows())
	}
	p = &prepared{task: o.Task}
	if m := o.Resume; m != nil {
		p.task, p.classes, p.transform, p.deviation = m.Task, m.Classes, m.Transform, deviationOf(&s.tally)
	} else if err := p.readTally(&s.tally, o, method); err != nil {
		return nil, err
	}
	if p.task != dataset.Classify {
		return p, nil
	}
	// For their weights, the classes count as one row each.
	classes := prepared{classes: p.classes, weights: make([]float64, p.classes.Len())}
	for _, class := range buffer.Sequence(p.classes.Len()) {
		classes.targets = append(classes.targets, float64(class))
	}
	for name, total := range s.totals {
		if class := p.classes.Find(name); class >= 0 {
			classes.weights[class] += total
		}
	}
	if o.Balanced && slices.Contains(classes.weights, 0) {
		return nil, optionError("--class-weight balanced needs rows of every class of the model")
	}
	err = classes.weighClasses(o)
	p.classWeights = classes.classWeights
	return p, err
}

// withRows returns a copy that holds a chunk's rows, transformed.
func (p prepared) withRows(ctx context.Context, data *dataset.Dataset, o *Options) (_ *prepared, err error) {
	if data, err = withWeight(data, o); err != nil {
		return nil, err
	}
	if p.weights = data.Weights; p.task == dataset.Regress {
		if p.targets, err = data.Labels.Targets(); err != nil {
			return nil, err
		}
	} else {
		p.targets = make([]float64, data.Rows())
		for row, class := range p.classes.Index(data.Labels) {
			if p.targets[row] = float64(class); class < 0 {
				return nil, fmt.Errorf("the label %q is none of the model's classes: %s", data.Labels.Text(row), abridged(p.classes.Names))
			}
		}
	}
	p.x, _, err = p.transform.Apply(ctx, data, o.Threads)
	return &p, err
}

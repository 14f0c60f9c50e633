package svm

import (
	"slices"

	"gputrain/dataset"
	"gputrain/internal/buffer"
)

// group merges the duplicates among some rows (nil for all), and splits them by class.
func (r *fitter) group(rows []int32) []*sample {
	type merged struct {
		weight       float64
		copies, some int32
		uneven       bool
	}
	if rows == nil {
		rows = buffer.Sequence(len(r.place))
	}
	byPlace, sizes := make([]merged, r.space.Rows.Rows()), make([]int, 1)
	if r.data.Task == dataset.Classify {
		sizes = make([]int, r.data.Classes.Len())
	}
	for _, row := range rows {
		entry := &byPlace[r.place[row]]
		if entry.copies == 0 {
			entry.some = row
			sizes[r.groupOf(row)]++
		}
		entry.weight, entry.copies = entry.weight+r.data.Weight(row), entry.copies+1
		entry.uneven = entry.uneven || r.data.Weight(row) != r.data.Weight(entry.some)
	}
	groups := make([]*sample, len(sizes))
	for k, size := range sizes {
		groups[k] = &sample{make([]int32, 0, size), make([]float64, 0, size), make([]float64, 0, size), make([]int32, 0, size), nil}
	}
	for place, entry := range byPlace {
		if entry.copies > 0 {
			s := groups[r.groupOf(entry.some)]
			s.rows, s.targets = append(s.rows, int32(place)), append(s.targets, r.data.Targets[entry.some])
			s.weights, s.copies = append(s.weights, entry.weight), append(s.copies, entry.copies)
			if r.data.Weights != nil {
				s.uneven = append(s.uneven, entry.uneven)
			}
		}
	}
	return groups
}

// groupOf returns the class of a row of the data, or 0 if the task has none.
func (r *fitter) groupOf(row int32) int {
	if r.data.Task != dataset.Classify {
		return 0
	}
	return r.data.Class(row)
}

// take returns some of a sample's rows.
func (s *sample) take(places []int) *sample {
	taken := &sample{}
	for _, i := range places {
		taken.rows, taken.targets = append(taken.rows, s.rows[i]), append(taken.targets, s.targets[i])
		taken.weights, taken.copies = append(taken.weights, s.weights[i]), append(taken.copies, s.copies[i])
	}
	return taken
}

// pairUp joins two classes, with the later one as the positive side.
func pairUp(earlier, later *sample) *sample {
	s := &sample{
		rows: slices.Concat(earlier.rows, later.rows), weights: slices.Concat(earlier.weights, later.weights),
		copies: slices.Concat(earlier.copies, later.copies), targets: make([]float64, len(earlier.rows)+len(later.rows)),
		uneven: slices.Concat(earlier.uneven, later.uneven),
	}
	for i := range s.targets {
		s.targets[i] = 1
		if i < len(earlier.rows) {
			s.targets[i] = -1
		}
	}
	return s
}

package validate

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/option"
	"gputrain/trainer/internal/prepare"
)

// Split says which rows each fold holds out, and which it trains on.
type Split struct {
	Folds Folds
	// Lead is nil if each fold trains on all the others. Otherwise it lists rows that are never held out,
	// and a fold trains on those and on the folds before it.
	Lead []int32
	// Given, unless nil, is separate data whose rows the one fold holds out.
	Given *prepare.Data
}

// Training returns the rows that a fold trains on, rising.
func (s *Split) Training(fold int) []int32 {
	parts := append(Folds{s.Lead}, s.Folds[:fold]...)
	if s.Lead == nil {
		parts = append(parts, s.Folds[fold+1:]...)
	}
	rows := slices.Concat(parts...)
	slices.Sort(rows)
	return rows
}

// SplitAsGiven returns the split that trains on some rows, and holds out all of other data.
func SplitAsGiven(rows []int32, given *prepare.Data) Split {
	return Split{Folds: Folds{buffer.Sequence(given.Source.Rows())}, Lead: rows, Given: given}
}

// SplitByTime cuts rows, in the order of their times, into a lead and so many folds of about equal size.
// Rows of one time stay together.
func SplitByTime(times []float64, rows []int32, count int) (Split, error) {
	order := slices.Clone(rows)
	slices.SortFunc(order, func(a, b int32) int { return cmp.Compare(times[a], times[b]) })
	var starts []int // where each time begins
	for i, row := range order {
		if i == 0 || times[row] != times[order[i-1]] {
			starts = append(starts, i)
		}
	}
	if len(starts) <= count {
		return Split{}, option.Errorf("%d folds that look ahead need %d distinct times, and there are %d: lower %s",
			count, count+1, len(starts), option.Folds)
	}
	var parts Folds
	from := 0 // a place in starts
	for left := count; left > 0; left-- {
		evenEnd := starts[from] + (len(order)-starts[from])/(left+1)
		to, _ := slices.BinarySearch(starts, evenEnd)
		to = min(max(to, from+1), len(starts)-left) // Each part needs a time of its own.
		parts, from = append(parts, order[starts[from]:starts[to]]), to
	}
	parts = append(parts, order[starts[from]:])
	for _, part := range parts {
		slices.Sort(part)
	}
	return Split{Lead: parts[0], Folds: parts[1:]}, nil
}

// SplitByGroup deals whole groups into folds. The largest go first, each to the fold that has the smallest
// share of its classes so far, so that the folds get about equal shares of each class.
func SplitByGroup(data *prepare.Data, rows []int32, count int, seed uint64) (Split, error) {
	groups := rowsByGroup(data.Source.Groups, rows)
	if len(groups) < count {
		return Split{}, option.Errorf("%d groups are too few for %d folds: lower %s", len(groups), count, option.Folds)
	}
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(groups), func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
	slices.SortStableFunc(groups, func(a, b []int32) int { return cmp.Compare(len(b), len(a)) })

	classOf := func(int32) int { return 0 }
	if data.Task == dataset.Classify {
		classOf = data.Class
	}
	totals := make([]float64, max(1, data.Classes.Len()))
	for _, row := range rows {
		totals[classOf(row)]++
	}
	shares := make([]float64, count*len(totals)) // by fold, then by class
	folds := make(Folds, count)
	for _, group := range groups {
		best, least := 0, 0.0
		for fold := range folds {
			crowding := 0.0
			for _, row := range group {
				crowding += shares[fold*len(totals)+classOf(row)] / totals[classOf(row)]
			}
			if fold == 0 || crowding < least || crowding == least && len(folds[fold]) < len(folds[best]) {
				best, least = fold, crowding
			}
		}
		folds[best] = append(folds[best], group...)
		for _, row := range group {
			shares[best*len(totals)+classOf(row)] += 1 / totals[classOf(row)]
		}
	}
	for _, fold := range folds {
		slices.Sort(fold)
	}
	return Split{Folds: folds}, nil
}

func rowsByGroup(names []string, rows []int32) (groups [][]int32) {
	places := map[string]int{}
	for _, row := range rows {
		place, seen := places[names[row]]
		if !seen {
			place = len(groups)
			places[names[row]], groups = place, append(groups, nil)
		}
		groups[place] = append(groups[place], row)
	}
	return groups
}

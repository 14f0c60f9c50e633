package validate

import (
	"math/rand/v2"
	"slices"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/trainer/internal/prepare"
)

// Folds lists the rows that each fold holds out.
type Folds [][]int32

// Deal deals rows into folds at random, with each class spread evenly. The rows of each fold rise. Unless
// group is nil, it gives each row the first row of its group, and a group stays in one fold.
func Deal(data *prepare.Data, rows, group []int32, count int, seed uint64) Folds {
	follows := func(row int32) bool { return group != nil && group[row] != row }
	order := slices.DeleteFunc(slices.Clone(rows), follows)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	if data.Task == dataset.Classify {
		order = slices.Concat(data.ByClass(order)...)
	}
	folds, foldOf := make(Folds, min(count, len(order))), make([]int32, data.X.Rows())
	for i, row := range order {
		foldOf[row] = int32(i % len(folds))
	}
	for _, row := range rows {
		if follows(row) {
			foldOf[row] = foldOf[group[row]]
		}
		folds[foldOf[row]] = append(folds[foldOf[row]], row)
	}
	for _, fold := range folds {
		slices.Sort(fold)
	}
	return folds
}

// Others returns the rows of all folds but one, fold after fold.
func (f Folds) Others(fold int) []int32 {
	return slices.Concat(slices.Delete(slices.Clone(f), fold, fold+1)...)
}

// DealLikeLIBSVM returns the folds that svm-train -v draws on Linux. It shuffles each class, or all rows,
// and cuts it into equal runs. No fold is empty.
func DealLikeLIBSVM(data *prepare.Data, count int) Folds {
	groups := [][]int32{buffer.Sequence(data.X.Rows())}
	if data.Task == dataset.Classify && count < data.X.Rows() {
		groups = data.ByClass(groups[0])
	}
	folds, random := make(Folds, count), glibcRand()
	for _, rows := range groups {
		for i := range rows {
			j := i + random()%(len(rows)-i)
			rows[i], rows[j] = rows[j], rows[i]
		}
		for k := range folds {
			folds[k] = append(folds[k], rows[k*len(rows)/count:(k+1)*len(rows)/count]...)
		}
	}
	return slices.DeleteFunc(folds, func(fold []int32) bool { return len(fold) == 0 })
}

// glibcRand returns the sequence of GNU C's rand without a seed: the lagged Fibonacci generator
// xₙ = xₙ₋₃ + xₙ₋₃₁ without its last bit, started from the powers of 16807 modulo 2³¹ − 1.
func glibcRand() func() int {
	var state [31]uint32
	for i, power := 0, uint64(1); i < len(state); i, power = i+1, power*16807%(1<<31-1) {
		state[i] = uint32(power)
	}
	n := 0
	next := func() int {
		x := &state[(n+3)%len(state)]
		*x += state[n]
		n = (n + 1) % len(state)
		return int(*x >> 1)
	}
	for range 10 * len(state) {
		next()
	}
	return next
}

package validate

import (
	"cmp"

	"gputrain/trainer/internal/family"
	"gputrain/trainer/search"
)

// What a loop takes where the option Memory is not set, if that much is at hand.
const (
	// defaultCacheBytes bounds the kernel caches on each device.
	defaultCacheBytes = 1 << 30
	// defaultFoldBytes bounds what the folds and paths in progress hold, beyond the first.
	defaultFoldBytes = 2 << 30
	// defaultTableBytes bounds what the fits of one fitter share.
	defaultTableBytes = 2 << 30
)

// largeFitBytes is the size from which a fit has so much work that the gap at its end hardly counts.
const largeFitBytes = 256 << 20

// budget is the memory that a loop has, and what its parts take.
type budget struct {
	family.Footprint
	room      int64 // at hand, beyond one fold with one path
	given     int64 // the option Memory, or 0
	foldBytes int64 // of each fold in progress; 0 where the folds share their rows
}

// schedule is how a loop spends its budget.
type schedule struct {
	workers int        // paths at once, on each device
	use     family.Use // with the sizes in bytes alone
}

// newBudget returns a *memory.Error if not even one fold fits.
func (l *Loop) newBudget() (_ *budget, err error) {
	b := &budget{Footprint: l.Plan.Footprint(), given: l.Job.Memory}
	var copies int64
	if !l.sharesRows() {
		all := family.MatrixBytes(l.Data.Source.X) + family.MatrixBytes(l.Data.X)
		copies = all - all/int64(len(l.Folds))
		if l.SampleRows > 0 {
			copies = all / int64(l.Data.X.Rows()) * int64(l.SampleRows)
		}
		b.foldBytes = copies + b.Fitter
	}
	b.room, err = b.Room(copies)
	return b, err
}

// workersToFill returns how many paths have enough problems to fill a device.
func (l *Loop) workersToFill() int {
	problems := l.Plan.Traits().Problems
	workers := (l.Job.Pool.Threads() + problems - 1) / problems
	// One more fills the gap while a path's last problems end, which is not worth a second large model.
	if problems > 1 && l.budget.MostFit <= largeFitBytes {
		workers++
	}
	return workers
}

// workload is what one run of a loop has to do.
type workload struct {
	devices, folds int
	pathsPerFold   int
	points         int // in the longest path
}

func (l *Loop) workloadOf(paths [][]search.Trial) workload {
	w := workload{devices: len(l.Devices), folds: len(l.Folds), pathsPerFold: 1}
	byFold := make([]int, len(l.Folds))
	for _, path := range paths {
		byFold[path[0].Fold]++
		w.pathsPerFold, w.points = max(w.pathsPerFold, byFold[path[0].Fold]), max(w.points, len(path))
	}
	return w
}

// schedule runs as many of the wanted workers as fit in half of the budget. The rest goes to their caches
// and tables.
func (b *budget) schedule(w workload, wanted int) schedule {
	total, forFolds := b.room, min(b.room/2, defaultFoldBytes)
	if b.given > 0 {
		total = min(b.room, max(0, b.given-b.Problem))
		forFolds = total / 2
	}
	foldsAtOnce := func(workers int) int64 { // The paths in progress may straddle the end of a fold.
		if b.foldBytes == 0 {
			return int64(w.devices)
		}
		return int64(w.devices * min(w.folds, workers, 1+(workers+w.pathsPerFold-2)/w.pathsPerFold))
	}
	pathBytes := int64(w.points)*b.MostFit + b.Problem
	beyondFirst := func(workers int) int64 {
		return (foldsAtOnce(workers)-1)*b.foldBytes + int64(workers*w.devices-1)*pathBytes
	}
	workers := wanted
	for workers > 1 && beyondFirst(workers) > forFolds {
		workers--
	}

	rest, paths := max(0, total-beyondFirst(workers)), int64(workers*w.devices)
	use := family.Use{
		CacheBytes: cmp.Or(b.given, defaultCacheBytes)/int64(workers) + 1,
		TableBytes: rest / foldsAtOnce(workers), // A table leaves a cache nothing to do.
		WorkBytes:  b.WorkBytes(rest/paths, b.given),
	}
	if b.given == 0 {
		use.TableBytes = min(use.TableBytes, defaultTableBytes)
	}
	return schedule{workers, use}
}

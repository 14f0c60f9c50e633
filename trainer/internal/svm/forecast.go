package svm

import (
	"context"
	"math"
	"sync"
	"time"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/internal/clock"
	"gputrain/internal/cost"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/option"
)

const (
	// A fit is watched if its problems have leastWatchedRows on average. Smaller ones are soon over.
	leastWatchedRows = 2000
	// pilotsAfter is how long a fit runs before its pilots start, so that a short one pays nothing for them.
	pilotsAfter = 2 * time.Second
	countEvery  = 200 * time.Millisecond
	// The first pilot has firstPilotRows in each problem. Each further one has twice the rows of the last.
	firstPilotRows, mostFirstShare, mostPilotShare = 256, 1.0 / 32, 1.0 / 4
	// A pilot may take pilotBudget of the fit's work. Up to likeFitRows in a problem, it is solved in another way
	// than the fit and says less of it, so that a long fit goes on to larger ones within smallPilotBudget.
	pilotBudget, smallPilotBudget, likeFitRows = 0.015, 0.05, 6000
	// Such small pilots can fall short several times over, so a fit counts as long for them from maybeLongFit.
	maybeLongFit = 8 * time.Second

	// The user is told the time of a fit from longFit, and the faster way from tooLongFit.
	longFit, tooLongFit = 20 * time.Second, 3 * time.Minute
)

// forecast follows a large fit, and tells how far it has come. The gap says little of that, since most of the work
// goes into its first digit. So the work is counted, and the whole is extrapolated from pilots: fits to
// growing samples, which run beside the real one.
type forecast struct {
	fitter  *fitter
	fit     *fitted
	rows    []int32 // of the fit; nil for all
	size    cost.SVM
	started time.Time
	advance func(part int, done float64) // nil if nobody listens
	counter func(steps int64)            // for the solver
	beside  sync.WaitGroup               // of the goroutines that run beside the fit
	stop    context.CancelFunc

	mutex         sync.Mutex
	done, piloted cost.SVM // the Steps and Values of the fit so far, and of its pilots
	expected      float64  // work
	settled       bool     // the last pilot is in
	told          bool     // the user has been told the time
	// lastPilot has the functions of the largest pilot, over the fitter's rows.
	lastPilot []expansion
}

// watch starts the forecast of a fit, which must be stopped by end. It returns nil for a fit that needs none, or
// whose samples would say nothing of it.
func (r *fitter) watch(ctx context.Context, f *fitted, rows []int32) *forecast {
	listened := r.job.Progress.Report != nil
	size := cost.SVM{Problems: float64(len(f.expansions))}
	for _, group := range f.groups {
		for _, copies := range group.copies {
			size.Rows += float64(copies)
		}
	}
	size.Rows *= float64(max(1, len(f.groups)-1))
	onHost := f.kernel.Kind == kernels.Linear && r.solver.linearOnHost
	takesRounds := r.solver.resumes && !onHost
	large := size.Rows >= leastWatchedRows*size.Problems
	if !large || !takesRounds || f.kernel.Kind == kernels.Precomputed || !f.final && !listened {
		return nil
	}
	size.ValueWork = r.space.EntryCost() + backend.KernelFunctionCost
	w := &forecast{fitter: r, fit: f, rows: rows, size: size, started: time.Now(), told: !f.final}
	w.advance = r.job.Progress.Track(1, 1)
	w.counter = r.workCounter(w.count)
	w.expect(size.Rough())

	delay := pilotsAfter
	if deadline, limited := ctx.Deadline(); limited { // A partial model may need them.
		delay = min(delay, time.Until(deadline)/2)
	}
	ctx, w.stop = context.WithCancel(ctx)
	r.watched.Add(1)
	if listened {
		w.beside.Go(func() { _ = parallel.Guard(func() error { return w.countNowAndThen(ctx) }) })
	}
	w.beside.Go(func() {
		select {
		case <-ctx.Done():
		case <-time.After(delay):
			_ = parallel.Guard(func() error { return w.runPilots(ctx) }) // The fit does not depend on them.
		}
	})
	return w
}

// end stops the pilots, and waits for them.
func (w *forecast) end() {
	w.stop()
	w.beside.Wait()
	w.fitter.watched.Add(-1)
	if w.advance != nil && w.fit.unfinished() == nil {
		w.advance(0, 1)
	}
}

// countNowAndThen keeps the progress moving through a device's long calls, during which the solver reports nothing.
func (w *forecast) countNowAndThen(ctx context.Context) error {
	for ticks := time.Tick(countEvery); ; {
		select {
		case <-ticks:
			w.counter(0)
		case <-ctx.Done():
			return nil
		}
	}
}

// runPilots fits ever larger samples, while those cost little beside the fit.
func (w *forecast) runPilots(ctx context.Context) error {
	r := w.fitter
	valueWork, err := cost.ValueWork(ctx, r.data.X, w.fit.kernel)
	if err != nil {
		return err
	}
	var pilots []cost.SVM
	for share := min(mostFirstShare, firstPilotRows*w.size.Problems/w.size.Rows); ; share *= 2 {
		functions, counts, err := w.fitShare(ctx, share)
		if err != nil || functions == nil {
			return err
		}
		counts.ValueWork = valueWork
		pilots = append(pilots, counts)
		if w.learn(pilots, functions, share) {
			return nil
		}
	}
}

// learn takes in the latest pilot, and reports whether it was the last.
func (w *forecast) learn(pilots []cost.SVM, functions []expansion, share float64) (last bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.lastPilot = functions
	if len(pilots) == 1 {
		return false
	}
	small, large := pilots[max(0, len(pilots)-3)], pilots[len(pilots)-1]
	w.size.ValueWork = large.ValueWork
	whole := w.size.Extrapolate(small, large)
	before := w.expected
	w.expect(whole)

	next := large
	next.Rows *= 2
	nextCost := next.Extrapolate(small, large).SolvingWork(1) / whole.SolvingWork(1)
	isSmall, budget := large.Rows < likeFitRows*large.Problems, pilotBudget
	if isSmall && w.advance != nil && w.duration() >= maybeLongFit {
		budget = smallPilotBudget
	}
	w.settled = 2*share > mostPilotShare || nextCost > budget
	if isSmall && !w.settled && nextCost <= pilotBudget {
		// A better guess comes soon. Progress never goes back, so too low a one would be worse than the cautious one.
		w.expected = max(w.expected, before)
	}
	return w.settled
}

// expect sets the work to expect, from the counts of a fit that starts afresh.
func (w *forecast) expect(whole cost.SVM) {
	const leastLeft = 0.1 // of a fit that is resumed
	threads := w.fitter.job.Pool.Threads()
	w.expected = whole.SolvingWork(threads)
	if from := w.fit.resumed; from != nil {
		again := w.size // The outputs of the unfinished problems are computed again.
		for i := range from.iterates {
			if e := &from.iterates[i]; e.unfinished != nil {
				again.Values += float64(len(e.rows)) * w.size.Rows / w.size.Problems
			}
		}
		w.expected = w.expected*max(leastLeft, 1-from.work/whole.SolvingWork(1)) + again.SolvingWork(threads)
	}
}

// work returns the work of some of the fit's steps and kernel values, on so many threads.
func (w *forecast) work(done cost.SVM, threads int) float64 {
	counts := w.size
	counts.Steps, counts.Values = done.Steps, done.Values
	return counts.SolvingWork(threads)
}

// share returns the share of the fit that is done. It slows down near the work that was expected, and so never ends
// before the fit does.
func (w *forecast) share() float64 {
	const sharpness, overrun = 6, 1.05
	threads := w.fitter.job.Pool.Threads()
	pilots := w.work(w.piloted, threads)
	ratio := (w.work(w.done, threads) + pilots) / (w.expected + pilots)
	return ratio / math.Pow(1+math.Pow(overrun*ratio, sharpness), 1.0/sharpness)
}

// duration returns the time that the whole fit is expected to take, or 0 if it has done nothing yet.
func (w *forecast) duration() time.Duration {
	if share := w.share(); share > 0 {
		return clock.Seconds(time.Since(w.started).Seconds() / share)
	}
	return 0
}

func (w *forecast) countPilot(steps, values float64) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.piloted.Steps += steps
	w.piloted.Values += values
}

// count adds to the fit's work, and reports its progress.
func (w *forecast) count(steps, values float64) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.done.Steps += steps
	w.done.Values += values / float64(w.fitter.watched.Load()) // Folds may share a gram.
	if w.settled && !w.told {
		w.tell()
	}
	if w.advance != nil {
		w.advance(0, w.share())
	}
}

// tell gives the time of a long training.
func (w *forecast) tell() {
	j, task := w.fitter.job, w.fitter.data.Task
	expected := clock.Seconds(w.duration().Seconds() * j.TrainingFits(w.fitter.Traits().CalibratesOnFolds))
	if expected < longFit {
		return
	}
	w.told = true
	j.Noticef("this training should take about %s", clock.Roughly(expected))
	if kind := w.fit.kernel.Kind; expected >= tooLongFit && task != dataset.OneClass && kind != kernels.Own && !j.LIBSVMRules {
		j.Noticef("an exact SVM's time grows with the square of the rows: %s with %s fits a kernel model on landmarks, which is much faster",
			option.Solver.Is("sgd"), option.Kernel.Is(kind))
	}
}

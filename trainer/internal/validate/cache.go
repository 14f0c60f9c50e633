package validate

import (
	"context"
	"errors"
	"sync"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/search"
)

// allFolds is the fold of a fitter that holds all rows, and so serves every fold.
const allFolds = -1

// foldCache holds the fitters of a loop: one for each device and fold while that fold has work left, or
// one for each device throughout where the folds can share it.
type foldCache struct {
	lock    sync.Mutex
	open    map[cacheKey]*residentData
	pending map[int]int // paths, by fold
	use     family.Use  // with the sizes in bytes alone
}

type cacheKey struct{ device, fold int }

// residentData is a fitter, which the first path that needs it opens.
type residentData struct {
	once   sync.Once
	fitter family.Fitter
	err    error
}

// expect announces the paths that are about to run.
func (c *foldCache) expect(paths [][]search.Trial, use family.Use) {
	if c.open == nil {
		c.open = map[cacheKey]*residentData{}
	}
	c.pending, c.use = map[int]int{}, use
	for _, path := range paths {
		c.pending[path[0].Fold]++
	}
}

// leave closes a fold's fitters after its last path.
func (c *foldCache) leave(fold int) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.pending[fold]--
	return c.closeIf(func(key cacheKey) bool { return key.fold == fold && c.pending[fold] == 0 })
}

func (c *foldCache) closeIf(due func(cacheKey) bool) (err error) {
	for key, resident := range c.open {
		if !due(key) {
			continue
		}
		delete(c.open, key)
		if resident.err == nil {
			err = errors.Join(err, resident.fitter.Close())
		}
	}
	return err
}

// fitterFor returns a fitter for a fold, and which of its rows to train on: nil for all.
func (l *Loop) fitterFor(ctx context.Context, device, fold int) (_ family.Fitter, rows []int32, err error) {
	c, key := &l.cache, cacheKey{device, fold}
	if l.sharesRows() {
		key.fold, rows = allFolds, l.TrainingRows(fold)
	}
	c.lock.Lock()
	use := l.useOf(key, c.pending[fold])
	if c.open[key] == nil {
		c.open[key] = &residentData{err: errors.New("the fold's rows could not be made resident")}
	}
	resident := c.open[key]
	c.lock.Unlock()
	resident.once.Do(func() { resident.fitter, resident.err = l.open(ctx, key, use) })
	return resident.fitter, rows, resident.err
}

// sharesRows reports whether all folds share one copy of the rows. They do with no scaling or encoding to fit.
func (l *Loop) sharesRows() bool {
	if l.Job.Scale == dataset.ScaleLearned { // Weights come from the targets, so no fold may use those of all rows.
		return false
	}
	if l.SampleRows > 0 && l.Data.KernelColumns == nil { // A copy of a sample costs less than an upload of all rows.
		return false
	}
	return !l.Refit || !l.Data.Transform.Rescales() && !l.Data.Transform.Encodes()
}

// useOf says what a fitter is for, when each fold has so many paths.
func (l *Loop) useOf(key cacheKey, paths int) family.Use {
	use := l.cache.use
	use.Paths, use.Highest = paths, l.Highest
	if key.fold == allFolds {
		use.Paths *= len(l.Folds)
	}
	return use
}

func (l *Loop) open(ctx context.Context, key cacheKey, use family.Use) (_ family.Fitter, err error) {
	data := l.Data
	if key.fold != allFolds {
		if data, err = data.Refit(ctx, l.Job, l.TrainingRows(key.fold)); err != nil {
			return nil, err
		}
	}
	return l.Plan.Open(ctx, func() (backend.Device, error) { return l.Devices[key.device], nil }, data, use)
}

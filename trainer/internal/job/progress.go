package job

import "sync"

// Progress sums the progress of a job's fits. It is safe for concurrent use.
type Progress struct {
	Report func(done float64) // may be nil
	Fits   float64            // how many the job expects

	mutex  sync.Mutex
	done   float64 // in fits
	before float64 // the share that was done when Fits was last set by Expect
}

// Expect says that so many fits are left. They take up the share of the job that is not yet done.
func (p *Progress) Expect(fits float64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.done > 0 {
		p.before = p.share()
	}
	p.Fits, p.done = fits, 0
}

func (p *Progress) share() float64 { return min(1, p.before+(1-p.before)*p.done/p.Fits) }

// Track returns the function to which so many parts report the share of their work that is done, or
// nil if nobody listens. Each part counts for so many fits.
func (p *Progress) Track(parts int, fitsEach float64) func(part int, done float64) {
	if p.Report == nil {
		return nil
	}
	reported := make([]float64, parts)
	return func(part int, done float64) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if done > reported[part] {
			p.done += (done - reported[part]) * fitsEach
			reported[part] = done
			p.Report(p.share())
		}
	}
}

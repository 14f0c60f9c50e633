package job

import "sync"

// Progress sums the progress of a job's fits. It is safe for concurrent use.
type Progress struct {
	Report func(done float64) // may be nil
	Fits   float64            // how many the job expects

	mutex sync.Mutex
	done  float64 // in fits
}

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
			p.Report(min(1, p.done/p.Fits))
		}
	}
}

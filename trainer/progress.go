package trainer

import "sync"

// progress sums the progress of many problems, in fits.
type progress struct {
	report      func(done float64)
	mutex       sync.Mutex
	done, total float64
}

// add returns the function that so many more problems report to, or nil if nobody listens. A fit has
// perFit of them.
func (p *progress) add(problems, perFit int) func(index int, done float64) {
	if p.report == nil {
		return nil
	}
	each := make([]float64, problems)
	return func(index int, done float64) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if done > each[index] {
			p.done, each[index] = p.done+(done-each[index])/float64(perFit), done
			p.report(min(1, p.done/p.total))
		}
	}
}

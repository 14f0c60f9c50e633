package landmark

import (
	"math"

	"gputrain/trainer/internal/lbfgs"
)

// mostReported is the progress of a descent that seems to be there, until that is confirmed.
const mostReported = 0.95

func (s *Settings) report(done float64) {
	if s.Progress != nil {
		s.Progress(done)
	}
}

// preparedShare returns the part of the work that Prepare counts for.
func (d *Descent) preparedShare() float64 {
	onSample := float64(usualSampleEpochs * d.sample.X.Rows())
	return onSample / (onSample + float64(max(usualEpochs, d.Epochs))*float64(d.sample.AllRows))
}

// reportGrowth reports that the sample is fitted on so many of the most landmarks. The first fits are over too soon
// to tell the time from. Later ones count for more than their size, since much of the work so far is the same for any.
func (d *Descent) reportGrowth(size, most int) {
	if size >= min(leastLandmarks, most) {
		d.report(d.preparedShare() * math.Sqrt(float64(size)/float64(most)))
	}
}

// reportShare reports the share that is done of the work after Prepare.
func (d *Descent) reportShare(done float64) {
	d.report(d.preparedShare() + (1-d.preparedShare())*done)
}

// reportProgress goes by the epochs if they are given, and otherwise by the digits that have been gained.
func (r *run) reportProgress(m *lbfgs.Minimiser) {
	if !r.onAllRows {
		return
	}
	done := math.Log(m.Promise()/r.size(m.Value)) / math.Log(min(r.tolerance, 1)/2)
	if r.Epochs > 0 {
		done = 1 - float64(r.lastEpoch-r.epoch)/float64(r.Epochs)
	}
	r.reportShare(min(sizeOrZero(done), mostReported))
}

package sgd

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
)

func (s *solver) schedule() backend.Schedule {
	return backend.Schedule{First: s.Rate, Decay: s.Decay, Power: cmp.Or(s.Power, 1), Done: s.steps}
}

// descendPlain takes the textbook's steps, w ← w − rate·∇H over a batch. Its answer is an average of
// the iterates in which epoch e counts as e³, so that the early ones fade.
func (s *solver) descendPlain(ctx context.Context, start []float64) error {
	if _, err := s.begin(ctx, start, objectiveOnly); err != nil {
		return err
	}
	if err := s.descent.Start(start, nil, nil); err != nil {
		return err
	}
	average := slices.Clone(start)
	for due := 1; ; {
		e := epochOf{schedule: s.schedule()}
		if s.epoch == 0 {
			e.skip = 0.5
		}
		s.reclaim()
		latest, err := s.runEpoch(ctx, e)
		if err != nil && s.epoch > 0 && !s.Plain {
			latest = average
		}
		if err != nil {
			return s.salvage(ctx, latest, err)
		}
		share := 4 / float64(s.epoch+3)
		if s.Plain {
			share = 1
		}
		floats.Scale(1-share, average)
		floats.AddScaled(average, share, latest)

		// A pass costs half an epoch, so the passes thin out, and with a fixed length only the last is needed.
		taken := s.epoch - s.firstEpoch
		judged := s.remaining() == 0 || s.Epochs == 0 && taken >= due || math.IsNaN(floats.Sum(latest)*0)
		if !judged && !s.History {
			continue
		}
		p, err := s.measure(ctx, slices.Clone(average), objectiveOnly)
		if err == nil && judged {
			err = s.measureStart(ctx, p)
		}
		if err != nil {
			return s.salvage(ctx, average, err)
		}
		if s.record(p); !judged {
			continue
		}
		if due = taken + 1 + taken/8; s.Epochs > 0 || p.total() < s.best.total() || taken == 1 && s.Resume == nil {
			s.best = p
		}
		over, err := s.finished(p, 3)
		if diverged := s.checkDivergence(ctx, p, over); over || diverged != nil {
			return cmp.Or(diverged, err)
		}
	}
}

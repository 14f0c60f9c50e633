package large

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"gputrain/bench/internal/harness"
	"gputrain/internal/clock"
	"gputrain/trainer"
)

// timeLeft checks the time left that an exact fit reports after a tenth of its time, on several kinds of data. Each
// grows until its fit takes a minute.
func (s *suite) timeLeft(ctx context.Context) error {
	const allowedFactor, mostTries = 2, 4
	const growth, overshoot = 1.8, 1.3 // Time grows about as this power of the rows.
	least := time.Minute / time.Duration(max(1, s.env.Shrink))
	for _, kind := range []struct {
		shape string
		rows  int
	}{{"ridge(%d,20)", 150_000}, {"wave(%d,8,0.3)", 150_000}, {"classes(%d,4,10)", 200_000}, {"sparse(%d,1e5,60)", 30_000}} {
		var run *followed
		var shape string
		for try, rows := 0, s.shrunk(kind.rows); try < mostTries; try++ {
			shape = fmt.Sprintf(kind.shape, rows)
			var err error
			if run, err = s.follow(ctx, shape); err != nil {
				return fmt.Errorf("%s: %w", shape, err)
			}
			if run.total >= least {
				break
			}
			more := float64(rows) * math.Pow(overshoot*least.Seconds()/run.total.Seconds(), 1/growth)
			rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.2g", more), 64)
			rows = int(rounded)
		}
		spent := run.total / 10
		told, left := run.leftAt(spent).Seconds(), (run.total - spent).Seconds()
		s.target(fmt.Sprintf("%s: the time left after a tenth, within %d×", shape, allowedFactor),
			fmt.Sprintf("%s s, of a true %s s", harness.Figure(told), harness.Figure(left)),
			run.total >= least && max(told/left, left/told) <= allowedFactor)
	}
	return nil
}

// followed is the progress that a training reported.
type followed struct {
	times  []time.Duration
	shares []float64
	total  time.Duration
}

// leftAt returns the time left that the command would have shown at some time.
func (f *followed) leftAt(spent time.Duration) time.Duration {
	done := 0.0
	for i, at := range f.times {
		if at <= spent {
			done = f.shares[i]
		}
	}
	return clock.Left(spent, done)
}

// follow trains an exact SVM with the default settings, in this process.
func (s *suite) follow(ctx context.Context, shape string) (*followed, error) {
	files, err := s.env.Generate(ctx, shape, s.env.Dir, 0)
	if err != nil {
		return nil, err
	}
	data, err := s.env.Load(ctx, files.Train)
	if err != nil {
		return nil, err
	}
	s.env.Logf("%s: an exact fit", shape)
	run, began := &followed{}, time.Now()
	_, err = trainer.Train(ctx, data, trainer.Options{Device: s.env.Devices[0], Threads: s.env.Threads, Progress: func(done float64) {
		run.times, run.shares = append(run.times, time.Since(began)), append(run.shares, done)
	}})
	run.total = time.Since(began)
	return run, err
}

package cpu

import (
	"context"
	"math"

	"gputrain/backend"
	"gputrain/internal/buffer"
)

const (
	selectGrain = 1 << 16 // rows of one queue that a thread searches at once
	sharedRows  = 1 << 11 // from here, the queues go to different threads
)

// ranked is a row with its priority. Rows are ordered by falling priority, then by position, so that
// the best of them do not depend on how the search was shared out.
type ranked struct {
	priority float64
	position int32
}

func (a ranked) before(b ranked) bool {
	return a.priority > b.priority || a.priority == b.priority && a.position < b.position
}

// finder holds the best rows of part of a queue.
type finder []ranked

func (l *lane) selectTop(ctx context.Context, s *slot, r *backend.Selection) error {
	n := len(s.gradient)
	parts := min(l.pool.Threads(), (n+selectGrain-1)/selectGrain)
	tasks := parts * len(s.shifts)
	for len(s.finders) < tasks {
		s.finders = append(s.finders, nil)
	}
	err := l.pool.For(ctx, tasks, 1+sharedRows/n, func(first, last int) {
		for task := first; task < last; task++ {
			queue, from, to := task/parts, task%parts*n/parts, (task%parts+1)*n/parts
			s.finders[task].search(s.gradient[from:to], s.shifts[queue][from:to], backend.QueueSign(queue), from, r.Count)
		}
	})
	for queue := range s.shifts {
		best := &s.finders[queue*parts]
		for _, other := range s.finders[queue*parts+1:][:parts-1] {
			*best = append(*best, other...)
		}
		best.keep(r.Count)
		r.Top[queue] = buffer.Resize(r.Top[queue], len(*best))
		for k, row := range *best {
			r.Top[queue][k] = backend.Candidate{Position: row.position, Gradient: s.gradient[row.position]}
		}
	}
	return err
}

// search finds the count best rows. A sample gives a threshold that about twice as many pass, so that
// nearly every row costs one comparison.
func (f *finder) search(gradient []float64, shifts []float32, sign float64, first, count int) {
	const expected = 32 // sampled rows above the threshold
	threshold := math.Inf(-1)
	if every := count / (expected / 2); every > 1 && len(gradient) > 4*count {
		f.collect(gradient, shifts, sign, first, every|1, expected, threshold)
		if len(*f) == expected {
			threshold = math.Nextafter((*f)[expected-1].priority, threshold)
		}
	}
	f.collect(gradient, shifts, sign, first, 1, count, threshold)
	if len(*f) < count && !math.IsInf(threshold, -1) {
		f.collect(gradient, shifts, sign, first, 1, count, math.Inf(-1))
	}
}

// collect keeps the count best of every so many rows, among those above the threshold.
func (f *finder) collect(gradient []float64, shifts []float32, sign float64, first, every, count int, threshold float64) {
	*f, shifts = (*f)[:0], shifts[:len(gradient)]
	for i := 0; i < len(gradient); i += every {
		if priority := sign*gradient[i] + float64(shifts[i]); priority > threshold {
			if *f = append(*f, ranked{priority, int32(first + i)}); len(*f) == 4*count {
				f.keep(count)
				threshold = (*f)[count-1].priority
			}
		}
	}
	f.keep(count)
}

// keep drops all but the count best rows. If there are that many, the worst of them comes last.
func (f *finder) keep(count int) {
	rows := *f
	if len(rows) < count {
		return
	}
	// Invariant: rows[:low] come before rows[low:high+1], and those before the rest.
	for low, high := 0, len(rows)-1; low < high; {
		pivot, i, j := rows[low+(high-low)/2], low, high
		for i <= j {
			for rows[i].before(pivot) {
				i++
			}
			for pivot.before(rows[j]) {
				j--
			}
			if i <= j {
				rows[i], rows[j] = rows[j], rows[i]
				i, j = i+1, j-1
			}
		}
		switch {
		case count-1 <= j:
			high = j
		case count-1 >= i:
			low = i
		default:
			low = high
		}
	}
	*f = rows[:count]
}

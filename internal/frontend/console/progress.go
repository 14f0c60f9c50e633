package console

import (
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"gputrain/internal/clock"
)

const (
	tick     = 200 * time.Millisecond
	barSteps = 1000
	// The time left is shown from estimateAfter. The first estimates are rough.
	estimateAfter = 3 * time.Second
	// Without a terminal, the wait for the next line is half of the time so far, within these bounds.
	leastLineWait, mostLineWait = 5 * time.Second, 5 * time.Minute
)

// Progress starts to show the progress of some work, until EndProgress: as a bar on a terminal, and otherwise as a
// line now and then. It returns the function that takes the share that is done, or nil if nothing is shown.
func (c *Console) Progress(title string) func(done float64) {
	if c.Listener != nil {
		return c.Listener.Progress
	}
	if c.Quiet {
		return nil
	}
	c.EndProgress()
	c.display = newDisplay(os.Stderr, title, term.IsTerminal(int(os.Stderr.Fd())))
	return c.display.set
}

// EndProgress takes the progress bar away.
func (c *Console) EndProgress() {
	if d := c.display; d != nil {
		c.display = nil
		close(d.ended)
		d.drawing.Wait()
		d.between(func() {})
	}
}

// display shows progress by a clock of its own, so that the time goes on while the work reports nothing.
type display struct {
	out      io.Writer
	title    string
	terminal bool
	done     atomic.Uint64 // the bits of a float64
	ended    chan struct{}
	drawing  sync.WaitGroup

	mutex    sync.Mutex
	bar      *progressbar.ProgressBar // nil while none is on the screen
	nextLine time.Duration
}

func newDisplay(out io.Writer, title string, terminal bool) *display {
	d := &display{out: out, title: title, terminal: terminal, ended: make(chan struct{}), nextLine: leastLineWait}
	began, ticks := time.Now(), time.Tick(tick)
	d.drawing.Go(func() {
		for {
			select {
			case <-ticks:
				d.draw(time.Since(began))
			case <-d.ended:
				return
			}
		}
	})
	return d
}

func (d *display) set(done float64) { d.done.Store(math.Float64bits(done)) }

func (d *display) draw(spent time.Duration) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	done := math.Float64frombits(d.done.Load())
	if !d.terminal {
		if spent >= d.nextLine {
			fmt.Fprintf(d.out, "%s: %d%% after %s\n", d.title, min(99, int(100*done)), times(spent, done))
			d.nextLine = spent + min(max(spent/2, leastLineWait), mostLineWait)
		}
		return
	}
	if d.bar == nil {
		d.bar = progressbar.NewOptions(barSteps,
			progressbar.OptionSetWriter(d.out), progressbar.OptionSetWidth(20), progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionClearOnFinish())
	}
	_ = d.bar.Set(min(barSteps-1, int(done*barSteps))) // A bar that cannot be drawn is no reason to stop.
	d.bar.Describe(d.title + " for " + times(spent, done))
}

// times writes the time that is spent, and the time that is left if that can be told.
func times(spent time.Duration, done float64) string {
	text := clock.Exactly(spent)
	if spent < estimateAfter || done <= 0 || done >= 1 {
		return text
	}
	return fmt.Sprintf("%s, about %s left", text, clock.Roughly(clock.Left(spent, done)))
}

// between takes the bar off the screen, until the next tick, and prints something. The display may be nil.
func (d *display) between(write func()) {
	if d != nil {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		if d.bar != nil {
			_ = d.bar.Finish()
			d.bar = nil
		}
	}
	write()
}

//go:build gpu

package cuda

import (
	"time"

	"gorgonia.org/cu"
)

// Phase is a use that time is put to.
type Phase int

// The phases. The first three are the device's time, and the others the host's.
const (
	Products Phase = iota
	Selection
	Transfers
	Waits
	HostWork
	idle
)

// Timeline is the time spent in each phase, summed over streams.
type Timeline [idle]time.Duration

// TakeTimeline returns the times since its last call. They are zero unless the device is timed.
func (d *Device) TakeTimeline() (spent Timeline) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	spent, d.timeline = d.timeline, Timeline{}
	return spent
}

// Spend adds to the timeline of a timed device.
func (d *Device) Spend(phase Phase, spent time.Duration) {
	if d.settings.Timed {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.timeline[phase] += spent
	}
}

// clock holds a stream's events: phases[i] runs from events[i] to events[i+1].
type clock struct {
	events []cu.Event
	phases []Phase
}

// mark records the start of a phase.
func (s *Stream) mark(phase Phase) error {
	c, n := &s.clock, len(s.clock.phases)
	if !s.device.settings.Timed || n > 0 && c.phases[n-1] == phase {
		return nil
	}
	if n == len(c.events) {
		event, err := cu.MakeEvent(cu.DefaultEvent)
		if err != nil {
			return explain("making an event", err)
		}
		c.events = append(c.events, event)
	}
	c.phases = append(c.phases, phase)
	return explain("recording an event", c.events[n].Record(s.handle))
}

// readClock adds the phases of a stream that has finished to the device's timeline.
func (s *Stream) readClock(waited time.Duration) error {
	c := &s.clock
	s.device.Spend(Waits, waited)
	for i, phase := range c.phases {
		if phase != idle {
			milliseconds, err := c.events[i].Elapsed(c.events[i+1])
			if err != nil {
				return explain("reading an event", err)
			}
			s.device.Spend(phase, time.Duration(milliseconds*float64(time.Millisecond)))
		}
	}
	c.phases = c.phases[:0]
	return nil
}

func (c *clock) close() (err error) {
	for i := range c.events {
		err = first(err, explain("destroying an event", cu.DestroyEvent(&c.events[i])))
	}
	return err
}

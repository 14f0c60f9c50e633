// Package clock estimates spans of time, and writes them for people.
package clock

import (
	"fmt"
	"math"
	"time"
)

// Seconds returns a span of so many seconds, or a century and more if they do not fit in one.
func Seconds(seconds float64) time.Duration {
	return time.Duration(min(seconds*float64(time.Second), math.MaxInt64/2))
}

// Left returns the time that work still takes at its rate so far, given the share of it that is done.
func Left(spent time.Duration, done float64) time.Duration {
	return Seconds(spent.Seconds() * (1 - done) / done)
}

// Exactly writes a span in its two largest units, as in "40 s", "3 min 5 s" or "2 h 30 min".
func Exactly(span time.Duration) string {
	seconds := int(span.Seconds())
	switch {
	case span < time.Minute:
		return fmt.Sprintf("%d s", seconds)
	case span < time.Hour:
		return fmt.Sprintf("%d min %d s", seconds/60, seconds%60)
	}
	return fmt.Sprintf("%d h %d min", seconds/3600, seconds/60%60)
}

// Roughly writes an estimate with no more digits than it deserves, as in "40 s", "3 min" or "2.5 h".
func Roughly(span time.Duration) string {
	switch {
	case span < 20*time.Second:
		return fmt.Sprintf("%.0f s", max(1, span.Seconds()))
	case span < 90*time.Second:
		return fmt.Sprintf("%.0f s", span.Round(5*time.Second).Seconds())
	case span < 90*time.Minute:
		return fmt.Sprintf("%.0f min", span.Minutes())
	case span < 10*time.Hour:
		return fmt.Sprintf("%g h", span.Round(30*time.Minute).Hours())
	case span < 48*time.Hour:
		return fmt.Sprintf("%.0f h", span.Hours())
	}
	return fmt.Sprintf("%.0f days", span.Hours()/24)
}

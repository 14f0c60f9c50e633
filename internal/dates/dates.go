// Package dates reads dates and times as tables write them, by the layouts of package time.
package dates

import (
	"slices"
	"strings"
	"time"
)

// Order says whether the day or the month comes first in a date such as 03/04/2024.
type Order string

// The orders. A date that starts with its year, or names its month, needs none.
const (
	DayFirst   Order = "dmy"
	MonthFirst Order = "mdy"
)

// Kind is what a cell holds.
type Kind uint8

// The kinds of cell.
const (
	Malformed Kind = iota
	Date           // with or without a time of day
	TimeOfDay      // alone
)

// Day is the length of a day in seconds.
const Day = 24 * 60 * 60

const longestCell = 64

var (
	plainLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2006-01", "2006/01", "2006年1月2日",
		"20060102T150405", "20060102T150405Z0700",
		"2 Jan 2006", "2-Jan-2006", "2/Jan/2006", "2Jan2006", "2 Jan 06", "2-Jan-06", "2 January 2006", "2-January-2006",
		"Jan 2, 2006", "Jan 2 2006", "Jan-2-2006", "January 2, 2006", "January 2 2006", "2006-Jan-2",
		"Mon, 2 Jan 2006", "Mon, Jan 2, 2006", "Monday, 2 January 2006", "Monday, January 2, 2006",
		"Jan 2006", "Jan-2006", "January 2006",
	}
	layoutsByOrder = map[Order][]string{
		"":         plainLayouts,
		DayFirst:   slices.Concat([]string{"2/1/2006", "2-1-2006", "2.1.2006", "2/1/06", "02-01-06", "02.01.06"}, plainLayouts),
		MonthFirst: slices.Concat([]string{"1/2/2006", "1-2-2006", "1.2.2006", "1/2/06", "01-02-06", "01.02.06"}, plainLayouts),
	}
	// Of the zones' names only UTC and GMT are taken, since others, such as CST, stand for several offsets.
	clockLayouts = joinAll(
		[]string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM"},
		[]string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT", " -0700 MST"},
	)
	// wholeLayouts do not have the date first and the time last.
	wholeLayouts = []string{time.ANSIC, time.RubyDate, "Mon Jan _2 15:04:05 UTC 2006", "2/Jan/2006:15:04:05 -0700", "2Jan2006:15:04:05"}
)

func joinAll(starts, ends []string) (joined []string) {
	for _, end := range ends {
		for _, start := range starts {
			joined = append(joined, start+end)
		}
	}
	return joined
}

// Parser reads the cells of one column. It tries first the layouts that fitted the last cell, so it is not
// safe for concurrent use. The zero value reads the dates that need no Order.
type Parser struct {
	Order  Order
	Layout string // of a whole cell, if the file declares one

	lastDate, lastClock, lastWhole string
}

// Parse returns a Date as the seconds since 1970, and a TimeOfDay as the seconds since midnight. A time
// with a zone is converted to UTC. One without is taken as it is written.
func (p *Parser) Parse(text string) (seconds float64, kind Kind) {
	if len(text) > longestCell {
		return 0, Malformed
	}
	if p.Layout != "" {
		if t, err := time.Parse(p.Layout, text); err == nil {
			return declaredSeconds(t)
		}
	}
	if seconds, kind := p.parseParts(text); kind != Malformed {
		return seconds, kind
	}
	if t, ok := parseAny(wholeLayouts, &p.lastWhole, text); ok {
		return secondsOf(t), Date
	}
	return 0, Malformed
}

func (p *Parser) parseParts(text string) (seconds float64, kind Kind) {
	date, clock := split(text)
	var sinceMidnight float64
	if clock != "" {
		t, ok := parseAny(clockLayouts, &p.lastClock, strings.ToUpper(clock))
		if !ok {
			return 0, Malformed
		}
		if date == "" {
			return timeOfDay(t), TimeOfDay
		}
		sinceMidnight = t.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)).Seconds()
	}
	t, ok := parseAny(layoutsByOrder[p.Order], &p.lastDate, date)
	if !ok {
		return 0, Malformed
	}
	return secondsOf(t) + sinceMidnight, Date
}

// split cuts a cell before the hour, which is the digits in front of its first colon.
func split(text string) (date, clock string) {
	before, _, found := strings.Cut(text, ":")
	if !found {
		return text, ""
	}
	date = strings.TrimRight(before, "0123456789")
	return strings.TrimRight(date, " ,T"), text[len(date):]
}

// parseAny tries the last layout that fitted, and then all the others.
func parseAny(layouts []string, last *string, text string) (time.Time, bool) {
	if *last != "" {
		if t, err := time.Parse(*last, text); err == nil {
			return t, true
		}
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			*last = layout
			return t, true
		}
	}
	return time.Time{}, false
}

// declaredSeconds tells the layouts that have no date by the year 0, which time.Parse gives them.
func declaredSeconds(t time.Time) (float64, Kind) {
	if t.Year() == 0 && t.YearDay() == 1 {
		return timeOfDay(t), TimeOfDay
	}
	return secondsOf(t), Date
}

// Seconds returns what Parse would for a time that is written out, to the last bit. It is not ok unless the
// year has four digits.
func Seconds(t time.Time) (seconds float64, ok bool) {
	const yearZero, yearTenThousand = -62_167_219_200, 253_402_300_800
	whole := t.Unix()
	sinceMidnight := (whole%Day + Day) % Day
	clock := time.Duration(sinceMidnight)*time.Second + time.Duration(t.Nanosecond())
	return float64(whole-sinceMidnight) + clock.Seconds(), yearZero <= whole && whole < yearTenThousand
}

func secondsOf(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }

func timeOfDay(t time.Time) float64 {
	hour, minute, second := t.UTC().Clock()
	return float64(3600*hour+60*minute+second) + float64(t.Nanosecond())/1e9
}

// IsMissing reports whether a cell is what pandas or MySQL writes for no date.
func IsMissing(text string) bool { return text == "NaT" || strings.HasPrefix(text, "0000-00-00") }

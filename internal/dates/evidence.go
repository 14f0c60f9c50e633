package dates

import "strings"

// Evidence is what the cells of a column show about their Order. The zero value has seen none.
type Evidence struct {
	ordered              int // cells that need an Order
	dayFirst, monthFirst int // those that are dates in one order alone

	plain, asDayFirst, asMonthFirst Parser
}

// Add looks at a cell, and returns its kind under the order that suits it.
func (e *Evidence) Add(text string) Kind {
	e.asDayFirst.Order, e.asMonthFirst.Order = DayFirst, MonthFirst
	if e.ordered == 0 { // Otherwise this would mostly fail, after trying every layout.
		if _, kind := e.plain.Parse(text); kind != Malformed {
			return kind
		}
	}
	_, dayKind := e.asDayFirst.Parse(text)
	_, monthKind := e.asMonthFirst.Parse(text)
	if dayKind == Malformed && monthKind == Malformed {
		return Malformed
	}
	e.ordered++
	switch {
	case mayStartWithYear(text):
	case monthKind == Malformed:
		e.dayFirst++
	case dayKind == Malformed:
		e.monthFirst++
	}
	return max(dayKind, monthKind)
}

// mayStartWithYear reports whether a date is written like 24-01-15, which proves no order.
func mayStartWithYear(text string) bool {
	date, _ := split(text)
	return len(date) == len("06-01-02") && strings.Count(date, "-") == 2
}

// Merge counts the cells of other too.
func (e *Evidence) Merge(other *Evidence) {
	e.ordered += other.ordered
	e.dayFirst += other.dayFirst
	e.monthFirst += other.monthFirst
}

// Order returns the order that the cells prove, or none if they need none. It is not certain where no
// cell proves an order, or where some prove each.
func (e *Evidence) Order() (order Order, certain bool) {
	switch {
	case e.dayFirst > 0 && e.monthFirst == 0:
		return DayFirst, true
	case e.monthFirst > 0 && e.dayFirst == 0:
		return MonthFirst, true
	}
	return "", e.ordered == 0
}

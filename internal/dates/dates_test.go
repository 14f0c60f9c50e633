package dates_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gputrain/internal/dates"
	"gputrain/internal/proptest"
)

func TestWhatPackageTimeWritesIsReadBack(t *testing.T) {
	forms := []struct {
		layout string
		order  dates.Order
	}{
		{time.RFC3339, ""}, {time.DateTime, ""}, {time.DateOnly, ""}, {time.RFC1123Z, ""}, {time.RubyDate, ""}, {time.ANSIC, ""},
		{"2006-01-02 15:04:05.000 -0700 MST", ""}, {"20060102T150405", ""}, {"January 2, 2006, 3:04 pm", ""}, {"02-Jan-06", ""},
		{"02/01/2006 15:04", dates.DayFirst}, {"2.1.2006", dates.DayFirst}, {"1/2/06 3:04:05 PM", dates.MonthFirst},
	}
	proptest.Check(t, func(r *rapid.T) {
		form := rapid.SampledFrom(forms).Draw(r, "form")
		zone := time.FixedZone("XYZ", 1800*rapid.IntRange(-24, 24).Draw(r, "zone"))
		parser := dates.Parser{Order: form.order}
		for range 3 {
			text := time.Unix(rapid.Int64Range(0, 3e9).Draw(r, "seconds"), 0).In(zone).Format(form.layout)
			want, err := time.Parse(form.layout, text)
			require.NoError(r, err)
			seconds, kind := parser.Parse(text)
			require.Equal(r, dates.Date, kind, text)
			require.Equal(r, float64(want.Unix()), seconds, text)
		}
	})
}

func TestTimesOfDay(t *testing.T) {
	for text, want := range map[string]float64{"0:00": 0, "17:30:05.25": 63005.25, "12:15 am": 900, "00:30:00+01:00": 84600} {
		seconds, kind := new(dates.Parser).Parse(text)
		require.Equal(t, dates.TimeOfDay, kind, text)
		require.Equal(t, want, seconds, text)
	}
}

func TestOtherCellsAreMalformed(t *testing.T) {
	for _, text := range []string{"", ":", "2024", "2023-02-29", "25:00", "1.2.10", "03/04/2024", "2024-03-01 10:00 CST", "soon: 1"} {
		_, kind := new(dates.Parser).Parse(text)
		require.Equal(t, dates.Malformed, kind, text)
	}
}

func TestEvidenceOfOrder(t *testing.T) {
	for _, c := range []struct {
		cells   []string
		order   dates.Order
		certain bool
	}{
		{[]string{"2024-03-04", "4 Mar 2024"}, "", true},
		{[]string{"03/04/2024", "25/04/2024"}, dates.DayFirst, true},
		{[]string{"03/04/2024", "4/25/24 10:00", "soon"}, dates.MonthFirst, true},
		{[]string{"03/04/2024", "2024-04-25"}, "", false},
		{[]string{"25/04/2024", "04/25/2024"}, "", false},
		{[]string{"24-01-15"}, "", false},
	} {
		var evidence dates.Evidence
		for _, text := range c.cells {
			evidence.Add(text)
		}
		order, certain := evidence.Order()
		require.Equal(t, c.order, order, c.cells)
		require.Equal(t, c.certain, certain, c.cells)
	}
}

func TestSecondsAreThoseOfTheText(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		moment := time.Unix(rapid.Int64Range(-7e10, 3e11).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanoseconds")).UTC()
		want, kind := new(dates.Parser).Parse(moment.Format(time.RFC3339Nano))
		got, ok := dates.Seconds(moment)
		require.Equal(t, kind == dates.Date, ok)
		if ok {
			require.Equal(t, want, got)
		}
	})
}

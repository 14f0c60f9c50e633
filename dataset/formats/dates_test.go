package formats_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/dataset/internal/datatest"
)

var firstDate = time.Date(2022, time.January, 1, 0, 0, 0, 0, time.UTC)

func timesApart(count int, step time.Duration) []time.Time {
	times := make([]time.Time, count)
	for i := range times {
		times[i] = firstDate.Add(time.Duration(i) * step)
	}
	return times
}

// datedRows returns lines of a date, a number and a label.
func datedRows(times []time.Time, layout string) string {
	var text strings.Builder
	for i, moment := range times {
		fmt.Fprintf(&text, "\"%s\",%d.5,%d\n", moment.Format(layout), i%7, i%2)
	}
	return text.String()
}

const datedHeader = "at,x,label\n"

func readText(t *testing.T, text string, options dataset.Options) (*dataset.Dataset, error) {
	return formats.Read(t.Context(), datatest.Write(t, "table", text), options)
}

// fitText returns the rows of a file, and their Transform once it has been saved and loaded.
func fitText(t *testing.T, text string, rule dataset.Rule, options dataset.Options) (*dataset.Dataset, *dataset.Transform) {
	d, err := readText(t, text, options)
	require.NoError(t, err)
	fitter := dataset.NewFitter(rule, 0)
	require.NoError(t, fitter.AddAll(t.Context(), d))
	fitted, err := fitter.Transform()
	require.NoError(t, err)
	saved, err := json.Marshal(fitted)
	require.NoError(t, err)
	var loaded dataset.Transform
	require.NoError(t, json.Unmarshal(saved, &loaded))
	return d, &loaded
}

// namedFeatures returns the transformed rows, by the names of their columns.
func namedFeatures(t *testing.T, transform *dataset.Transform, d *dataset.Dataset) (rows []map[string]float64) {
	x, _, err := transform.Apply(t.Context(), d, 0)
	require.NoError(t, err)
	for _, cells := range datatest.Cells(x) {
		row := map[string]float64{}
		for column, value := range cells {
			row[transform.Name(int32(column))] = value
		}
		rows = append(rows, row)
	}
	return rows
}

func predictText(t *testing.T, transform *dataset.Transform, text string) []map[string]float64 {
	d, err := readText(t, text, dataset.Options{Predicting: true, Like: transform.Schema()})
	require.NoError(t, err)
	return namedFeatures(t, transform, d)
}

func TestEveryFormatGivesTheSameDates(t *testing.T) {
	type row struct {
		At    time.Time `parquet:"at,timestamp(millisecond)"`
		X     float64   `parquet:"x"`
		Label int64     `parquet:"label"`
	}
	times := timesApart(300, 41*time.Hour+7*time.Minute)
	var rows []row
	var zoned []time.Time
	for i, moment := range times {
		rows = append(rows, row{moment, float64(i%7) + 0.5, int64(i % 2)})
		zoned = append(zoned, moment.In(time.FixedZone("", 3600*(i%5-2))))
	}
	var file bytes.Buffer
	require.NoError(t, parquet.Write(&file, rows))
	const arff = "@relation r\n@attribute at date %s\n@attribute x real\n@attribute label real\n@data\n"

	for name, text := range map[string]string{
		"ISO":          datedHeader + datedRows(times, time.DateTime),
		"zones":        datedHeader + datedRows(zoned, time.RFC3339),
		"month first":  datedHeader + datedRows(times, "1/2/2006 3:04 PM"),
		"ARFF":         fmt.Sprintf(arff, "") + datedRows(times, "2006-01-02T15:04:05"),
		"ARFF pattern": fmt.Sprintf(arff, `"yyyyMMddHHmmZ"`) + datedRows(zoned, "200601021504-0700"),
		"Parquet":      file.String(),
	} {
		d, transform := fitText(t, text, dataset.Rule{}, dataset.Options{})
		for i, got := range namedFeatures(t, transform, d) {
			at := times[i]
			hours := float64(at.Hour()) + float64(at.Minute())/60
			require.Len(t, got, 14, name)
			require.InDelta(t, (float64(i)-149.5)/math.Sqrt((300*300-1)/12.0), got["at:trend"], 1e-9, name)
			require.InDelta(t, math.Cos(2*math.Pi*float64(at.YearDay()-1)/365), got["at:year cos"], 1e-9, name)
			require.InDelta(t, math.Sin(2*math.Pi*float64(at.Weekday())/7), got["at:week sin"], 1e-9, name)
			require.InDelta(t, math.Sin(2*math.Pi*hours/8), got["at:day sin 3"], 1e-9, name)
		}
	}
}

func TestOnlyThePartsThatTrainingSupportsAreUsed(t *testing.T) {
	const day = 24 * time.Hour
	var monthly []time.Time
	for month := range 40 {
		monthly = append(monthly, firstDate.AddDate(0, month, -1))
	}
	for _, c := range []struct {
		times        []time.Time
		layout, want string
	}{
		{timesApart(40, time.Minute), time.DateTime, "trend"},
		{timesApart(100, time.Hour), time.DateTime, "trend, day"},
		{timesApart(100, day), time.DateOnly, "trend, week"},
		{timesApart(100, 7*day), time.DateOnly, "trend, year"},
		{monthly, time.DateOnly, "trend, year"},
		{timesApart(100, 11*time.Minute), "15:04", "trend, day"},
		{timesApart(40, 0), time.DateOnly, "constant"},
	} {
		_, transform := fitText(t, datedHeader+datedRows(c.times, c.layout), dataset.Rule{}, dataset.Options{})
		require.Contains(t, transform.Describe(), "dates and times: at ("+c.want+")")
	}
}

func TestTheTrendIsHeldBeyondTheTrainingDates(t *testing.T) {
	text := datedHeader + datedRows(timesApart(301, 24*time.Hour), time.DateOnly) + "9999-12-31,1.5,0\n"
	const later = "at,x\n2022-10-28,1\n2023-03-27,1\n2040-01-01,1\n" // the last day, 150 days on, and far on
	for extend, want := range map[bool][]float64{false: {150, 150, 150}, true: {150, 300, 450}} {
		_, transform := fitText(t, text, dataset.Rule{ExtendTrend: extend}, dataset.Options{})
		for i, row := range predictText(t, transform, later) {
			require.InDelta(t, want[i]/math.Sqrt((301*301-1)/12.0), row["at:trend"], 1e-9)
		}
	}
}

func TestTheOrderOfDayAndMonth(t *testing.T) {
	inDoubt := datedHeader + datedRows(timesApart(12, 24*time.Hour), "02/01/2006")
	d, err := readText(t, inDoubt, dataset.Options{})
	require.NoError(t, err)
	require.Equal(t, dataset.Ignored, d.Schema.Columns[0].Role)
	require.Len(t, d.Notices, 1)
	require.Contains(t, d.Notices[0], "DateOrder=dmy or DateOrder=mdy")

	_, transform := fitText(t, inDoubt, dataset.Rule{}, dataset.Options{DateOrder: "dmy"})
	require.Equal(t, predictText(t, transform, "at,x\n2022-01-05,1\n"), predictText(t, transform, "at,x\n05/01/2022,1\n"))
	_, err = readText(t, "at,x\n01/25/2022,1\n", dataset.Options{Predicting: true, Like: transform.Schema()})
	require.ErrorContains(t, err, `line 2, column 1: in "at", "01/25/2022" is no date in the order dmy`)

	provenLate := timesApart(10_000, 2*time.Minute)
	d, err = readText(t, datedHeader+datedRows(provenLate, "01/02/2006 15:04"), dataset.Options{})
	require.NoError(t, err)
	require.Empty(t, d.Notices)
	require.Equal(t, float64(provenLate[2000].Unix()), d.X.At(2000, 0))
}

func TestCellsThatHoldNoDateAreMissing(t *testing.T) {
	text := datedHeader + datedRows(timesApart(40, 24*time.Hour), time.DateOnly) + ",1,0\nNaT,1,0\n2022-02-30,1,0\nsoon,1,0\n"
	d, transform := fitText(t, text, dataset.Rule{}, dataset.Options{})
	require.Len(t, d.Notices, 1)
	require.Contains(t, d.Notices[0], `hold no date are taken as missing: 2, the first at line 44 ("2022-02-30")`)
	for _, row := range namedFeatures(t, transform, d)[40:] {
		delete(row, "x")
		require.Equal(t, map[string]float64{"at:trend": 0, "at:week sin": 0, "at:week cos": 0}, row)
	}
	_, err := readText(t, "at,x\n1641000000,1\n", dataset.Options{Predicting: true, Like: transform.Schema()})
	require.ErrorContains(t, err, `the model needs a date in the column "at"`)
}

package formats_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/dataset/internal/datatest"
)

// tableOf returns 40 rows of a column of text, a number and a label.
func tableOf(cell func(row int) string) string {
	var text strings.Builder
	text.WriteString("note,x,label\n")
	for i := range 40 {
		fmt.Fprintf(&text, "\"%s\",%d,%d\n", cell(i), 100*(i%4), i%2)
	}
	return text.String()
}

func TestOnlyProseBecomesText(t *testing.T) {
	for form, want := range map[string]dataset.Role{
		"the parcel came %d days late":                     dataset.Text,
		"%d ITEMS WERE BROKEN AND NOBODY ANSWERS MY CALLS": dataset.Text,
		"包裹晚到了%d天而且里面的东西全部都已经坏掉了":                          dataset.Text,
		"Keller, Mrs. Anna Maria (Anna Roth %d)":           dataset.Ignored,
		"%d Old Mill Road, Little Brook, NY 10001":         dataset.Ignored,
		"https://example.org/a/long/path/to/page/%d":       dataset.Ignored,
		"ab%dc d4e5f a6b7c d8e9f":                          dataset.Ignored,
		"paid by card at the counter%.0s":                  dataset.Categorical,
	} {
		d, err := readText(t, tableOf(func(row int) string {
			return strings.NewReplacer("%d", fmt.Sprint(row), "%.0s", "").Replace(form)
		}), dataset.Options{})
		require.NoError(t, err)
		require.Equal(t, want, d.Schema.Columns[0].Role, form)
	}
}

func reviews(row int) string { return []string{"Good, good food", "bad food", "", "Not good"}[row%4] }

func TestTextIsUnscaledBesideScaledNumbers(t *testing.T) {
	d, transform := fitText(t, tableOf(reviews), dataset.Rule{Scale: dataset.ScaleStandard}, dataset.Options{Text: []string{"note"}})
	require.Contains(t, transform.Describe(), "text, by its words and pairs of words: note (8 terms)")
	require.Contains(t, transform.Describe(), "filled: note (10 cells with no words)")
	x, _, err := transform.Apply(t.Context(), d, 0)
	require.NoError(t, err)
	require.NotNil(t, x.Sparse())

	// Of the 30 texts, 20 have "food", and 10 have "bad" and "bad food".
	common, rare := 1+math.Log(31.0/21), 1+math.Log(31.0/11)
	length := math.Sqrt(common*common + 2*rare*rare)
	want := map[string]float64{
		"note:food": common / length, "note:bad": rare / length, "note:bad food": rare / length, "x": 150 / math.Sqrt(12500),
	}
	for name, value := range predictText(t, transform, "x,note\n300,Unheard-of BAD food!\n")[0] {
		require.InDelta(t, want[name], value, 1e-12, name)
	}

	var scratch dataset.RowBuffer
	row, texts := []float64{1, 300}, []string{"unused", "bad food"}
	columns, values, err := transform.RowWithTexts(nil, row, texts, &scratch)
	require.NoError(t, err)
	got := map[string]float64{}
	for k, column := range columns {
		got[transform.Name(column)] = values[k]
	}
	require.InDeltaMapValues(t, want, got, 1e-12)
	require.Zero(t, testing.AllocsPerRun(5, func() { _, _, _ = transform.RowWithTexts(nil, row, texts, &scratch) }))
	_, _, err = transform.Row(nil, row, &scratch)
	require.ErrorContains(t, err, `"note" is a feature of text`)
}

func TestAVocabularyComesFromItsOwnRowsAlone(t *testing.T) {
	path, options := datatest.Write(t, "table", tableOf(reviews)), dataset.Options{Text: []string{"1"}}
	d, err := formats.Read(t.Context(), path, options)
	require.NoError(t, err)
	whole, err := dataset.Fit(t.Context(), d, dataset.ScaleNone, 0)
	require.NoError(t, err)
	fold, err := whole.Refit(t.Context(), d.Take([]int32{1, 5, 3}), 0)
	require.NoError(t, err)
	require.Equal(t, []string{"note:bad", "note:bad food", "note:food", "x"}, []string{fold.Name(0), fold.Name(1), fold.Name(2), fold.Name(3)})

	options.ChunkBytes = 100
	stream, err := formats.Open(t.Context(), path, options)
	require.NoError(t, err)
	fitter, chunks := dataset.NewFitter(dataset.Rule{Scale: dataset.ScaleNone}, 0), datatest.Chunks(t, stream)
	require.Greater(t, len(chunks), 2)
	for _, chunk := range chunks {
		require.NoError(t, fitter.Add(t.Context(), chunk))
	}
	streamed, err := fitter.Transform()
	require.NoError(t, err)
	require.Equal(t, namedFeatures(t, whole, d), namedFeatures(t, streamed, d))
}

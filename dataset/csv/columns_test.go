package csv_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/csv"
	"gputrain/dataset/internal/datatest"
	"gputrain/option"
)

// rowsOf returns a header and so many lines below it.
func rowsOf(header string, rows int, line func(i int) string) string {
	var text strings.Builder
	text.WriteString(header + "\n")
	for i := range rows {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

// forModel returns the options for predicting with a model of the given table, after a trip through JSON.
func forModel(t *testing.T, training string, options dataset.Options) dataset.Options {
	transform, err := dataset.Fit(t.Context(), mustRead(t, training, options), dataset.ScaleNone, 0)
	require.NoError(t, err)
	saved, err := json.Marshal(transform)
	require.NoError(t, err)
	var loaded dataset.Transform
	require.NoError(t, json.Unmarshal(saved, &loaded))
	return dataset.Options{Predicting: true, Like: loaded.Schema()}
}

func TestACounterThatMirrorsTheSortingIsNoFeature(t *testing.T) {
	for _, rows := range []int{90, 12_000} { // The second is sorted beyond its sample.
		withLabel := func(label func(i int) any) string {
			return rowsOf("specimen,a,label", rows, func(i int) string { return fmt.Sprintf("%d,%d.5,%v", i+1, i*37%101, label(i)) })
		}
		sorted := withLabel(func(i int) any { return []string{"oak", "ash", "elm"}[3*i/rows] })
		require.Equal(t, "inl", roles(mustRead(t, sorted, dataset.Options{})))
		require.Equal(t, "nnl", roles(mustRead(t, sorted, dataset.Options{Features: []string{"specimen"}})))

		backwards := rowsOf("specimen,a,label", rows, func(i int) string { return fmt.Sprintf("%d,%d.5,%d", rows-i, i*37%101, 2*i/rows) })
		require.Equal(t, "inl", roles(mustRead(t, backwards, dataset.Options{})))

		mixedLater := withLabel(func(i int) any { return 2 * i / rows * (i % 2) })
		require.Equal(t, "nnl", roles(mustRead(t, mixedLater, dataset.Options{})))

		_, err := read(t, withLabel(func(i int) any { return 1 / float64(i+2) }), dataset.Options{})
		require.ErrorContains(t, err, `give Ignore="specimen" if the rows were numbered after sorting, or Features="specimen"`)
	}
}

func TestFeaturesKeepsAnyColumn(t *testing.T) {
	text := build("id,name,seen,kind,x", "key,text,date,word,real")
	require.Equal(t, "ncdln", roles(mustRead(t, text, dataset.Options{Features: []string{"id", "name", "3", "x"}})))
	_, err := read(t, text, dataset.Options{Features: []string{"id"}, Ignore: []string{"1"}})
	fault, isInvalid := errors.AsType[*option.Error](err)
	require.True(t, isInvalid)
	require.Equal(t, option.Features, fault.Field)
}

func TestAColumnIsJudgedByAllOfItsRows(t *testing.T) {
	const rows, codes = 24_000, 12_000 // No code repeats within the sample.
	text := rowsOf("zip,name,plan,fee,label", rows, func(i int) string {
		late := ",,"
		if i >= rows-100 {
			late = fmt.Sprintf(",%s,%d.5", []string{"basic", "pro"}[i%2], i%7)
		}
		return fmt.Sprintf("Z%d,person %d%s,%d", i%codes, i, late, i%2)
	})
	d := mustRead(t, text, dataset.Options{})
	require.Equal(t, "cicnl", roles(d))
	require.Len(t, d.Schema.Columns[0].Categories, codes)
	require.Equal(t, []any{"Z11999", "pro", 3.5}, datatest.Table(d)[rows-1])

	alone := rowsOf("zip,label", rows, func(i int) string { return fmt.Sprintf("Z%d,%d", i%codes, i%2) })
	require.Equal(t, "cl", roles(mustRead(t, alone, dataset.Options{})))
	_, err := read(t, rowsOf("name,label", rows, func(i int) string { return fmt.Sprintf("Z%d,%d", i, i%2) }), dataset.Options{})
	require.ErrorContains(t, err, "no column is left as a feature")
}

func TestRangesAmongNumbersAreRefused(t *testing.T) {
	for _, c := range []struct {
		header string
		every  int
	}{{"area,target", 40}, {"area,target", 3}, {"target,area", 40}} {
		random := rand.New(rand.NewPCG(1, 2))
		text := rowsOf(c.header, 2000, func(i int) string {
			area := 500 + random.IntN(400)
			if i%c.every == c.every-1 {
				return fmt.Sprintf("%d - %d,%d.5", area, area+50, area)
			}
			return fmt.Sprintf("%d,%d.5", area, area)
		})
		_, err := read(t, text, dataset.Options{})
		require.ErrorContains(t, err, fmt.Sprintf("line %d, column 1", c.every+1))
		require.ErrorContains(t, err, "is not a number")
	}
}

func TestAModelRemembersDecimalMarks(t *testing.T) {
	german := forModel(t, "a;b;label\n1.200;0,5;x\n800;1,25;y\n", dataset.Options{})
	mixed := forModel(t, "a;b;label\n1.200,5;0.5;x\n800;1.25;y\n", dataset.Options{})
	for _, c := range []struct {
		options dataset.Options
		row     string
		want    []any
	}{
		{german, "7.500;0", []any{7500.0, 0.0}},
		{german, "7.500;1,250", []any{7500.0, 1.25}},
		{german, "7.5;0", []any{7.5, 0.0}},
		{german, "7.500;0.25", []any{7.5, 0.25}},
		{mixed, "7.500;0.25", []any{7500.0, 0.25}},
	} {
		require.Equal(t, [][]any{c.want}, datatest.Table(mustRead(t, "a;b\n"+c.row+"\n", c.options)), c.row)
	}
	for j := range german.Like.Columns { // So is a model of format 1.
		german.Like.Columns[j].Decimal = ""
	}
	require.Equal(t, [][]any{{7.5, 0.0}}, datatest.Table(mustRead(t, "a;b\n7.500;0\n", german)))
}

func TestARowOfMissingCellsIsPredicted(t *testing.T) {
	options := forModel(t, build("a,b,label", "real,real,word"), dataset.Options{})
	none := []any{nil, nil}
	for text, want := range map[string][][]any{
		"a,b\n,\n1,2\n\nNA,NA\n3,4\n,\n":    {none, {1.0, 2.0}, none, {3.0, 4.0}, none},
		"a\tb\n1\t2\n\t\n3\t4\n":            {{1.0, 2.0}, none, {3.0, 4.0}},
		",\n1,2\n":                          {none, {1.0, 2.0}},
		"a,b\n,\n":                          {none},
		"a,b,label\n1,2,M\n,,\n3,4,B\n,,\n": {{1.0, 2.0}, none, {3.0, 4.0}},
	} {
		require.Equal(t, want, datatest.Table(mustRead(t, text, options)), text)
	}
}

func withLabels(labels ...string) string {
	return rowsOf(`"a","label"`, 60, func(i int) string { return fmt.Sprintf("%d.5,%s", i, labels[i%len(labels)]) })
}

func classesOf(t *testing.T, text string, options dataset.Options) ([]string, error) {
	d, err := read(t, text, options)
	if err != nil {
		return nil, err
	}
	classes, err := d.Labels.Classes()
	return classes.Names, err
}

func TestLabelsThatMayDifferAreNotMerged(t *testing.T) {
	asWritten := dataset.Options{Label: "label", Categorical: []string{"label"}}
	for _, labels := range [][]string{
		{"APAC", "EU", "NA"}, {"1.1", "1.10", "1.2"}, {"1.1", "1.10", "other"}, {"9007199254740992", "9007199254740993"},
	} {
		text := withLabels(labels...)
		_, err := classesOf(t, text, dataset.Options{})
		require.ErrorContains(t, err, "Categorical", labels)

		classes, err := classesOf(t, text, asWritten)
		require.NoError(t, err)
		require.Equal(t, labels, classes)
		require.Equal(t, labels, datatest.Labels(mustRead(t, text, forModel(t, text, asWritten)))[:len(labels)])
	}
}

func TestLabelsThatAreAlikeOrMissing(t *testing.T) {
	for text, want := range map[string][]string{
		withLabels("+1", "1.0", "1.00", "0"):  {"0", "+1"},
		withLabels(`"EU"`, `"APAC"`, "NA"):    {"APAC", "EU"},
		withLabels("yes", "no", "NA"):         {"no", "yes"},
		withLabels("1", "2", "NA"):            {"1", "2"},
		withLabels("oak", "elm") + "1.5,NA\n": {"elm", "oak"},
	} {
		classes, err := classesOf(t, text, dataset.Options{})
		require.NoError(t, err)
		require.Equal(t, want, classes)
	}
}

func TestChunksEndInTheRefusalOfAStrayLabel(t *testing.T) {
	stream, err := csv.NewStream(strings.NewReader(withLabels("0", "1")+"1.5,O\n"), "f", dataset.Options{ChunkBytes: 50})
	for err == nil {
		_, err = stream.Next(t.Context())
	}
	require.ErrorContains(t, err, `line 62, column 2: in "label", the label "O" is not a number`)
}

func TestTablesAsRWritesThem(t *testing.T) {
	d := mustRead(t, "\"a\"\t\"label\"\t\"b\"\n\"1\"\t0.5\t1\t2.5\n\"2\"\t1.5\t0\t\n", dataset.Options{})
	require.Equal(t, []string{"a", "b"}, dataset.Names(d.Schema.Features()))
	require.Equal(t, [][]any{{0.5, 2.5}, {1.5, nil}}, datatest.Table(d))

	for cell, want := range map[string]string{`"6\" pipe"`: `6" pipe`, `"6\""`: `6"`, `"C:\"`: `C:\`, `"a\""b"`: `a\"b`} {
		for _, before := range []int{2, 30_000} {
			text := "\"size\"\t\"x\"\t\"label\"\n" + strings.Repeat("\"bar\"\t1.5\t0\n", before) + cell + "\t2.5\t1\n\"bar\"\t1\t1\n"
			require.Equal(t, []any{want, 2.5}, datatest.Table(mustRead(t, text, dataset.Options{}))[before], cell)
		}
	}
}

func TestAQuantityThatIsMostlyUnknownIsNoCategory(t *testing.T) {
	for _, known := range []func(i int) bool{func(i int) bool { return i%3 == 0 }, func(i int) bool { return i > 6000 }} {
		text := rowsOf("area,label", 7000, func(i int) string {
			if known(i) {
				return fmt.Sprintf("%d.5,%d", i, i%2)
			}
			return fmt.Sprintf("unknown,%d", i%2)
		})
		_, err := read(t, text, dataset.Options{})
		require.ErrorContains(t, err, `column 1: in "area", "unknown" is not a number`)
		require.Equal(t, "cl", roles(mustRead(t, text, dataset.Options{Categorical: []string{"area"}})))
	}
}

func TestAPointThatMayGroupThousands(t *testing.T) {
	for _, text := range []string{"a;label\n1.250;x\n2.217;y\n", "a\tlabel\n1.250\tx\n800\ty\n"} {
		_, err := read(t, text, dataset.Options{})
		require.ErrorContains(t, err, `in "a", the decimal mark of "1.250" is in doubt`)
		require.Equal(t, []any{1250.0}, datatest.Table(mustRead(t, text, dataset.Options{Decimal: "comma"}))[0])
	}
	for _, text := range []string{"a;label\n1.250;x\n0.217;y\n", "a\tlabel\n1.250\tx\n2.217\ty\n"} {
		require.Equal(t, []any{1.25}, datatest.Table(mustRead(t, text, dataset.Options{}))[0])
	}
}

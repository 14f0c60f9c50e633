package arff_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/arff"
	"gputrain/dataset/internal/datatest"
)

const (
	header = `% A comment, with a ' in it.
@RELATION lakes

@attribute 'mean depth' REAL
@attribute zone{NA, 'it\'s, far' , 7}
@Attribute fish	integer [0,9] % counted
@attribute seen date "yyyy-MM-dd"
@attribute class {deep,shallow}
@DATA
`
	dense  = "1.5,NA,0,2024-01-01,deep\n% between\n0, 'it\\'s, far' ,?,?,shallow % after\n\n-2,\"7\",3,2024-01-03,deep\n"
	sparse = "{0 1.5}\n{1 \"it's, far\", 2 ?, 4 shallow}\n{ 0 -2,1 7,2 3 }\n"
)

func read(t testing.TB, text string) (*dataset.Dataset, error) {
	return arff.Read(t.Context(), strings.NewReader(text), "f", dataset.Options{})
}

func TestSpellingsOfOneFile(t *testing.T) {
	for name, text := range map[string]string{
		"dense":       header + dense,
		"sparse":      header + sparse,
		"CRLF":        strings.ReplaceAll(header+dense, "\n", "\r\n"),
		"tabs":        header + "1.5\tNA\t0\t?\tdeep\n0\t'it\\'s, far'\t?\t?\tshallow\n-2 7 3 ? deep,",
		"long header": strings.Repeat("% a line of the description\n", 20_000) + header + dense,
	} {
		d, err := arff.Read(t.Context(), strings.NewReader(text), "f", dataset.Options{Ignore: []string{"seen"}})
		require.NoError(t, err, name)
		require.Equal(t, []string{"mean depth", "zone", "fish"}, dataset.Names(d.Schema.Features()), name)
		require.Equal(t, [][]any{{1.5, "NA", 0.0}, {0.0, "it's, far", nil}, {-2.0, "7", 3.0}}, datatest.Table(d), name)
		require.Equal(t, []string{"deep", "shallow", "deep"}, datatest.Labels(d), name)
	}
}

func TestChunks(t *testing.T) {
	stream, err := arff.NewStream(strings.NewReader(header+strings.Repeat(dense+sparse, 100)), "f", dataset.Options{ChunkBytes: 500})
	require.NoError(t, err)
	chunks, rows := datatest.Chunks(t, stream), 0
	for _, chunk := range chunks {
		rows += chunk.Rows()
	}
	require.Greater(t, len(chunks), 10)
	require.Equal(t, 600, rows)
}

func TestSparseRowsStaySparse(t *testing.T) {
	const width = 300
	var text strings.Builder
	for j := range width {
		fmt.Fprintf(&text, "@attribute word%d numeric\n", j)
	}
	text.WriteString("@attribute source {web,mail}\n@attribute class {a,b}\n@data\n")
	for j := range width {
		fmt.Fprintf(&text, "{%d 5}\n", j)
	}
	d, err := read(t, text.String())
	require.NoError(t, err)
	transform, err := dataset.Fit(t.Context(), d, dataset.ScaleAuto, 0)
	require.NoError(t, err)
	x, _, err := transform.Apply(t.Context(), d, 0)
	require.NoError(t, err)
	require.Equal(t, 2*width, x.Stored())
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		header:                               "no rows of data",
		"@relation r\n@attribute a real\n":   "@data is missing",
		"@relation r\n@data\n1\n":            "line 2: no @attribute",
		"@attribute a relational\n":          `line 1: the attribute "a" has the type "relational"`,
		"@attribute a {x, y\n":               "no closing brace",
		"@relation r\nhello\n":               "line 2: expected @relation",
		header + "1,NA,0,?\n":                "line 10: the table has 5 columns, but this row has 4",
		header + sparse + "1,EU,0,?,deep\n":  `line 13, column 2: in "zone", "EU" is not one of the values`,
		header + sparse + "x,NA,0,?,deep\n":  `line 13, column 1: in "mean depth", "x" is not a number`,
		header + sparse + "1,'NA,0,?,deep\n": "line 13, column 2: in \"zone\", a quote is not closed",
		header + "1,NA,0,?,deep,{2}\n":       "a weight in braces",
		header + "{2 1, 0 1}\n":              "rising index",
		header + "{0 1\n":                    "closing brace",
	} {
		_, err := read(t, text)
		require.ErrorContains(t, err, want, text)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(header + dense + sparse)
	f.Fuzz(func(t *testing.T, text string) {
		datatest.CheckReader(t, len(text), func() (*dataset.Dataset, error) { return read(t, text) })
	})
}

func BenchmarkRead(b *testing.B) {
	text := header + strings.Repeat("1.52734,NA,12,?,deep\n-0.031337,7,3,?,shallow\n", 100_000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := read(b, text); err != nil {
			b.Fatal(err)
		}
	}
}

func ExampleRead() {
	text := "@relation r\n@attribute x real\n@attribute play {yes,no}\n@data\n1.5,yes\n2,no\n"
	d, err := arff.Read(context.Background(), strings.NewReader(text), "r.arff", dataset.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(d.Describe()[0], d.Labels.Text(1))
	// Output: 2 rows, 1 feature (ARFF) no
}

func TestAsWekaReadsIt(t *testing.T) {
	d, err := read(t, "@attribute x real% size\n@attribute sign {'?',a,A}\n@attribute class {'?',b}\n@data\n1,'?',b% first\n2,?,'?'\n3,A,?\n")
	require.NoError(t, err)
	require.Equal(t, [][]any{{1.0, "?"}, {2.0, nil}}, datatest.Table(d))
	require.Equal(t, []string{"b", "?"}, datatest.Labels(d))
}

func TestNominalNumbersAreClasses(t *testing.T) {
	for values, want := range map[string]dataset.Classes{
		"10.5,2.5,0.5": {Names: []string{"0.5", "2.5", "10.5"}, Values: []float64{0.5, 2.5, 10.5}},
		"1.10,1.1,2":   {Names: []string{"1.1", "1.10", "2"}},
		"yes,Yes,no":   {Names: []string{"Yes", "no", "yes"}},
	} {
		rows := "1," + strings.ReplaceAll(values, ",", "\n1,") + "\n"
		d, err := read(t, "@attribute x real\n@attribute class {"+values+"}\n@data\n"+rows)
		require.NoError(t, err)
		task, _, err := d.Labels.Task()
		require.NoError(t, err)
		require.Equal(t, dataset.Classify, task)
		classes, err := d.Labels.Classes()
		require.NoError(t, err)
		require.Equal(t, want, classes)
		require.ElementsMatch(t, []int32{0, 1, 2}, classes.Index(d.Labels))
	}
}

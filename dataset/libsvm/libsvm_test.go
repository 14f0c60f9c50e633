package libsvm_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"gputrain/dataset"
	"gputrain/dataset/internal/datatest"
	"gputrain/dataset/libsvm"
	"gputrain/internal/proptest"
)

type row = map[int32]float64

func read(t testing.TB, text string, options dataset.Options) (*dataset.Dataset, error) {
	return libsvm.Read(t.Context(), strings.NewReader(text), "f", options)
}

func mustRead(t testing.TB, text string) *dataset.Dataset {
	t.Helper()
	d, err := read(t, text, dataset.Options{})
	require.NoError(t, err)
	require.NoError(t, d.Validate())
	return d
}

func TestSpellingsOfOneFile(t *testing.T) {
	for name, text := range map[string]string{
		"plain":           "1 1:0.5 3:2\n-1\n1 2:-1\n",
		"no last end":     "1 1:0.5 3:2\n-1\n1 2:-1",
		"blank lines":     "\n1 1:0.5 3:2\n \n-1 \n1 2:-1\n\n",
		"CRLF":            "1 1:0.5 3:2\r\n-1\r\n1 2:-1\r\n",
		"CR":              "1 1:0.5 3:2\r-1\r1 2:-1\r",
		"tabs and spaces": "  1\t1:0.5   3:2 \n-1\t\n1 2:-1\n",
		"padded values":   "1 3:   2 1:\t0.5\n-1\n1 2:  -1\n",
		"unsorted":        "1 3:2 1:0.5\n-1\n1 3:0 2:-1\n",
		"number forms":    "1 01:.5 2:0.0 3:+2e0\n-1 1:-0\n1.0 2:-1.\n",
		"byte-order mark": "\ufeff1 1:0.5 3:2\n-1\n\ufeff1 2:-1\n",
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split("1 1:0.5 3:2\n-1\n1 2:-1\n", ""), "\x00") + "\x00",
		"comments":        "# title\n1 qid:7 1:0.5 3:2# 4:4\n-1 #\n1 qid:8 2:-1 # x\n",
	} {
		t.Run(name, func(t *testing.T) {
			d := mustRead(t, text)
			require.Equal(t, []row{{1: 0.5, 3: 2}, {}, {2: -1}}, datatest.Entries(d.X))
			require.Equal(t, []string{"1", "-1", "1"}, datatest.Labels(d))
			require.Equal(t, 3, d.Features())
			if name == "comments" {
				require.Equal(t, []string{"f: query ids (qid:) are skipped", "f: comments (from # on) are skipped"}, d.Notices)
			} else {
				require.Empty(t, d.Notices)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                         "f: there are no rows of data",
		"\n# nothing\n":            "f: there are no rows of data",
		"1 1:1\n1 1:1 2:nan\n":     `f, line 2, column 7: feature 2 is "nan", which is not a finite number`,
		"1 1:-Inf\n":               "line 1, column 3: feature 1 is \"-Inf\", which is not a finite",
		"1 1:1e999\n":              "not a finite number",
		"NaN 1:1\n":                `line 1, column 1: the label "NaN" is not a finite number`,
		"1 1:1\n? 1:2\n":           "line 2, column 1: the label is missing",
		"1 2:1 2:3\n":              "line 1, column 7: index 2 occurs twice",
		"1 5:0 1:1 5:3\n":          "line 1, column 11: index 5 occurs twice",
		"6,7 1:1\n":                "line 1, column 1: \"6,7\" is a list of labels: multi-label",
		"1 1:1 2\n":                `line 1, column 7: expected index:value, found "2"`,
		"1 1:1 2:\n":               "feature 2 has no value",
		"1 1: 2:3\n":               "feature 1 has no value",
		"1 1:0,5\n":                `feature 1 is "0,5", which is not a number`,
		"1 1:2x\n":                 "not a number",
		"1 -1:2\n":                 "not a whole number",
		"1 :2\n":                   "not a whole number",
		"1 2147483647:1\n":         "above the limit of 2147483646",
		"1:1 2:2\n":                "line 1, column 1: this row has no label",
		"1 1:1\n1:1\n":             "line 2, column 1: this row has no label, though others have",
		"\xe9 1:1\n":               "not UTF-8",
		"1\n2\n1\n2\n1O 1:1\n2\n":  `line 5, column 1: the label "1O" is not a number`,
		"My data\n1 1:1\n-1 1:2\n": "line 1, column 4: expected index:value",
	} {
		// Padding takes the fault through the fast path, which stays away from the end of the text.
		for _, padding := range []string{"", strings.Repeat("\n", 40)} {
			_, err := read(t, text+padding, dataset.Options{})
			require.ErrorContains(t, err, want, "%q", text)
		}
	}
	_, err := read(t, "1 1:1\n", dataset.Options{Label: "y"})
	require.ErrorContains(t, err, "no columns")
}

func TestTheFirstFaultIsReported(t *testing.T) {
	good := strings.Repeat("1 1:0.25 2:0.5\n", 50_000)
	text := good + "1 1:1 2:oops\n" + good + "1 x\n" + good
	want := "line 50001, column 7: feature 2"
	_, err := read(t, text, dataset.Options{Threads: 4})
	require.ErrorContains(t, err, want)

	pieces, err := libsvm.OpenPieces(datatest.Write(t, "f", text), 0, dataset.Options{})
	require.NoError(t, err)
	defer pieces.Close()
	_, err = pieces.Read(t.Context(), []int{5, 2})
	require.ErrorContains(t, err, want)
}

func TestIndicesAreNeverShifted(t *testing.T) {
	d := mustRead(t, "1 0:3 2:4\n2 1:5\n")
	require.Equal(t, []row{{0: 3, 2: 4}, {1: 5}}, datatest.Entries(d.X))
	require.Equal(t, 3, d.Features())
}

func TestMemoryDoesNotFollowTheIndex(t *testing.T) {
	allocated := datatest.Allocated(func() {
		d := mustRead(t, "1 1:2 2000000000:8\n-1 1:4\n-1 1:4 1999999999:1\n")
		transform, err := dataset.Fit(t.Context(), d, dataset.ScaleMinMax, 0)
		require.NoError(t, err)
		x, _, err := transform.Apply(t.Context(), d, 0)
		require.NoError(t, err)
		require.Equal(t, []row{{2000000000: 1}, {1: 1}, {1: 1, 1999999999: 1}}, datatest.Entries(x))
	})
	require.Less(t, allocated, 16<<20)
}

func TestLabelsAreKeptAsWritten(t *testing.T) {
	for text, want := range map[string][]string{
		"1.5\n0.5\n1.5\n":       {"0.5", "1.5"},
		"1.0\n-1\n+1\n-1.00\n":  {"-1", "+1"},
		"spam\nham\nspam\n":     {"ham", "spam"},
		"3+\n02\n1\n3+\n1\n1\n": {"02", "1", "3+"},
	} {
		lines := strings.SplitAfter(text, "\n")
		for range 2 {
			classes, err := mustRead(t, strings.Join(lines, "")).Labels.Classes()
			require.NoError(t, err)
			require.Equal(t, want, classes.Names)
			slices.Reverse(lines)
		}
	}
}

func TestUnlabelledRows(t *testing.T) {
	d, err := read(t, "1:2 2:3\n\n2:1\n", dataset.Options{Predicting: true})
	require.NoError(t, err)
	require.Nil(t, d.Labels)
	require.Equal(t, []row{{1: 2, 2: 3}, {2: 1}}, datatest.Entries(d.X))
	require.Len(t, d.Notices, 1)
}

func TestStorageIsTheSmallestExactOne(t *testing.T) {
	require.Equal(t, tensor.Float32, mustRead(t, "1 1:255 2:0.5 3:-7\n").X.Dense().Dtype())
	require.Equal(t, tensor.Float64, mustRead(t, "1 1:255 2:0.1 3:-7\n").X.Dense().Dtype())
	require.Equal(t, tensor.Float64, mustRead(t, "1 1:16777217 2:1 3:1\n").X.Dense().Dtype())
	require.NotNil(t, mustRead(t, "1 1:1 30:1\n").X.Sparse())
}

// generate returns a file and its content.
func generate(random *rand.Rand, rows, features, gap int, value func() string) (string, []row, []string) {
	var text strings.Builder
	entries, labels := make([]row, rows), make([]string, rows)
	for i := range rows {
		entries[i], labels[i] = row{}, strconv.Itoa(random.IntN(5)-2)
		text.WriteString(labels[i])
		column := int32(0)
		for range features - random.IntN(2)*random.IntN(features+1) {
			column += 1 + random.Int32N(int32(gap))
			written := value()
			fmt.Fprintf(&text, " %d:%s", column, written)
			if v, _ := strconv.ParseFloat(written, 64); v != 0 {
				entries[i][column] = v
			}
		}
		text.WriteString([]string{"\n", " \n", "\r\n"}[random.IntN(3)])
	}
	return text.String(), entries, labels
}

func valueKinds(random *rand.Rand) []func() string {
	return []func() string{
		func() string { return strconv.Itoa(random.IntN(256)) },
		func() string { return strconv.FormatFloat(random.NormFloat64(), 'g', 6, 64) },
		func() string { return strconv.FormatFloat(random.NormFloat64(), 'g', -1, 64) },
		func() string { return strconv.Itoa(random.IntN(1 << random.IntN(40))) },
	}
}

func TestEveryWayOfReadingGivesTheRows(t *testing.T) {
	proptest.Check(t, func(r *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
		gap := rapid.SampledFrom([]int{1, 2, 50, 5000, 5_000_000}).Draw(r, "gap")
		text, entries, labels := generate(random, 1+random.IntN(60), random.IntN(30), gap, valueKinds(random)[random.IntN(4)])
		if rapid.Bool().Draw(r, "cut the last line end") {
			text = strings.TrimSuffix(text, "\n")
		}
		same := func(chunks ...*dataset.Dataset) {
			var gotEntries []row
			var gotLabels []string
			for _, chunk := range chunks {
				gotEntries, gotLabels = append(gotEntries, datatest.Entries(chunk.X)...), append(gotLabels, datatest.Labels(chunk)...)
			}
			require.Equal(r, entries, gotEntries)
			require.Equal(r, labels, gotLabels)
		}
		same(mustRead(t, text))

		size := rapid.IntRange(1, 2000).Draw(r, "size")
		same(datatest.Chunks(t, libsvm.NewStream(iotest.HalfReader(strings.NewReader(text)), "f", dataset.Options{ChunkBytes: size}))...)

		pieces, err := libsvm.OpenPieces(datatest.Write(t, "f", text), size, dataset.Options{})
		require.NoError(r, err)
		defer pieces.Close()
		chunks := make([]*dataset.Dataset, (pieces.Len()+1)/2)
		for _, k := range random.Perm(len(chunks)) {
			chunks[k], err = pieces.Read(t.Context(), []int{2 * k, 2*k + 1}[:min(2, pieces.Len()-2*k)])
			require.NoError(r, err)
		}
		same(chunks...)
	})
}

func TestLongLinesAndManyBlocks(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	text, entries, _ := generate(random, 6, 30_000, 2, valueKinds(random)[2])
	d, err := read(t, text, dataset.Options{Threads: 3})
	require.NoError(t, err)
	require.Equal(t, entries, datatest.Entries(d.X))

	pieces, err := libsvm.OpenPieces(datatest.Write(t, "f", text), 100_000, dataset.Options{})
	require.NoError(t, err)
	defer pieces.Close()
	d, err = pieces.Read(t.Context(), slices.Sorted(slices.Values(random.Perm(pieces.Len()))))
	require.NoError(t, err)
	require.Equal(t, entries, datatest.Entries(d.X))
}

func TestASourceThatFailsIsNotAShorterFile(t *testing.T) {
	source := io.MultiReader(strings.NewReader("1 1:1\n"), iotest.ErrReader(io.ErrUnexpectedEOF))
	_, err := libsvm.Read(t.Context(), source, "f", dataset.Options{})
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestCancellingEndsABlockedRead(t *testing.T) {
	source, sink := io.Pipe()
	defer sink.CloseWithError(errors.New("done"))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = io.WriteString(sink, "1 1:1\n")
		cancel()
	}()
	_, err := libsvm.Read(ctx, source, "f", dataset.Options{})
	require.ErrorIs(t, err, context.Canceled)
}

func FuzzRead(f *testing.F) {
	f.Add("1 1:0.5 3:2\n-1 qid:3 7:1e5 2:0 # c\r\nword 2000000000:1\n")
	f.Add("1:1 2:2 3:12345678 4:0.123456789012345678901\n")
	f.Fuzz(func(t *testing.T, text string) {
		datatest.CheckReader(t, len(text), func() (*dataset.Dataset, error) {
			return read(t, text, dataset.Options{Predicting: true})
		})
	})
}

func BenchmarkRead(b *testing.B) {
	random := rand.New(rand.NewPCG(7, 8))
	for kind, name := range []string{"bytes", "6 digits", "17 digits"} {
		for _, gap := range []int{1, 1000} {
			text, _, _ := generate(random, 10_000, 100, gap, valueKinds(random)[kind])
			b.Run(fmt.Sprintf("%s/gap=%d", name, gap), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					if _, err := read(b, text, dataset.Options{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func ExampleRead() {
	text := "+1 1:0.5 3:2\n-1 2:4\n"
	d, err := libsvm.Read(context.Background(), strings.NewReader(text), "example", dataset.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(d.Describe()[0], d.Labels.Text(0))
	// Output: 2 rows, 3 features (LIBSVM) +1
}

func TestAKernelMatrixIsToldFromFeatures(t *testing.T) {
	const kernel = "1 0:2 1:0.5 2:1 3:0.25\n1 0:1 1:1 2:0.5 3:0.1\n-1 0:3 1:0.1 2:0.25 3:1\n"
	require.ErrorContains(t, mustRead(t, kernel).RefuseKernelMatrix(), "Kernel=precomputed")
	require.NoError(t, mustRead(t, strings.Replace(kernel, "3:0.1", "3:0.7", 1)).RefuseKernelMatrix())
	require.NoError(t, mustRead(t, strings.Replace(kernel, "0:2", "0:1", 1)).RefuseKernelMatrix())
}

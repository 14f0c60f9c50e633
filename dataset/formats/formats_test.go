package formats_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/dataset/internal/datatest"
)

func fixture(t testing.TB, name string) []byte {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return content
}

func zipped(t *testing.T, content []byte) []byte {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, err := writer.Write(content)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return buffer.Bytes()
}

// samples returns one small data set in every format. Those whose name starts with "x-" or "x." lack
// the labels.
func samples(t testing.TB) map[string][]byte {
	files := map[string][]byte{
		"libsvm": []byte("é 0:1.5 2:-2\nb 1:4 2:0.25\n"),
		"spaces": []byte("1.5 0 -2 é\n0 4 0.25 b\n"),
		"x.csv":  []byte("1.5,0,-2\n0,4,0.25\n"),
		"x.svm":  []byte("0:1.5 2:-2\n1:4 2:0.25\n"),
		"arff":   []byte("% r\n@relation r\n@attribute a real\n@attribute b real\n@attribute c real\n@attribute d {é,b}\n@data\n1.5,0,-2,é\n0,4,0.25,b\n"),
	}
	paths, err := filepath.Glob("testdata/x*")
	require.NoError(t, err)
	require.Len(t, paths, 10)
	for _, path := range paths {
		files[filepath.Base(path)] = fixture(t, filepath.Base(path))
	}
	return files
}

func optionsFor(name string) dataset.Options {
	if strings.HasPrefix(name, "x-") || strings.HasPrefix(name, "x.") {
		return dataset.Options{LabelFile: "testdata/y.npy"}
	}
	return dataset.Options{}
}

func requireSample(t *testing.T, chunks ...*dataset.Dataset) {
	var cells [][]float64
	var labels []string
	for _, d := range chunks {
		cells, labels = append(cells, datatest.Cells(d.X)...), append(labels, datatest.Labels(d)...)
	}
	require.Equal(t, [][]float64{{1.5, 0, -2}, {0, 4, 0.25}}, cells)
	require.Equal(t, []string{"é", "b"}, labels)
}

func TestEveryFormatIsToldFromItsContent(t *testing.T) {
	for name, content := range samples(t) {
		t.Run(name, func(t *testing.T) {
			options, path := optionsFor(name), datatest.Write(t, "data", content)
			d, err := formats.Read(t.Context(), path, options)
			require.NoError(t, err)
			requireSample(t, d)

			options.ChunkBytes = 1
			stream, err := formats.Open(t.Context(), path, options)
			require.NoError(t, err)
			requireSample(t, datatest.Chunks(t, stream)...)

			if !strings.HasPrefix(name, "xy.csv.") {
				d, err = formats.Read(t.Context(), datatest.Write(t, "data", zipped(t, content)), options)
				require.NoError(t, err)
				requireSample(t, d)
			}
		})
	}
}

func TestABinaryFileCutShortIsRefused(t *testing.T) {
	path := datatest.Write(t, "data", "")
	for name, content := range samples(t) {
		if !strings.Contains(name, ".np") && !strings.HasPrefix(name, "xy.") {
			continue
		}
		for length := len(content) - 1; length > 0; length -= 1 + len(content)/200 {
			require.NoError(t, os.WriteFile(path, content[:length], 0o600))
			_, err := formats.Read(t.Context(), path, optionsFor(name))
			require.Error(t, err, "%s cut to %d of %d bytes", name, length, len(content))
		}
	}
}

func TestParquetTypes(t *testing.T) {
	_, err := formats.Read(t.Context(), "testdata/types.parquet", dataset.Options{})
	require.ErrorContains(t, err, `column "list": only lists of numbers, all of one length`)

	d, err := formats.Read(t.Context(), "testdata/types.parquet", dataset.Options{Ignore: []string{"list"}, ID: []string{"id"}})
	require.NoError(t, err)
	const newYear = 1704067200.0
	require.Equal(t, [][]any{{1.0, 4e9, -0.1, 0.5, nil, newYear}, {nil, 0.0, 12.34, nil, "Bern", newYear}}, datatest.Table(d))
	require.Equal(t, []string{"false", "true"}, datatest.Labels(d))
	require.Equal(t, []string{"1152921504606846977", "5"}, d.IDs[0].Cells)
}

func TestAnArchiveWithATestPart(t *testing.T) {
	d, err := formats.Read(t.Context(), "testdata/split.npz", dataset.Options{})
	require.NoError(t, err)
	requireSample(t, d)
	require.Equal(t, []string{`testdata/split.npz: the features are "x_train" and the labels "y_train"`}, d.Notices)
	d, err = formats.Read(t.Context(), "testdata/split.npz", dataset.Options{Predicting: true})
	require.NoError(t, err)
	require.Equal(t, []string{"é"}, datatest.Labels(d))
}

func TestLabelFiles(t *testing.T) {
	read := func(labels string) (*dataset.Dataset, error) {
		return formats.Read(t.Context(), "testdata/x.npy", dataset.Options{LabelFile: datatest.Write(t, "labels", labels)})
	}
	for _, labels := range []string{"é\nb\n", "label\r\n\"é\"\r\nb\r\n\r\n"} {
		d, err := read(labels)
		require.NoError(t, err)
		requireSample(t, d)
	}
	for labels, want := range map[string]string{
		"1\n": "there are 1 labels for 2 rows", "1\n2\n3\n": "there are 3 labels for 2 rows", "0,a\n1,b\n": "one label a line", "": "no rows",
	} {
		_, err := read(labels)
		require.ErrorContains(t, err, want)
	}
	for _, name := range []string{"x.npy", "x-sparse.npz"} {
		_, err := formats.Read(t.Context(), "testdata/"+name, dataset.Options{})
		require.ErrorContains(t, err, "LabelFile=FILE")
	}
}

func TestTextThatResemblesAnotherFormat(t *testing.T) {
	for text, want := range map[string]string{
		"2024-01-01 12:30,5,a\n2024-01-02 13:45,6,b\n": "CSV",
		"12:30 5 a\n13:45 6 b\n":                       "CSV",
		"1\t08:00\t16:00\n0\t10:15\t17:45\n":           "CSV",
		"1 10:15 17:45\n0 11:20 12:30\n":               dataset.FormatLIBSVM,
		"1.5 1:   0.13 2:  -0.1\n":                     dataset.FormatLIBSVM,
		"BMI,kind\n5,a\n6,b\n":                         "CSV",
		"% share,kind\n5,a\n6,b\n":                     "CSV",
		"BZh,kind\n5,a\n6,b\n":                         "CSV",
		"PAR1,kind\n5,a\n6,b\n":                        "CSV",
		"# a comment, long\n-1\n-1\n-1\n1 3:1\n":       dataset.FormatLIBSVM,
	} {
		d, err := formats.Read(t.Context(), datatest.Write(t, "data.txt", text), dataset.Options{Unlabelled: true})
		require.NoError(t, err, text)
		require.Equal(t, want, d.Format, text)
	}
}

func TestEncoding(t *testing.T) {
	path := datatest.Write(t, "data", "1.5,0,-2,\xe9\n0,4,0.25,b\n")
	_, err := formats.Read(t.Context(), path, dataset.Options{})
	require.ErrorContains(t, err, "Encoding=windows-1252")
	d, err := formats.Read(t.Context(), path, dataset.Options{Encoding: "windows-1252"})
	require.NoError(t, err)
	requireSample(t, d)
}

func TestOnlyPlainLIBSVMTextHasPieces(t *testing.T) {
	files := samples(t)
	files["zipped"], files["CR"] = zipped(t, files["libsvm"]), bytes.ReplaceAll(files["libsvm"], []byte("\n"), []byte("\r"))
	for name, content := range files {
		pieces, err := formats.OpenPieces(datatest.Write(t, "data", content), 0, optionsFor(name))
		if name != "libsvm" {
			require.ErrorIs(t, err, formats.ErrSequential, name)
			continue
		}
		require.NoError(t, err)
		d, err := pieces.Read(t.Context(), []int{0})
		require.NoError(t, err)
		requireSample(t, d)
		require.NoError(t, pieces.Close())
	}
}

func ExampleRead() {
	d, err := formats.Read(context.Background(), "testdata/xy.csv.gz", dataset.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(d.Describe())
	// Output: [2 rows, 3 features (CSV) label: label (by its name)]
}

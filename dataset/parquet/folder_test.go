package parquet_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/internal/datatest"
	"gputrain/dataset/parquet"
)

func writePart[T any](t *testing.T, folder, name string, rows ...T) {
	path := filepath.Join(folder, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, library.WriteFile(path, rows))
}

func readFolder(t *testing.T, folder string, options dataset.Options) (*dataset.Dataset, error) {
	return dataset.ReadAll(t.Context(), options, func(o dataset.Options) (dataset.Stream, error) {
		return parquet.NewFolderStream(t.Context(), folder, o)
	})
}

type point struct{ X, Mass float64 }

func TestAFolderOfPartsIsOneTable(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "_SUCCESS"), nil, 0o600))
	writePart[point](t, folder, "part.1.parquet")
	writePart(t, folder, "part.2.parquet", point{1, 0.5}, point{2, 1.5})
	writePart(t, folder, "part.10.parquet", struct{ Mass, X float32 }{2.5, 3})
	d, err := readFolder(t, folder, dataset.Options{})
	require.NoError(t, err)
	require.Equal(t, [][]any{{1.0}, {2.0}, {3.0}}, datatest.Table(d))
	require.Equal(t, []float64{0.5, 1.5, 2.5}, d.Labels.Values)

	writePart(t, folder, "part.11.parquet", struct{ X, Y float64 }{})
	_, err = readFolder(t, folder, dataset.Options{})
	require.ErrorContains(t, err, "part.11.parquet: this part has other columns")

	require.NoError(t, os.Mkdir(filepath.Join(folder, "_delta_log"), 0o700))
	_, err = readFolder(t, folder, dataset.Options{})
	require.ErrorContains(t, err, "Delta Lake")
}

func TestFoldersNameAColumn(t *testing.T) {
	folder := t.TempDir()
	writePart(t, folder, "town=Bern/a.parquet", point{1, 0.5})
	writePart(t, folder, "town=St%20Gallen/a.parquet", point{2, 1.5})
	_, err := readFolder(t, folder, dataset.Options{})
	require.ErrorContains(t, err, `Label="town"`)
	d, err := readFolder(t, folder, dataset.Options{Label: "Mass"})
	require.NoError(t, err)
	require.Equal(t, [][]any{{"Bern", 1.0}, {"St Gallen", 2.0}}, datatest.Table(d))
}

type embedded struct {
	Vector []float32 `parquet:"vector,list"`
	X      float64
	Kind   int32
}

func TestAListIsThatManyFeatures(t *testing.T) {
	rows, want := make([]embedded, 30_000), make([][]any, 30_000)
	for i := range rows {
		rows[i], want[i] = embedded{[]float32{float32(i), 0, -1}, 0.5, int32(i % 2)}, []any{float64(i), 0.0, -1.0, 0.5}
	}
	rows[7].Vector, want[7] = nil, []any{nil, nil, nil, 0.5}
	folder := t.TempDir()
	writePart(t, folder, "a", rows[:9001]...)
	writePart(t, folder, "b", rows[9001:]...)
	d, err := readFolder(t, folder, dataset.Options{Label: "3"})
	require.NoError(t, err)
	require.Equal(t, []string{"vector[0]", "vector[1]", "vector[2]", "X"}, dataset.Names(d.Schema.Features()))
	require.Equal(t, want, datatest.Table(d))

	writePart(t, folder, "c", embedded{Vector: []float32{1, 2}})
	_, err = readFolder(t, folder, dataset.Options{})
	require.ErrorContains(t, err, `row 30001: the list in "vector" has 2 values, but those before it have 3`)
	d, err = readFolder(t, folder, dataset.Options{Ignore: []string{"vector"}})
	require.NoError(t, err)
	require.Equal(t, 1, d.Features())
}

func TestAKeyWithoutAValue(t *testing.T) {
	var file bytes.Buffer
	require.NoError(t, library.Write(&file, []point{{1, 2}}, library.KeyValueMetadata("flag", "")))
	// Cut the empty value, which is a field's header and a length, out of the footer.
	content := bytes.Replace(file.Bytes(), []byte("flag\x18\x00"), []byte("flag"), 1)
	require.Len(t, content, file.Len()-2)
	length := content[len(content)-8:]
	binary.LittleEndian.PutUint32(length, binary.LittleEndian.Uint32(length)-2)
	d, err := parquet.Read(t.Context(), bytes.NewReader(content), int64(len(content)), "f", dataset.Options{})
	require.NoError(t, err)
	require.Equal(t, [][]any{{1.0}}, datatest.Table(d))
}

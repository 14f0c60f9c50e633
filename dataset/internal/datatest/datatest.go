// Package datatest holds what the tests of the readers share.
package datatest

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/matrix"
)

// Cells returns a matrix with all its zeros.
func Cells(m *matrix.Matrix) [][]float64 {
	rows := make([][]float64, m.Rows())
	var scratch []float64
	for i := range rows {
		rows[i] = make([]float64, m.Columns())
		columns, values := m.Row(i, &scratch)
		for k, column := range columns {
			rows[i][column] = values[k]
		}
	}
	return rows
}

// Entries returns the non-zeros of each row.
func Entries(m *matrix.Matrix) []map[int32]float64 {
	rows := make([]map[int32]float64, m.Rows())
	var scratch []float64
	for i := range rows {
		rows[i] = map[int32]float64{}
		columns, values := m.Row(i, &scratch)
		for k, column := range columns {
			if values[k] != 0 {
				rows[i][column] = values[k]
			}
		}
	}
	return rows
}

// Table returns the features of a table: a float64, a category's name, or nil for a missing cell.
func Table(d *dataset.Dataset) [][]any {
	features, rows := d.Schema.Features(), make([][]any, d.Rows())
	for i, cells := range Cells(d.X) {
		rows[i] = make([]any, len(cells))
		if d.Missing != nil {
			missing, _ := d.Missing.Sparse().Row(i)
			for _, j := range missing {
				cells[j] = math.NaN()
			}
		}
		for j, v := range cells {
			switch {
			case math.IsNaN(v):
			case features[j].Role == dataset.Categorical:
				rows[i][j] = features[j].Categories[int(v)]
			default:
				rows[i][j] = v
			}
		}
	}
	return rows
}

// Labels returns the text of each label, or nil if there are none.
func Labels(d *dataset.Dataset) []string {
	var texts []string
	for i := 0; d.Labels != nil && i < d.Labels.Len(); i++ {
		texts = append(texts, d.Labels.Text(i))
	}
	return texts
}

// Write returns the path of a new temporary file.
func Write[T string | []byte](t testing.TB, name string, content T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Chunks reads a stream to its end and closes it.
func Chunks(t testing.TB, stream dataset.Stream) []*dataset.Dataset {
	t.Helper()
	var chunks []*dataset.Dataset
	for {
		chunk, err := stream.Next(t.Context())
		if errors.Is(err, io.EOF) {
			require.NoError(t, stream.Close())
			return chunks
		}
		require.NoError(t, err)
		require.NoError(t, chunk.Validate())
		require.Positive(t, chunk.Rows())
		chunks = append(chunks, chunk)
	}
}

// Allocated returns how many bytes were allocated while work ran.
func Allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// CheckReader is the body of a fuzz target. Reading input of the given size must give an error or a
// valid Dataset that can be transformed, in memory that is in proportion to the size.
func CheckReader(t *testing.T, size int, read func() (*dataset.Dataset, error)) {
	t.Helper()
	allocated := Allocated(func() {
		d, err := read()
		if err != nil {
			return
		}
		require.NoError(t, d.Validate())
		require.Positive(t, d.Rows())
		if transform, err := dataset.Fit(t.Context(), d, dataset.ScaleAuto, 1); err == nil {
			_, _, _ = transform.Apply(t.Context(), d, 1) // Extreme values may be refused.
		}
	})
	require.Less(t, allocated, 32<<20+2000*size)
}

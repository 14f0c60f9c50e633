package model

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gputrain/backend/backendtest"
	"gputrain/dataset"
	"gputrain/internal/proptest"
	"gputrain/matrix"
)

func written(t require.TestingT, m *Model) []byte {
	var file bytes.Buffer
	require.NoError(t, m.Write(&file))
	return file.Bytes()
}

// sealed replaces the checksum at the end of a file with the right one.
func sealed(file []byte) []byte {
	body := slices.Clone(file[:max(0, len(file)-crc32.Size)])
	return littleEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
}

// The files in testdata were written by earlier versions, and must open for ever: add to them, and
// never replace one. Each has its rows and results in a JSON file of the same name.
func TestSavedModelsStillOpen(t *testing.T) {
	paths := must(filepath.Glob("testdata/*.model"))
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var want struct {
				Rows          [][]float64
				Labels        []string
				Scores        []float64
				Probabilities []float64
			}
			require.NoError(t, json.Unmarshal(must(os.ReadFile(strings.TrimSuffix(path, ".model")+".json")), &want))
			m, err := Load(path)
			require.NoError(t, err)
			got := predict(t, m, must(dataset.FromRows(want.Rows, nil)).X, PredictOptions{Scores: true, Probabilities: m.HasProbabilities()})
			var labels []string
			for _, class := range got.Classes {
				labels = append(labels, m.Classes.Names[class])
			}
			require.Equal(t, want.Labels, labels)
			require.True(t, len(want.Scores) == len(got.Scores) && len(want.Probabilities) == len(got.Probabilities))
			require.InDeltaSlice(t, slices.Concat(want.Scores, want.Probabilities), slices.Concat(got.Scores, got.Probabilities), 1e-9)
		})
	}
}

func TestBothFormatsKeepEveryBit(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		rows, columns := rapid.IntRange(0, 6).Draw(t, "rows"), rapid.IntRange(0, 4).Draw(t, "columns")
		value := rapid.SampledFrom([]*rapid.Generator[float64]{
			rapid.Float64Range(-1e300, 1e300), rapid.SampledFrom([]float64{0, 1, 255}), rapid.SampledFrom([]float64{0, -1, 256, 0.5}),
		}).Draw(t, "kind")
		vectors := must(matrix.FromValues(rows, columns, rapid.SliceOfN(value, rows*columns, rows*columns).Draw(t, "values")))
		m := randomMachine(rand.New(rand.NewPCG(1, 2)), rbf, vectors, rapid.SampledFrom([]int{0, 2, 4}).Draw(t, "classes"))
		var text bytes.Buffer
		require.NoError(t, m.WriteLIBSVM(&text))
		for _, file := range [][]byte{written(t, m), text.Bytes()} {
			back, err := Read(bytes.NewReader(file))
			require.NoError(t, err)
			require.Equal(t, []any{m.Kernel, m.Bias, m.Classes, m.ClassSizes, rows}, []any{back.Kernel, back.Bias, back.Classes, back.ClassSizes, back.Vectors.Rows()})
			for row := range rows {
				for column := range columns {
					require.Equal(t, vectors.At(row, column), back.Vectors.At(row, column))
				}
				for score := range m.Bias {
					require.Equal(t, m.Weights.At(score, row), back.Weights.At(score, row))
				}
			}
		}
	})
}

func smallMachine() *Model {
	random := rand.New(rand.NewPCG(1, 2))
	return randomMachine(random, rbf, backendtest.SparseRows(random, 6, 20, 2), 3)
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	file := written(t, smallMachine())
	for at := range file {
		altered := slices.Clone(file)
		altered[at] ^= 1 << (at % 8)
		for _, damaged := range [][]byte{file[:at], altered} {
			_, err := Read(bytes.NewReader(damaged))
			require.Error(t, err, "at byte %d", at)
		}
	}
	var text bytes.Buffer
	require.NoError(t, smallMachine().WriteLIBSVM(&text))
	for at := range text.Len() {
		_, err := Read(bytes.NewReader(text.Bytes()[:at]))
		require.Error(t, err, "LIBSVM's format, at byte %d", at)
	}
}

func TestAModelFromANewerVersionIsRefused(t *testing.T) {
	file := written(t, smallMachine())
	_, err := Read(bytes.NewReader(sealed(bytes.Replace(file, []byte(`"training"`), []byte(`"whatever"`), 1))))
	require.ErrorContains(t, err, "newer gputrain")
	file[len(magic)]++
	_, err = Read(bytes.NewReader(sealed(file)))
	require.ErrorContains(t, err, "version 3")
}

func TestSaveReplacesOnlyModels(t *testing.T) {
	path, m := filepath.Join(t.TempDir(), "file"), smallMachine()
	require.NoError(t, os.WriteFile(path, []byte("1 1:0.5\n"), 0o666))
	require.ErrorIs(t, m.Save(path), ErrNotModel)
	require.NoError(t, os.Truncate(path, 0))
	require.NoError(t, m.Save(path))
	require.NoError(t, m.Save(path))
	require.Equal(t, written(t, m), written(t, must(Load(path))))
}

func TestALinearModelExports(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m := &Model{
		Task: dataset.Classify, Classes: numbered(3), Transform: dataset.Identity(), Training: Training{Format: dataset.FormatLIBSVM},
		Weights: backendtest.DenseRows(random, 3, 4, 0), Bias: []float64{1, 2, 3},
	}
	var text bytes.Buffer
	require.NoError(t, m.WriteLIBSVM(&text))
	queries, options := backendtest.DenseRows(random, 20, 4, 0), PredictOptions{Scores: true}
	require.Equal(t, predict(t, m, queries, options), predict(t, must(Read(&text)), queries, options))
}

// FuzzRead corrects the checksum, so that changes reach the checks behind it. A model that loads must
// predict, or say why not.
func FuzzRead(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*.model")) {
		file := must(os.ReadFile(path))
		f.Add(file)
		f.Add(bytes.ReplaceAll(file, []byte(`"bytes":8`), []byte(`"bytes":0`)))
		f.Add(bytes.ReplaceAll(file, []byte(`"sparse":true`), []byte(`"rows":999999`)))
		var text bytes.Buffer
		if must(Load(path)).WriteLIBSVM(&text) == nil {
			f.Add(text.Bytes())
			f.Add(bytes.Replace(text.Bytes(), []byte("total_sv "), []byte("total_sv 9999999"), 1))
		}
	}
	data := must(dataset.FromRows([][]float64{{0, 1, 2}}, nil))
	f.Fuzz(func(t *testing.T, file []byte) {
		if bytes.HasPrefix(file, []byte(magic)) {
			file = sealed(file)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		m, err := Read(bytes.NewReader(file))
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8<<20+500*len(file)))
		if err == nil {
			if got, err := m.Predict(t.Context(), data); err == nil {
				require.Equal(t, 1, got.Rows())
			}
			written(t, m)
			_ = m.WriteLIBSVM(&limitedWriter{1 << 20})
		}
	})
}

type limitedWriter struct{ room int }

func (w *limitedWriter) Write(text []byte) (int, error) {
	if w.room -= len(text); w.room < 0 {
		return 0, os.ErrClosed
	}
	return len(text), nil
}

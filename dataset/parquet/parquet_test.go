package parquet_test

import (
	"bytes"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/internal/datatest"
	"gputrain/dataset/parquet"
)

type row struct {
	Depth float64 `parquet:"depth"`
	Fish  *int32  `parquet:"fish"`
	Town  string  `parquet:"town,dict"`
	Label int64   `parquet:"label"`
}

func generate(count int) (rows []row, table [][]any, labels []float64) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range count {
		r := row{Depth: random.NormFloat64(), Town: []string{"Bern", "Basel", "Chur"}[random.IntN(3)], Label: random.Int64N(4)}
		table, labels = append(table, []any{r.Depth, nil, r.Town}), append(labels, float64(r.Label))
		if fish := random.Int32N(9); fish < 8 {
			r.Fish, table[i][1] = &fish, float64(fish)
		}
		rows = append(rows, r)
	}
	return rows, table, labels
}

func write(t testing.TB, rows []row, groupRows int64) *bytes.Reader {
	var file bytes.Buffer
	require.NoError(t, library.Write(&file, rows, library.MaxRowsPerRowGroup(groupRows), library.PageBufferSize(4096), library.Compression(&library.Snappy)))
	return bytes.NewReader(file.Bytes())
}

func TestRowsAcrossPagesGroupsAndChunks(t *testing.T) {
	rows, table, labels := generate(20_000)
	file := write(t, rows, 3001)
	for _, size := range []int{100, 50_000, dataset.WholeFile} {
		stream, err := parquet.NewStream(t.Context(), file, file.Size(), "f", dataset.Options{ChunkBytes: size, Threads: 3})
		require.NoError(t, err)
		var gotTable [][]any
		var gotLabels []float64
		for _, chunk := range datatest.Chunks(t, stream) {
			gotTable, gotLabels = append(gotTable, datatest.Table(chunk)...), append(gotLabels, chunk.Labels.Values...)
		}
		require.Equal(t, table, gotTable)
		require.Equal(t, labels, gotLabels)
	}
}

func TestRefusals(t *testing.T) {
	rows, _, _ := generate(100)
	rows[41].Depth = math.Inf(1)
	file := write(t, rows, 10)
	_, err := parquet.Read(t.Context(), file, file.Size(), "f", dataset.Options{})
	require.ErrorContains(t, err, `f, row 42, column 1: in "depth", "+Inf" is not a finite number`)

	file = write(t, nil, 10)
	_, err = parquet.Read(t.Context(), file, file.Size(), "f", dataset.Options{})
	require.ErrorIs(t, err, dataset.ErrEmpty)
}

func TestDamagedSizesAllocateLittle(t *testing.T) {
	intact, err := os.ReadFile("../formats/testdata/xy.parquet") // Its pages have no checksums.
	require.NoError(t, err)
	for at := range intact {
		file := slices.Concat(intact[:at], []byte{0xfe, 0xff, 0xff, 0xff, 0x03}, intact[min(at+5, len(intact)):])
		allocated := datatest.Allocated(func() {
			_, _ = parquet.Read(t.Context(), bytes.NewReader(file), int64(len(file)), "f", dataset.Options{Threads: 1})
		})
		assert.Less(t, allocated, 16<<20, "byte %d", at)
	}
}

func TestFinishedRowGroupsAreLetGo(t *testing.T) {
	rows, _, _ := generate(200_000)
	file := write(t, rows, 500)
	stream, err := parquet.NewStream(t.Context(), file, file.Size(), "f", dataset.Options{ChunkBytes: 50_000})
	require.NoError(t, err)
	live := func() int {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return int(memory.HeapAlloc)
	}
	before := live()
	for err == nil {
		_, err = stream.Next(t.Context())
	}
	require.ErrorIs(t, err, io.EOF)
	require.Less(t, live()-before, 1<<20)
	require.NoError(t, stream.Close())
}

// FuzzRead sets no bound on memory, since sizes that agree with each other may still be huge.
func FuzzRead(f *testing.F) {
	rows, _, _ := generate(5)
	var seed bytes.Buffer
	_, err := write(f, rows, 3).WriteTo(&seed)
	require.NoError(f, err)
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, file []byte) {
		if d, err := parquet.Read(t.Context(), bytes.NewReader(file), int64(len(file)), "f", dataset.Options{}); err == nil {
			require.NoError(t, d.Validate())
		}
	})
}

func BenchmarkRead(b *testing.B) {
	rows, _, _ := generate(500_000)
	file := write(b, rows, 100_000)
	b.SetBytes(file.Size())
	for b.Loop() {
		if _, err := parquet.Read(b.Context(), file, file.Size(), "f", dataset.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}

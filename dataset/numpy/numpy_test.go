package numpy_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/internal/datatest"
	"gputrain/dataset/numpy"
)

// npy returns an array file. The order is False for rows, and True for Fortran's.
func npy(kind, order, shape string, values any) []byte {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", kind, order, shape)
	file := append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...)
	var byteOrder binary.ByteOrder = binary.LittleEndian
	if kind[0] == '>' {
		byteOrder = binary.BigEndian
	}
	file, err := binary.Append(file, byteOrder, values)
	if err != nil {
		panic(err)
	}
	return file
}

func npz(t testing.TB, arrays map[string][]byte) []byte {
	var buffer bytes.Buffer
	writer := zip.NewWriter(&buffer)
	for name, content := range arrays {
		entry, err := writer.Create(name + ".npy")
		require.NoError(t, err)
		_, err = entry.Write(content)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return buffer.Bytes()
}

// read reads as from a pipe, whose size is not known.
func read(t testing.TB, file []byte) (*dataset.Dataset, error) {
	return numpy.Read(t.Context(), bytes.NewReader(file), 0, "f", dataset.Options{})
}

func readArchive(t testing.TB, file []byte, options dataset.Options) (*dataset.Dataset, error) {
	return numpy.ReadArchive(t.Context(), bytes.NewReader(file), int64(len(file)), "f", options)
}

func TestEveryTypeIsExact(t *testing.T) {
	for _, c := range []struct {
		kind   string
		values any
		want   []float64
	}{
		{"|b1", []bool{true, false}, []float64{1, 0}},
		{"|u1", []uint8{255, 1}, []float64{255, 1}},
		{"|i1", []int8{-128, 1}, []float64{-128, 1}},
		{">i2", []int16{-300, 1}, []float64{-300, 1}},
		{"<i4", []int32{-16777217, 1}, []float64{-16777217, 1}},
		{"<u4", []uint32{4e9, 1}, []float64{4e9, 1}},
		{"<i8", []int64{-1 << 53, 1}, []float64{-1 << 53, 1}},
		{">u8", []uint64{1 << 63, 1}, []float64{1 << 63, 1}},
		{"<f2", []uint16{0xfbff, 1}, []float64{-65504, 0x1p-24}},
		{">f8", []float64{0.1, 1e300}, []float64{0.1, 1e300}},
	} {
		d, err := read(t, npy(c.kind, "False", "(1, 2)", c.values))
		require.NoError(t, err)
		require.Equal(t, [][]float64{c.want}, datatest.Cells(d.X), c.kind)
	}
}

func TestShapes(t *testing.T) {
	values := []int8{1, 2, 3, 4, 5, 6, 7, 8}
	for _, c := range []struct {
		order, shape string
		want         [][]float64
	}{
		{"False", "(2, 2, 2)", [][]float64{{1, 2, 3, 4}, {5, 6, 7, 8}}},
		{"True", "(2, 2, 2)", [][]float64{{1, 5, 3, 7}, {2, 6, 4, 8}}},
		{"True", "(4, 2)", [][]float64{{1, 5}, {2, 6}, {3, 7}, {4, 8}}},
		{"False", "(8,)", [][]float64{{1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}}},
	} {
		d, err := read(t, npy("|i1", c.order, c.shape, values))
		require.NoError(t, err)
		require.Equal(t, c.want, datatest.Cells(d.X), c)
	}
}

func TestALargeArrayOfUnknownSize(t *testing.T) {
	const rows = 500_001
	values := make([]int32, 3*rows)
	for k := range values {
		values[k] = int32(k)
	}
	d, err := read(t, npy("<i4", "True", fmt.Sprintf("(%d, 3)", rows), values))
	require.NoError(t, err)
	for k, v := range d.X.Dense().Float64s() {
		if v != float64(k/3+k%3*rows) {
			t.Fatalf("element %d is %v", k, v)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, file := range map[string][]byte{
		"f, row 2, column 1: NaN is not a finite number": npy("<f8", "False", "(2, 2)", []float64{1, 2, math.NaN(), 4}),
		"f, row 1, column 2: +Inf":                       npy("<f2", "True", "(2, 2)", []uint16{0, 0, 0x7c00, 0}),
		"ends before the array":                          npy("<f8", "False", "(2000000000, 1000)", []float64{1}),
		"more follows the array":                         npy("<f8", "False", "(1, 1)", []float64{1, 2}),
		"beyond the limit":                               npy("<f8", "False", "(2, 4294967296, 4294967296)", []float64{1}),
		"no rows":                                        npy("<f8", "False", "(0, 3)", []float64{}),
		"pickled":                                        npy("|O", "False", "(1,)", []byte{}),
		`"<c16" are not supported`:                       npy("<c16", "False", "(1,)", []float64{1, 2}),
		"holds text":                                     npy("|S1", "False", "(1,)", []byte{'a'}),
		"header is damaged":                              []byte("\x93NUMPY\x02\x00\xff\xff\xff\xff{}"),
	} {
		allocated := datatest.Allocated(func() {
			_, err := read(t, file)
			require.ErrorContains(t, err, want)
		})
		require.Less(t, allocated, 8<<20)
	}
	_, err := numpy.ReadLabels(t.Context(), bytes.NewReader(npy("|u1", "False", "(2, 2)", []byte{1, 0, 0, 1})), 0, "f")
	require.ErrorContains(t, err, "one-hot")
}

func TestTheArraysOfAnArchive(t *testing.T) {
	x, y := npy("|u1", "False", "(2, 1)", []byte{7, 8}), npy("<i8", "False", "(2,)", []int64{1, 0})
	for _, c := range []struct {
		arrays  map[string][]byte
		options dataset.Options
		refusal string
	}{
		{map[string][]byte{"arr_0": x, "arr_1": y}, dataset.Options{}, ""},
		{map[string][]byte{"data": x, "answers": y}, dataset.Options{}, ""},
		{map[string][]byte{"pixels": x, "y": y}, dataset.Options{}, ""},
		{map[string][]byte{"p": x, "q": y, "r": y}, dataset.Options{Label: "q", Ignore: []string{"r"}}, ""},
		{map[string][]byte{"p": x, "q": y}, dataset.Options{}, "name the labels with Label"},
		{map[string][]byte{"X": x, "q": y, "r": y}, dataset.Options{}, "name it with Label"},
		{map[string][]byte{"X": x, "y": npy("|u1", "False", "(3,)", []byte{1, 2, 3})}, dataset.Options{}, "3 labels for 2 rows"},
		{nil, dataset.Options{}, "holds no NumPy arrays"},
	} {
		d, err := readArchive(t, npz(t, c.arrays), c.options)
		if c.refusal != "" {
			require.ErrorContains(t, err, c.refusal)
			continue
		}
		require.NoError(t, err)
		require.Equal(t, [][]float64{{7}, {8}}, datatest.Cells(d.X))
		require.Equal(t, []string{"1", "0"}, datatest.Labels(d))
	}
}

func sparse(t testing.TB, shape, starts, columns []byte) []byte {
	return npz(t, map[string][]byte{
		"format": npy("|S3", "False", "()", []byte("csr")), "shape": shape, "indptr": starts, "indices": columns,
		"data": npy("<f4", "False", "(3,)", []float32{1, 2, 3}),
	})
}

func integers(values ...int32) []byte {
	return npy("<i4", "False", fmt.Sprintf("(%d,)", len(values)), values)
}

func TestSparseRowsAreSorted(t *testing.T) {
	d, err := readArchive(t, sparse(t, integers(2, 2e9), integers(0, 2, 3), integers(1e9, 4, 0)), dataset.Options{})
	require.NoError(t, err)
	require.Equal(t, []map[int32]float64{{1e9: 1, 4: 2}, {0: 3}}, datatest.Entries(d.X))
}

func FuzzRead(f *testing.F) {
	f.Add(npy("<f4", "True", "(2, 1, 2)", []float32{1, 2, 3, 4}))
	f.Add(npy(">U1", "False", "(2,)", []int32{'a', 'b'}))
	f.Fuzz(func(t *testing.T, file []byte) {
		datatest.CheckReader(t, len(file), func() (*dataset.Dataset, error) {
			_, _ = numpy.ReadLabels(t.Context(), bytes.NewReader(file), 0, "f")
			return read(t, file)
		})
	})
}

func FuzzSparse(f *testing.F) {
	f.Add(integers(2, 9), integers(0, 2, 3), integers(7, 4, 0))
	f.Fuzz(func(t *testing.T, shape, starts, columns []byte) {
		file := sparse(t, shape, starts, columns)
		datatest.CheckReader(t, len(shape)+len(starts)+len(columns), func() (*dataset.Dataset, error) {
			return readArchive(t, file, dataset.Options{})
		})
	})
}

func BenchmarkRead(b *testing.B) {
	file := npy("<f4", "False", "(40000, 100)", make([]float32, 4_000_000))
	b.SetBytes(int64(len(file)))
	for b.Loop() {
		if _, err := numpy.Read(b.Context(), bytes.NewReader(file), int64(len(file)), "f", dataset.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestHeadersOfOtherWriters(t *testing.T) {
	for _, header := range []string{
		`{'shape': (1, 2), 'fortran_order': False, 'descr': '|u1'}`,
		`{"descr":"|u1","fortran_order":False,"shape":(1L,2L)}`,
	} {
		file := append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header+"\x07\x08"...)
		d, err := read(t, file)
		require.NoError(t, err)
		require.Equal(t, [][]float64{{7, 8}}, datatest.Cells(d.X))
	}
}

func TestAColumnOfAnArrayAsTheLabel(t *testing.T) {
	file := npy("|u1", "False", "(2, 3)", []byte{7, 1, 8, 0, 2, 9})
	options := dataset.Options{Label: "2"}
	for range 2 { // The second time is for a model of the first.
		d, err := numpy.Read(t.Context(), bytes.NewReader(file), 0, "f", options)
		require.NoError(t, err)
		require.Equal(t, [][]float64{{7, 8}, {0, 9}}, datatest.Cells(d.X))
		require.Equal(t, []string{"1", "2"}, datatest.Labels(d))
		options = dataset.Options{Predicting: true, Like: d.Schema}
	}
}

func TestLongIntegersAreNotMerged(t *testing.T) {
	labels, err := numpy.ReadLabels(t.Context(), bytes.NewReader(npy("<i8", "False", "(2,)", []int64{1 << 53, 1<<53 + 1})), 0, "f")
	require.NoError(t, err)
	_, err = labels.Classes()
	require.ErrorContains(t, err, `"9007199254740992" and "9007199254740993" read as the same number`)
}

func TestTestRowsHaveTheirOwnLabelsOrNone(t *testing.T) {
	for _, c := range []struct {
		names  string
		labels []string
	}{
		{"X_test y_test X y", []string{"1"}},
		{"X_test y X_train", nil},
		{"X_test y X", nil},
		{"X_test y", []string{"1"}},
	} {
		arrays := map[string][]byte{}
		for k, name := range strings.Fields(c.names) {
			arrays[name] = integers(int32(k))
		}
		d, err := readArchive(t, npz(t, arrays), dataset.Options{Predicting: true})
		require.NoError(t, err)
		require.Equal(t, [][]float64{{0}}, datatest.Cells(d.X), c.names)
		require.Equal(t, c.labels, datatest.Labels(d), c.names)
	}
}

func TestSparseFormsSumTheirDuplicates(t *testing.T) {
	for form, arrays := range map[string]map[string][]byte{
		"csr": {"indptr": integers(0, 3, 3, 4), "indices": integers(1, 0, 1, 0), "data": integers(1, 5, 2, 4)},
		"csc": {"indptr": integers(0, 2, 4), "indices": integers(2, 0, 0, 0), "data": integers(4, 5, 1, 2)},
		"coo": {"row": integers(2, 0, 0, 0), "col": integers(0, 1, 0, 1), "data": integers(4, 1, 5, 2)},
	} {
		arrays["format"], arrays["shape"] = npy("|S3", "False", "()", []byte(form)), integers(3, 2)
		d, err := readArchive(t, npz(t, arrays), dataset.Options{})
		require.NoError(t, err)
		require.Equal(t, [][]float64{{5, 3}, {0, 0}, {4, 0}}, datatest.Cells(d.X), form)

		arrays["shape"] = integers(2e9, 2)
		_, err = readArchive(t, npz(t, arrays), dataset.Options{})
		require.Error(t, err, form)
	}
}

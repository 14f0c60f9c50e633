package formats_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/dataset/internal/datatest"
	"gputrain/internal/memory"
)

const sampleCSV = "a,b,c,label\n1.5,0,-2,é\n0,4,0.25,b\n"

// zipOf returns an archive of files that all hold sampleCSV.
func zipOf(t *testing.T, names ...string) []byte {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for _, name := range names {
		entry, err := writer.Create(name)
		require.NoError(t, err)
		_, err = io.WriteString(entry, sampleCSV)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return archive.Bytes()
}

func TestAZipOfOneFileIsThatFile(t *testing.T) {
	archive := zipOf(t, "data/train.csv", "__MACOSX/data/._train.csv")
	for _, content := range [][]byte{archive, zipped(t, archive)} {
		d, err := formats.Read(t.Context(), datatest.Write(t, "data.zip", content), dataset.Options{})
		require.NoError(t, err)
		requireSample(t, d)
	}
}

func TestOtherTypesAreNamed(t *testing.T) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	require.NoError(t, writer.WriteHeader(&tar.Header{Name: "train.csv", Size: int64(len(sampleCSV))}))
	_, err := io.WriteString(writer, sampleCSV)
	require.NoError(t, errors.Join(err, writer.Close()))
	for _, c := range []struct{ content, want string }{
		{"[0.5, 1, 0]\n[1.5, 2, 1]\n", "JSON Lines"},
		{`{"x":1,"label":0}` + "\n" + `{"x":2,"label":1}` + "\n", "JSON Lines"},
		{`[{"x":1,"label":0}]`, "JSON"},
		{"<!DOCTYPE html>\n<html><body>1,2</body></html>\n", "a web page"},
		{"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "a Git LFS pointer"},
		{"%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 0.5\n2 2 1.5\n", "Matrix Market"},
		{"ARROW1\x00\x00\xff\xff\xff\xff\x08\x01\x00\x00", "Feather"},
		{string(zipped(t, archive.Bytes())), "a tar archive"},
		{string(zipOf(t, "[Content_Types].xml", "_rels/.rels", "xl/workbook.xml")), "an Excel workbook"},
		{string(zipOf(t, "train.csv", "test.csv")), `2 files, such as "train.csv", "test.csv"`},
	} {
		_, err := formats.Read(t.Context(), datatest.Write(t, "data", c.content), dataset.Options{})
		require.ErrorContains(t, err, c.want)
	}
}

func TestAnXZDictionaryBeyondAnyWritersIsRefused(t *testing.T) {
	packed, err := os.ReadFile("testdata/xy.csv.xz")
	require.NoError(t, err)
	const streamHeaderBytes, lzma2Filter, fourGB = 12, "\x21\x01", 40
	header := packed[streamHeaderBytes:][:4*packed[streamHeaderBytes]] // of the first block, up to its checksum
	header[bytes.Index(header, []byte(lzma2Filter))+len(lzma2Filter)] = fourGB
	binary.LittleEndian.PutUint32(packed[streamHeaderBytes+len(header):], crc32.ChecksumIEEE(header))
	_, err = formats.Read(t.Context(), datatest.Write(t, "data", packed), dataset.Options{})
	require.ErrorContains(t, err, "dict")
}

func TestZstdWindows(t *testing.T) {
	var packed bytes.Buffer
	writer, err := zstd.NewWriter(&packed)
	require.NoError(t, err)
	_, err = io.WriteString(writer, sampleCSV)
	require.NoError(t, errors.Join(err, writer.Flush(), writer.Close()))
	withWindow := func(log byte) (*dataset.Dataset, error) {
		packed.Bytes()[5] = (log - 10) << 3 // the frame's window descriptor
		return formats.Read(t.Context(), datatest.Write(t, "data", packed.Bytes()), dataset.Options{})
	}
	log := byte(30) // as zstd --long=30 writes to a pipe
	if memory.Limit() < 4<<30 {
		log = 25
	}
	d, err := withWindow(log)
	require.NoError(t, err)
	requireSample(t, d)
	_, err = withWindow(36)
	require.ErrorContains(t, err, "a window of over 2 GB")
}

func TestAHeadingThatLooksLikeALabel(t *testing.T) {
	for _, path := range []string{"testdata/x.npy", datatest.Write(t, "x.csv", "1.5,0,-2\n0,4,0.25\n")} {
		for _, labels := range []string{"0\n0\n1\n", "0\n1\n"} {
			for _, size := range []int{1, dataset.WholeFile} {
				stream, err := formats.Open(t.Context(), path, dataset.Options{LabelFile: datatest.Write(t, "y", labels), ChunkBytes: size})
				require.NoError(t, err)
				var got []string
				for _, chunk := range datatest.Chunks(t, stream) {
					got = append(got, datatest.Labels(chunk)...)
				}
				require.Equal(t, []string{"0", "1"}, got)
			}
		}
	}
}

func TestACounterIsJudgedByLabelsFromAnotherFile(t *testing.T) {
	text := "day,x\n"
	for day := range 20 {
		text += fmt.Sprintf("%d,0.5\n", day+1)
	}
	for labels, features := range map[string]int{strings.Repeat("a\nb\n", 10): 2, strings.Repeat("a\n", 10) + strings.Repeat("b\n", 10): 1} {
		d, err := formats.Read(t.Context(), datatest.Write(t, "x", text), dataset.Options{LabelFile: datatest.Write(t, "y", labels)})
		require.NoError(t, err)
		require.Equal(t, features, d.Features())
	}
}

func TestChunksAreJudgedByAllRows(t *testing.T) {
	const rows = 12_000
	text := []byte("zip,x,label\n")
	for i := range rows {
		text = fmt.Appendf(text, "Z%d,0.5,%d\n", i%(rows/2), i%2)
	}
	stream, err := formats.Open(t.Context(), datatest.Write(t, "data", zipped(t, text)), dataset.Options{ChunkBytes: 20_000})
	require.NoError(t, err)
	read := 0
	for _, chunk := range datatest.Chunks(t, stream) {
		require.Equal(t, 2, chunk.Features())
		read += chunk.Rows()
	}
	require.Equal(t, rows, read)
}

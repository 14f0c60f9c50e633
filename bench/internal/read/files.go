package read

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/ulikunitz/xz"
)

// A generated file repeats one run of rows, so that it is quick to write and needs little memory.
const (
	runRows     = 5000
	runFeatures = 50
)

// fileKind is one way to store the rows.
type fileKind struct {
	name, extension string
	prepare         preparer
}

// preparer returns what writes the rows, and the bytes in one run of them before any compression.
type preparer func(ctx context.Context, rows [][]float64) (write runWriter, runBytes int, err error)

type runWriter func(w io.Writer, runs int) error

func fileKinds() []fileKind {
	var arff strings.Builder
	for j := range runFeatures {
		fmt.Fprintf(&arff, "@attribute x%d numeric\n", j)
	}
	return []fileKind{
		{"LIBSVM", "svm", textFile("", libsvmText, nil)},
		{"CSV", "csv", textFile("", csvText, nil)},
		{"ARFF", "arff", textFile("@relation r\n"+arff.String()+"@attribute class {0,1}\n@data\n", csvText, nil)},
		{"Parquet", "parquet", parquetFile},
		{".npy", "npy", arrayFile(false)},
		{".npz", "npz", arrayFile(true)},
		{"LIBSVM, gzip", "svm.gz", textFile("", libsvmText, packWith(func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil }))},
		{"LIBSVM, zstd", "svm.zst", textFile("", libsvmText, packWith(func(w io.Writer) (io.WriteCloser, error) {
			return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
		}))},
		{"LIBSVM, xz", "svm.xz", textFile("", libsvmText, packWith(func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) }))},
		{"LIBSVM, bzip2", "svm.bz2", textFile("", libsvmText, packBzip2)},
	}
}

// newRun returns rows of normal numbers with six decimals. The label of row i is i mod 2.
func newRun() [][]float64 {
	random, rows := rand.New(rand.NewPCG(1, 2)), make([][]float64, runRows)
	for i := range rows {
		for range runFeatures {
			rows[i] = append(rows[i], math.Round(random.NormFloat64()*1e6)/1e6)
		}
	}
	return rows
}

func libsvmText(text []byte, label int, row []float64) []byte {
	text = strconv.AppendInt(text, int64(label), 10)
	for j, v := range row {
		text = strconv.AppendFloat(fmt.Appendf(text, " %d:", j+1), v, 'f', 6, 64)
	}
	return append(text, '\n')
}

func csvText(text []byte, label int, row []float64) []byte {
	for _, v := range row {
		text = append(strconv.AppendFloat(text, v, 'f', 6, 64), ',')
	}
	return fmt.Appendln(text, label)
}

// packer compresses a run. Each of the formats allows such streams to follow each other.
type packer func(ctx context.Context, plain []byte) ([]byte, error)

func packWith(newWriter func(io.Writer) (io.WriteCloser, error)) packer {
	return func(_ context.Context, plain []byte) ([]byte, error) {
		var packed bytes.Buffer
		writer, err := newWriter(&packed)
		if err != nil {
			return nil, err
		}
		_, err = writer.Write(plain)
		err = errors.Join(err, writer.Close())
		return packed.Bytes(), err
	}
}

// packBzip2 needs the program of that name, since Go's library only decompresses.
func packBzip2(ctx context.Context, plain []byte) ([]byte, error) {
	command := exec.CommandContext(ctx, "bzip2")
	command.Stdin = bytes.NewReader(plain)
	return command.Output()
}

func writeRuns(w io.Writer, header string, run []byte, runs int) error {
	_, err := io.WriteString(w, header)
	for ; runs > 0 && err == nil; runs-- {
		_, err = w.Write(run)
	}
	return err
}

func textFile(header string, appendRow func([]byte, int, []float64) []byte, pack packer) preparer {
	return func(ctx context.Context, rows [][]float64) (_ runWriter, runBytes int, err error) {
		var run []byte
		for i, row := range rows {
			run = appendRow(run, i%2, row)
		}
		runBytes = len(run)
		if pack != nil {
			run, err = pack(ctx, run)
		}
		return func(w io.Writer, runs int) error { return writeRuns(w, header, run, runs) }, runBytes, err
	}
}

func npyHeader(shape string) string {
	header := fmt.Sprintf("%-117s\n", "{'descr': '<f8', 'fortran_order': False, 'shape': "+shape+", }")
	return "\x93NUMPY\x01\x00" + string(binary.LittleEndian.AppendUint16(nil, uint16(len(header)))) + header
}

func arrayFile(archive bool) preparer {
	return func(_ context.Context, rows [][]float64) (runWriter, int, error) {
		var features, labels []byte
		for i, row := range rows {
			for _, v := range row {
				features = binary.LittleEndian.AppendUint64(features, math.Float64bits(v))
			}
			labels = binary.LittleEndian.AppendUint64(labels, math.Float64bits(float64(i%2)))
		}
		writeFeatures := func(w io.Writer, runs int) error {
			return writeRuns(w, npyHeader(fmt.Sprintf("(%d, %d)", runs*runRows, runFeatures)), features, runs)
		}
		if !archive {
			return writeFeatures, len(features), nil
		}
		return func(w io.Writer, runs int) error {
			archive := zip.NewWriter(w)
			entry, err := archive.CreateHeader(&zip.FileHeader{Name: "X.npy"})
			if err != nil {
				return err
			}
			if err := writeFeatures(entry, runs); err != nil {
				return err
			}
			if entry, err = archive.CreateHeader(&zip.FileHeader{Name: "y.npy"}); err != nil {
				return err
			}
			return errors.Join(writeRuns(entry, npyHeader(fmt.Sprintf("(%d,)", runs*runRows)), labels, runs), archive.Close())
		}, len(features) + len(labels), nil
	}
}

func parquetFile(_ context.Context, rows [][]float64) (runWriter, int, error) {
	columns := parquet.Group{"y": parquet.Leaf(parquet.DoubleType)} // A group's columns are in alphabetical order.
	for j := range runFeatures {
		columns[fmt.Sprintf("x%02d", j)] = parquet.Leaf(parquet.DoubleType)
	}
	run := make([]parquet.Row, len(rows))
	for i, row := range rows {
		for j, v := range append(row[:runFeatures:runFeatures], float64(i%2)) {
			run[i] = append(run[i], parquet.DoubleValue(v).Level(0, 0, j))
		}
	}
	return func(w io.Writer, runs int) error {
		writer := parquet.NewWriter(w, parquet.NewSchema("rows", columns), parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(2*runRows))
		for range runs {
			if _, err := writer.WriteRows(run); err != nil {
				return err
			}
		}
		return writer.Close()
	}, 8 * runRows * len(columns), nil
}

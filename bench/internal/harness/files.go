package harness

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"gputrain/bench/internal/generate"
	"gputrain/dataset"
	"gputrain/dataset/libsvm"
)

const maxGeneratedTestRows = 20000

// Files are the absolute paths of a data set's LIBSVM text. Test is Train if there is no other.
type Files struct{ Train, Test string }

// Files finds the files of a Case's Data, or generates them in dir.
func (e *Env) Files(ctx context.Context, data, dir string) (Files, error) {
	if !generate.IsShape(data) {
		return e.FindFiles(data)
	}
	return e.Generate(ctx, data, dir, 0)
}

// Generate writes a shape's files in dir. The test file has at least so many rows.
func (e *Env) Generate(ctx context.Context, data, dir string, leastTestRows int) (Files, error) {
	shape, err := generate.Parse(data)
	if err != nil {
		return Files{}, err
	}
	e.Logf("generating %s", data)
	files := Files{filepath.Join(dir, "generated.train"), filepath.Join(dir, "generated.test")}
	write := func(path string, rows int, seed uint64) error {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(shape.Write(ctx, file, rows, seed), file.Close())
	}
	if err := write(files.Train, shape.Rows, 1); err != nil {
		return Files{}, err
	}
	return files, write(files.Test, max(leastTestRows, min(shape.Rows, maxGeneratedTestRows)), 2)
}

func (e *Env) inDataDir(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(e.DataDir, name)
}

// FindFiles finds NAME.train and NAME.test in the data folder.
func (e *Env) FindFiles(name string) (Files, error) {
	stem, err := filepath.Abs(e.inDataDir(name))
	if err != nil {
		return Files{}, err
	}
	files := Files{stem + ".train", stem + ".test"}
	if _, err := os.Stat(files.Train); err != nil {
		return Files{}, err
	}
	if _, err := os.Stat(files.Test); errors.Is(err, fs.ErrNotExist) {
		files.Test = files.Train
	}
	return files, nil
}

// smallChunkBytes keeps this process small while it passes over a file: see Process.PeakBytes.
const smallChunkBytes = 1 << 20

// EachRow passes over a file of LIBSVM text, in little memory.
func EachRow(ctx context.Context, path string, use func(label float64, columns []int32, values []float64)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var scratch []float64
	return eachChunk(ctx, libsvm.NewStream(file, path, dataset.Options{ChunkBytes: smallChunkBytes}), func(chunk *dataset.Dataset) error {
		for row, label := range chunk.Labels.Values {
			columns, values := chunk.X.Row(row, &scratch)
			use(label, columns, values)
		}
		return nil
	})
}

func eachChunk(ctx context.Context, stream dataset.Stream, use func(*dataset.Dataset) error) error {
	for {
		chunk, err := stream.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = use(chunk)
		}
		if err != nil {
			return err
		}
	}
}

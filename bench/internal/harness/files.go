package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"gputrain/bench/cases"
	"gputrain/bench/internal/generate"
	"gputrain/dataset"
	"gputrain/dataset/libsvm"
)

const maxGeneratedTestRows = 20000

// Files are the absolute paths of a data set's LIBSVM text. Test is Train if there is no other.
type Files struct{ Train, Test string }

// Trial is a case that is ready to run.
type Trial struct {
	*cases.Case
	Files
	Dir string // scratch space that lasts as long as the case
}

// Files finds the files of a Case's Data, or generates them in dir.
func (e *Env) Files(ctx context.Context, data, dir string) (Files, error) {
	if !generate.IsShape(data) {
		return e.FindFiles(data)
	}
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
	return files, write(files.Test, min(shape.Rows, maxGeneratedTestRows), 2)
}

// FindFiles finds NAME.train and NAME.test in the data folder.
func (e *Env) FindFiles(name string) (Files, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(e.DataDir, name)
	}
	stem, err := filepath.Abs(name)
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

// CheckData finds a mistake in a case's Data before the long runs begin.
func (e *Env) CheckData(c *cases.Case) (err error) {
	if generate.IsShape(c.Data) {
		_, err = generate.Parse(c.Data)
	} else {
		_, err = e.FindFiles(c.Data)
	}
	if err != nil {
		return fmt.Errorf("case %s: %w", c.Name, err)
	}
	return nil
}

// EachRow passes over a file of LIBSVM text, in little memory.
func EachRow(ctx context.Context, path string, use func(label float64, columns []int32, values []float64)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	stream := libsvm.NewStream(file, path, dataset.Options{ChunkBytes: 1 << 20})
	var scratch []float64
	for {
		chunk, err := stream.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for row, label := range chunk.Labels.Values {
			columns, values := chunk.X.Row(row, &scratch)
			use(label, columns, values)
		}
	}
}

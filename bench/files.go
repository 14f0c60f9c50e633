package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const maxGeneratedTestRows = 20000

// Files are the absolute paths of a data set's LIBSVM text. Test is Train if there is no other.
type Files struct{ Train, Test string }

func isShape(data string) bool { return strings.HasSuffix(data, ")") }

// Files finds the files of a Case's Data, or generates them in dir.
func (e *Env) Files(ctx context.Context, data, dir string) (Files, error) {
	if !isShape(data) {
		return e.findFiles(data)
	}
	shape, err := ParseShape(data)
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

func (e *Env) findFiles(name string) (Files, error) {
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

// checkData finds a mistake in a case's Data before the long runs begin.
func (e *Env) checkData(c *Case) (err error) {
	if isShape(c.Data) {
		_, err = ParseShape(c.Data)
	} else {
		_, err = e.findFiles(c.Data)
	}
	if err != nil {
		return fmt.Errorf("case %s: %w", c.Name, err)
	}
	return nil
}

// Package output checks and writes the files that a command makes.
package output

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"gputrain/cmd/gputrain/internal/console"
	"gputrain/dataset/formats"
	"gputrain/internal/atomicfile"
	"gputrain/model"
	"gputrain/model/ranges"
)

// PartialSuffix ends the name of a model whose training stopped early.
const PartialSuffix = ".partial"

// CheckModel refuses, before any work is done, a path where the model could not be saved.
func CheckModel(path string, inputs ...string) error {
	if err := RefuseInputs(path, inputs...); err != nil {
		return err
	}
	if _, err := os.Lstat(path + PartialSuffix); err == nil {
		if err := model.CheckPath(path + PartialSuffix); err != nil {
			return err
		}
	}
	return model.CheckPath(path)
}

// Check does the same for any other file, which may not replace a model. An empty path is no file.
func Check(path string, inputs ...string) error {
	if path == "" || IsStandard(path) {
		return nil
	}
	if err := RefuseInputs(path, inputs...); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if _, err := model.Load(path); err == nil {
			return fmt.Errorf("refusing to overwrite %s, which is a model", path)
		}
	}
	return atomicfile.Check(path)
}

// CheckApart refuses a path that is, under any name, a model's or another of the outputs.
func CheckApart(modelPath string, outputs ...string) error {
	taken := map[string]bool{location(modelPath): true, location(modelPath + PartialSuffix): true}
	for _, path := range outputs {
		if path != "" && taken[location(path)] {
			return console.Usagef("%s is named for two outputs", path)
		} else if path != "" {
			taken[location(path)] = true
		}
	}
	return nil
}

// location returns the absolute path, without links, of a file that need not exist yet.
func location(path string) string {
	absolute, _ := filepath.Abs(path) // Where a step fails, the path stays as it was.
	path = cmp.Or(absolute, path)
	file, _ := filepath.EvalSymlinks(path)
	folder, _ := filepath.EvalSymlinks(filepath.Dir(path))
	return cmp.Or(file, filepath.Join(cmp.Or(folder, filepath.Dir(path)), filepath.Base(path)))
}

// sameFile reports whether a path leads to a file that is open.
func sameFile(path string, open *os.File) bool {
	named, err := os.Stat(path)
	opened, openErr := open.Stat()
	return err == nil && openErr == nil && os.SameFile(named, opened)
}

// RefuseInputs returns an error if output is one of the inputs, under any name.
func RefuseInputs(output string, inputs ...string) error {
	target, err := os.Stat(output)
	if err != nil || !target.Mode().IsRegular() {
		return nil //nolint:nilerr // What does not exist cannot be lost.
	}
	for _, input := range inputs {
		source, err := os.Stat(input)
		if err == nil && os.SameFile(source, target) || input == formats.StandardInput && sameFile(output, os.Stdin) {
			return fmt.Errorf("refusing to overwrite %s, which is an input", output)
		}
	}
	return nil
}

// IsStandard reports whether a path stands for standard output.
func IsStandard(path string) bool { return path == "-" || path == "/dev/stdout" }

// Write replaces a file once write has succeeded, or writes to standard output as it goes.
func Write(path string, write func(io.Writer) error) error {
	if !IsStandard(path) {
		return atomicfile.Write(path, write)
	}
	out := bufio.NewWriterSize(os.Stdout, 1<<16)
	return errors.Join(write(out), out.Flush())
}

// SaveRanges writes a range file, unless the path holds something else.
func SaveRanges(path string, r *ranges.Ranges) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !IsStandard(path) {
		if _, err := ranges.Load(path); errors.Is(err, ranges.ErrNotRanges) {
			return fmt.Errorf("refusing to overwrite %w", err)
		}
	}
	return Write(path, r.Write)
}

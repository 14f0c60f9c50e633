// Package atomicfile replaces files all at once, or not at all, on every platform.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// File is a path, and the function that writes its content.
type File struct {
	Path  string
	Write func(io.Writer) error
}

// Write is WriteAll for one file.
func Write(path string, write func(io.Writer) error) error {
	return WriteAll([]File{{path, write}}, func() error { return nil })
}

// WriteAll replaces all of the files or, if anything fails, none. A replaced file keeps its permissions.
// A link stays a link, even if its file does not exist yet.
//
// A stream (see IsStream) cannot be replaced, so it is written to once the other files are ready. After
// that comes confirm, which is the last chance to fail.
func WriteAll(files []File, confirm func() error) error {
	var drafts []draft
	var streams []File
	for _, file := range files {
		if IsStream(file.Path) {
			streams = append(streams, file)
			continue
		}
		d, err := writeDraft(file)
		if err != nil {
			return errors.Join(err, discard(drafts))
		}
		drafts = append(drafts, d)
	}
	for _, stream := range streams {
		if err := writeStream(stream); err != nil {
			return errors.Join(err, discard(drafts))
		}
	}
	if err := confirm(); err != nil {
		return errors.Join(err, discard(drafts))
	}
	return replace(drafts)
}

// Check reports at once why Write would fail to start, so that no long job is lost to a wrong path.
func Check(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("cannot write %s: it is a directory", path)
	}
	if IsStream(path) {
		_, err := os.Stat(path)
		return err
	}
	file, _, err := createBeside(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// draft is a finished file under a hidden name, beside the target that it is to replace.
type draft struct{ name, target string }

func writeDraft(f File) (draft, error) {
	file, target, err := createBeside(f.Path)
	if err != nil {
		return draft{}, err
	}
	if earlier, missing := os.Stat(target); missing == nil {
		err = file.Chmod(earlier.Mode().Perm())
	}
	if err == nil {
		err = Buffered(file, f.Write)
	}
	if err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return draft{}, errors.Join(err, os.Remove(file.Name()))
	}
	return draft{file.Name(), target}, nil
}

func discard(drafts []draft) (err error) {
	for _, d := range drafts {
		err = errors.Join(err, os.Remove(d.name))
	}
	return err
}

// replace renames the drafts. Each earlier file is kept aside until the last rename has succeeded.
func replace(drafts []draft) error {
	var undo []func() error
	var kept []string
	for i, d := range drafts {
		var err error
		_, missing := os.Lstat(d.target)
		if missing == nil && i < len(drafts)-1 {
			aside := hiddenBeside(d.target)
			err = os.Rename(d.target, aside)
			if err == nil {
				kept = append(kept, aside)
				undo = append(undo, func() error { return os.Rename(aside, d.target) })
			}
		}
		if err == nil {
			err = os.Rename(d.name, d.target)
		}
		if err != nil {
			for _, step := range slices.Backward(undo) {
				err = errors.Join(err, step())
			}
			return errors.Join(err, discard(drafts[i:]))
		}
		undo = append(undo, func() error { return os.Remove(d.target) })
	}
	for _, aside := range kept {
		_ = os.Remove(aside) // The files are replaced, so this is no failure of the whole.
	}
	return nil
}

func hiddenBeside(path string) string {
	return filepath.Join(filepath.Dir(path), ".gputrain-"+rand.Text())
}

// createBeside opens a new hidden file in the folder of the file that path leads to.
func createBeside(path string) (file *os.File, target string, err error) {
	if path == "" {
		return nil, "", errors.New("cannot write a file with an empty name")
	}
	if earlier, err := os.Stat(path); err == nil && earlier.Mode().Perm()&0o222 == 0 { // A rename would not ask.
		return nil, "", fmt.Errorf("cannot write %s: it is read-only", path)
	}
	target, err = Target(path)
	if err == nil {
		file, err = os.OpenFile(hiddenBeside(target), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot write %s: %w", path, err)
	}
	return file, target, nil
}

// Buffered calls write with a buffer in front of the file.
func Buffered(file *os.File, write func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(file, 1<<16)
	err := write(buffer)
	if flushErr := buffer.Flush(); err == nil {
		return flushErr
	}
	return err
}

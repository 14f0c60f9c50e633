// Package atomicfile replaces a file all at once, or not at all, on every platform.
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
)

// Write gives the file at path the content that write produces. If anything fails, an earlier file
// is left as it was. A replaced file keeps its permissions, and a link keeps pointing at it. A pipe
// or a device, such as /dev/null, cannot be replaced and is written to directly.
func Write(path string, write func(io.Writer) error) error {
	earlier, err := os.Stat(path)
	if err == nil && !earlier.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(buffered(file, write), file.Close())
	}
	file, target, err := createBeside(path)
	if err != nil {
		return err
	}
	if earlier != nil {
		err = file.Chmod(earlier.Mode().Perm())
	}
	if err == nil {
		err = buffered(file, write)
	}
	if err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), target)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// Check reports at once why Write would fail to start, so that no long job is lost to a wrong path.
func Check(path string) error {
	if earlier, err := os.Stat(path); err == nil && earlier.IsDir() {
		return fmt.Errorf("cannot write %s: it is a directory", path)
	} else if err == nil && !earlier.Mode().IsRegular() {
		return nil
	}
	file, _, err := createBeside(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// createBeside opens a new hidden file in the folder of the file that path leads to.
func createBeside(path string) (file *os.File, target string, err error) {
	if path == "" {
		return nil, "", errors.New("cannot write a file with an empty name")
	}
	if earlier, err := os.Stat(path); err == nil && earlier.Mode().Perm()&0o222 == 0 { // A rename would not ask.
		return nil, "", fmt.Errorf("cannot write %s: it is read-only", path)
	}
	if target, err = filepath.EvalSymlinks(path); err != nil {
		target = path
	}
	name := filepath.Join(filepath.Dir(target), ".gputrain-"+rand.Text())
	file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("cannot write %s: %w", path, cause.Err)
	}
	return file, target, err
}

func buffered(file *os.File, write func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(file, 1<<16)
	if err := write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

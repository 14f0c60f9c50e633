package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
)

// descriptor matches the names of a process's open files, once the links among their folders are followed.
var descriptor = regexp.MustCompile(`^(/dev|/proc/\d+(/task/\d+)?)/fd/\d+$`)

// Target returns the path that a write would reach, after all links. The file need not exist yet.
// The name of an open file, such as /dev/fd/1, is not followed to the file that is behind it.
func Target(path string) (string, error) {
	const mostLinks = 40 // as in Linux
	for range mostLinks {
		// Split leaves ".." in place, for it is relative to where a link leads.
		folder, name := filepath.Split(path)
		folder, err := filepath.EvalSymlinks(folder + ".")
		if err != nil {
			return "", err
		}
		path = filepath.Join(folder, name)
		next, notLink := os.Readlink(path)
		if notLink != nil || descriptor.MatchString(path) {
			return path, nil //nolint:nilerr // What is no link is the target.
		}
		if !filepath.IsAbs(next) {
			next = folder + string(filepath.Separator) + next
		}
		path = next
	}
	return "", errors.New("its links form a loop")
}

// IsStream reports whether a path names a device, a pipe or a file that is already open.
func IsStream(path string) bool {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return true
	}
	target, _ := Target(path) // What cannot be followed is no stream.
	return descriptor.MatchString(target)
}

// Names reports whether a path leads to an open file.
func Names(path string, open *os.File) bool {
	named, err := os.Stat(path)
	opened, openErr := open.Stat()
	return err == nil && openErr == nil && os.SameFile(named, opened)
}

// writeStream adds to a stream, so that a log behind /dev/fd/3 keeps its earlier lines.
func writeStream(stream File) error {
	for _, standard := range []*os.File{os.Stdout, os.Stderr} {
		if Names(stream.Path, standard) { // Opened afresh, it would not share their place in the file.
			return Buffered(standard, stream.Write)
		}
	}
	file, err := os.OpenFile(stream.Path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return errors.Join(Buffered(file, stream.Write), file.Close())
}

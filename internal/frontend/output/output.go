// Package output checks and writes the files that a command makes.
package output

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"gputrain/internal/atomicfile"
	"gputrain/internal/frontend/console"
)

// File is an output: its path, and the function that writes its content.
type File = atomicfile.File

// Save writes a command's outputs and then its report. If any of that fails, no file changes.
// A file with an empty path is left out, and print may be nil.
func Save(print func() error, files ...File) error {
	var named, standard []File
	for _, file := range files {
		if IsStandard(file.Path) {
			standard = append(standard, file)
		} else if file.Path != "" {
			named = append(named, file)
		}
	}
	var printing error
	err := atomicfile.WriteAll(named, func() error {
		for _, file := range standard {
			printing = errors.Join(printing, atomicfile.Buffered(os.Stdout, file.Write))
		}
		if printing == nil && print != nil {
			printing = print()
		}
		if console.ReaderLeft(printing) { // `| head` is no reason to lose a model.
			return nil
		}
		return printing
	})
	return cmp.Or(err, printing)
}

// IsStandard reports whether a path stands for standard output.
func IsStandard(path string) bool {
	if path == "-" || path == "/dev/stdout" {
		return true
	}
	target, _ := atomicfile.Target(path) // Check reports a path that cannot be followed.
	return strings.HasSuffix(target, "/fd/1") && atomicfile.Names(path, os.Stdout)
}

// IsStream reports whether a path is written through, and so has no folder for a file beside it.
func IsStream(path string) bool { return IsStandard(path) || atomicfile.IsStream(path) }

// PartialPath returns where a model goes whose training stopped early.
func PartialPath(path string) string {
	if IsStream(path) {
		return path
	}
	return path + ".partial"
}

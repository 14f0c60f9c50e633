// Package console is the command's terminal: notices, progress, results and faults of usage.
package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"

	"gputrain/internal/frontend/report"
)

// Console sends notices and progress to standard error, and results to standard output.
type Console struct {
	Quiet, JSON bool
	OutputTaken bool // a file goes to standard output, so results are printed as notices
	// Listener, unless nil, takes the notices and the progress in place of standard error.
	Listener Listener

	display *display // of the work in progress, or nil
}

// Listener is a front end that has no terminal.
type Listener interface {
	Notice(line string)
	Progress(done float64)
}

// AddFlags adds --quiet and --json.
func (c *Console) AddFlags(command *cobra.Command) {
	command.Flags().BoolVarP(&c.Quiet, "quiet", "q", false, "print no notices and no progress")
	command.Flags().BoolVar(&c.JSON, "json", false, "print the result as one JSON object")
}

// Notice prints a line on standard error.
func (c *Console) Notice(line string) {
	if c.Listener != nil {
		c.Listener.Notice(Printable(line))
	} else if !c.Quiet {
		c.display.between(func() { fmt.Fprintln(os.Stderr, Printable(line)) })
	}
}

// Notices prints lines on standard error.
func (c *Console) Notices(lines []string) {
	for _, line := range lines {
		c.Notice(line)
	}
}

// Print prints a result on standard output.
func (c *Console) Print(r *report.Report) error {
	c.EndProgress()
	if c.OutputTaken {
		c.Notices(r.Lines)
		return nil
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(r.Keys)
	}
	for _, line := range r.Lines {
		if _, err := fmt.Println(Printable(line)); err != nil {
			return err
		}
	}
	return nil
}

// ReaderLeft reports whether an error says that standard output is a pipe that nobody reads any more.
func ReaderLeft(err error) bool {
	cause, ok := errors.AsType[*fs.PathError](err)
	return ok && cause.Path == os.Stdout.Name() && errors.Is(cause, syscall.EPIPE)
}

// Printable keeps text from a user's file from being taken as commands by a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

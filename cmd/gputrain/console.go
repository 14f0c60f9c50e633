package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// console sends notices and progress to standard error, and results to standard output.
type console struct {
	quiet, json bool

	began time.Time // of the work whose progress is shown
	bar   *progressbar.ProgressBar
}

func (c *console) addFlags(command *cobra.Command) {
	command.Flags().BoolVarP(&c.quiet, "quiet", "q", false, "print no notices and no progress")
	command.Flags().BoolVar(&c.json, "json", false, "print the result as one JSON object")
}

func (c *console) notice(line string) {
	if !c.quiet {
		c.endProgress()
		fmt.Fprintln(os.Stderr, printable(line))
	}
}

func (c *console) notices(lines []string) {
	for _, line := range lines {
		c.notice(line)
	}
}

// progress returns the function that moves a progress bar, or nil if there is no terminal to show one.
func (c *console) progress(title string) func(done float64) {
	const steps, patience = 1000, 200 * time.Millisecond
	if c.quiet || !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	c.began = time.Now()
	return func(done float64) {
		if c.bar == nil && time.Since(c.began) > patience {
			c.bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(title),
				progressbar.OptionThrottle(patience/2), progressbar.OptionSetPredictTime(false), progressbar.OptionClearOnFinish())
		}
		if c.bar != nil {
			_ = c.bar.Set(min(steps-1, int(done*steps))) // A bar that cannot be drawn is no reason to stop.
		}
	}
}

func (c *console) endProgress() {
	if c.bar != nil {
		_ = c.bar.Finish()
		c.bar = nil
	}
}

// report is a command's result, as keys for a program and as lines for a person.
type report struct {
	keys  map[string]any
	lines []string
}

func (r *report) set(key string, value any) {
	if r.keys == nil {
		r.keys = map[string]any{}
	}
	r.keys[key] = value
}

func (r *report) linef(format string, arguments ...any) {
	r.lines = append(r.lines, fmt.Sprintf(format, arguments...))
}

func (c *console) print(r *report) error {
	c.endProgress()
	if c.json {
		return json.NewEncoder(os.Stdout).Encode(r.keys)
	}
	for _, line := range r.lines {
		if _, err := fmt.Println(printable(line)); err != nil {
			return err
		}
	}
	return nil
}

// printable keeps text from a user's file from being taken as commands by a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

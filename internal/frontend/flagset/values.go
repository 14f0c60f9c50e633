package flagset

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gputrain/internal/finite"
	"gputrain/internal/frontend/job"
)

// parsed is a flag whose text a function turns into a value.
type parsed[T any] struct {
	target *T
	kind   string
	parse  func(text string) (T, error)
}

func (p parsed[T]) String() string { return "" } // The help texts state the defaults.
func (p parsed[T]) Type() string   { return p.kind }

func (p parsed[T]) Set(text string) (err error) {
	*p.target, err = p.parse(text)
	return err
}

func parseNumber(text string) (float64, error) {
	number, err := finite.Parse(text)
	if err != nil {
		return 0, errors.New("it must be a finite number")
	}
	return number, nil
}

func parseInteger(text string) (int, error) {
	number, err := strconv.Atoi(text)
	if err != nil {
		return 0, errors.New("it must be a whole number")
	}
	return number, nil
}

// aboveZero guards the options for which the library takes 0 to mean the default.
func aboveZero[T ~int | ~int64 | ~float64](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := parse(text)
		if err == nil && value <= 0 {
			err = errors.New("it must be above 0")
		}
		return value, err
	}
}

func positive(target *float64) parsed[float64] {
	return parsed[float64]{target, "number", aboveZero(parseNumber)}
}

// Count is a flag that takes a whole number above 0.
func Count(target *int) pflag.Value { return parsed[int]{target, "count", aboveZero(parseInteger)} }

// optional is a flag that leaves its pointer nil unless it is given.
func optional[T any](target **T, parse func(string) (T, error)) parsed[*T] {
	return parsed[*T]{target, "number", func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}}
}

// source is a flag that names a file of rows.
func source(target *job.Source) parsed[job.Source] {
	return parsed[job.Source]{target, "file", func(path string) (job.Source, error) {
		if path == "" {
			return nil, nil
		}
		return job.Path(path), nil
	}}
}

// Duration takes 90s or 1h30m, or a number of seconds.
func Duration(target *time.Duration) pflag.Value {
	return parsed[time.Duration]{target, "duration", aboveZero(func(text string) (time.Duration, error) {
		if seconds, err := parseNumber(text); err == nil {
			text = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
		}
		return time.ParseDuration(text)
	})}
}

func size(target *int64) parsed[int64] {
	return parsed[int64]{target, "size", aboveZero(func(text string) (int64, error) {
		bytes, err := humanize.ParseBytes(text)
		// A small bare number is as likely to mean megabytes, as it does to LIBSVM.
		if _, notBare := parseNumber(text); err != nil || bytes > math.MaxInt64 || notBare == nil && bytes < 1<<20 {
			return 0, errors.New("it must be a size with a unit, such as 512MB or 4GiB")
		}
		return int64(bytes), nil
	})}
}

// AddChoice adds a flag that takes one of some names, the default first, and completes them in a shell.
func AddChoice[T ~string](command *cobra.Command, target *T, name, usage string, choices ...T) {
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	command.Flags().Var(parsed[T]{target, "name", func(text string) (T, error) {
		if !slices.Contains(names, text) {
			return "", fmt.Errorf("choose from %s", strings.Join(names, ", "))
		}
		return T(text), nil
	}}, name, usage+": "+strings.Replace(strings.Join(names, ", "), names[0], names[0]+" (default)", 1))
	CompleteWith(command, name, names...)
}

// CompleteWith has a shell complete a flag with some names.
func CompleteWith(command *cobra.Command, flag string, names ...string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)))
}

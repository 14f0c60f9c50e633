package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"
)

// libsvmCommands returns the stand-ins for LIBSVM's programs.
func libsvmCommands() []*cobra.Command {
	return []*cobra.Command{
		libsvmCommand("svm-train", svmTrainUsage, svmTrain),
		libsvmCommand("svm-predict", svmPredictUsage, svmPredict),
		libsvmCommand("svm-scale", svmScaleUsage, svmScale),
	}
}

func libsvmCommand(name, usage string, run func(context.Context, *libsvmArguments) error) *cobra.Command {
	return &cobra.Command{
		Use:                name,
		Short:              "Stand in for LIBSVM's " + name + ", with its flags, files and defaults",
		Long:               usage,
		DisableFlagParsing: true,
		RunE: func(command *cobra.Command, words []string) error {
			if len(words) == 1 && words[0] == "--help" {
				_, err := fmt.Print(usage)
				return err
			}
			err := run(command.Context(), &libsvmArguments{words: words})
			if _, wrong := errors.AsType[usageError](err); wrong {
				fmt.Print(usage)
			}
			return err
		},
	}
}

// libsvmArguments walks a command line by LIBSVM's rules: options come first, each is known by its
// first letter, and its values are words of their own. It keeps the first fault.
type libsvmArguments struct {
	words  []string
	option string
	err    error
}

// next moves to the next option and returns its letter, or 0 after the last. The letter of an
// option that starts with two dashes is the dash.
func (a *libsvmArguments) next() byte {
	if a.err != nil || len(a.words) == 0 || len(a.words[0]) < 2 || a.words[0][0] != '-' {
		return 0
	}
	a.option, a.words = a.words[0], a.words[1:]
	// LIBSVM would take -c10 for -c, and the next word for its value.
	if len(a.option) > 2 && a.option[1] != 'w' && strings.ContainsAny(a.option[2:3], "0123456789.=") {
		a.fail("%s needs a space before its value", a.option)
	}
	return a.option[1]
}

func (a *libsvmArguments) fail(format string, arguments ...any) {
	if a.err == nil {
		a.err = usagef(format, arguments...)
	}
}

func (a *libsvmArguments) unknown() { a.fail("unknown option %s", a.option) }

func (a *libsvmArguments) text() (word string) {
	if len(a.words) == 0 {
		a.fail("%s needs a value", a.option)
		return ""
	}
	word, a.words = a.words[0], a.words[1:]
	return word
}

func (a *libsvmArguments) number() float64 {
	word := a.text()
	number, err := parseNumber(word)
	if err != nil {
		a.fail("%s takes a number, not %q", a.option, word)
	}
	return number
}

func (a *libsvmArguments) whole(low, high int) int {
	number := a.number()
	if number != math.Trunc(number) || number < float64(low) || number > float64(high) {
		a.fail("%s takes a whole number from %d to %d, not %v", a.option, low, high, number)
		return low
	}
	return int(number)
}

// common takes the options that gputrain adds to LIBSVM's.
func (a *libsvmArguments) common(j *job) {
	switch a.option {
	case "--device":
		j.options.Device = a.text()
	case "--threads":
		j.options.Threads = a.whole(0, math.MaxInt32)
		j.reading.Threads = j.options.Threads
	default:
		a.unknown()
	}
}

// files returns the words after the options.
func (a *libsvmArguments) files(names ...string) ([]string, error) {
	if a.err != nil {
		return nil, a.err
	}
	return a.words, operands(names...)(nil, a.words)
}

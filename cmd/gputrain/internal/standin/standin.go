// Package standin holds the commands that stand in for LIBSVM's programs.
package standin

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/job"
	"gputrain/internal/svmflags"
)

// Commands returns svm-train, svm-predict and svm-scale.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		command("svm-train", svmTrainUsage, svmTrain),
		command("svm-predict", svmPredictUsage, svmPredict),
		command("svm-scale", svmScaleUsage, svmScale),
	}
}

func command(name, usage string, run func(context.Context, *svmflags.Scanner) error) *cobra.Command {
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
			err := run(command.Context(), svmflags.NewScanner(words))
			if _, wrong := errors.AsType[console.UsageError](err); wrong {
				fmt.Print(usage)
			}
			return err
		},
	}
}

// takeDeviceFlag reads one of the flags that gputrain adds to LIBSVM's, and refuses any other.
func takeDeviceFlag(flags *svmflags.Scanner, j *job.Job) {
	switch flags.Flag() {
	case "--device":
		j.Options.Device = flags.Text()
	case "--threads":
		j.Options.Threads = flags.Whole(0, math.MaxInt32)
		j.Reading.Threads = j.Options.Threads
	default:
		flags.Unknown()
	}
}

// files returns the words after the flags, if they match the names.
func files(flags *svmflags.Scanner, names ...string) ([]string, error) {
	words, err := flags.Rest()
	if err != nil {
		return nil, console.UsageError{Err: err}
	}
	return words, console.Operands(names...)(nil, words)
}

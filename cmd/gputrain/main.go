// Command gputrain trains support vector machines and linear models on a GPU or the CPU, and predicts
// with them. It turns flags into calls of the library and results into reports, and holds no learning
// logic.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"gputrain/cmd/gputrain/internal/standin"
	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/flagset"
	"gputrain/internal/frontend/job"
	"gputrain/internal/svmflags"
	"gputrain/trainer"
)

// version is set by the linker.
var version string

// The exit statuses besides 0.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitStopped = 3

	exitReaderLeft = 128 + int(syscall.SIGPIPE) // what a shell shows for any program before `| head`
)

func commands() []*cobra.Command {
	return append([]*cobra.Command{
		trainCommand(),
		predictCommand(),
		cvCommand(),
		tuneCommand(),
		readCommand(),
		inspectCommand(),
		explainCommand(),
		exportCommand(),
		devicesCommand(),
		benchCommand(),
	}, standin.Commands()...)
}

func main() {
	job.PaceCollector()
	os.Exit(run(os.Args))
}

func run(arguments []string) int {
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer release()
	context.AfterFunc(ctx, release) // A second Ctrl-C ends the process at once.
	// A closed pipe becomes an error, so that the command can still finish or remove its files.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	root := &cobra.Command{
		Use:           "gputrain",
		Short:         "Train support vector machines and linear models on a GPU or the CPU",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	begun := false // Whatever fails before a command begins is wrong usage.
	root.PersistentPreRun = func(*cobra.Command, []string) { begun = true }
	root.AddCommand(commands()...)
	root.SetArgs(arguments[1:])
	if name := strings.TrimSuffix(filepath.Base(arguments[0]), ".exe"); strings.HasPrefix(name, "svm-") {
		root.SetArgs(append([]string{name}, arguments[1:]...))
	}

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if console.ReaderLeft(err) {
		return exitReaderLeft
	}
	status := exitStatus(err)
	if !begun {
		status = exitUsage
	}
	if command.DisableFlagParsing { // LIBSVM's programs have one status for every fault.
		fmt.Fprintln(os.Stderr, "ERROR:", console.Printable(svmflags.Speller(flagset.AsFlags).Error(err)))
		if status == exitUsage {
			return exitFailed
		}
		return status
	}
	fmt.Fprintln(os.Stderr, "gputrain:", console.Printable(flagset.AsFlags.Error(err)))
	if status == exitUsage {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", command.CommandPath())
	}
	return status
}

func exitStatus(err error) int {
	_, badUsage := errors.AsType[console.UsageError](err)
	_, badOption := errors.AsType[*trainer.OptionError](err)
	switch {
	case badUsage || badOption:
		return exitUsage
	case errors.Is(err, trainer.ErrStopped):
		return exitStopped
	}
	return exitFailed
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return cmp.Or(info.Main.Version, "devel")
	}
	return cmp.Or(version, "devel")
}

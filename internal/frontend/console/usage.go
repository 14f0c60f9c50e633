package console

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// UsageError is a fault in the command line.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }

func (e UsageError) Unwrap() error { return e.Err }

// Usagef returns a UsageError.
func Usagef(format string, arguments ...any) error {
	return UsageError{fmt.Errorf(format, arguments...)}
}

// Operands checks a command's arguments against their names. Those in brackets may be left out.
func Operands(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, given []string) error {
		if len(given) > len(names) || len(given) < len(names) && !strings.HasPrefix(names[len(given)], "[") {
			return Usagef("expected %s, but got %d arguments", cmp.Or(strings.Join(names, " "), "no arguments"), len(given))
		}
		return nil
	}
}

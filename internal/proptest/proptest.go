// Package proptest runs property tests on the same cases every time, so that a failure follows from a
// change. RAPID_SEED or -rapid.seed chooses other cases, and a seed of 0 draws new ones.
package proptest

import (
	"flag"
	"os"

	"pgregory.net/rapid"
)

// The defaults are set before the command line is parsed, so that it can still override them.
func init() {
	for _, setting := range []struct{ variable, flag, value string }{
		{"RAPID_SEED", "rapid.seed", "2"},
		{"RAPID_NOFAILFILE", "rapid.nofailfile", "true"},
	} {
		if os.Getenv(setting.variable) != "" {
			continue
		}
		if err := flag.Set(setting.flag, setting.value); err != nil {
			panic(err)
		}
	}
}

// Check is rapid.Check with those defaults.
func Check(t rapid.TB, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property)
}

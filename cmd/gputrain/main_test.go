package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"
)

// TestMain puts this binary on the PATH as gputrain. LIBSVM's names are left to the real programs,
// except where a test makes a link of such a name.
func TestMain(m *testing.M) {
	if strings.HasPrefix(filepath.Base(os.Args[0]), "svm-") {
		main()
	}
	testscript.Main(m, map[string]func(){"gputrain": main})
}

// TestScripts runs testdata/*.txtar. A script finds the examples under $EXAMPLES, and has the commands
// status, time-out, json and link-self besides the usual ones.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	require.NoError(t, err)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": statusCommand, "time-out": timeOutCommand, "json": jsonCommand, "link-self": linkSelfCommand,
		},
	})
}

// statusCommand is "status N PROGRAM ARGUMENTS...": it runs a program that must exit with status N.
func statusCommand(script *testscript.TestScript, _ bool, arguments []string) {
	got := "exit status 0"
	if err := script.Exec(arguments[1], arguments[2:]...); err != nil {
		got = err.Error()
	}
	if got != "exit status "+arguments[0] {
		script.Fatalf("%s, not %s", got, arguments[0])
	}
}

// timeOutCommand is "time-out PARTIAL PROGRAM ARGUMENTS...": it runs a training whose time limit is over at once,
// which must exit with status 3 and leave that file. If the machine stalls, the grace for reading and preparing the
// rows runs out too, and there is rightly no model. The training is then run again.
func timeOutCommand(script *testscript.TestScript, _ bool, arguments []string) {
	const attempts = 5
	for range attempts {
		statusCommand(script, false, append([]string{"3"}, arguments[1:]...))
		if _, err := os.Stat(script.MkAbs(arguments[0])); err == nil {
			return
		}
	}
	script.Fatalf("there is no %s", arguments[0])
}

// linkSelfCommand is "link-self NAME": it makes a link to gputrain.
func linkSelfCommand(script *testscript.TestScript, _ bool, arguments []string) {
	self, err := os.Executable()
	script.Check(err)
	script.Check(os.Symlink(self, script.MkAbs(arguments[0])))
}

// jsonCommand is "json CHECK...". Standard output must be one object, of which each check holds: KEY is
// there, KEY=TEXT has that value, and KEY:LOW:HIGH is a number in that range.
func jsonCommand(script *testscript.TestScript, _ bool, checks []string) {
	var object map[string]any
	script.Check(json.Unmarshal([]byte(script.ReadFile("stdout")), &object))
	for _, check := range checks {
		keyAndRange, text, exact := strings.Cut(check, "=")
		parts := strings.Split(keyAndRange, ":")
		value, holds := object[parts[0]]
		if exact {
			holds = holds && fmt.Sprint(value) == text
		} else if len(parts) == 3 {
			number, isNumber := value.(float64)
			low, err := strconv.ParseFloat(parts[1], 64)
			script.Check(err)
			high, err := strconv.ParseFloat(parts[2], 64)
			script.Check(err)
			holds = isNumber && low <= number && number <= high
		}
		if !holds {
			script.Fatalf("%s does not hold of %v", check, value)
		}
	}
}

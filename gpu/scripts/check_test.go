//go:build linux

// Package scripts_test runs the script check on stand-ins for the bundle's programs.
package scripts_test

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const referenceList = "case\tdata\na9a\ta9a\na9a-hard\ta9a\nletter\tletter\nfashion\tfashion\n"

// standIn is a gputrain whose bench saves a reply, and prints its arguments.
func standIn(reply string) string {
	return `case $1 in
		devices) echo 'gpu:0: Test card';;
		bench) echo "$*"; echo '` + reply + `' >"$3";;
	esac`
}

// bundle is a folder with check and stand-ins, and the path of its results.
type bundle struct{ folder, archive string }

// newBundle writes programs on which every step passes, but for the changes.
func newBundle(t *testing.T, changes map[string]string) bundle {
	defer t.Parallel() // A fork by another test, while a program is open for writing, would keep it from being run.
	check, err := os.ReadFile("check")
	require.NoError(t, err)
	files := map[string]string{
		"gputrain":          standIn(`{"status":"right","step_seconds":1,"epoch_seconds":1}`),
		"gpu.test":          "echo '--- PASS: TestOne'",
		"compute-sanitizer": `shift 6; "$@" && echo '========= ERROR SUMMARY: 0 errors'`,
		"time-startup":      "echo 'cold: 2 s'; echo 'warm: 1 s'; echo 'bare: 1 s'",
	}
	maps.Copy(files, changes)
	for name, body := range files {
		files[name] = "#!/bin/sh\n" + body + "\n"
	}
	files["check"], files["cases.tsv"], files["data/reference.tsv"] = string(check), "", referenceList

	b := bundle{t.TempDir(), filepath.Join(t.TempDir(), "results.tar.gz")}
	for _, folder := range []string{"data", "tmp"} {
		require.NoError(t, os.Mkdir(filepath.Join(b.folder, folder), 0o700))
	}
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(b.folder, name), []byte(content), 0o700))
	}
	return b
}

func (b bundle) command(flags ...string) *exec.Cmd {
	command := exec.Command("bash", append([]string{filepath.Join(b.folder, "check"), "--out", b.archive}, flags...)...)
	command.Env = append(os.Environ(), "PATH="+b.folder+":"+os.Getenv("PATH"), "PYTHON=", "TMPDIR="+filepath.Join(b.folder, "tmp"))
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return command
}

// run returns the exit status.
func (b bundle) run(t *testing.T, flags ...string) int {
	command := b.command(flags...)
	output, err := command.CombinedOutput()
	t.Logf("%s%v", output, err)
	return command.ProcessState.ExitCode()
}

// result returns a file of the archive, or nothing.
func (b bundle) result(name string) string {
	content, _ := exec.Command("tar", "-xOzf", b.archive, "gpu-check/"+name).Output()
	return string(content)
}

func TestEveryStepPasses(t *testing.T) {
	b := newBundle(t, nil)
	require.Equal(t, 0, b.run(t))
	assert.Equal(t, 14, strings.Count(b.result("summary.txt"), " passed in "))
	assert.Regexp(t, `(?s)model name.*gpu:0: Test card`, b.result("machine.log"))
	assert.Contains(t, b.result("profile.json"), "right")
	assert.NotContains(t, b.result("profile.log"), "cpu")

	require.Equal(t, 0, b.run(t, "--peer", "their-train"))
	assert.Regexp(t, `--device gpu,cpu .*--peer their-train`, b.result("reference.log"))
	assert.Equal(t, 1, b.run(t, "--out", filepath.Join(b.folder, "absent", "results.tar.gz")))
}

func TestVerdicts(t *testing.T) {
	const failed, incomplete = 1, 3
	for name, c := range map[string]struct {
		program, body, verdict string
		status                 int
	}{
		"no GPU":         {"gputrain", "echo 'no GPU: no driver'", "machine +FAILED: there is no GPU", failed},
		"no test":        {"gpu.test", "echo 'testing: warning: no tests to run'; echo PASS", "suite +FAILED: it checked nothing", failed},
		"a crash":        {"gpu.test", "echo '--- PASS: TestOne'; exit 2", "suite +FAILED", failed},
		"no sanitizing":  {"compute-sanitizer", `shift 6; "$@"`, "memcheck-svm +FAILED: it checked nothing", failed},
		"a race":         {"compute-sanitizer", "echo '========= Error: Race reported'; exit 124", "racecheck-sgd +FAILED", failed},
		"a refusal":      {"compute-sanitizer", "echo '========= Error: Device not supported'; exit 1", "memcheck-sgd +INCOMPLETE", incomplete},
		"no answer":      {"gputrain", standIn(`{}`), "answers +FAILED: it checked nothing", failed},
		"a missing file": {"gputrain", standIn(`{"status":"right","failures":["a9a"]}`), "answers +FAILED", failed},
		"no reference":   {"gputrain", standIn(`{"status":"right"},{"status":"unchecked"}`), "profile +INCOMPLETE", incomplete},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBundle(t, map[string]string{c.program: c.body})
			assert.Equal(t, c.status, b.run(t))
			assert.Regexp(t, c.verdict, b.result("summary.txt"))
		})
	}
}

func TestAWheelIsCheckedIfThereIsOne(t *testing.T) {
	for name, c := range map[string]struct {
		python, verdict string
		status          int
	}{
		"it works":    {"true", "wheel +passed", 0},
		"no packages": {"false", "wheel +INCOMPLETE: python3 lacks", 3},
		"not a zip":   {`[ "$1" = -c ]`, "wheel +FAILED", 1},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBundle(t, map[string]string{"gputrain-1-py3.whl": "", "python3": c.python})
			assert.Equal(t, c.status, b.run(t, "--wheel", filepath.Join(b.folder, "gputrain-1-py3.whl")))
			assert.Regexp(t, c.verdict, b.result("summary.txt"))
			if c.status == 0 {
				assert.Regexp(t, "--suite wheel --python python3 --cases .*reference.tsv --device gpu", b.result("wheel.log"))
			}
		})
	}
}

func TestASanitizerThatRunsOutOfTimeDoesNotPass(t *testing.T) {
	b := newBundle(t, map[string]string{"compute-sanitizer": "exec sleep 600"})
	assert.Equal(t, 3, b.run(t, "--seconds", "20"))
	assert.Regexp(t, "memcheck-svm +INCOMPLETE", b.result("summary.txt"))
}

func TestAProfileWithoutItsSetsIsIncomplete(t *testing.T) {
	b, data := newBundle(t, nil), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(data, "reference.tsv"), []byte(strings.TrimSuffix(referenceList, "fashion\tfashion\n")), 0o600))
	assert.Equal(t, 3, b.run(t, "--data", data))
	assert.Regexp(t, "commands +passed.*\nprofile +INCOMPLETE: the data sets lack", b.result("summary.txt"))
}

func TestAKilledCheckLeavesItsResultsAndNothingElse(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			b := newBundle(t, map[string]string{"time-startup": "echo $$; exec sleep 600"})
			command := b.command()
			require.NoError(t, command.Start())
			eventually := func(condition func() bool) { require.Eventually(t, condition, time.Minute, 100*time.Millisecond) }
			eventually(func() bool { return b.result("startup.log") != "" }) // The archive follows a running step.
			require.NoError(t, syscall.Kill(-command.Process.Pid, signal))
			require.Error(t, command.Wait())

			eventually(func() bool {
				left, err := os.ReadDir(filepath.Join(b.folder, "tmp"))
				return err == nil && len(left) == 0
			})
			assert.Regexp(t, "profile +passed.*\nstartup +INCOMPLETE.*\nepoch +INCOMPLETE: not run\nsteps +INCOMPLETE: not run", b.result("summary.txt"))
			step, err := strconv.Atoi(strings.TrimSpace(b.result("startup.log")))
			require.NoError(t, err)
			eventually(func() bool {
				state, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(step), "stat"))
				return errors.Is(err, os.ErrNotExist) || bytes.Contains(state, []byte(") Z "))
			})
		})
	}
}

func TestAShortenedSetIsRestoredForTheSteps(t *testing.T) {
	b := newBundle(t, map[string]string{
		"gputrain": `[ "$5" != answers ] || cat "$(dirname "$7")/fashion.train"; ` + standIn(`{"status":"right","step_seconds":1,"epoch_seconds":1}`),
	})
	pack := `cp gaps "$0"; echo '1 3:7 8' | xz >"$0/data/fashion.train.gaps.xz"`
	require.NoError(t, exec.Command("sh", "-ec", pack, b.folder).Run())
	require.Equal(t, 0, b.run(t))
	assert.Contains(t, b.result("answers.log"), "1 4:7 5:8\n")
}

func TestGapsAreRestored(t *testing.T) {
	filter := func(action, text string) string {
		command := exec.Command("./gaps", action)
		command.Stdin = strings.NewReader(text)
		output, err := command.Output()
		require.NoError(t, err)
		return string(output)
	}
	const long, short = "1 4:7 5:8 6:9\n-1\n2 1:0.50 20000000:1e-3\n", "1 3:7 8 9\n-1\n2 0.50 19999998:1e-3\n"
	assert.Equal(t, short, filter("shorten", long))
	assert.Equal(t, long, filter("restore", short))
}

//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/model"
)

// solverProgress matches the lines that give the time of a training, which come from the solver's work.
var solverProgress = regexp.MustCompile(`^this training should take|^training: .* left$`)

func TestInterruptSavesTheModelSoFar(t *testing.T) {
	folder := t.TempDir()
	data, path := filepath.Join(folder, "data"), filepath.Join(folder, "model")
	require.NoError(t, os.WriteFile(data, generate(1, 20000, 9, false), 0o666))
	command := exec.Command("gputrain", "train", "--device=cpu", "--scale=none", "--gamma=1", "--cost=1e6", data, path) // a job of minutes
	notices, err := command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	// Until the solver has begun there is no model to save, and only its progress shows that it has.
	for lines := bufio.NewScanner(notices); lines.Scan() && !solverProgress.MatchString(lines.Text()); {
	}
	require.NoError(t, command.Process.Signal(os.Interrupt))
	rest, err := io.ReadAll(notices)
	require.NoError(t, err)
	require.EqualError(t, command.Wait(), "exit status 3", "%s", rest)

	require.NoFileExists(t, path)
	partial, err := model.Load(path + ".partial")
	require.NoError(t, err)
	require.Contains(t, partial.Training.Partial, "interrupt")
}

func TestTimeLimitEndsAReadingThatIsBlocked(t *testing.T) {
	command := exec.Command("gputrain", "train", "--time-limit=1ms", "-", filepath.Join(t.TempDir(), "model"))
	silent, err := command.StdinPipe()
	require.NoError(t, err)
	defer silent.Close()
	output, err := command.CombinedOutput()
	require.EqualError(t, err, "exit status 3")
	require.Contains(t, string(output), "while reading")
}

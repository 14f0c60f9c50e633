package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// runPage runs the shell blocks of a page beside a copy of the examples, and returns what they print.
func runPage(t *testing.T, page string) string {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no shell")
	}
	text, err := os.ReadFile(filepath.Join("../..", page))
	require.NoError(t, err)
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(text, -1) {
		script.WriteString(strings.ReplaceAll(string(block[1]), "go run ./cmd/gputrain", "gputrain"))
	}
	shell := exec.CommandContext(t.Context(), "sh", "-ec", script.String())
	shell.Dir = t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(shell.Dir, "examples"), os.DirFS("../../examples")))
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func TestTheReadmeExample(t *testing.T) {
	require.Regexp(t, `accuracy: 9\d`, runPage(t, "README.md"))
}

func TestTheWalkFromATable(t *testing.T) {
	output := runPage(t, "docs/tuning.md")
	require.Regexp(t, `best of \d+ candidates: .*\ncross-validated log-loss: 0\.\d.*\n.*\ncross-validated accuracy: [89]\d`, output)
	require.Regexp(t, `id,\w+,probability_cooking,probability_juice,probability_table\n(A160\d,(cooking|juice|table)(,[-+.e\d]+){3}\n){5}$`, output)
}

package main

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/internal/peertest"
)

// On a table, gputrain and LIBSVM must both solve the problem that `gputrain train` does.
func TestBenchGivesPeersTheRowsOfATable(t *testing.T) {
	const table = "../../examples/apples.csv"
	run := func(reply any, arguments ...string) {
		output, err := exec.CommandContext(t.Context(), "gputrain", append(arguments, "--json", "--device=cpu")...).Output()
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(output, reply))
	}
	type answer struct{ Objective float64 }
	for _, flags := range [][]string{{"--task=classify"}, {"--label=weight_g", "--task=regress"}} {
		var trained answer
		run(&trained, append([]string{"train", table, filepath.Join(t.TempDir(), "model")}, flags...)...)
		var measured struct {
			Suites map[string]struct{ Cases []struct{ Results []answer } }
		}
		run(&measured, append([]string{"bench", table, "--no-peers", "--peer", peertest.Program(t, "svm-train")}, flags...)...)
		results := measured.Suites["svm"].Cases[0].Results
		require.Len(t, results, 2)
		for _, result := range results {
			require.InEpsilon(t, trained.Objective, result.Objective, 1e-4, flags)
		}
	}
}

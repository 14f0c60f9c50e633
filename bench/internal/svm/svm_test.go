package svm

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gputrain/bench/cases"
	"gputrain/bench/internal/harness"
)

func TestFlagsPoseTheSameProblem(t *testing.T) {
	for flags, want := range map[string]string{
		"-c 8 -g 0.5 -w1 5 -w-1 2": "--task=classify --kernel=rbf --tol=0.001 --gamma=0.5 --cost=8 --class-weight=-1=2 --class-weight=1=5",
		"-t 0 -e 0.01":             "--task=classify --kernel=linear --tol=0.01 --cost=1",
		"-t 1 -g 2 -r 1":           "--task=classify --kernel=poly --tol=0.001 --gamma=2 --coef0=1 --degree=3 --cost=1",
		"-s 1 -n 0.4 -t 3 -g 1":    "--task=classify --kernel=sigmoid --tol=1e-06 --gamma=1 --coef0=0 --nu=0.4",
		"-s 2 -g 1":                "--task=one-class --kernel=rbf --tol=1e-06 --gamma=1 --nu=0.5",
		"-s 3 -g 1":                "--task=regress --kernel=rbf --tol=0.001 --gamma=1 --cost=1 --epsilon=0.1",
		"-s 4 -g 1 -c 3":           "--task=regress --kernel=rbf --tol=1e-06 --gamma=1 --cost=3 --nu=0.5",
	} {
		list, err := cases.Read(strings.NewReader("case\tuse\tdata\tlibsvm_flags\na\tanswer\td\t" + flags))
		require.NoError(t, err)
		assert.Equal(t, "--scale=none "+want, strings.Join(harness.FlagsOf(list[0].Problem), " "), flags)
	}
}

func TestSpeedupIsOverTheFastestPeerWithTheAnswer(t *testing.T) {
	results := func(name string, ours, near, far Status, seconds float64) CaseResults {
		return CaseResults{cases.Case{Name: name}, []Result{
			{Contender: "ours", Status: ours, SVMRun: harness.SVMRun{TrainSeconds: seconds}},
			{Contender: "near", Peer: true, Status: near, SVMRun: harness.SVMRun{TrainSeconds: 8}},
			{Contender: "far", Peer: true, Status: far, SVMRun: harness.SVMRun{TrainSeconds: 32}},
		}}
	}
	ratios := speedups([]CaseResults{
		results("a", Right, Right, Right, 4),
		results("b", Right, Wrong, Right, 1),
		results("c", Wrong, Right, Right, 1),
		results("d", Right, Wrong, OverLimit, 1),
	})[0].Train
	assert.Equal(t, map[string]Ratio{"a": {Value: 2}, "b": {Value: 32}, "d": {Value: 8}}, ratios.ByCase)
	assert.InDelta(t, 8, ratios.Mean.Value, 1e-12)
	assert.Equal(t, Ratio{Value: 2}, ratios.Least)
}

func TestWholeCommandsAreComparedWithWholeCommands(t *testing.T) {
	findings := &Findings{Cases: []CaseResults{{cases.Case{Name: "a"}, []Result{
		{Contender: "ours", Status: Right, SVMRun: harness.SVMRun{TrainSeconds: 1, CommandSeconds: 4}},
		{Contender: "library", Peer: true, Status: Right, SVMRun: harness.SVMRun{TrainSeconds: 3}},
		{Contender: "program", Peer: true, Status: Right, SVMRun: harness.SVMRun{TrainSeconds: 20, CommandSeconds: 20}},
	}}}}
	findings.Speedups = speedups(findings.Cases)
	tables := findings.Tables()
	assert.Equal(t, []string{"1.00", "3.00×", "4.00", "5.00×"}, tables[0].Rows[0][3:7])
	for _, table := range tables {
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(table.Header))), len(table.Header), "a column is named twice")
	}
}

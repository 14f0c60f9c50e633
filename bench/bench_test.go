//go:build unix

package bench

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gputrain/bench/cases"
	"gputrain/bench/internal/svm"
	"gputrain/internal/peertest"
	"gputrain/internal/simd"
)

// script writes a stand-in for a program.
func script(t *testing.T, name, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	return path
}

// standIn is a gputrain without a GPU that always gives the same reply.
func standIn(t *testing.T, reply string) string {
	return script(t, "gputrain", `case "$*" in *=gpu*) echo no driver >&2; exit 1;; *=bsvm*) echo no nu >&2; exit 2;; esac; echo '`+reply+`'`)
}

func readCases(t *testing.T, lines string) []cases.Case {
	t.Helper()
	list, err := cases.Read(strings.NewReader("case\tuse\tdata\tlibsvm_flags\tobjective\tmetric\tvalue\n" + lines))
	require.NoError(t, err)
	return list
}

func run(t *testing.T, config Config) (*Report, *svm.Findings) {
	t.Helper()
	config.Repeats, config.PeerCacheMB = 2, 100
	if config.Limit == 0 {
		config.Limit = time.Minute
	}
	report, err := Run(t.Context(), config)
	require.NoError(t, err)
	return report, report.Suites["svm"].(*svm.Findings)
}

func TestAnswersAreJudged(t *testing.T) {
	report, findings := run(t, Config{
		Program: standIn(t, `{"objective":-100,"accuracy":0.9,"train_seconds":2,"kernel_entries":30,"floor_entries":10,"kernel_flops":50}`),
		Cases: readCases(t, ""+
			"close\t\tgauss(9,2,1)\t-g 1\t-100.009\taccuracy\t0.9019\n"+
			"objective\t\tgauss(9,2,1)\t-g 1\t-100.011\taccuracy\t0.9\n"+
			"accuracy\t\tgauss(9,2,1)\t-g 1\t-100\taccuracy\t0.9021\n"+
			"free\t\tgauss(9,2,1)\t-g 1\t\t\t\n"),
		Solvers:   []string{"smo", "platt", "bsvm"},
		PeakFlops: func(string) float64 { return 100 },
	})
	for i, want := range [][]svm.Status{
		{svm.Right, svm.Right, svm.Unsupported},
		{svm.Wrong, svm.Wrong, svm.Unsupported},
		{svm.Wrong, svm.Wrong, svm.Unsupported},
		{svm.Unchecked, svm.Right, svm.Unsupported},
	} {
		for k, result := range findings.Cases[i].Results {
			assert.Equal(t, want[k], result.Status, "%s %s", findings.Cases[i].Name, result.Contender)
		}
	}
	assert.Len(t, report.Faults(), 4)
	assert.Contains(t, report.Notes[0], "no driver")
	first := findings.Cases[0].Results[0]
	assert.Equal(t, [2]float64{3, 0.25}, [2]float64{first.OverFloor, first.PeakShare})
	assert.Greater(t, first.PeakBytes, int64(100e3))
}

func TestEachInstructionSetIsAContender(t *testing.T) {
	_, findings := run(t, Config{
		Program: script(t, "gputrain", `echo '{"objective":-100,"train_seconds":'${#GPUTRAIN_SIMD}'}'`),
		Cases:   readCases(t, "a\t\tgauss(9,2,1)\t-g 1\t-100\t\t\n"),
		Devices: []string{"cpu"},
		Levels:  []string{string(simd.Best()), "portable"},
	})
	for i, level := range []simd.Level{simd.Best(), simd.Portable} {
		result := findings.Cases[0].Results[i]
		assert.Equal(t, "gputrain cpu "+string(level), result.Contender)
		assert.EqualValues(t, len(level), result.TrainSeconds)
	}
	assert.ErrorContains(t, Validate(Config{Limit: 1, Repeats: 1, PeerCacheMB: 1, Levels: []string{"mmx"}}), `not "mmx"`)
}

func TestPeersThatStallOrFail(t *testing.T) {
	report, findings := run(t, Config{
		Program: standIn(t, `{"objective":-100,"train_seconds":0.25}`),
		Cases:   readCases(t, "a\t\tgauss(9,2,1)\t-g 1\t-100\t\t\n"),
		Peers: []string{
			"slow=" + script(t, "train", "sleep 600; true"),
			"crash=" + script(t, "train", "echo out of memory >&2; exit 1"),
			"silent=" + script(t, "train", "true"),
		},
		Python: script(t, "python", "echo No module named sklearnex >&2; exit 1"),
		Limit:  2 * time.Second,
	})
	assert.Equal(t, svm.Ratio{Value: 8, AtLeast: true}, findings.Speedups[0].Train.Mean)
	assert.Empty(t, report.Faults())

	for _, want := range []string{"over 2.00*", "over 8.00×", "a, crash: out of memory", "a, silent: it wrote no model", "No module named"} {
		assert.Contains(t, report.String(), want)
	}
	_, err := json.Marshal(report)
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, report.WriteChart(&text))
	require.NoError(t, xml.Unmarshal([]byte(text.String()), new(struct{})))
	assert.Contains(t, text.String(), "gputrain cpu")
}

func TestOneDALKeepsItsFastestRightForm(t *testing.T) {
	python := script(t, "python", `case "$2" in
		*'"version"'*) echo '"1.0"';;
		*'"convert"'*) echo '["slow", "stalls", "fast", "wrong"]';;
		*'"slow"'*) echo '{"train_seconds": 5, "objective": -100}';;
		*'"stalls"'*'"limit":5,'*) echo 'Timeout (0:00:05)!' >&2; exit 1;;
		*'"fast"'*) echo '{"train_seconds": 3, "objective": -100}';;
		*'"wrong"'*) echo '{"train_seconds": 1, "objective": -90}';;
		*) echo '{"train_seconds": 2, "objective": -100}';;
	esac`)
	_, findings := run(t, Config{
		Program: standIn(t, `{}`), Python: python,
		Cases: readCases(t, "a\t\tgauss(9,2,1)\t-g 1\t-100\t\t\n"),
	})
	peer := findings.Cases[0].Results[1]
	assert.Equal(t, []any{svm.Right, "fast", 3.0}, []any{peer.Status, peer.Detail, peer.TrainSeconds})
}

// Two rows at x = ±1 have, under a linear kernel, α = ½ each and a dual of −½. A third class at x = 3
// adds the pairs' −½ and −⅛.
func TestLIBSVMIsReadAndScored(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "line.train"), []byte("1 1:-1\n2 1:1\n3 1:3\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "line.test"), []byte("1 1:-2\n2 1:1\n3 1:4\n1 1:4\n"), 0o600))
	_, findings := run(t, Config{
		Program: standIn(t, `{}`), Peers: []string{peertest.Program(t, "svm-train")}, DataDir: dir,
		Cases: readCases(t, "line\t\tline\t-t 0 -c 10\t-1.125\taccuracy\t0.75\n"),
	})
	peer := findings.Cases[0].Results[1]
	require.Equal(t, svm.Right, peer.Status, peer.Detail)
	assert.Equal(t, []any{-1.125, 0.75, 3}, []any{*peer.Objective, *peer.Accuracy, peer.SupportVectors})
}

func TestInterruptKeepsFinishedCases(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	report, err := Run(ctx, Config{
		Program: standIn(t, `{}`), Limit: time.Minute, Repeats: 1, PeerCacheMB: 1,
		Cases: readCases(t, "a\t\tgauss(9,2,1)\t-g 1\t\t\t\nb\t\tgauss(8,2,1)\t-g 1\t\t\t\n"),
		Progress: func(line string) {
			if strings.Contains(line, "gauss(8") {
				cancel()
			}
		},
	})
	require.ErrorIs(t, err, context.Canceled)
	assert.Len(t, report.Suites["svm"].(*svm.Findings).Cases, 1)
}

func TestTablesAreComparedWithThePeer(t *testing.T) {
	dir := t.TempDir()
	list := "name\tmetric\tlabel\nrents\trmse\tprice\nloans\tlog-loss\tpaid\nshifted(9,20,1)\taccuracy\nunwanted\trmse\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tables.tsv"), []byte(list), 0o600))
	report, err := Run(t.Context(), Config{
		Suites: []string{"tables"}, DataDir: dir, Only: []string{"rents", "loans", "shifted"},
		Devices: []string{"cpu"}, Limit: time.Minute, Repeats: 1, PeerCacheMB: 1,
		Program: script(t, "gputrain", `echo '{"rmse": 3, "log_loss": 5, "accuracy": 0.75, "kernel": "laplacian", "scale": "learned"}'`),
		Python: script(t, "python", `case "$2" in
			*'"version"'*) echo '"1.0"';;
			*'"search"'*'"paid"'*) echo 'Timeout (0:01:00)!' >&2; exit 1;;
			*'"search"'*'"price"'*) echo '{"error": 3.5, "seconds": 1e-9}';;
			*) echo '{"error": 4, "seconds": 100}';;
		esac`),
	})
	require.NoError(t, err)
	assert.Empty(t, report.Faults())
	for _, want := range []string{"laplacian learned", "over 60.0", " 0.25 ", "on 2 of 3, and a tenth higher on 1.", "search on 2 of 3."} {
		assert.Contains(t, report.String(), want)
	}
}

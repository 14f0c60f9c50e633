//go:build unix

package read

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gputrain/bench/internal/harness"
	"gputrain/dataset"
	"gputrain/dataset/formats"
)

func TestEveryKindOfFileHoldsTheRows(t *testing.T) {
	rows := newRun()
	for _, kind := range fileKinds() {
		write, _, err := kind.prepare(t.Context(), rows)
		if errors.Is(err, exec.ErrNotFound) {
			continue
		}
		require.NoError(t, err)
		file, err := os.Create(filepath.Join(t.TempDir(), "rows"))
		require.NoError(t, err)
		require.NoError(t, errors.Join(write(file, 2), file.Close()))

		d, err := formats.Read(t.Context(), file.Name(), dataset.Options{Unlabelled: kind.extension == "npy"})
		require.NoError(t, err, kind.name)
		require.Equal(t, 2*runRows, d.Rows(), kind.name)
		_, last := d.X.Row(d.Rows()-1, new([]float64))
		require.Equal(t, rows[runRows-1], last[len(last)-runFeatures:], kind.name)
	}
}

func TestAWrongReadingIsAFault(t *testing.T) {
	program := filepath.Join(t.TempDir(), "gputrain")
	require.NoError(t, os.WriteFile(program, []byte("#!/bin/sh\n"+`echo '{"rows":7,"features":50,"read_seconds":2}'`), 0o700))
	env := &harness.Env{Config: harness.Config{Program: program, Repeats: 1, Limit: time.Minute}}
	right := Result{Rows: 7}
	require.NoError(t, timeReading(t.Context(), env, "rows.csv", &right))
	require.Equal(t, 2.0, right.Seconds)
	require.ErrorContains(t, timeReading(t.Context(), env, "rows.csv", &Result{Rows: 8}), "7 rows")
}

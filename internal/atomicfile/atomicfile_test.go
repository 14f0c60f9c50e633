package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func text(content string, then error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return errors.Join(err, then)
	}
}

func requireContent(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, want, string(got))
}

func TestFailureLeavesTheEarlierFileAndNothingElse(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "file")
	require.NoError(t, Check(path))
	require.NoError(t, Write(path, text("first", nil)))
	require.ErrorIs(t, Write(path, text("second", io.ErrClosedPipe)), io.ErrClosedPipe)
	requireContent(t, path, "first")
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Len(t, entries, 1)
}

func TestLinksAndPermissionsSurvive(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs links and permission bits")
	}
	path, link := filepath.Join(t.TempDir(), "file"), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.WriteFile(path, []byte("first"), 0o600))
	require.NoError(t, os.Symlink(path, link))
	require.NoError(t, Write(link, text("second", nil)))
	requireContent(t, path, "second")
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode().Perm())
}

func TestCheckNamesThePath(t *testing.T) {
	folder := t.TempDir()
	require.ErrorContains(t, Check(folder), "is a directory")
	missing := filepath.Join(folder, "absent", "file")
	require.ErrorContains(t, Check(missing), "cannot write "+missing)
}

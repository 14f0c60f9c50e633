package atomicfile

import (
	"errors"
	"fmt"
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

func TestFilesChangeTogetherOrNotAtAll(t *testing.T) {
	folder := t.TempDir()
	old, fresh, last := filepath.Join(folder, "old"), filepath.Join(folder, "fresh"), filepath.Join(folder, "last")
	require.NoError(t, Write(old, text("first", nil)))
	files := func(lastFault error) []File {
		return []File{{old, text("second", nil)}, {fresh, text("second", nil)}, {last, text("second", lastFault)}}
	}
	requireFolder := func(entries int, content string) {
		t.Helper()
		requireContent(t, old, content)
		got, err := os.ReadDir(folder)
		require.NoError(t, err)
		require.Len(t, got, entries)
	}
	agree := func() error { return nil }

	require.ErrorIs(t, WriteAll(files(io.ErrShortWrite), agree), io.ErrShortWrite)
	requireFolder(1, "first")
	require.ErrorIs(t, WriteAll(files(nil), func() error { return io.ErrShortWrite }), io.ErrShortWrite)
	requireFolder(1, "first")
	// A folder in its place makes the last rename fail, after the others are done.
	require.Error(t, WriteAll(files(nil), func() error { return os.Mkdir(last, 0o777) }))
	require.NoError(t, os.Remove(last))
	requireFolder(1, "first")
	require.NoError(t, WriteAll(files(nil), agree))
	requireFolder(3, "second")
}

func TestDanglingLinksAreWrittenThrough(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs links")
	}
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll("deep/er", 0o777))
	for link, target := range map[string]string{
		"short": "deep/er", "first": "short/second", "deep/er/second": "../file", "loop": "loop", "lost": "absent/file",
	} {
		require.NoError(t, os.Symlink(target, link))
	}
	require.NoError(t, Write("first", text("through", nil)))
	requireContent(t, "deep/file", "through")
	require.ErrorContains(t, Write("loop", text("", nil)), "loop")
	require.ErrorContains(t, Check("lost"), "cannot write lost")
}

func TestAnOpenFileIsAddedTo(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs /dev/fd")
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	require.NoError(t, text("first ", nil)(log))
	require.NoError(t, Write(fmt.Sprint("/dev/fd/", log.Fd()), text("second", nil)))
	requireContent(t, log.Name(), "first second")
}

// Package peertest finds the outside programs that tests take independent answers from.
package peertest

import (
	"os"
	"os/exec"
	"testing"
)

// Program returns the path of a peer such as svm-train. Where it is missing the test is skipped, or
// fails if REQUIRE_PEERS is 1.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("REQUIRE_PEERS") == "1" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}

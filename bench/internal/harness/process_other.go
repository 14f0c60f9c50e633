//go:build !unix

package harness

import (
	"os"
	"os/exec"
)

func stopWithChildren(*exec.Cmd) {}

func peakBytes(*os.ProcessState) int64 { return 0 }

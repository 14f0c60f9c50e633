//go:build !gpu

package gpu_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// An image from nvidia/cuda inherits NVIDIA_REQUIRE_CUDA, which refuses drivers that gputrain works with.
func TestImageAsksForADriverOfNoParticularVersion(t *testing.T) {
	content, err := os.ReadFile("../Dockerfile.cuda")
	require.NoError(t, err)
	stages := strings.Split(string(content), "\nFROM ")
	last := stages[len(stages)-1]
	require.NotContains(t, last, "nvidia/cuda")
	require.Contains(t, last, "NVIDIA_DRIVER_CAPABILITIES=compute")
}

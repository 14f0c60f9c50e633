package cpu_test

import (
	"testing"

	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
)

func TestConformance(t *testing.T) {
	for _, level := range simd.Levels() {
		t.Run(string(level), func(t *testing.T) { backendtest.Run(t, cpu.NewAt(parallel.NewPool(3), level)) })
	}
}

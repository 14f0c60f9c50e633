package main

import (
	"runtime"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"gputrain/gpu"
	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/report"
	"gputrain/internal/simd"
)

func devicesCommand() *cobra.Command {
	var c console.Console
	command := &cobra.Command{
		Use:   "devices",
		Short: "List the devices, or say why there is no GPU",
		Args:  console.Operands(),
		RunE:  func(*cobra.Command, []string) error { return c.Print(devicesReport()) },
	}
	c.AddFlags(command)
	return command
}

func devicesReport() *report.Report {
	r, threads, instructions := &report.Report{}, runtime.GOMAXPROCS(0), simd.Best()
	r.Set("cpu", map[string]any{"threads": threads, "instructions": instructions})
	r.Linef("cpu: %d threads, %s", threads, instructions)
	gpus, err := gpu.Devices()
	r.Set("gpus", append([]gpu.Info{}, gpus...))
	if err != nil {
		r.Set("no_gpu_reason", err.Error())
		r.Linef("no GPU: %v", err)
	}
	for _, g := range gpus {
		r.Linef("gpu:%d: %s, %s, %d multiprocessors, compute capability %s, driver for CUDA %s, cuBLAS %s, NVRTC %s",
			g.Index, g.Name, humanize.IBytes(uint64(g.Memory)), g.Multiprocessors, g.Capability, g.Driver, g.CUBLAS, g.NVRTC)
	}
	return r
}

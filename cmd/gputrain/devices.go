package main

import (
	"runtime"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"gputrain/gpu"
	"gputrain/internal/simd"
)

func devicesCommand() *cobra.Command {
	var c console
	command := &cobra.Command{
		Use:   "devices",
		Short: "List the devices, or say why there is no GPU",
		Args:  operands(),
		RunE:  func(*cobra.Command, []string) error { return c.print(devicesReport()) },
	}
	c.addFlags(command)
	return command
}

func devicesReport() *report {
	r, threads, instructions := &report{}, runtime.GOMAXPROCS(0), simd.Best()
	r.set("cpu", map[string]any{"threads": threads, "instructions": instructions})
	r.linef("cpu: %d threads, %s", threads, instructions)
	gpus, err := gpu.Devices()
	r.set("gpus", append([]gpu.Info{}, gpus...))
	if err != nil {
		r.set("no_gpu_reason", err.Error())
		r.linef("no GPU: %v", err)
	}
	for _, g := range gpus {
		r.linef("gpu:%d: %s, %s, %d multiprocessors, compute capability %s, driver for CUDA %s, cuBLAS %s, NVRTC %s",
			g.Index, g.Name, humanize.IBytes(uint64(g.Memory)), g.Multiprocessors, g.Capability, g.Driver, g.CUBLAS, g.NVRTC)
	}
	return r
}

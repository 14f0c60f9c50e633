package gpu_test

import (
	"context"
	"fmt"

	"gputrain/gpu"
)

func ExampleOpen() {
	device, err := gpu.Open(context.Background(), 0)
	if err != nil {
		fmt.Println("staying on the CPU:", err)
		return
	}
	defer device.Close()
	fmt.Println("using", device.Name())
}

func ExampleDevices() {
	infos, err := gpu.Devices()
	if err != nil {
		fmt.Println("no GPU:", err)
	}
	for _, info := range infos {
		fmt.Printf("gpu:%d is %s, with %d MiB\n", info.Index, info.Name, info.Memory>>20)
	}
}

//go:build gpu

package gpu_test

import (
	"context"
	"fmt"
	"log"

	"gputrain/dataset"
	"gputrain/gpu"
	"gputrain/matrix"
	"gputrain/trainer"
)

// Several trainings can share one open device.
func ExampleOpen() {
	ctx := context.Background()
	device, err := gpu.Open(ctx, 0)
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()

	rows, err := matrix.FromValues(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1})
	if err != nil {
		log.Fatal(err)
	}
	exclusiveOr, err := dataset.New(rows, dataset.Numbers([]float64{0, 1, 1, 0}))
	if err != nil {
		log.Fatal(err)
	}
	result, err := trainer.Train(ctx, exclusiveOr, trainer.Options{Backend: device, Task: dataset.Classify})
	if err != nil {
		log.Fatal(err)
	}
	predictions, err := result.Model.Predict(ctx, exclusiveOr)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("trained on", result.Device)
	fmt.Println("classes:", predictions.Classes)
	// Output:
	// trained on gpu:0
	// classes: [0 1 1 0]
}

func ExampleDevices() {
	infos, err := gpu.Devices()
	if err != nil {
		fmt.Println("no GPU:", err)
		return
	}
	first := infos[0]
	fmt.Printf("gpu:%d has at least 1 GiB: %t\n", first.Index, first.Memory >= 1<<30)
	// Output: gpu:0 has at least 1 GiB: true
}

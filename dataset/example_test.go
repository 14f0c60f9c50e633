package dataset_test

import (
	"fmt"

	"gorgonia.org/tensor"

	"gputrain/dataset"
)

func ExampleFromTensor() {
	x := tensor.New(tensor.WithShape(3, 2), tensor.WithBacking([]float32{1, 2, 3, 4, 5, 6}))
	d, err := dataset.FromTensor(x, dataset.Words([]string{"oak", "elm", "oak"}))
	if err != nil {
		panic(err)
	}
	fmt.Println(d.Describe()[0], d.X.At(2, 0), d.Labels.Text(1))
	// Output: 3 rows, 2 features 5 elm
}

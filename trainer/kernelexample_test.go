package trainer_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"gorgonia.org/gorgonia"

	"gputrain/dataset"
	"gputrain/graph"
	"gputrain/model"
	"gputrain/trainer"
)

// A kernel of one's own is a Gorgonia graph of x·z, ‖x‖² and ‖z‖². This is the Cauchy kernel, 1 / (1 + ‖x − z‖²).
func ExampleOptions_ownKernel() {
	cauchy := func(product, squaredNormX, squaredNormZ *gorgonia.Node) (*gorgonia.Node, error) {
		must := gorgonia.Must
		norms := must(gorgonia.Add(squaredNormX, squaredNormZ))
		squaredDistance := must(gorgonia.Sub(norms, must(gorgonia.Mul(graph.Number(2), product))))
		return gorgonia.Inverse(must(gorgonia.Add(graph.Number(1), squaredDistance)))
	}
	xor, err := dataset.FromRows([][]float64{{0, 0}, {0, 1}, {1, 0}, {1, 1}}, dataset.Numbers([]float64{0, 1, 1, 0}))
	if err != nil {
		log.Fatal(err)
	}
	result, err := trainer.Train(context.Background(), xor, trainer.Options{OwnKernel: cauchy})
	if err != nil {
		log.Fatal(err)
	}

	// The saved model holds the kernel, so a program that reads it needs no graph.
	var file bytes.Buffer
	if err := result.Model.Write(&file); err != nil {
		log.Fatal(err)
	}
	saved, err := model.Read(&file)
	if err != nil {
		log.Fatal(err)
	}
	predictions, err := saved.Predict(context.Background(), xor)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(predictions.Classes)
	// Output: [0 1 1 0]
}

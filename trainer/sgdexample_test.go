package trainer_test

import (
	"context"
	"fmt"
	"log"

	"gorgonia.org/gorgonia"

	"gputrain/dataset"
	"gputrain/graph"
	"gputrain/trainer"
)

// A loss of one's own is a Gorgonia graph. This one, exp(s) − y·s, fits the logarithm of a mean count.
func ExampleDescent() {
	poisson := graph.Loss{Name: "poisson", Term: graph.Term(func(score, count, _ *gorgonia.Node) *gorgonia.Node {
		return gorgonia.Must(gorgonia.Sub(gorgonia.Must(gorgonia.Exp(score)), gorgonia.Must(gorgonia.Mul(count, score))))
	})}
	data, err := dataset.FromRows([][]float64{{0}, {0}, {1}, {1}}, dataset.Numbers([]float64{0, 2, 3, 5}))
	if err != nil {
		log.Fatal(err)
	}
	result, err := trainer.Train(context.Background(), data, trainer.Options{
		Solver: "gd", Task: dataset.Regress, Descent: trainer.Descent{OwnLoss: &poisson, Penalty: "none"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("weight %.2f, which is ln 4\n", result.Model.Weights.At(0, 0))
	// Output: weight 1.39, which is ln 4
}

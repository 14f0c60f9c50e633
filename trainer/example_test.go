package trainer_test

import (
	"context"
	"fmt"
	"log"

	"gputrain/dataset"
	"gputrain/dataset/libsvm"
	"gputrain/model"
	"gputrain/trainer"
)

func ExampleTrain() {
	ctx := context.Background()
	data, err := libsvm.ReadFile(ctx, "../examples/rings.train", dataset.Options{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := trainer.Train(ctx, data, trainer.Options{Cost: 10})
	if err != nil {
		log.Fatal(err)
	}

	test, err := libsvm.ReadFile(ctx, "../examples/rings.test", dataset.Options{})
	if err != nil {
		log.Fatal(err)
	}
	predictions, err := result.Model.Predict(ctx, test)
	if err != nil {
		log.Fatal(err)
	}
	evaluation := model.NewEvaluation(result.Model.Classes)
	if err := evaluation.Add(predictions, test.Labels); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s, accuracy %.2f\n", result.Model.Formulation, evaluation.Accuracy())
	// Output: c-svc, accuracy 0.98
}

func ExampleTrain_regression() {
	data, err := dataset.FromRows([][]float64{{0}, {1}, {2}, {3}}, dataset.Numbers([]float64{0.5, 2.5, 4.5, 6.5}))
	if err != nil {
		log.Fatal(err)
	}
	result, err := trainer.Train(context.Background(), data, trainer.Options{Kernel: "linear", Cost: 100, Epsilon: new(0.0)})
	if err != nil {
		log.Fatal(err)
	}
	rows, err := dataset.FromRows([][]float64{{10}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	predictions, err := result.Model.Predict(context.Background(), rows)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", predictions.Values[0])
	// Output: 20.5
}

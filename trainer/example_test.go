package trainer_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"gputrain/dataset"
	"gputrain/dataset/formats"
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

func ExampleTrain_categories() {
	ctx := context.Background()
	data, err := dataset.FromRows([][]float64{{150, 0}, {170, 1}, {160, 0}, {155, 1}},
		dataset.Words([]string{"table", "juice", "table", "juice"}))
	if err != nil {
		log.Fatal(err)
	}
	data.Schema = &dataset.Schema{Named: true, Columns: []dataset.Column{
		{Name: "weight", Role: dataset.Numeric},
		{Name: "variety", Role: dataset.Categorical, Categories: []string{"Cox", "Gala"}},
	}}
	result, err := trainer.Train(ctx, data, trainer.Options{})
	if err != nil {
		log.Fatal(err)
	}
	m := result.Model
	rowPredictor, err := m.NewRowPredictor(ctx)
	if err != nil {
		log.Fatal(err)
	}
	prediction, err := rowPredictor.Predict(nil, []float64{math.NaN(), m.Transform.Category(1, "Gala")})
	fmt.Println(m.Classes.Names[prediction.Class], err)
	// Output: juice <nil>
}

func ExampleTrainStream() {
	file := trainer.File{Open: func(ctx context.Context, chunkBytes int) (dataset.Stream, error) {
		return formats.Open(ctx, "../examples/apples.csv", dataset.Options{ChunkBytes: chunkBytes})
	}}
	result, err := trainer.TrainStream(context.Background(), file, trainer.Options{Solver: "sgd", Memory: 512 << 20})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Model.Training.Rows, result.Model.Classes.Names)
	// Output: 600 [cooking juice table]
}

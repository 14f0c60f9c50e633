package model_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"gputrain/dataset"
	"gputrain/model"
)

func ExampleLoad() {
	m, err := model.Load("testdata/v1-c-svc.model")
	if err != nil {
		log.Fatal(err)
	}
	rows, err := dataset.FromRows([][]float64{{0, 0.1, 480}, {0, 2.9, 510}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	predictions, err := m.Predict(context.Background(), rows)
	if err != nil {
		log.Fatal(err)
	}
	for _, class := range predictions.Classes {
		fmt.Println(m.Classes.Names[class])
	}
	// Output:
	// inner
	// outer
}

// Read takes LIBSVM's models too. This one is 2·x₁ + 0.5.
func ExampleModel_NewPredictor() {
	m, err := model.Read(strings.NewReader("svm_type epsilon_svr\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho -0.5\nSV\n2 1:1\n"))
	if err != nil {
		log.Fatal(err)
	}
	predictor, err := m.NewPredictor(context.Background(), model.PredictOptions{Threads: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer predictor.Close()
	rows, err := dataset.FromRows([][]float64{{0, 1}, {0, 3}}, nil) // A feature's number is its column.
	if err != nil {
		log.Fatal(err)
	}
	predictions, err := predictor.Predict(context.Background(), rows)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(predictions.Values)
	// Output: [2.5 6.5]
}

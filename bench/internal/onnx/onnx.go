// Package onnx is the suite that times a model's ONNX export under onnxruntime, beside skl2onnx's export
// of the same SVM.
package onnx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
	"gputrain/dataset"
	"gputrain/internal/atomicfile"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/model"
	"gputrain/model/onnx"
)

const (
	mostRows  = 5000
	mostCells = 1 << 26 // of the rows, and of the vectors, both of which the peer takes as dense arrays

	leastAgreement = 0.999
	mostScoreError = 1e-4
)

// Findings are the suite's results.
type Findings struct {
	Results []Result `json:"cases"`
	harness.Failures
}

// Result is one case's two exports.
type Result struct {
	Case      string `json:"case"`
	Rows      int    `json:"rows"`
	Precision string `json:"precision"`
	Ours      Export `json:"gputrain"`
	Peer      Export `json:"skl2onnx"`
	// ScoreError is the largest difference of our export's scores from predict's, over their scale: their
	// deviation, or the margin of 1 if that is more.
	ScoreError float64 `json:"score_error"`
}

// Export is one file under onnxruntime.
type Export struct {
	Seconds    float64 `json:"seconds"`
	RowSeconds float64 `json:"one_row_seconds"`
	Agreement  float64 `json:"agreement"` // the share of rows that have predict's label
}

// Run runs the suite on the cases that classify.
func Run(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	findings := &Findings{}
	if !peer.FindONNXRuntime(ctx, env) {
		findings.Failf("the suite onnx needs a Python with onnxruntime and skl2onnx")
		return findings, nil
	}
	return findings, env.EachTrial(ctx, &findings.Failures, func(t *harness.Trial) error {
		if t.Problem.Formulation.Task() != dataset.Classify {
			return nil
		}
		env.Logf("%s: ONNX", t.Name)
		return findings.measure(ctx, env, t)
	})
}

func (f *Findings) measure(ctx context.Context, env *harness.Env, t *harness.Trial) error {
	training, err := env.Load(ctx, t.Train)
	if err != nil {
		return err
	}
	trained, err := env.Train(ctx, training, t.Problem, nil)
	if err != nil {
		return err
	}
	m := trained.Model
	if m.SupportVectors()*m.Vectors.Columns() > mostCells {
		env.Notef("%s was not measured: it is too wide for skl2onnx.", t.Name)
		return nil
	}
	file, err := onnx.Export(ctx, m)
	if err != nil {
		return err
	}
	asked := peer.ONNXRequest{
		ONNX: filepath.Join(t.Dir, "model.onnx"), LIBSVM: filepath.Join(t.Dir, "model.libsvm"),
		Test: cmp.Or(t.Test, t.Train), Rows: min(mostRows, mostCells/m.Vectors.Columns()),
	}
	if err := errors.Join(atomicfile.Write(asked.ONNX, file.Write), atomicfile.Write(asked.LIBSVM, m.WriteLIBSVM)); err != nil {
		return err
	}
	wanted, err := predict(ctx, env, m, asked)
	if err != nil {
		return err
	}
	ours, theirs, err := peer.RunONNX(ctx, env, asked)
	if err != nil {
		return err
	}
	r := Result{Case: t.Name, Rows: wanted.Rows(), Precision: file.Precision, Ours: compare(ours, m, wanted), Peer: compare(theirs, m, wanted)}
	r.ScoreError = floats.Distance(ours.Scores, wanted.Scores, math.Inf(1)) / max(1, stat.StdDev(wanted.Scores, nil))
	f.Results = append(f.Results, r)
	if r.Ours.Agreement < leastAgreement || !(r.ScoreError <= mostScoreError) {
		return errors.New("the export does not give predict's answers")
	}
	return nil
}

func predict(ctx context.Context, env *harness.Env, m *model.Model, asked peer.ONNXRequest) (*model.Predictions, error) {
	test, err := env.Load(ctx, asked.Test)
	if err != nil {
		return nil, err
	}
	predictor, err := m.NewPredictor(ctx, model.PredictOptions{Threads: env.Threads, Scores: true})
	if err != nil {
		return nil, err
	}
	predictions, err := predictor.Predict(ctx, test.Take(buffer.Sequence(min(test.Rows(), asked.Rows))))
	return predictions, errors.Join(err, predictor.Close())
}

func compare(run peer.ONNXRun, m *model.Model, wanted *model.Predictions) Export {
	same := 0
	for row, class := range wanted.Classes {
		same += branchless.Count(run.Labels[row] == m.Classes.Values[class])
	}
	return Export{Seconds: run.Seconds, RowSeconds: run.RowSeconds, Agreement: float64(same) / float64(wanted.Rows())}
}

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	table := harness.Table{
		Title: "Under onnxruntime, beside skl2onnx's export of the same SVM", Labels: 2,
		Header: []string{
			"case", "precision", "rows", "seconds", "skl2onnx", "speed-up", "one row ms", "skl2onnx", "same labels", "skl2onnx", "score error",
		},
	}
	percent := func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }
	for _, r := range f.Results {
		table.Add(r.Case, r.Precision, strconv.Itoa(r.Rows),
			harness.Figure(r.Ours.Seconds), harness.Figure(r.Peer.Seconds), harness.Quotient(r.Peer.Seconds, r.Ours.Seconds),
			harness.Figure(1e3*r.Ours.RowSeconds), harness.Figure(1e3*r.Peer.RowSeconds),
			percent(r.Ours.Agreement), percent(r.Peer.Agreement), fmt.Sprintf("%.1e", r.ScoreError))
	}
	return []harness.Table{table}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"gputrain/dataset"
	"gputrain/model"
	"gputrain/trainer"
)

func predictCommand() *cobra.Command {
	var p prediction
	command := &cobra.Command{
		Use:   "predict [flags] DATA MODEL [OUTPUT]",
		Short: "Predict each row of a file, and score the predictions if it has labels",
		Long: "Predict each row of DATA, one a line, and score the predictions if DATA has labels.\n" +
			"Without OUTPUT the predictions go to standard output, and the scores to standard error.",
		Example: "  gputrain predict test.txt model predictions.txt\n  gputrain predict --probability --id-column id new.csv model",
		Args:    operands("DATA", "MODEL", "[OUTPUT]"),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := p.settle(); err != nil {
				return err
			}
			return p.predict(command.Context(), paths[0], paths[1], append(paths, "")[2])
		},
	}
	command.Flags().BoolVar(&p.wanted.Probabilities, "probability", false, "add a column with the probability of each class")
	command.Flags().BoolVar(&p.wanted.Scores, "decision-values", false, "add a column for each decision value")
	command.Flags().StringVar(&p.reading.ID, "id-column", "", "a `column` of a table to copy in front of each prediction")
	p.addCommonFlags(command)
	return command
}

// prediction is one pass of a model over a file.
type prediction struct {
	job
	model  *model.Model
	wanted model.PredictOptions

	choice     *trainer.Choice
	predictor  *model.Predictor
	evaluation *model.Evaluation // of the rows that have labels
	unseen     dataset.Unseen
	rows       int
	outliers   int
	elapsed    time.Duration // in predicting alone
}

func (p *prediction) predict(ctx context.Context, dataPath, modelPath, outputPath string) (err error) {
	switch columns := p.wanted.Probabilities || p.wanted.Scores || p.reading.ID != ""; {
	case p.json && isStandardOutput(outputPath), p.json && outputPath == "" && columns:
		return usagef("--json takes standard output for itself: give a file as OUTPUT for the predictions")
	case outputPath == "" && !p.json:
		outputPath = "-"
	}
	if err := checkOutput(outputPath, dataPath, modelPath, p.reading.LabelFile); err != nil {
		return err
	}
	if p.model, err = p.loadModel(modelPath); err != nil {
		return err
	}
	if p.wanted.Probabilities && !p.model.HasProbabilities() {
		return usagef("%s gives no class probabilities: train a classifier with --probability", modelPath)
	}
	if p.options.TimeLimit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, p.options.TimeLimit, trainer.ErrTimeLimit)
		defer cancel()
	}
	if outputPath == "" {
		err = p.run(ctx, dataPath, nil)
	} else {
		err = writeOutput(outputPath, func(w io.Writer) error {
			return p.run(ctx, dataPath, newRowWriter(w, outputPath, p.model).write)
		})
	}
	if err != nil {
		return err
	}
	r := p.report()
	if isStandardOutput(outputPath) {
		p.notices(r.lines)
		return nil
	}
	return p.print(r)
}

// run predicts a file chunk by chunk. It hands write, unless that is nil, each batch with its ids.
func (p *prediction) run(ctx context.Context, path string, write func(batch *model.Predictions, ids []string) error) error {
	p.reading.Predicting, p.reading.Like = true, p.model.Transform.Schema()
	if p.options.Memory > 0 {
		const growth = 16 // from a chunk's text to its rows, transformed and packed
		p.reading.ChunkBytes = int(min(dataset.DefaultChunkBytes, 1+p.options.Memory/growth))
	}
	p.evaluation = model.NewEvaluation(p.model.Classes)
	err := p.eachChunk(ctx, path, func(chunk *dataset.Dataset) error {
		if p.predictor == nil {
			if err := p.open(ctx, path, chunk); err != nil {
				return err
			}
		}
		started := time.Now()
		return p.predictor.Each(ctx, chunk, func(first int, batch *model.Predictions) error {
			p.elapsed += time.Since(started)
			defer func() { started = time.Now() }()
			if err := p.count(chunk, first, batch); err != nil || write == nil {
				return err
			}
			return write(batch, chunk.IDs[min(first, len(chunk.IDs)):])
		})
	})
	if p.predictor != nil {
		err = errors.Join(err, p.predictor.Close())
	}
	if p.choice != nil {
		err = errors.Join(err, p.choice.Device.Close())
	}
	p.notices(p.unseen.Notices())
	return err
}

// open chooses the device by the file's size and its first chunk, and makes the model ready there.
func (p *prediction) open(ctx context.Context, path string, first *dataset.Dataset) (err error) {
	work := 0.0
	if !p.model.Linear() {
		work = trainer.KernelSeconds(p.model.Vectors, first.Rows())
		if info, err := os.Stat(path); err == nil {
			work *= max(1, float64(info.Size())/dataset.DefaultChunkBytes)
		}
	}
	if p.choice, err = trainer.OpenDevice(ctx, p.options.Device, p.options.Threads, work); err != nil {
		return err
	}
	started := time.Now()
	p.wanted.Device, p.wanted.Threads = p.choice.Device, p.options.Threads
	p.predictor, err = p.model.NewPredictor(ctx, p.wanted)
	p.elapsed += time.Since(started)
	return err
}

func (p *prediction) count(chunk *dataset.Dataset, first int, batch *model.Predictions) error {
	p.rows += batch.Rows()
	p.unseen.Add(batch.Unseen)
	if p.model.Task == dataset.OneClass {
		for _, class := range batch.Classes {
			p.outliers += int(1 - class)
		}
	}
	if chunk.Labels == nil {
		return nil
	}
	labels := *chunk.Labels
	labels.Values = labels.Values[first:][:batch.Rows()]
	return p.evaluation.Add(batch, &labels)
}

func (p *prediction) report() *report {
	r, e := &report{}, p.evaluation
	r.set("device", p.predictor.Device())
	r.set("rows", p.rows)
	r.set("predict_seconds", p.elapsed.Seconds())
	r.set("startup_seconds", p.choice.Startup.Seconds())
	where := p.choice.String()
	if p.predictor.Device() != p.choice.Device.Name() {
		where = p.predictor.Device() + " (a linear model needs no GPU)"
	}
	r.linef("predicted %d rows in %.3g s on %s", p.rows, p.elapsed.Seconds(), where)
	oneClass := p.model.Task == dataset.OneClass
	if oneClass {
		r.set("outliers", p.outliers)
		r.linef("outliers: %d (%.4g%%)", p.outliers, 100*float64(p.outliers)/float64(p.rows))
	}
	if e.Rows == p.rows && (!oneClass || e.Unknown == 0) { // A one-class model is scored only by labels of ±1.
		addScores(r, e)
		if e.Unknown > 0 {
			p.notice(fmt.Sprintf("%d rows have a label that training never had, and count as wrong", e.Unknown))
		}
	}
	return r
}

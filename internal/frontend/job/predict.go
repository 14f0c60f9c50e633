package job

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gputrain/dataset"
	"gputrain/gpu"
	"gputrain/internal/cost"
	"gputrain/internal/frontend/report"
	"gputrain/model"
	"gputrain/trainer"
)

// maxRankedScores bounds the numbers that are kept for the AUC and the average precision: 80 MB of them.
const maxRankedScores = 10_000_000

// Prediction is one pass of a model over some rows.
type Prediction struct {
	Job
	Model      *model.Model
	Wanted     model.PredictOptions
	AllMetrics bool              // also find the metrics that need scores or probabilities
	Evaluation *model.Evaluation // of the rows that have labels, once Run has begun

	choice    *trainer.Choice
	predictor *model.Predictor
	ranking   *model.Ranking // nil if it is not wanted, or has grown too large
	unseen    dataset.Unseen
	rows      int
	outliers  int
	elapsed   time.Duration // in predicting alone
}

// Run predicts the rows chunk by chunk. It hands write, unless that is nil, each batch with its ids.
func (p *Prediction) Run(ctx context.Context, source Source, write func(batch *model.Predictions, ids []dataset.IDColumn) error) error {
	p.Reading.Predicting, p.Reading.Like = true, p.Model.Transform.Schema()
	if p.Options.Memory > 0 {
		const growth = 16 // from a chunk's text to its rows, transformed and packed
		p.Reading.ChunkBytes = int(min(dataset.DefaultChunkBytes, 1+p.Options.Memory/growth))
	}
	if !p.Model.Linear() {
		p.StartDevice(ctx, source)
	}
	p.Evaluation = model.NewEvaluation(p.Model.Classes)
	far := dataset.FarCells{}
	err := p.EachChunk(ctx, source, func(chunk *dataset.Dataset) error {
		if p.predictor == nil {
			if err := p.open(ctx, source, chunk); err != nil {
				return err
			}
		}
		if p.Model.Task == dataset.Regress {
			if err := far.Add(ctx, p.Model.Transform, chunk, p.Options.Threads); err != nil {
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
			return write(p.wantedOf(*batch), idsFrom(chunk, first))
		})
	})
	if p.predictor != nil {
		err = errors.Join(err, p.predictor.Close())
	}
	if p.choice != nil {
		err = errors.Join(err, p.choice.Device.Close())
	}
	p.Notices(p.unseen.Notices())
	p.Notices(far.Notices())
	return err
}

// idsFrom returns a chunk's ids from a row on.
func idsFrom(chunk *dataset.Dataset, first int) (ids []dataset.IDColumn) {
	for _, column := range chunk.IDs {
		ids = append(ids, dataset.IDColumn{Name: column.Name, Cells: column.Cells[first:]})
	}
	return ids
}

// OpenDeviceFor opens the device on which a model is to predict so many rows.
func (j *Job) OpenDeviceFor(ctx context.Context, m *model.Model, rows float64) (_ *trainer.Choice, err error) {
	const fewProducts = 1e8 // take a fraction of a GPU's start-up, and are not worth an estimate
	work := 0.0
	if gpu.Built && !m.Linear() && rows*float64(m.Vectors.Stored()+m.Vectors.Rows()) > fewProducts {
		if work, err = cost.PredictionSeconds(ctx, m.Vectors, m.Kernel, rows); err != nil {
			return nil, err
		}
	}
	return j.Options.OpenDevice(ctx, work)
}

// open chooses the device by the source's size and its first chunk, and makes the model ready there.
func (p *Prediction) open(ctx context.Context, source Source, first *dataset.Dataset) (err error) {
	chunks := max(1, float64(source.Bytes())/dataset.DefaultChunkBytes)
	if p.choice, err = p.OpenDeviceFor(ctx, p.Model, chunks*float64(first.Rows())); err != nil {
		return err
	}
	started := time.Now()
	options := p.Wanted
	options.Device, options.Threads, options.Memory = p.choice.Device, p.Options.Threads, p.Options.Memory
	if p.AllMetrics && first.Labels != nil && p.Model.Task != dataset.Regress {
		p.ranking = model.NewRanking(p.Model)
		options.Rough = !options.Scores && !options.Probabilities
		options.Scores = true
		options.Probabilities = options.Probabilities || trainer.LogLoss.AppliesTo(p.Model.Task) && p.Model.HasProbabilities()
	}
	p.predictor, err = p.Model.NewPredictor(ctx, options)
	p.elapsed += time.Since(started)
	return err
}

// wantedOf returns a batch without what was computed for the metrics alone.
func (p *Prediction) wantedOf(batch model.Predictions) *model.Predictions {
	if !p.Wanted.Scores {
		batch.Scores = nil
	}
	if !p.Wanted.Probabilities {
		batch.Probabilities = nil
	}
	return &batch
}

func (p *Prediction) count(chunk *dataset.Dataset, first int, batch *model.Predictions) error {
	p.rows += batch.Rows()
	p.unseen.Add(batch.Unseen)
	if p.Model.Task == dataset.OneClass {
		for _, class := range batch.Classes {
			p.outliers += int(1 - class)
		}
	}
	if chunk.Labels == nil {
		return nil
	}
	labels := *chunk.Labels
	labels.Values = labels.Values[first:][:batch.Rows()]
	if p.ranking != nil {
		p.ranking.Add(batch, &labels)
		if p.ranking.Size() > maxRankedScores {
			p.ranking = nil
			p.Notice("there are too many rows for the AUC and the average precision, which are left out")
		}
	}
	if p.Model.Task == dataset.OneClass { // Its probabilities are only ranks, and have no log loss.
		batch = &model.Predictions{Classes: batch.Classes}
	}
	return p.Evaluation.Add(batch, &labels)
}

// Report describes a pass that has ended, with its scores if every row had a label.
func (p *Prediction) Report() *report.Report {
	r, e := &report.Report{}, p.Evaluation
	r.Set("device", p.predictor.Device())
	r.Set("rows", p.rows)
	r.Set("predict_seconds", p.elapsed.Seconds())
	r.Set("startup_seconds", p.choice.Startup.Seconds())
	where := p.choice.String()
	if p.predictor.Device() != p.choice.Device.Name() {
		where = p.predictor.Device() + " (a linear model needs no GPU)"
	}
	r.Linef("predicted %d rows in %.3g s on %s", p.rows, p.elapsed.Seconds(), where)
	oneClass := p.Model.Task == dataset.OneClass
	if oneClass {
		r.Set("outliers", p.outliers)
		r.Linef("outliers: %d (%.4g%%)", p.outliers, 100*float64(p.outliers)/float64(p.rows))
	}
	if e.Rows == p.rows && (!oneClass || e.Unknown == 0) { // A one-class model is scored only by labels of ±1.
		r.AddScores(e, p.ranking)
		if e.Unknown > 0 {
			p.Notice(fmt.Sprintf("%d rows have a label that training never had, and count as wrong", e.Unknown))
		}
	}
	return r
}

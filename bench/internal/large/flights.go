package large

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/parquet-go/parquet-go"

	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
	"gputrain/trainer"
)

const (
	flightsFile, flightsLabel = "flights-3m.parquet", "delay"
	heldOutShare              = 0.1
)

// flights predicts the delays of real flights, beside gradient boosting.
func (s *suite) flights(ctx context.Context) error {
	files := harness.Files{Train: filepath.Join(s.env.Dir, "flights.train.parquet"), Test: filepath.Join(s.env.Dir, "flights.test.parquet")}
	s.env.Logf("holding out a tenth of %s", flightsFile)
	err := splitParquet(ctx, filepath.Join(s.env.DataDir, flightsFile), files, max(1, s.env.Shrink))
	if errors.Is(err, fs.ErrNotExist) {
		s.env.Notef("The flights were not measured: the data folder has no %s.", flightsFile)
		return nil
	} else if err != nil {
		return err
	}
	for _, scale := range []string{"auto", "learned"} {
		if _, err := s.descend(ctx, "flights", files, "--task=regress", "--label="+flightsLabel, "--scale="+scale); err != nil {
			return err
		}
	}
	s.boost(ctx, "flights", peer.Table{Train: files.Train, Test: files.Test, Metric: trainer.RMSE, Label: flightsLabel})
	return nil
}

// splitParquet deals one in so many rows of a file, at random, into training rows and held-out ones.
func splitParquet(ctx context.Context, path string, into harness.Files, oneIn int) (err error) {
	const groupRows, batchRows = 100_000, 1024
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	table, err := parquet.OpenFile(source, info.Size())
	if err != nil {
		return err
	}
	var writers [2]*parquet.GenericWriter[any]
	for i, path := range []string{into.Train, into.Test} {
		file, createErr := os.Create(path)
		if createErr != nil {
			return createErr
		}
		writers[i] = parquet.NewGenericWriter[any](file, table.Schema(), parquet.MaxRowsPerRowGroup(groupRows))
		defer func() { err = errors.Join(err, writers[i].Close(), file.Close()) }()
	}

	reader, batch := parquet.NewReader(table), make([]parquet.Row, batchRows)
	defer reader.Close()
	random := rand.New(rand.NewPCG(1, 2))
	for ctx.Err() == nil {
		count, readErr := reader.ReadRows(batch)
		for i := range count {
			if random.IntN(oneIn) > 0 {
				continue
			}
			writer := writers[0]
			if random.Float64() < heldOutShare {
				writer = writers[1]
			}
			if _, err := writer.WriteRows(batch[i : i+1]); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
	return ctx.Err()
}

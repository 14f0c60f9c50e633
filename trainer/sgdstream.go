package trainer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/model"
	"gputrain/trainer/internal/solver/sgd"
)

const (
	// A chunk's text grows about so much on its way through rows, their transform and three packed
	// buffers, with the garbage that the collector allows for.
	chunkGrowth     = 32
	mostChunkBytes  = 16 << 20
	leastChunkBytes = 16 << 10
	// A chunk is made of so many pieces from all over the file, so that it is a fair sample of a sorted one.
	piecesPerChunk = 128
)

// File is training data that can be read many times, such as a file under package formats.
type File struct {
	// Open reads the rows in order, about so many bytes at a time.
	Open func(ctx context.Context, chunkBytes int) (dataset.Stream, error)
	// OpenPieces cuts the file into pieces of about so many bytes. If it is nil or returns
	// dataset.ErrSequential, the rows are copied to a temporary file that can be read in any order.
	OpenPieces func(pieceBytes int) (dataset.Pieces, error)
}

// TrainStream is Train for the solvers sgd and gd, on data that need not fit in memory. It keeps its
// buffers within Options.Memory, and reads while it computes. Result.Elapsed includes the reading.
func TrainStream(ctx context.Context, file File, options Options) (*Result, error) {
	r := &run{options: &options, pool: parallel.NewPool(options.Threads), started: time.Now(), result: &Result{}}
	if options.TimeLimit > 0 { // A pass may be long, so the first ones are held to the limit too.
		var cancel context.CancelFunc
		ctx, cancel = r.withTimeLimit(ctx)
		defer cancel()
	}
	if err := errors.Join(r.trainStream(ctx, file), r.close()); err != nil {
		return nil, stoppedBy(ctx, err)
	}
	return r.finish()
}

func (r *run) trainStream(ctx context.Context, file File) (err error) {
	if err := r.options.Validate(); err != nil {
		return err
	}
	if name := r.options.Solver; name != "sgd" && name != "gd" {
		return optionError("--stream needs --solver sgd or --solver gd")
	}
	if r.options, err = r.options.resumed(); err != nil {
		return err
	}
	r.solver = descentSolver(r.options.Solver)
	s := &stream{run: r, file: file, chunkBytes: int(max(leastChunkBytes, min(mostChunkBytes, cmp.Or(r.options.Memory, 1<<40)/chunkGrowth)))}
	if err := s.survey(ctx); err != nil {
		return err
	}
	pieces, err := s.openPieces(ctx)
	if err != nil {
		return err
	}
	defer pieces.Close()
	return r.descend(ctx, sgd.Data{Stream: func(ctx context.Context, seed uint64, use func(sgd.Chunk) error) error {
		order := make([]int, pieces.Len())
		for i := range order {
			order[i] = i
		}
		if r.options.Sampling != backend.Cyclic {
			rand.New(rand.NewPCG(seed, 0)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		}
		// Chunks of one size leave no small one at the end, whose few rows would be no fair sample.
		chunks := (len(order) + piecesPerChunk - 1) / piecesPerChunk
		for numbers := range slices.Chunk(order, (len(order)+chunks-1)/chunks) {
			chunk, err := pieces.read(ctx, numbers)
			if err == nil {
				err = use(chunk)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}})
}

// stream is the reading of a File for one run.
type stream struct {
	*run
	file       File
	chunkBytes int
}

func (s *stream) each(ctx context.Context, use func(*dataset.Dataset) error) error {
	chunks, err := s.file.Open(ctx, s.chunkBytes)
	if err != nil {
		return err
	}
	defer chunks.Close()
	for {
		chunk, err := chunks.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = use(chunk)
		}
		if err != nil {
			return err
		}
	}
}

// survey makes the first pass, which settles the task, the classes and the transform.
func (s *stream) survey(ctx context.Context) (err error) {
	o, training := s.options, model.Training{Solver: s.solver.name}
	var labels labelSurvey
	fitter := dataset.NewFitter(o.Scale, o.Threads)
	err = s.each(ctx, func(chunk *dataset.Dataset) error {
		lines := chunk.Notices
		if training.Format == "" && chunk.Schema != nil {
			lines = slices.Concat(chunk.Schema.Describe(), lines)
		}
		for _, line := range lines {
			o.notice("%s", line)
		}
		training.Format, training.Features = chunk.Format, max(training.Features, chunk.Features())
		kept, err := labels.add(chunk, o)
		if err != nil || o.Resume != nil || kept.Rows() == 0 {
			return err
		}
		return fitter.Add(ctx, kept)
	})
	if err != nil {
		return err
	}
	training.Rows = labels.tally.Rows()
	o.notice("streaming %d rows of %d features (%s)", training.Rows, training.Features, training.Format)
	if s.data, err = labels.prepared(o, s.solver); err != nil {
		return err
	}
	if o.Resume == nil {
		if s.data.transform, err = fitter.Transform(); err != nil {
			return err
		}
		for _, line := range s.data.transform.Describe() {
			o.notice("%s", line)
		}
	}
	s.result.Model = &model.Model{Task: s.data.task, Classes: s.data.classes, Transform: s.data.transform, Training: training}
	s.result.Reading = time.Since(s.started)
	return nil
}

// transformed returns the rows of a chunk as the solver takes them.
func (s *stream) transformed(ctx context.Context, data *dataset.Dataset) (sgd.Chunk, error) {
	p, err := s.data.withRows(ctx, data, s.options)
	if err != nil {
		return sgd.Chunk{}, err
	}
	return p.chunk(), nil
}

// chunkPieces is transformed rows in pieces that can be read in any order.
type chunkPieces interface {
	Len() int
	read(ctx context.Context, pieces []int) (sgd.Chunk, error)
	Close() error
}

type filePieces struct {
	dataset.Pieces
	stream *stream
}

func (f filePieces) read(ctx context.Context, pieces []int) (sgd.Chunk, error) {
	data, err := f.Read(ctx, pieces)
	if err != nil {
		return sgd.Chunk{}, err
	}
	return f.stream.transformed(ctx, data)
}

func (s *stream) openPieces(ctx context.Context) (chunkPieces, error) {
	if s.file.OpenPieces != nil {
		if pieces, err := s.file.OpenPieces(s.chunkBytes / piecesPerChunk); !errors.Is(err, dataset.ErrSequential) {
			return filePieces{pieces, s}, err
		}
	}
	copied, err := newSpill(2 * s.chunkBytes / piecesPerChunk)
	if err != nil {
		return nil, err
	}
	s.options.notice("this file can only be read in order, so its rows are copied to a temporary file, to be shuffled from there")
	err = s.each(ctx, func(data *dataset.Dataset) error {
		chunk, err := s.transformed(ctx, data)
		if err != nil {
			return err
		}
		return copied.add(chunk)
	})
	if err != nil {
		return nil, errors.Join(err, copied.Close())
	}
	return copied, nil
}

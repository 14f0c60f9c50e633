package prepare

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/trainer/internal/job"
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

// File is trainer.File.
type File struct {
	Open       func(ctx context.Context, chunkBytes int) (dataset.Stream, error)
	OpenPieces func(pieceBytes int) (dataset.Pieces, error)
}

// fileReader reads a File for one job.
type fileReader struct {
	File
	job        *job.Job
	chunkBytes int
	data       *Data
}

// pieces is transformed rows in pieces that can be read in any order.
type pieces interface {
	Len() int
	read(ctx context.Context, pieces []int) (Chunk, error)
	Close() error
}

// Streamed prepares a file that need not fit in memory. The caller closes the closer after the last pass.
func Streamed(ctx context.Context, j *job.Job, file File, check CheckTask) (*Data, io.Closer, error) {
	chunkBytes := cmp.Or(j.Memory, mostChunkBytes*chunkGrowth) / chunkGrowth
	r := &fileReader{File: file, job: j, chunkBytes: int(max(leastChunkBytes, min(mostChunkBytes, chunkBytes)))}
	if err := r.survey(ctx, check); err != nil {
		return nil, nil, err
	}
	pieces, err := r.openPieces(ctx)
	if err != nil {
		return nil, nil, err
	}
	r.data.Stream = func(ctx context.Context, seed uint64, use func(Chunk) error) error {
		return r.pass(ctx, pieces, seed, use)
	}
	return r.data, pieces, nil
}

// pass reads all pieces, shuffled unless the sampling is cyclic. A kernel model always has them shuffled, since it
// takes its γ, its learned weights and its landmarks from the first chunks.
func (r *fileReader) pass(ctx context.Context, pieces pieces, seed uint64, use func(Chunk) error) error {
	order := make([]int, pieces.Len())
	for i := range order {
		order[i] = i
	}
	if r.job.Sampling != backend.Cyclic || r.job.GivesNonlinearKernel() {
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
}

// inOrder hands use the file's rows as they were read, a chunk at a time.
func (r *fileReader) inOrder(ctx context.Context, use func(*dataset.Dataset) error) error {
	chunks, err := r.Open(ctx, r.chunkBytes)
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

func (r *fileReader) survey(ctx context.Context, check CheckTask) (err error) {
	s := newSurvey(r.job, false)
	err = r.inOrder(ctx, func(chunk *dataset.Dataset) error {
		if first := s.training.Format == ""; first && chunk.Schema != nil {
			r.job.Notices(chunk.Schema.Describe())
		}
		r.job.Notices(chunk.Notices)
		_, _, err := s.add(ctx, chunk)
		return err
	})
	if err != nil {
		return err
	}
	r.job.Noticef("streaming %d rows of %d features (%s)", s.training.Rows, s.training.Features, s.training.Format)
	r.data, err = s.finish(ctx, check, func(use func(*dataset.Dataset) error) error {
		return r.inOrder(ctx, func(chunk *dataset.Dataset) error {
			rows, _, err := withWeight(r.job, chunk, map[string]string{})
			if err != nil || rows.Rows() == 0 {
				return err
			}
			return use(rows)
		})
	})
	return err
}

func (r *fileReader) transformed(ctx context.Context, chunk *dataset.Dataset) (Chunk, error) {
	rows, _, err := withWeight(r.job, chunk, map[string]string{})
	if err != nil {
		return Chunk{}, err
	}
	return r.data.chunkOf(ctx, r.job, rows)
}

// filePieces reads the pieces from the user's own file.
type filePieces struct {
	dataset.Pieces
	reader *fileReader
}

func (f filePieces) read(ctx context.Context, pieces []int) (Chunk, error) {
	chunk, err := f.Read(ctx, pieces)
	if err != nil {
		return Chunk{}, err
	}
	return f.reader.transformed(ctx, chunk)
}

func (r *fileReader) openPieces(ctx context.Context) (pieces, error) {
	if r.OpenPieces != nil {
		if pieces, err := r.OpenPieces(r.chunkBytes / piecesPerChunk); !errors.Is(err, dataset.ErrSequential) {
			return filePieces{pieces, r}, err
		}
	}
	copied, err := newSpill(2 * r.chunkBytes / piecesPerChunk)
	if err != nil {
		return nil, err
	}
	r.job.Noticef("this file can only be read in order, so its rows are copied to a temporary file, to be shuffled from there")
	err = r.inOrder(ctx, func(rows *dataset.Dataset) error {
		chunk, err := r.transformed(ctx, rows)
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

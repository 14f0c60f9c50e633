// Package formats reads a file in any of the supported formats, which it tells from the content.
package formats

import (
	"context"
	"io"
	"os"

	"gputrain/dataset"
	"gputrain/dataset/libsvm"
)

// StandardInput is the path that stands for standard input.
const StandardInput = "-"

// ErrSequential reports a file that OpenPieces cannot cut up.
var ErrSequential = dataset.ErrSequential

// Read reads all of a file.
func Read(ctx context.Context, path string, options dataset.Options) (*dataset.Dataset, error) {
	options.ChunkBytes = dataset.WholeFile
	stream, err := Open(ctx, path, options)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return stream.Next(ctx)
}

// Open reads a file a chunk at a time.
func Open(_ context.Context, path string, options dataset.Options) (dataset.Stream, error) {
	if path == StandardInput {
		return libsvm.NewStream(os.Stdin, "standard input", options), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return closing{libsvm.NewStream(file, path, options), file}, nil
}

type closing struct {
	dataset.Stream
	file io.Closer
}

func (c closing) Close() error { return c.file.Close() }

// OpenPieces cuts an uncompressed file of LIBSVM text into pieces of about pieceBytes. For any other
// input the error is ErrSequential.
func OpenPieces(path string, pieceBytes int, options dataset.Options) (dataset.Pieces, error) {
	if path == StandardInput {
		return nil, ErrSequential
	}
	return libsvm.OpenPieces(path, pieceBytes, options)
}

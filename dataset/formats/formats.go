// Package formats reads a file in any of the supported formats, plain or compressed. It tells both from
// the content.
package formats

import (
	"context"
	"errors"
	"io"
	"os"

	"gputrain/dataset"
	"gputrain/dataset/arff"
	"gputrain/dataset/csv"
	"gputrain/dataset/internal/table"
	"gputrain/dataset/libsvm"
	"gputrain/dataset/numpy"
	"gputrain/dataset/parquet"
	"gputrain/option"
)

// StandardInput is the path that stands for standard input.
const StandardInput = "-"

// ErrSequential reports a file that OpenPieces cannot cut up.
var ErrSequential = dataset.ErrSequential

// The values of Options.Format.
const (
	LIBSVM  = "libsvm"
	CSV     = "csv"
	ARFF    = "arff"
	Parquet = "parquet"
	NPY     = "npy"
	NPZ     = "npz"
)

// Names returns the values of Options.Format.
func Names() []string { return []string{LIBSVM, CSV, ARFF, Parquet, NPY, NPZ} }

// Read reads all of a file.
func Read(ctx context.Context, path string, options dataset.Options) (*dataset.Dataset, error) {
	return dataset.ReadAll(ctx, options, func(o dataset.Options) (dataset.Stream, error) { return Open(ctx, path, o) })
}

// Open reads a file, or a folder of Parquet parts, a chunk at a time.
func Open(ctx context.Context, path string, options dataset.Options) (dataset.Stream, error) {
	if options.LabelFile == "" {
		stream, err := openRows(ctx, path, options)
		if err != nil {
			return nil, err
		}
		return stream, nil
	}
	if options.LabelFile == StandardInput && path == StandardInput {
		return nil, option.Invalid(option.LabelFile, "the data and %v cannot both be standard input", option.LabelFile)
	}
	labels, err := readLabels(ctx, options)
	if err != nil {
		return nil, err
	}
	if labels.Heading && options.ChunkBytes != dataset.WholeFile && !IsPipe(path) {
		rows, err := countRows(ctx, path, options)
		if err != nil {
			return nil, err
		}
		labels.DropHeading(rows)
	}
	stream, err := openRows(ctx, path, options)
	if err != nil {
		return nil, err
	}
	table.UseLabels(stream.Stream, labels.Labels)
	return labels.Attach(stream, options), nil
}

// IsPipe reports whether a path leads to what can be read only once, as opposed to a file or a folder.
func IsPipe(path string) bool {
	info, err := os.Stat(path)
	return path == StandardInput || err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// countRows reads a file for the number of its rows, unless its header has that.
func countRows(ctx context.Context, path string, options dataset.Options) (rows int, _ error) {
	stream, err := openRows(ctx, path, options)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	if array, isArray := stream.Stream.(interface{ Rows() int }); isArray {
		return array.Rows(), nil
	}
	for {
		chunk, err := stream.Next(ctx)
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return 0, err
		}
		rows += chunk.Rows()
	}
}

// openRows is Open without the labels of another file.
func openRows(ctx context.Context, path string, options dataset.Options) (*fileStream, error) {
	in, err := openInput(path, options)
	if err != nil {
		return nil, err
	}
	stream, err := in.stream(ctx, options)
	if err != nil {
		in.close()
		return nil, err
	}
	return &fileStream{stream, in, options.NeedsLabels()}, nil
}

func (in *input) stream(ctx context.Context, options dataset.Options) (dataset.Stream, error) {
	if in.isFolder {
		return parquet.NewFolderStream(ctx, in.name, options)
	}
	switch in.format {
	case LIBSVM:
		return libsvm.NewStream(in.content, in.name, options), nil
	case CSV:
		return csv.NewStream(in.text(options), in.name, options)
	case ARFF:
		return arff.NewStream(in.text(options), in.name, options)
	case NPY:
		if options.NeedsLabels() && options.Label == "" {
			return nil, in.noLabels()
		}
		return numpy.NewStream(in.content, in.size, in.name, options)
	case NPZ, Parquet:
		whole, size, err := in.randomAccess()
		if err != nil {
			return nil, in.fault(err)
		} else if in.format == NPZ {
			return numpy.NewArchiveStream(ctx, whole, size, in.name, options)
		}
		return parquet.NewStream(ctx, whole, size, in.name, options)
	}
	return nil, option.Invalid(option.Format, "unknown format %q: use one of %q", in.format, Names())
}

func (in *input) noLabels() error {
	if in.format == NPY {
		return in.fault(option.Errorf("the array has no labels: give them with %v, or the number of their column with %v",
			option.LabelFile.Is("FILE"), option.Label))
	}
	return in.fault(option.Errorf("the file holds features alone: give the labels with %v", option.LabelFile.Is("FILE")))
}

// fileStream is a stream that owns its input.
type fileStream struct {
	dataset.Stream
	in          *input
	needsLabels bool
}

func (s *fileStream) Next(ctx context.Context) (*dataset.Dataset, error) {
	d, err := s.Stream.Next(ctx)
	if err == nil && d.Labels == nil && s.needsLabels {
		return nil, s.in.noLabels()
	}
	return d, err
}

func (s *fileStream) Close() error {
	s.in.close()
	return s.Stream.Close()
}

// OpenPieces cuts an uncompressed file of LIBSVM text into pieces of about pieceBytes. For any other
// input the error is ErrSequential, and nothing has been taken from it.
func OpenPieces(path string, pieceBytes int, options dataset.Options) (dataset.Pieces, error) {
	if path == StandardInput || options.LabelFile != "" || options.Encoding != "" {
		return nil, ErrSequential
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, ErrSequential
	}
	in, err := openInput(path, options)
	if err != nil {
		return nil, err
	}
	defer in.close()
	if in.format != LIBSVM || in.size == 0 {
		return nil, in.fault(ErrSequential)
	}
	return libsvm.OpenPieces(path, pieceBytes, options)
}

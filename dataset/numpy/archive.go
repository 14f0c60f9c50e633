package numpy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zip"

	"gputrain/dataset"
	"gputrain/dataset/internal/label"
)

// maxDeflation is the most that deflate can shrink anything, which bounds the size that an entry claims.
const maxDeflation = 1032

// ReadArchive reads all of an .npz file of the given size. Errors call it by the given name.
func ReadArchive(ctx context.Context, source io.ReaderAt, size int64, name string, options dataset.Options) (*dataset.Dataset, error) {
	return dataset.ReadAll(ctx, options, func(o dataset.Options) (dataset.Stream, error) {
		return NewArchiveStream(ctx, source, size, name, o)
	})
}

// NewArchiveStream reads an .npz file a chunk at a time. It finds the features and the labels by the
// usual names, such as X and y. Options.Label names the array of labels, and Options.Ignore those to
// leave out. Of arrays for training and for testing, it takes the latter when predicting.
func NewArchiveStream(ctx context.Context, source io.ReaderAt, size int64, name string, options dataset.Options) (dataset.Stream, error) {
	z := &archive{name: name, size: size, entries: map[string]*zip.File{}}
	if err := z.list(source); err != nil {
		return nil, z.fault(err)
	}
	features, labels, err := z.choose(options)
	if err != nil {
		return nil, z.fault(err)
	}
	var rows dataset.Stream
	if features == "" {
		rows, err = z.readSparse(ctx)
	} else {
		rows, err = open(z, features, func(r io.Reader, size int64, name string) (dataset.Stream, error) {
			return NewStream(r, size, name, dataset.Options{ChunkBytes: options.ChunkBytes})
		})
	}
	if err != nil || labels == "" {
		return rows, err
	}
	found := label.Separate{File: name}
	if found.Labels, err = z.readLabels(ctx, labels); err != nil {
		return nil, err
	}
	if len(z.entries) > 2 && features != "" {
		found.Notices = []string{fmt.Sprintf("%s: the features are %q and the labels %q", name, features, labels)}
	}
	return found.Attach(rows, options), nil
}

type archive struct {
	name    string
	size    int64
	entries map[string]*zip.File // by the name of the array
}

func (z *archive) fault(err error) error { return &dataset.PlaceError{File: z.name, Err: err} }

func (z *archive) list(source io.ReaderAt) error {
	reader, err := zip.NewReader(source, z.size)
	if err != nil {
		return fmt.Errorf("the archive is damaged or cut short: %w", err)
	}
	for _, file := range reader.File {
		if name, found := strings.CutSuffix(file.Name, ".npy"); found && !strings.HasPrefix(name, "__MACOSX/") {
			z.entries[name] = file
		}
	}
	if len(z.entries) == 0 {
		return errors.New("this zip archive holds no NumPy arrays")
	}
	return nil
}

// open hands an entry to read. An entry holds nothing that must be closed.
func open[T any](z *archive, name string, read func(io.Reader, int64, string) (T, error)) (result T, err error) {
	file, place := z.entries[name], fmt.Sprintf("%s, array %q", z.name, name)
	source, err := file.Open()
	if err != nil {
		return result, &dataset.PlaceError{File: place, Err: err}
	}
	return read(source, int64(min(file.UncompressedSize64, uint64(z.size)*maxDeflation)), place)
}

func (z *archive) readLabels(ctx context.Context, name string) (*dataset.Labels, error) {
	return open(z, name, func(r io.Reader, size int64, place string) (*dataset.Labels, error) {
		return ReadLabels(ctx, r, size, place)
	})
}

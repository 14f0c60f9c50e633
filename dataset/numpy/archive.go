package numpy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"

	"gputrain/dataset"
	"gputrain/dataset/internal/label"
	"gputrain/option"
)

// maxDeflation is the most that deflate can shrink anything, which bounds the size that an entry claims.
const maxDeflation = 1032

// ReadArchive reads all of an .npz file of the given size. Errors call it by the given name.
func ReadArchive(ctx context.Context, source io.ReaderAt, size int64, name string, options dataset.Options) (*dataset.Dataset, error) {
	return dataset.ReadAll(ctx, options, func(o dataset.Options) (dataset.Stream, error) { return NewArchiveStream(ctx, source, size, name, o) })
}

// NewArchiveStream reads an .npz file a chunk at a time. It finds the features and the labels by the
// usual names, such as X and y. Options.Label names the array of labels, and Options.Ignore those to
// leave out. Of arrays for training and for testing, it takes the latter when predicting.
func NewArchiveStream(ctx context.Context, source io.ReaderAt, size int64, name string, options dataset.Options) (dataset.Stream, error) {
	z := &archive{name: name, size: size, entries: map[string]*zip.File{}}
	if err := z.list(source); err != nil {
		return nil, &dataset.PlaceError{File: name, Err: err}
	}
	features, labels, err := z.choose(options)
	if err != nil {
		return nil, &dataset.PlaceError{File: name, Err: err}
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
	found, err := z.readLabels(ctx, labels)
	if err != nil {
		return nil, err
	}
	var notices []string
	if len(z.entries) > 2 && features != "" {
		notices = []string{fmt.Sprintf("%s: the features are %q and the labels %q", name, features, labels)}
	}
	return label.Attach(rows, found, name, options, notices...), nil
}

type archive struct {
	name    string
	size    int64
	entries map[string]*zip.File // by the name of the array
}

func (z *archive) list(source io.ReaderAt) error {
	reader, err := zip.NewReader(source, z.size)
	if err != nil {
		return fmt.Errorf("the archive is damaged or cut short: %w", err)
	}
	for _, file := range reader.File {
		if name, found := strings.CutSuffix(file.Name, ".npy"); found {
			z.entries[name] = file
		}
	}
	if len(z.entries) == 0 {
		return errors.New("this zip archive holds no NumPy arrays: unpack it, or if it is a spreadsheet, save that as CSV")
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

// choose returns the names of two arrays. There is none for the features of a sparse matrix.
func (z *archive) choose(options dataset.Options) (features, labels string, err error) {
	all := slices.Sorted(maps.Keys(z.entries))
	for k, name := range append([]string{options.Label}, options.Ignore...) {
		if name != "" && z.entries[name] == nil {
			field := option.Ignore
			if k == 0 {
				field = option.Label
			}
			return "", "", option.Invalid(field, "there is no array %q among %q", name, all)
		}
	}
	if options.Weight != "" || options.ID != "" || len(options.Categorical) > 0 {
		return "", "", option.Errorf("an .npz file has no columns for %v, %v or %v to name",
			option.Categorical, option.Weight, option.ID)
	}
	left := without(all, options.Ignore...)
	part := "train"
	if options.Predicting {
		part = "test"
	}
	if labels = options.Label; labels == "" {
		labels = pick(left, part, false, "y", "labels", "label", "target", "targets", "arr_1")
	}
	left = without(left, labels)
	if z.isSparse() {
		left = without(left, sparseParts()...)
	} else if features = pick(left, part, true, "x", "data", "features", "images", "inputs", "arr_0"); features == "" {
		return "", "", option.Errorf("it is not clear which of the arrays %q holds the features: "+
			"name the labels with %v, and the others with %v", all, option.Label, option.Ignore)
	}
	switch left = without(left, features); {
	case options.LabelFile != "":
		return features, "", nil
	case labels != "" || len(left) == 0 || !options.NeedsLabels():
		return features, labels, nil
	case len(left) == 1:
		return features, left[0], nil
	}
	return "", "", option.Errorf("it is not clear which of the arrays %q holds the labels: name it with %v", left, option.Label)
}

func without(names []string, dropped ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(dropped, name) })
}

// pick returns the first of the usual names that is there, alone or joined with a part such as "train".
// Failing that, it may return the only name.
func pick(names []string, part string, orOnly bool, usual ...string) string {
	for _, stem := range usual {
		for _, want := range []string{stem, stem + "_" + part, part + "_" + stem, stem + part} {
			if k := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, want) }); k >= 0 {
				return names[k]
			}
		}
	}
	if orOnly && len(names) == 1 {
		return names[0]
	}
	return ""
}

package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gputrain/internal/memory"
	"gputrain/internal/parallel"
	"gputrain/option"
)

// FormatLIBSVM is the Format of rows read from LIBSVM text, whose feature numbers are not the
// positions of a table's columns.
const FormatLIBSVM = "LIBSVM"

// DefaultChunkBytes is how much input a Stream turns into one chunk, unless told otherwise.
const DefaultChunkBytes = 8 << 20

// WholeFile, as ChunkBytes, makes a Stream yield all rows in one chunk.
const WholeFile = math.MaxInt / 2

// ErrSequential reports a file that cannot be cut into Pieces.
var ErrSequential = errors.New("only an uncompressed file of LIBSVM text can be read in any order")

// ErrEmpty reports input without a single example.
var ErrEmpty = errors.New("there are no rows of data")

// Options says how to read a file. The zero value reads labelled training data. A column is given by
// its name, or by its number from 1.
type Options struct {
	Threads   int    // 0 for all processors
	Format    string // libsvm, csv, arff, parquet, npy or npz; empty to tell it from the content
	Encoding  string // of text without a byte-order mark, such as windows-1252; empty for UTF-8
	Header    string // whether a table's first row names the columns: yes or no; empty to tell from the content
	Decimal   string // a table's decimal mark: point or comma; empty to tell from the content
	DateOrder string // of dates such as 03/04/2024: dmy or mdy; empty to tell from the content

	Label       string   // the column of labels; empty to find it
	Ignore      []string // columns to leave out
	Features    []string // columns to keep as features, even where they look like ids or names
	Categorical []string // columns whose cells are categories, even where they are numbers; it may name the Label too
	Text        []string // columns of free text, even where they look like names or categories
	Weight      string   // the column of row weights
	ID          []string // the columns to keep as the rows' IDs
	Group       string   // the column of the rows' Groups; it is no feature unless Features or Categorical names it
	Time        string   // the column of the rows' Times: numbers, or dates and times; it keeps any other use
	LabelFile   string   // a file of labels, for data that holds features alone

	Unlabelled bool    // no labels are needed, and no column is guessed to hold them
	Predicting bool    // the rows are for a trained model, and may or may not have labels
	Like       *Schema // the layout of the table that this model was trained on

	ChunkBytes int // about how much input makes one chunk of a Stream; 0 for DefaultChunkBytes

	// Spelling writes the options that a notice mentions; nil for the names of their fields.
	Spelling option.Speller `json:"-"`
}

// NeedsLabels reports whether the file itself must hold labels.
func (o *Options) NeedsLabels() bool { return !o.Unlabelled && !o.Predicting && o.LabelFile == "" }

// NamesColumns reports whether any option names a column of a table.
func (o *Options) NamesColumns() bool {
	return o.Label+o.Weight+o.Group+o.Time != "" || len(o.ID)+len(o.Ignore)+len(o.Features)+len(o.Categorical)+len(o.Text) > 0
}

// Chunk returns ChunkBytes, or its default.
func (o *Options) Chunk() int {
	if o.ChunkBytes <= 0 {
		return DefaultChunkBytes
	}
	return o.ChunkBytes
}

// Stream yields a file's rows in order, a bounded chunk at a time. Each notice comes with one chunk.
type Stream interface {
	// Next returns at least one row, or io.EOF after the last. A file without rows is ErrEmpty.
	Next(ctx context.Context) (*Dataset, error)
	Close() error
}

// ReadAll opens a stream whose one chunk is the whole file, and returns that chunk. It stops with an
// error if the rows outgrow the memory at hand.
func ReadAll(ctx context.Context, options Options, open func(Options) (Stream, error)) (data *Dataset, err error) {
	options.ChunkBytes = WholeFile
	err = memory.Watch(ctx, func(ctx context.Context) error {
		return parallel.Guard(func() error {
			stream, err := open(options)
			if err != nil {
				return err
			}
			data, err = stream.Next(ctx)
			return cmp.Or(err, stream.Close())
		})
	})
	if memory.Exceeded(err) {
		err = option.Errorf("%v, to hold the file's rows: take fewer of them, or train with %s and %s",
			err, option.Solver.Is("sgd"), option.Stream)
	}
	return data, err
}

// Pieces is a file cut into runs of rows that can be read in any order, and concurrently. Each row
// belongs to one piece, and a piece may be empty.
type Pieces interface {
	Len() int
	// Read returns the rows of the given pieces, in that order.
	Read(ctx context.Context, pieces []int) (*Dataset, error)
	Close() error
}

// PlaceError is a fault in a file. Lines and columns count from 1, and are 0 where they do not apply.
// A column is a field in a table, and a byte of the line in LIBSVM text.
type PlaceError struct {
	File         string
	Line, Column int
	Row          int // in place of Line, in a format that has no lines
	Err          error
}

func (e *PlaceError) Error() string {
	place := e.File
	if e.Line > 0 {
		place += fmt.Sprintf(", line %d", e.Line)
	}
	if e.Row > 0 {
		place += fmt.Sprintf(", row %d", e.Row)
	}
	if e.Column > 0 {
		place += fmt.Sprintf(", column %d", e.Column)
	}
	return place + ": " + e.Err.Error()
}

// Unwrap returns the fault without its place.
func (e *PlaceError) Unwrap() error { return e.Err }

package table

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"gputrain/dataset"
	"gputrain/dataset/internal/label"
	"gputrain/dataset/internal/lines"
	"gputrain/dataset/internal/pack"
	"gputrain/internal/parallel"
)

// Source reads the next chunk of a table with builders from newBuilder, which is safe for concurrent
// use. At the end of the table it returns no blocks.
type Source func(ctx context.Context, pool *parallel.Pool, newBuilder func() *Builder) ([]*Block, error)

// Lines returns the Source for text whose blocks parse hands to a builder.
func (l *Layout) Lines(reader *lines.Reader, parse func(*Builder, lines.Block) error) Source {
	return func(ctx context.Context, pool *parallel.Pool, newBuilder func() *Builder) ([]*Block, error) {
		return lines.Parse(ctx, reader, pool, l.options.Chunk(), func() lines.Parser[*Block] {
			builder := newBuilder()
			return func(block lines.Block) (*Block, error) {
				if err := parse(builder, block); err != nil {
					return nil, err
				}
				return builder.Finish(), nil
			}
		})
	}
}

// Stream returns the chunks of a table.
func (l *Layout) Stream(source Source) dataset.Stream {
	return &stream{Layout: l, source: source, pool: parallel.NewPool(l.options.Threads), notices: l.head.Notices}
}

type stream struct {
	*Layout
	source     Source
	pool       *parallel.Pool
	notices    []string // not yet given out
	started    bool
	unlabelled int
}

func (s *stream) Close() error { return nil }

func (s *stream) Next(ctx context.Context) (*dataset.Dataset, error) {
	for {
		dictionaries := make([]*dictionary, len(s.fields))
		for j, f := range s.fields {
			if f.use == categoryUse {
				dictionaries[j] = &dictionary{codes: map[string]int{}}
			}
		}
		blocks, err := s.source(ctx, s.pool, func() *Builder { return s.newBuilder(dictionaries) })
		switch {
		case err != nil:
			return nil, err
		case len(blocks) == 0 && s.started:
			return nil, io.EOF
		case len(blocks) == 0 && s.unlabelled > 0:
			return nil, s.fault(0, s.label, fmt.Errorf("no row has a label: %w", dataset.ErrEmpty))
		case len(blocks) == 0:
			return nil, s.fault(0, -1, dataset.ErrEmpty)
		}
		d, err := s.join(ctx, blocks)
		if err != nil {
			return nil, err
		}
		if d.Rows() > 0 {
			s.started = true
			s.describe(d, dictionaries)
			return d, nil
		}
	}
}

func (s *stream) newBuilder(dictionaries []*dictionary) *Builder {
	b := &Builder{layout: s.Layout, dictionaries: dictionaries, known: make([]map[string]int, len(s.fields)), block: &Block{}}
	for j, d := range dictionaries {
		if d != nil {
			b.known[j] = map[string]int{}
		}
	}
	return b
}

func (s *stream) join(ctx context.Context, blocks []*Block) (*dataset.Dataset, error) {
	d := &dataset.Dataset{Format: s.head.Format}
	var rows, missing []*pack.Block
	for _, b := range blocks {
		rows, missing = append(rows, b.rows), append(missing, b.missing)
		d.Weights, d.IDs, s.notices = append(d.Weights, b.weights...), append(d.IDs, b.ids...), append(s.notices, b.notices...)
	}
	var err error
	if d.Labels, err = s.joinLabels(blocks); err != nil {
		return nil, err
	}
	if d.X, err = pack.Matrix(ctx, s.pool, rows); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(missing, func(b *pack.Block) bool { return b.Stored() > 0 }) {
		d.Missing, err = pack.Sparse(ctx, s.pool, missing)
	}
	return d, err
}

// joinLabels returns nil for rows that need no labels and do not all have one.
func (s *stream) joinLabels(blocks []*Block) (*dataset.Labels, error) {
	var labels []*label.Column
	labelled, unlabelled, first := 0, 0, 0
	for _, b := range blocks {
		labels, labelled = append(labels, &b.labels), labelled+b.labels.Len()
		unlabelled, first = unlabelled+b.unlabelled, cmp.Or(first, b.firstUnlabelled)
	}
	place, told := "line", s.unlabelled > 0
	if s.head.CountsRows {
		place = "row"
	}
	switch s.unlabelled += unlabelled; {
	case unlabelled == 0:
	case s.options.NeedsLabels():
		s.notices = append(s.notices, fmt.Sprintf("rows without a label are left out: %d, the first at %s %d", unlabelled, place, first))
	default:
		if !told && (labelled > 0 || s.started) {
			s.notices = append(s.notices, fmt.Sprintf("some rows have no label, the first at %s %d, so the labels are not used", place, first))
		}
		return nil, nil
	}
	if s.options.ChunkBytes == dataset.WholeFile {
		if line, err := label.FindStray(labels); err != nil {
			return nil, s.fault(line, s.label, err)
		}
	}
	return label.Join(labels), nil
}

// describe gives a chunk its schema and the notices so far.
func (s *stream) describe(d *dataset.Dataset, dictionaries []*dictionary) {
	d.Schema = &dataset.Schema{Columns: slices.Clone(s.columns), Named: s.head.Named}
	for j, dictionary := range dictionaries {
		if dictionary != nil {
			d.Schema.Columns[j].Categories = dictionary.names
		}
	}
	for _, notice := range s.notices {
		d.Notices = append(d.Notices, s.head.File+": "+notice)
	}
	s.notices = nil
}

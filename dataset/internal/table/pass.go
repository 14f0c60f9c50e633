package table

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	"gputrain/dataset"
	"gputrain/dataset/internal/label"
	"gputrain/dataset/internal/lines"
	"gputrain/dataset/internal/pack"
	"gputrain/internal/dates"
	"gputrain/internal/parallel"
	"gputrain/option"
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

// pass is one reading of a table's rows under one layout.
type pass struct {
	*Layout
	source  Source
	pool    *parallel.Pool
	survey  *survey  // takes what the blocks have seen; nil if the layout is not in doubt
	notices []string // not yet given out
	started bool

	unlabelled int           // rows so far
	labelledNA int           // those among them whose label is NA
	words      dataset.Tally // the labels so far, if they are words and NA may be one of them
	strays     label.Strays
	copies     label.CopyFinder
}

func newPass(l *Layout, source Source) *pass {
	notices := slices.Concat(l.head.Notices, l.layoutNotices)
	return &pass{Layout: l, source: source, pool: parallel.NewPool(l.options.Threads), notices: notices}
}

// next returns the next chunk, as a Stream does.
func (p *pass) next(ctx context.Context) (*dataset.Dataset, error) {
	for {
		dictionaries := make([]*dictionary, len(p.fields))
		for j, f := range p.fields {
			if f.use == categoryUse || f.use == textUse {
				dictionaries[j] = &dictionary{codes: map[string]int{}}
			}
		}
		blocks, err := p.source(ctx, p.pool, func() *Builder { return p.newBuilder(dictionaries) })
		switch {
		case err != nil:
			return nil, err
		case len(blocks) == 0 && p.started && p.options.NeedsLabels():
			return nil, cmp.Or(p.reviewLabels(), io.EOF)
		case len(blocks) == 0 && p.started:
			return nil, io.EOF
		case len(blocks) == 0 && p.unlabelled > 0:
			return nil, p.fault(0, p.label, fmt.Errorf("no row has a label: %w", dataset.ErrEmpty))
		case len(blocks) == 0:
			return nil, p.fault(0, -1, dataset.ErrEmpty)
		}
		if err := p.reviewCategories(dictionaries); err != nil {
			return nil, err
		}
		d, err := p.join(ctx, blocks)
		if err != nil {
			return nil, err
		}
		if d.Rows() > 0 {
			p.started = true
			p.describe(d, dictionaries)
			return d, nil
		}
	}
}

// reviewCategories refuses a column that starts with words, and turns out to hold a quantity.
func (p *pass) reviewCategories(dictionaries []*dictionary) error {
	for j, dictionary := range dictionaries {
		if !p.fields[j].guessed || len(dictionary.names) <= manyNumbers {
			continue
		}
		var words []string
		for _, name := range dictionary.names {
			if len(words) <= fewWords && !IsNumber(name) {
				words = append(words, name)
			}
		}
		if len(words) > 0 && isQuantityWithGaps(len(dictionary.names)-len(words), len(words)) {
			return p.fault(0, j, strayCell(slices.Min(words)))
		}
	}
	return nil
}

func (p *pass) newBuilder(dictionaries []*dictionary) *Builder {
	b := &Builder{layout: p.Layout, dictionaries: dictionaries, known: make([]map[string]int, len(p.fields)), block: &Block{}}
	b.dateParsers = map[int]*dates.Parser{}
	b.extras, b.timeParser = p.newExtras(), p.timeParser
	for j, d := range dictionaries {
		if d != nil {
			b.known[j] = map[string]int{}
		}
		if p.fields[j].use == dateUse {
			b.dateParsers[j] = &dates.Parser{Order: dates.Order(p.columns[j].DateOrder), Layout: p.declared(j).DateLayout}
		}
	}
	return b
}

func (p *pass) join(ctx context.Context, blocks []*Block) (*dataset.Dataset, error) {
	d := &dataset.Dataset{Format: p.head.Format}
	var rows, missing []*pack.Block
	for _, b := range blocks {
		rows, missing = append(rows, b.rows), append(missing, b.missing)
		d.Weights, p.notices = append(d.Weights, b.weights...), append(p.notices, b.notices...)
		if p.survey != nil {
			p.survey.add(b)
		}
	}
	p.noteMalformedDates(blocks)
	p.attachExtras(d, blocks)
	var err error
	if d.Labels, err = p.joinLabels(blocks); err != nil {
		return nil, err
	}
	if d.X, err = pack.Matrix(ctx, p.pool, rows); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(missing, func(b *pack.Block) bool { return b.Stored() > 0 }) {
		d.Missing, err = pack.Sparse(ctx, p.pool, missing)
	}
	return d, err
}

// joinLabels returns nil for rows that need no labels and do not all have one.
func (p *pass) joinLabels(blocks []*Block) (*dataset.Labels, error) {
	var labels []*label.Column
	labelled, unlabelled, first := 0, 0, 0
	for _, b := range blocks {
		labels, labelled = append(labels, &b.labels), labelled+b.labels.Len()
		unlabelled, first = unlabelled+b.unlabelled, cmp.Or(first, b.firstUnlabelled)
		p.labelledNA += b.labelledNA
	}
	place, told := p.head.place(), p.unlabelled > 0
	switch p.unlabelled += unlabelled; {
	case unlabelled == 0:
	case p.options.NeedsLabels():
		p.notices = append(p.notices, fmt.Sprintf("rows without a label are left out: %d, the first at %s %d", unlabelled, place, first))
	default:
		if !told && (labelled > 0 || p.started) {
			p.notices = append(p.notices, fmt.Sprintf("some rows have no label, the first at %s %d, so the labels are not used", place, first))
		}
		return nil, nil
	}
	p.strays.Add(labels...)
	joined := label.Join(labels)
	if joined != nil && !joined.Numeric() && p.options.NeedsLabels() && !p.head.BareNA {
		p.words.Add(joined)
	}
	if p.options.ChunkBytes == dataset.WholeFile {
		return joined, p.reviewLabels()
	}
	return joined, nil
}

// reviewLabels refuses labels that only the whole file shows to be faulty or in doubt.
func (p *pass) reviewLabels() error {
	if line, err := p.strays.Find(); err != nil {
		return p.fault(line, p.label, err)
	}
	if p.labelledNA > 0 && p.options.Like == nil && mayBeAClass(p.labelledNA, &p.words) {
		name := strconv.Quote(p.columns[p.label].Name)
		if !p.head.Named {
			name = strconv.Itoa(p.label + 1)
		}
		return p.fault(0, p.label, option.Errorf(`the label "NA" of %d rows may be a class or a missing cell: `+
			"give %v %v if it is a class, or else leave those cells empty", p.labelledNA, option.Label.Is(name), option.Categorical.Is(name)))
	}
	return nil
}

// describe gives a chunk its schema and the notices so far.
func (p *pass) describe(d *dataset.Dataset, dictionaries []*dictionary) {
	d.Schema = &dataset.Schema{Columns: slices.Clone(p.columns), Named: p.head.Named}
	for j, dictionary := range dictionaries {
		switch {
		case p.fields[j].use == textUse:
			d.Schema.Columns[j].Texts = dictionary.names
		case dictionary != nil:
			d.Schema.Columns[j].Categories = dictionary.names
		}
	}
	if d.Labels != nil && p.columns[p.label].Verbatim {
		classes, _ := d.Labels.Classes() // Too many classes are for training to refuse.
		d.Schema.Columns[p.label].Categories = classes.Names
	}
	for _, notice := range append(p.notices, p.copies.Notices(d, &p.options)...) {
		d.Notices = append(d.Notices, p.head.File+": "+notice)
	}
	p.notices = nil
}

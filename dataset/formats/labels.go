package formats

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"gputrain/dataset"
	"gputrain/dataset/internal/label"
	"gputrain/dataset/internal/lines"
	"gputrain/dataset/internal/table"
	"gputrain/dataset/numpy"
)

// readLabels reads Options.LabelFile: an .npy array, or text with one label a line.
func readLabels(ctx context.Context, options dataset.Options) (*label.Separate, error) {
	in, err := openInput(options.LabelFile, dataset.Options{Encoding: options.Encoding})
	if err != nil {
		return nil, err
	}
	defer in.close()
	switch in.format {
	case NPY:
		labels, err := numpy.ReadLabels(ctx, in.content, in.size, in.name)
		return &label.Separate{Labels: labels, File: options.LabelFile}, err
	case CSV:
		return in.readLabelLines(ctx)
	}
	return nil, in.fault(errNotLabels)
}

var errNotLabels = errors.New("a file of labels must be an .npy array, or text with one label a line")

func (in *input) readLabelLines(ctx context.Context) (*label.Separate, error) {
	reader := lines.NewReader(in.content, in.name)
	var column label.Column
	labels := &label.Separate{File: in.name}
	for ctx.Err() == nil {
		block, err := reader.Next(nil, lines.BlockBytes)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		texts := strings.Split(string(block.Text), "\n")
		for k, text := range texts {
			texts[k] = table.Trim(text)
			if unquoted := strings.Trim(texts[k], `"`); len(unquoted) == len(texts[k])-2 {
				texts[k] = unquoted
			} else if strings.ContainsAny(texts[k], ",;\t") {
				return nil, &dataset.PlaceError{File: in.name, Line: block.Line + k, Err: errNotLabels}
			}
		}
		if block.Line == 1 && isHeading(texts) {
			texts[0] = ""
		} else if block.Line == 1 { // pandas heads a column without a name with 0.
			labels.Heading = texts[0] == "0" || !table.IsNumber(texts[0]) && !slices.Contains(texts[1:], texts[0])
		}
		for k, text := range texts {
			if text == "" {
				continue
			}
			if err := column.Add(text, block.Line+k); err != nil {
				return nil, &dataset.PlaceError{File: in.name, Line: block.Line + k, Err: err}
			}
		}
	}
	var strays label.Strays
	strays.Add(&column)
	switch line, err := strays.Find(); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, &dataset.PlaceError{File: in.name, Line: line, Err: err}
	case column.Len() == 0:
		return nil, in.fault(dataset.ErrEmpty)
	}
	labels.Labels = label.Join([]*label.Column{&column})
	return labels, nil
}

// isHeading reports whether the first line is a word that does not recur, above numbers or as a usual
// name. A wrong answer cannot shift labels unnoticed, since their number must be that of the rows.
func isHeading(texts []string) bool {
	return !table.IsNumber(texts[0]) && !slices.Contains(texts[1:], texts[0]) &&
		(table.IsNumber(texts[1]) || table.IsLabelName(texts[0]))
}

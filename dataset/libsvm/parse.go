package libsvm

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gputrain/dataset"
	"gputrain/dataset/internal/decimal"
	"gputrain/dataset/internal/label"
	"gputrain/dataset/internal/lines"
	"gputrain/dataset/internal/pack"
	"gputrain/matrix"
)

// MaxIndex is the highest feature index.
const MaxIndex = matrix.MaxSize - 1

const byteOrderMark = "\ufeff"

// block is the result of parsing some lines.
type block struct {
	rows   *pack.Block
	labels label.Column
	// The first line of each kind, or 0.
	labelled, unlabelled, comment, query, blank int
}

// parser parses blocks, one at a time.
type parser struct {
	name    string
	rows    pack.Rows
	columns int
	result  *block

	text        []byte // ends in a line feed
	line, start int    // the number of the current line, and its place in text
	previous    int    // the highest index so far in this line, or −1
	unsorted    bool
}

func (p *parser) parse(lines lines.Block) (*block, error) {
	p.rows.Reset()
	p.text, p.columns, p.result = lines.Text, 0, &block{}
	p.makeRoom()
	for p.line, p.start = lines.Line, 0; p.start < len(p.text); p.line++ {
		end, err := p.parseLine()
		if err != nil {
			return nil, err
		}
		p.start = end + 1
	}
	p.result.rows = p.rows.Pack(p.columns)
	return p.result, nil
}

// makeRoom sizes the arrays for the text. Growing them by appends would take five times their memory.
func (p *parser) makeRoom() {
	rows := bytes.Count(p.text, []byte{'\n'})
	p.result.labels.Grow(rows)
	if cap(p.rows.Index) == 0 { // Later blocks are much like the first.
		entries := bytes.Count(p.text, []byte{':'})
		p.rows.Grow(rows+rows/8, entries+entries/8)
	}
}

func (p *parser) fault(at int, err error) error {
	return &dataset.PlaceError{File: p.name, Line: p.line, Column: at - p.start + 1, Err: err}
}

func (p *parser) note(first *int) {
	if *first == 0 {
		*first = p.line
	}
}

func isSpace(c byte) bool { return c == ' ' || c-'\t' <= '\r'-'\t' }

// token returns the next run of bytes that are not spaces, and its place. At a comment or at the end
// of the line, the run is empty and the place is that of the line feed.
func (p *parser) token(at int) ([]byte, int) {
	for p.text[at] != '\n' && isSpace(p.text[at]) {
		at++
	}
	if p.text[at] == '#' {
		p.note(&p.result.comment)
		return nil, at + bytes.IndexByte(p.text[at:], '\n')
	}
	end := at
	for !isSpace(p.text[end]) && p.text[end] != '#' {
		end++
	}
	return p.text[at:end], at
}

// feature is token for a feature. As in LIBSVM, spaces may stand between its colon and its value.
func (p *parser) feature(at int) ([]byte, int) {
	token, at := p.token(at)
	if bytes.HasSuffix(token, []byte{':'}) {
		value, valueAt := p.token(at + len(token))
		if len(value) > 0 && !slices.Contains(value, ':') {
			token = p.text[at : valueAt+len(value)]
		}
	}
	return token, at
}

// parseLine returns the place of the line's line feed.
func (p *parser) parseLine() (int, error) {
	at := p.start
	if p.text[at] == byteOrderMark[0] && bytes.HasPrefix(p.text[at:], []byte(byteOrderMark)) {
		at += len(byteOrderMark)
	}
	token, at := p.token(at)
	switch {
	case len(token) == 0:
		if bytes.IndexByte(p.text[p.start:at], '#') < 0 {
			p.note(&p.result.blank)
		}
		return at, nil
	case slices.Contains(token, ':'):
		p.note(&p.result.unlabelled)
	default:
		if err := p.addLabel(token); err != nil {
			return 0, p.fault(at, err)
		}
		at += len(token)
	}
	return p.parseFeatures(at)
}

func (p *parser) addLabel(token []byte) error {
	p.note(&p.result.labelled)
	switch {
	case slices.Contains(token, ','):
		return fmt.Errorf("%s is a list of labels: multi-label data is not supported, each row needs one label", lines.Quote(token))
	case string(token) == "?" || string(token) == "NA":
		return fmt.Errorf("the label is missing (%s)", token)
	}
	return p.result.labels.Add(decimal.String(token), p.line)
}

func (p *parser) parseFeatures(at int) (int, error) {
	first, from := len(p.rows.Index), at
	p.previous, p.unsorted = -1, false
	for {
		if at = p.plainFeatures(at); p.text[at] == '\n' {
			break
		}
		var token []byte
		token, at = p.feature(at)
		if len(token) == 0 {
			break
		}
		if err := p.addFeature(token); err != nil {
			return 0, p.fault(at, err)
		}
		at += len(token)
	}
	if p.unsorted {
		if err := p.sortRow(first, from); err != nil {
			return 0, err
		}
	}
	p.columns = max(p.columns, p.previous+1)
	p.rows.EndRow()
	return at, nil
}

// plainFeatures is the fast path. It takes features for as long as they are as nearly all are: one
// space, a rising index of up to seven digits, a colon and a finite number. It returns where it stopped.
func (p *parser) plainFeatures(at int) int {
	text, previous, stored := p.text, p.previous, len(p.rows.Index)
	index := p.rows.Index[:cap(p.rows.Index)]
	values := p.rows.Values[:cap(p.rows.Values)]
	for at+17 <= len(text) && stored < len(index) && stored < len(values) {
		window := (*[17]byte)(text[at:])
		word := binary.LittleEndian.Uint64(window[1:])
		digits := decimal.Count(word) & 7
		column := int(decimal.Value(word, digits))
		if window[0] != ' ' || digits == 0 || window[1+digits] != ':' || column <= previous {
			break
		}
		start := at + 2 + digits
		word = binary.LittleEndian.Uint64(window[2+digits:])
		length := decimal.Count(word) & 7
		var value float64
		if length > 0 && byte(word>>(8*length)) == ' ' {
			value = float64(int64(decimal.Value(word, length)))
		} else if value, length = decimal.Scan(text[start:]); length == 0 || !isSpace(text[start+length]) || math.IsInf(value, 0) {
			break
		}
		index[stored], values[stored] = int32(column), value
		if math.Float64bits(value)<<1 != 0 {
			stored++
		}
		at, previous = start+length, column
	}
	p.previous, p.rows.Index, p.rows.Values = previous, index[:stored], values[:stored]
	return at
}

func (p *parser) addFeature(token []byte) error {
	if bytes.HasPrefix(token, []byte("qid:")) {
		p.note(&p.result.query)
		return nil
	}
	column, value, err := parseFeature(token)
	if err != nil {
		return err
	}
	p.unsorted, p.previous = p.unsorted || column <= p.previous, max(p.previous, column)
	p.rows.Add(column, value)
	return nil
}

func parseFeature(token []byte) (column int, value float64, err error) {
	before, after, found := bytes.Cut(token, []byte{':'})
	index, err := strconv.ParseUint(decimal.String(before), 10, 63)
	switch {
	case !found:
		return 0, 0, fmt.Errorf("expected index:value, found %s", lines.Quote(token))
	case errors.Is(err, strconv.ErrRange) || index > MaxIndex:
		return 0, 0, fmt.Errorf("the index %s is above the limit of %d", lines.Quote(before), MaxIndex)
	case err != nil:
		return 0, 0, fmt.Errorf("the index of %s is not a whole number from 0 up", lines.Quote(token))
	}
	after = bytes.TrimSpace(after)
	value, ok := decimal.Parse(decimal.String(after))
	switch {
	case ok:
		return int(index), value, nil
	case len(after) == 0:
		return 0, 0, fmt.Errorf("feature %d has no value after its colon", index)
	case label.NonFinite(string(after)):
		return 0, 0, fmt.Errorf("feature %d is %s, which is not a finite number", index, lines.Quote(after))
	}
	return 0, 0, fmt.Errorf("feature %d is %s, which is not a number", index, lines.Quote(after))
}

// sortRow replaces the entries from first on with those of the line's valid features, which start at
// the given place, in order. It reads them again because a repeated index may have a zero value.
func (p *parser) sortRow(first, at int) error {
	type feature struct {
		column, at int
		value      float64
	}
	var features []feature
	for token, at := p.feature(at); len(token) > 0; token, at = p.feature(at + len(token)) {
		if column, value, err := parseFeature(token); err == nil { // The rest are query ids.
			features = append(features, feature{column, at, value})
		}
	}
	slices.SortFunc(features, func(a, b feature) int { return cmp.Or(a.column-b.column, a.at-b.at) })
	p.rows.Index, p.rows.Values = p.rows.Index[:first], p.rows.Values[:first]
	for k, f := range features {
		if k > 0 && f.column == features[k-1].column {
			return p.fault(f.at, fmt.Errorf("index %d occurs twice in this row", f.column))
		}
		p.rows.Add(f.column, f.value)
	}
	return nil
}

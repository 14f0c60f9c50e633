// Package label collects the labels of a file, which may turn out to be numbers or words.
package label

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"gputrain/dataset"
	"gputrain/dataset/internal/decimal"
	"gputrain/dataset/internal/lines"
)

// Among numbers, words are taken for mistakes if they are one in strayShare of the rows or fewer.
const strayShare = 50

// Column collects the labels of one block of rows. The zero value is ready for use.
type Column struct {
	values    []float64 // NaN for a word
	spellings dataset.Spellings
	recent    [4]string // spellings that need not be recorded again, by their first byte
	wordRows  []int32   // for each word, in order, its place in words
	words     []string
	codes     map[string]int32
	firstWord int  // the line of words[0]
	verbatim  bool // all labels are held as words
}

// Len returns the number of labels.
func (c *Column) Len() int { return len(c.values) }

// Grow makes room for so many more labels.
func (c *Column) Grow(count int) { c.values = slices.Grow(c.values, count) }

// AddNumber appends a label that has no text.
func (c *Column) AddNumber(value float64) { c.values = append(c.values, value) }

// AddSpelled appends a number and the text that it was read from, which it does not keep.
func (c *Column) AddSpelled(value float64, text string) {
	c.AddNumber(value)
	if slot := &c.recent[text[0]%4]; *slot != text && !c.spellings.Full() {
		c.spellings.Add(value, text)
		if len(c.values) < 64 {
			*slot = strings.Clone(text)
		}
	}
}

// Add appends a number or a word from the given line. It does not keep text.
func (c *Column) Add(text string, line int) error {
	if value, ok := decimal.Parse(text); ok {
		c.AddSpelled(value, text)
		return nil
	}
	return c.addWord(text, line)
}

// AddVerbatim appends a label that is a class by its text, even if that is a number. All labels of a
// file are added so, or none.
func (c *Column) AddVerbatim(text string, line int) error {
	c.verbatim = true
	return c.addWord(text, line)
}

// AddAgain appends a word that the block has had before, and reports whether it is one.
func (c *Column) AddAgain(text string) bool {
	code, seen := c.codes[text]
	if seen {
		c.values, c.wordRows = append(c.values, math.NaN()), append(c.wordRows, code)
	}
	return seen
}

func (c *Column) addWord(text string, line int) error {
	if c.AddAgain(text) {
		return nil
	}
	if err := c.checkWord(text); err != nil {
		return err
	}
	if c.codes == nil {
		c.codes, c.firstWord = map[string]int32{}, line
	}
	c.codes[strings.Clone(text)] = int32(len(c.words))
	c.words = append(c.words, strings.Clone(norm.NFC.String(text)))
	c.AddAgain(text)
	return nil
}

func (c *Column) checkWord(text string) error {
	switch {
	case text == "":
		return errors.New("the label is missing")
	case !c.verbatim && NonFinite(text):
		return fmt.Errorf("the label %s is not a finite number", lines.Quote(text))
	case strings.ContainsAny(text, "\r\n"):
		return fmt.Errorf("the label %s has a line break, but predictions are written one a line", lines.Quote(text))
	}
	return lines.CheckText(text)
}

// NonFinite reports whether text spells NaN, an infinity, or a number beyond the range of float64.
func NonFinite(text string) bool {
	unsigned := strings.TrimLeft(text, "+-")
	if strings.EqualFold(unsigned, "nan") || strings.EqualFold(unsigned, "inf") || strings.EqualFold(unsigned, "infinity") {
		return true
	}
	value, length := decimal.Scan([]byte(text))
	return length == len(text) && math.IsInf(value, 0)
}

// Join returns the labels of consecutive blocks, or nil if there are none.
func Join(columns []*Column) *dataset.Labels {
	var spellings dataset.Spellings
	rows, words := count(columns)
	if rows == 0 {
		return nil
	}
	values := make([]float64, 0, rows)
	for _, c := range columns {
		values = append(values, c.values...)
		spellings.Merge(&c.spellings)
	}
	numbers := spellings.Labels(values)
	if words == 0 {
		return numbers
	}
	distinct := encode(columns, numbers)
	if slices.ContainsFunc(columns, func(c *Column) bool { return c.verbatim }) {
		return dataset.Verbatim(values, distinct)
	}
	return spellings.Coded(values, distinct)
}

// encode replaces the joined values of the columns with places in a list of all their texts.
func encode(columns []*Column, joined *dataset.Labels) (distinct []string) {
	codes := map[string]float64{}
	codeOf := func(text string) float64 {
		code, seen := codes[text]
		if !seen {
			code = float64(len(distinct))
			codes[text], distinct = code, append(distinct, text)
		}
		return code
	}
	row := 0
	for _, c := range columns {
		wordCodes := make([]float64, len(c.words))
		for k, word := range c.words {
			wordCodes[k] = codeOf(word)
		}
		wordRows := c.wordRows
		for _, value := range c.values {
			if math.IsNaN(value) {
				joined.Values[row], wordRows = wordCodes[wordRows[0]], wordRows[1:]
			} else {
				joined.Values[row] = codeOf(joined.Text(row))
			}
			row++
		}
	}
	return distinct
}

func count(columns []*Column) (rows, words int) {
	for _, c := range columns {
		rows, words = rows+len(c.values), words+len(c.wordRows)
	}
	return rows, words
}

// Stray reports whether so few words among so many cells are more likely mistakes than categories.
func Stray(words, cells int) bool {
	return words > 0 && (words*strayShare <= cells || words == 1 && cells > 4)
}

// Strays finds the very few words among a file's numeric labels that would make each number a class.
// The zero value is ready for use.
type Strays struct {
	rows, words int
	word        string // the first
	line        int
}

// Add counts the labels of the next blocks.
func (s *Strays) Add(columns ...*Column) {
	for _, c := range columns {
		if s.words == 0 && len(c.words) > 0 {
			s.word, s.line = c.words[0], c.firstWord
		}
		s.rows += len(c.values)
		s.words += len(c.wordRows)
	}
}

// Find refuses the labels if they have such words, and gives the first one's line. It needs all labels.
func (s *Strays) Find() (line int, err error) {
	if !Stray(s.words, s.rows) {
		return 0, nil
	}
	return s.line, fmt.Errorf("the label %s is not a number, though nearly all other labels are", lines.Quote(s.word))
}

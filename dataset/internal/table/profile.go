package table

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"gputrain/dataset/internal/label"
)

const (
	fewValues    = 30  // so many distinct integers may be classes
	enoughRows   = 10  // with fewer, values that all differ or count up say nothing
	serialRows   = 200 // a first column that counts up for so long is no year or age
	patternCells = 50  // how many words are matched against a pattern
)

// profile sums up the sample of one column.
type profile struct {
	mark            Mark
	numbers         int
	distinctNumbers int
	words           []string // those that are not numbers, with repeats
	distinctWords   int
	fractional      bool
	steps           bool // each cell is one more than the last
	counts          bool // the cells are 0, 1, 2, … or 1, 2, 3, …
}

// marks returns each column's decimal mark: the one that most of its cells prove, or else the table's.
func marks(head *Head, given Mark) []Mark {
	found := make([]Mark, len(head.Names))
	var all [3]int
	for j := 0; j < len(found) && given == UnknownMark && !head.PlainNumbers; j++ {
		var votes [3]int
		for _, row := range head.Sample {
			votes[markOf(row[j])]++
		}
		found[j] = majority(votes)
		all[found[j]]++
	}
	table := majority(all)
	if all[PointMark] > 0 && all[CommaMark] > 0 {
		table = UnknownMark
	}
	for j := range found {
		found[j] = cmp.Or(given, found[j], table, head.Mark)
	}
	return found
}

func majority(votes [3]int) Mark {
	switch {
	case votes[CommaMark] > votes[PointMark]:
		return CommaMark
	case votes[PointMark] > 0:
		return PointMark
	}
	return UnknownMark
}

func newProfile(sample [][]string, column int, mark Mark) profile {
	p := profile{mark: mark, steps: len(sample) >= enoughRows}
	values := make([]float64, 0, len(sample))
	for _, row := range sample {
		text := row[column]
		value, ok := cmp.Or(mark, PointMark).Number(text)
		switch {
		case ok:
			values = append(values, value)
			p.fractional = p.fractional || value != math.Trunc(value)
			p.steps = p.steps && value == values[0]+float64(len(values)-1)
		case !IsMissingNumber(text):
			p.words = append(p.words, text)
		}
	}
	p.steps = p.steps && len(values) >= len(sample)-1
	p.counts = p.steps && (values[0] == 0 || values[0] == 1)
	slices.Sort(values)
	p.numbers, p.distinctNumbers = len(values), len(slices.Compact(values))
	p.distinctWords = len(slices.Compact(slices.Sorted(slices.Values(p.words))))
	return p
}

func (p *profile) cells() int    { return p.numbers + len(p.words) }
func (p *profile) distinct() int { return p.distinctNumbers + p.distinctWords }

// numeric reports whether the column is meant to hold numbers. Its words are then mistakes.
func (p *profile) numeric() bool {
	quantity := p.fractional || p.distinctNumbers > enoughRows
	return len(p.words) == 0 || label.Stray(len(p.words), p.cells()) ||
		quantity && p.distinctWords <= 5 && p.numbers > len(p.words) || p.amounts()
}

// amounts reports whether the words are quantities in a form that cannot be read, such as "$12" or
// "(0.5)". A handful that repeat, such as "36 months", make good categories.
func (p *profile) amounts() bool {
	varied := p.distinct() > fewValues || 2*p.distinct() > p.cells() && p.distinct() > 3 || p.fractional ||
		strings.Contains(p.words[0], ".") && p.distinct() > enoughRows
	return varied && p.mostWordsMatch(decoratedNumber())
}

func (p *profile) dates() bool { return len(p.words) > p.numbers && p.mostWordsMatch(dateOrTime()) }

func (p *profile) mostWordsMatch(expression *regexp.Regexp) bool {
	words, matches := p.words[:min(len(p.words), patternCells)], 0
	for _, word := range words {
		if len(word) < 40 && expression.MatchString(word) {
			matches++
		}
	}
	return 10*matches >= 9*len(words)
}

// unique reports whether nearly every row has a value of its own.
func (p *profile) unique() bool { return p.cells() >= enoughRows && 10*p.distinct() > 9*p.cells() }

// classes reports whether the column could hold classes. In a file that goes on beyond the sample, one
// value may be the first of several.
func (p *profile) classes(complete bool) bool {
	if p.distinct() < 2 {
		return p.distinct() == 1 && !complete
	}
	return !p.numeric() || p.distinct() == 2 || !p.fractional && p.distinct() <= fewValues && p.cells() >= 3*p.distinct()
}

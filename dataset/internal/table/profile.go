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
	fewWords     = 5   // so many distinct words among numbers are ways to say that there is no number
	manyNumbers  = 100 // more distinct numbers are no list of codes
	enoughRows   = 10  // with fewer, values that all differ or count up say nothing
	serialRows   = 200 // a first column that counts up for so long is no year or age
	patternCells = 50  // how many words are matched against a pattern
)

// profile sums up the sample of one column.
type profile struct {
	mark            Mark
	categories      bool // as the file declares, so that all its cells are words
	numbers         int
	distinctNumbers int
	words           []string // those that are not numbers, with repeats
	distinctWords   int
	fractional      bool
	padded          bool // a number has a zero in front, as codes do
	steps           bool // each cell is one more than the last, or each is one less
	counts          bool // the cells are 0, 1, 2, … or 1, 2, 3, …, forwards or backwards
}

func newProfile(cells []string, mark Mark) profile {
	p := profile{mark: mark}
	rises, falls := true, true
	values := make([]float64, 0, len(cells))
	for _, text := range cells {
		value, ok := cmp.Or(mark, PointMark).Number(text)
		switch {
		case ok:
			values = append(values, value)
			p.padded = p.padded || len(text) > 1 && text[0] == '0' && '0' <= text[1] && text[1] <= '9'
			p.fractional = p.fractional || value != math.Trunc(value)
			rises = rises && value == values[0]+float64(len(values)-1)
			falls = falls && value == values[0]-float64(len(values)-1)
		case !IsMissingNumber(text):
			p.words = append(p.words, text)
		}
	}
	p.steps = (rises || falls) && len(cells) >= enoughRows && len(values) >= len(cells)-1
	slices.Sort(values)
	p.counts = p.steps && (values[0] == 0 || values[0] == 1)
	p.numbers, p.distinctNumbers = len(values), len(slices.Compact(values))
	p.distinctWords = countDistinct(p.words)
	return p
}

func categoriesProfile(cells []string) profile {
	words := slices.DeleteFunc(slices.Clone(cells), func(text string) bool { return text == "" })
	return profile{categories: true, words: words, distinctWords: countDistinct(words)}
}

func countDistinct(words []string) int {
	return len(slices.Compact(slices.Sorted(slices.Values(words))))
}

func (p *profile) cells() int    { return p.numbers + len(p.words) }
func (p *profile) distinct() int { return p.distinctNumbers + p.distinctWords }

// numeric reports whether the column is meant to hold numbers. Its words are then mistakes.
func (p *profile) numeric() bool {
	if p.categories {
		return false
	}
	if len(p.words) == 0 || label.Stray(len(p.words), p.cells()) || p.amounts() {
		return true
	}
	if isQuantityWithGaps(p.distinctNumbers, p.distinctWords) {
		return true
	}
	varied := p.fractional || p.distinctNumbers > enoughRows
	if !varied || p.numbers <= len(p.words) {
		return false
	}
	return p.distinctWords <= fewWords || p.numbers >= 4*len(p.words) || p.mostWordsMatch(rangeOrBound())
}

// isQuantityWithGaps reports whether so many distinct numbers beside so few words, such as "unknown", are
// a quantity, however often those words occur.
func isQuantityWithGaps(numbers, words int) bool { return numbers > manyNumbers && words <= fewWords }

// quantity reports whether strings hold a quantity, as opposed to a few codes that repeat, or to codes
// with zeros in front.
func (p *profile) quantity() bool {
	repeating := p.distinct() <= 2 || p.distinct() <= fewValues && p.cells() >= 3*p.distinct()
	return p.numeric() && !p.padded && !repeating
}

// IsQuantity reports whether labels that a file stores as strings are numbers rather than classes.
func IsQuantity(labels []string) bool {
	p := newProfile(labels, UnknownMark)
	return p.quantity()
}

// amounts reports whether the words are quantities in a form that cannot be read, such as "$12" or
// "(0.5)". A handful that repeat, such as "36 months", make good categories.
func (p *profile) amounts() bool {
	varied := p.distinct() > fewValues || 2*p.distinct() > p.cells() && p.distinct() > 3 || p.fractional ||
		strings.Contains(p.words[0], ".") && p.distinct() > enoughRows
	return varied && p.mostWordsMatch(decoratedNumber())
}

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
func (p *profile) unique() bool { return isUnique(p.distinct(), p.cells()) }

func isUnique(distinct, cells int) bool { return cells >= enoughRows && 10*distinct > 9*cells }

// classes reports whether the column could hold classes. In a file that goes on beyond the sample, one
// value may be the first of several.
func (p *profile) classes(complete bool) bool {
	if p.distinct() < 2 {
		return p.distinct() == 1 && !complete
	}
	return !p.numeric() || p.distinct() == 2 || !p.fractional && p.distinct() <= fewValues && p.cells() >= 3*p.distinct()
}

package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gputrain/dataset/internal/decimal"
)

// Labels holds one label a row: all numbers, or all words.
type Labels struct {
	// Values holds the numbers. For words it holds codes that mean nothing outside these Labels.
	Values []float64

	words     []string  // by code; nil for numbers
	spellings Spellings // how numbers were written, for enough of them to name any classes
	verbatim  bool      // they are classes, and each text is one of its own
}

// Numbers returns labels that share values.
func Numbers(values []float64) *Labels { return &Labels{Values: values} }

// Words returns labels from their texts. If all of them are numbers, so are the labels.
func Words(words []string) *Labels {
	codes, values := map[string]int{}, make([]float64, len(words))
	var distinct []string
	for i, word := range words {
		code, seen := codes[word]
		if !seen {
			code, codes[word], distinct = len(distinct), len(distinct), append(distinct, word)
		}
		values[i] = float64(code)
	}
	return Coded(values, distinct)
}

// Verbatim is Coded for labels that are known to be classes, one for each of the distinct words. It keeps
// 1.1 and 1.10 apart, and yes and Yes.
func Verbatim(codes []float64, words []string) *Labels {
	labels := Coded(slices.Clone(codes), words)
	if labels.Numeric() && labels.spellings.Len() < len(words) {
		labels = &Labels{Values: codes, words: words}
	}
	labels.verbatim = true
	return labels
}

// Coded returns the labels words[codes[i]], and takes over codes. If all of the words are numbers, so
// are the labels.
func Coded(codes []float64, words []string) *Labels {
	numbers := make([]float64, len(words))
	var spellings Spellings
	for code, word := range words {
		var ok bool
		if numbers[code], ok = decimal.Parse(word); !ok {
			return &Labels{Values: codes, words: words}
		}
		spellings.Add(numbers[code], word)
	}
	for i, code := range codes {
		codes[i] = numbers[int(code)]
	}
	return spellings.Labels(codes)
}

// Spellings records how numeric labels were written. Of several ways to write one number it keeps
// the shortest, and of those the first in alphabetical order, so that the order of rows plays no
// part. Past MaxClasses numbers it takes no new ones. The zero value is ready for use.
type Spellings struct {
	texts map[float64]string
	clash [2]string // two spellings of one number that may be meant as different labels
}

// Add records that value was written as text. It copies what it keeps.
func (s *Spellings) Add(value float64, text string) {
	old, seen := s.texts[value]
	if seen && s.clash[0] == "" && mayDiffer(value, old, text) {
		s.clash = [2]string{old, strings.Clone(text)}
	}
	if !seen && s.Full() || seen && (len(old) < len(text) || len(old) == len(text) && old <= text) {
		return
	}
	if s.texts == nil {
		s.texts = map[float64]string{}
	}
	s.texts[value] = strings.Clone(text)
}

// mayDiffer reports whether two spellings of one number may be different codes. So it is with 1.1 and
// 1.10, and with integers that are too long for float64 to tell apart, but not with +1 and 1.0.
func mayDiffer(value float64, a, b string) bool {
	a, b = strings.TrimLeft(a, "+-0"), strings.TrimLeft(b, "+-0")
	switch {
	case a == b:
		return false
	case math.Abs(value) >= 1<<53:
		return !strings.ContainsAny(a+b, ".eE")
	}
	return value != math.Trunc(value) && strings.TrimRight(a, "0") == strings.TrimRight(b, "0")
}

// Len returns the number of distinct numbers, up to one more than MaxClasses.
func (s *Spellings) Len() int { return len(s.texts) }

// Full reports whether there are too many numbers for them to be classes.
func (s *Spellings) Full() bool { return len(s.texts) > MaxClasses }

// Merge adds the spellings of other.
func (s *Spellings) Merge(other *Spellings) {
	s.clash = cmp.Or(s.clash, other.clash)
	for _, value := range slices.Sorted(maps.Keys(other.texts)) {
		s.Add(value, other.texts[value])
	}
}

// Labels returns labels that share values and are written in these spellings.
func (s *Spellings) Labels(values []float64) *Labels {
	return &Labels{Values: values, spellings: Spellings{maps.Clone(s.texts), s.clash}}
}

// Coded is the function Coded for words among which are numbers in these spellings.
func (s *Spellings) Coded(codes []float64, words []string) *Labels {
	labels := Coded(codes, words)
	labels.spellings.clash = s.clash
	return labels
}

// Len returns the number of labels.
func (l *Labels) Len() int { return len(l.Values) }

// Numeric reports whether the labels are numbers.
func (l *Labels) Numeric() bool { return l.words == nil }

// Text returns the label of a row as it was written.
func (l *Labels) Text(row int) string { return l.text(l.Values[row]) }

func (l *Labels) text(value float64) string {
	if !l.Numeric() {
		return l.words[int(value)]
	}
	if text, ok := l.spellings.texts[value]; ok {
		return text
	}
	if value == math.Trunc(value) && math.Abs(value) < 1e18 {
		return strconv.FormatInt(int64(value), 10)
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}

// Take returns a copy of the labels of the given rows.
func (l *Labels) Take(rows []int32) *Labels {
	taken := *l
	taken.Values = take(l.Values, rows)
	return &taken
}

// Targets returns the labels as the targets of a regression.
func (l *Labels) Targets() ([]float64, error) {
	for _, word := range l.words {
		if _, ok := decimal.Parse(word); !ok {
			return nil, fmt.Errorf("regression needs numbers as labels, and %q is not one", word)
		}
	}
	if !l.Numeric() {
		return nil, errors.New("regression needs numbers as labels, and these are codes for classes")
	}
	return l.Values, nil
}

// Classes returns the distinct labels.
func (l *Labels) Classes() (Classes, error) { return l.tally().Classes() }

// Task returns the task that the labels call for, and the reason: see [Tally.Task].
func (l *Labels) Task() (task Task, reason string, err error) { return l.tally().Task() }

func (l *Labels) tally() *Tally {
	var tally Tally
	tally.Add(l)
	return &tally
}

func (l *Labels) validate() error {
	if row := slices.IndexFunc(l.Values, func(v float64) bool { return !finite(v) }); row >= 0 {
		return fmt.Errorf("the label of row %d (from 0) is not a finite number", row)
	}
	return nil
}

// Classes lists distinct labels: numbers by rising value, and words in alphabetical order.
type Classes struct {
	Names  []string  `json:"names"`            // as written
	Values []float64 `json:"values,omitempty"` // nil for words
}

// Len returns the number of classes.
func (c Classes) Len() int { return len(c.Names) }

// Find returns the class of a label, or −1. A number may be written in any way, and a word may differ
// in letter case if that leaves no doubt.
func (c Classes) Find(name string) int {
	if class := slices.Index(c.Names, name); class >= 0 {
		return class
	}
	if value, ok := decimal.Parse(name); ok && c.Values != nil {
		return slices.Index(c.Values, value)
	}
	return Find(c.Names, name)[0]
}

// Index returns the class of each label, or −1 where it is none of these.
func (c Classes) Index(labels *Labels) []int32 {
	known := make(map[float64]int32, c.Len())
	if labels.Numeric() {
		for class, value := range c.Values {
			known[value] = int32(class)
		}
	}
	index := make([]int32, labels.Len())
	var small [smallLabels]int32 // class + 1, once it is known
	for i, value := range labels.Values {
		place, isSmall := smallPlace(value)
		if isSmall && small[place] > 0 {
			index[i] = small[place] - 1
			continue
		}
		class, ok := known[value]
		if !ok {
			class = int32(c.Find(labels.text(value)))
			known[value] = class
		}
		if index[i] = class; isSmall {
			small[place] = class + 1
		}
	}
	return index
}

// Most labels are small integers, for which an array is several times faster than a map.
const smallLabels = 256

// smallPlace returns a label's place in such an array, if it is an integer from −128 to 127.
func smallPlace(value float64) (place uint8, isSmall bool) {
	place = uint8(int32(value))
	return place, float64(int8(place)) == value
}

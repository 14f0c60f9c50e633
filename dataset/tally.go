package dataset

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gputrain/internal/columns"
	"gputrain/option"
)

// MaxClasses is the largest number of classes.
const MaxClasses = 1000

const (
	autoClasses  = 30 // so many integers are classes without being asked,
	rowsPerClass = 5  // if they have so many rows each, on average
)

// Task is a kind of learning.
type Task string

// The tasks. Labels call for one of the first two.
const (
	Classify Task = "classify"
	Regress  Task = "regress"
	OneClass Task = "one-class" // tells outliers from rows like those of training, and needs no labels
)

// Tally sums up labels, which may come in many chunks, in bounded memory. The zero value is ready
// for use.
type Tally struct {
	rows       int
	numbers    map[float64]int
	words      map[string]int
	spellings  Spellings
	fractional bool
	verbatim   bool // the labels are classes by their text, and all are counted among the words
	moments    columns.Moments
}

// Add counts more labels.
func (t *Tally) Add(labels *Labels) {
	if t.numbers == nil {
		t.numbers, t.words = map[float64]int{}, map[string]int{}
	}
	t.rows += labels.Len()
	t.spellings.Merge(&labels.spellings)
	t.verbatim = t.verbatim || labels.verbatim
	if !labels.Numeric() {
		t.addWords(labels)
		return
	}
	if labels.verbatim {
		for _, value := range labels.Values {
			t.words[labels.text(value)]++
		}
	}
	var small [smallLabels]int
	for _, value := range labels.Values {
		if place, isSmall := smallPlace(value); isSmall {
			small[place]++
			continue
		}
		if len(t.numbers) <= MaxClasses {
			t.numbers[value]++
		}
		t.fractional = t.fractional || value != math.Trunc(value)
		t.moments.Add(value)
	}
	for place, count := range small {
		if value := float64(int8(place)); count > 0 {
			t.numbers[value] += count
			t.moments.Merge(columns.Repeated(value, count))
		}
	}
}

func (t *Tally) addWords(labels *Labels) {
	counts := make([]int, len(labels.words))
	for _, code := range labels.Values {
		counts[int(code)]++
	}
	for code, count := range counts {
		if count > 0 && len(t.words) <= MaxClasses {
			t.words[labels.words[code]] += count
		}
	}
}

// Rows returns the number of labels.
func (t *Tally) Rows() int { return t.rows }

// Moments returns the mean and the standard deviation of numeric labels.
func (t *Tally) Moments() (mean, deviation float64) { return t.moments.Summary() }

// Classes returns the distinct labels, and refuses more than MaxClasses. Unless the labels are Verbatim,
// words that differ only in letter case, spacing or a final point are one class, under its most frequent
// spelling, and numbers such as 1.1 and 1.10 are refused.
func (t *Tally) Classes() (Classes, error) {
	classes, _, _ := t.count()
	clash := t.spellings.clash
	switch {
	case clash[0] != "" && !t.verbatim && classes.Len() <= MaxClasses:
		return Classes{}, option.Errorf("the labels %q and %q read as the same number: write them alike if they are one class; "+
			"if not, name their column with both %v and %v", clash[0], clash[1], option.Label, option.Categorical)
	case classes.Len() <= MaxClasses && len(t.words) <= MaxClasses:
		return classes, nil
	case classes.Values == nil:
		return Classes{}, option.Errorf("the labels are more than %d different words, such as %q, which is the limit on classes; "+
			"%v chooses another column, and %v needs numbers",
			MaxClasses, classes.Names[classes.Len()-1], option.Label, option.Task.Is(Regress))
	}
	return Classes{}, option.Errorf("the labels have more than %d distinct values, which is the limit on classes; "+
		"use %v to predict a quantity", MaxClasses, option.Task.Is(Regress))
}

// Describe returns a line on the Classes and their rows, and one on the spellings that were merged, if any.
func (t *Tally) Describe() []string {
	classes, counts, merged := t.count()
	items := make([]string, len(counts))
	for class, count := range counts {
		items[class] = fmt.Sprintf("%s (%d)", classes.Names[class], count)
	}
	return appendList(appendList(nil, fmt.Sprint(len(items), " classes"), items), "labels read alike", merged)
}

func (t *Tally) count() (classes Classes, counts []int, merged []string) {
	if t.verbatim {
		classes = verbatimClasses(slices.Sorted(maps.Keys(t.words)))
		for _, name := range classes.Names {
			counts = append(counts, t.words[name])
		}
		return classes, counts, nil
	}
	spelled := Labels{spellings: t.spellings}
	if len(t.words) == 0 {
		classes.Values = slices.Sorted(maps.Keys(t.numbers))
		for _, value := range classes.Values {
			classes.Names, counts = append(classes.Names, spelled.text(value)), append(counts, t.numbers[value])
		}
		return classes, counts, nil
	}
	words := maps.Clone(t.words)
	for value, count := range t.numbers { // These come from chunks that happened to hold no word.
		words[spelled.text(value)] += count
	}
	classes.Names, counts, merged = mergeSpellings(words)
	return classes, counts, merged
}

// verbatimClasses takes distinct names in alphabetical order. If they are distinct numbers too, it
// orders them by value.
func verbatimClasses(names []string) Classes {
	codes := make([]float64, len(names))
	for k := range codes {
		codes[k] = float64(k)
	}
	labels := Verbatim(codes, names)
	if !labels.Numeric() {
		return Classes{Names: names}
	}
	classes := Classes{Values: slices.Sorted(slices.Values(labels.Values))}
	for _, value := range classes.Values {
		classes.Names = append(classes.Names, labels.text(value))
	}
	return classes
}

// Task returns the task that the labels call for, and the reason. Words, two values, and up to 30
// integers with 5 rows each on average are classes. Other non-integers, and integers that rarely
// repeat, are a quantity. Anything between those is an error that asks for the task, and so are many
// words that rarely repeat.
func (t *Tally) Task() (task Task, reason string, err error) {
	distinct := len(t.numbers)
	switch {
	case t.rows == 0:
		return "", "", ErrEmpty
	case len(t.words) > autoClasses && len(t.words) <= MaxClasses && t.rows < 2*len(t.words):
		return "", "", option.Errorf("the labels are %d different words in %d rows, such as %q, "+
			"which looks like names or numbers with a unit: correct them, choose another column with %v, or give %v",
			len(t.words), t.rows, slices.Min(slices.Collect(maps.Keys(t.words))), option.Label, option.Task.Is(Classify))
	case t.verbatim:
		return Classify, "the labels are categories", nil
	case len(t.words) > 0:
		return Classify, "the labels are words", nil
	case distinct == 1:
		return Classify, "the labels have one value", nil
	case distinct == 2:
		return Classify, "the labels have two values", nil
	case t.fractional:
		return Regress, "the labels are not all integers", nil
	case distinct > MaxClasses:
		return Regress, fmt.Sprintf("the labels are more than %d distinct integers", MaxClasses), nil
	case t.rows < rowsPerClass*distinct && (distinct > autoClasses || t.rows < 2*distinct):
		return Regress, "the labels are integers that rarely repeat", nil
	case t.rows >= rowsPerClass*distinct && distinct <= autoClasses:
		return Classify, fmt.Sprintf("the labels are %d distinct integers", distinct), nil
	}
	return "", "", option.Errorf("the labels are %d distinct integers in %d rows, which could be classes or a quantity: "+
		"give %v or %v", distinct, t.rows, option.Task.Is(Classify), option.Task.Is(Regress))
}

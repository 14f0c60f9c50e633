package table

import (
	"hash/fnv"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"gputrain/dataset"
	"gputrain/internal/dates"
)

const (
	sketchSize    = 1 << 13 // hashes from which distinct cells are counted, to within about 1.5%
	blockExamples = 200     // cells of a column that a block keeps
	maxExamples   = 5000    // cells of a column that a survey keeps
)

// watch is what has to be learnt about a column from all the rows, since the sample cannot tell.
type watch uint8

const (
	unwatched      watch = iota
	watchRepeats         // its text differs in every row of the sample, but may repeat later
	watchExamples        // it is empty in the sample, and is read as numbers until its cells are known
	watchDateOrder       // no date in the sample shows whether the day or the month comes first
)

// inDoubt reports whether rows beyond the sample may change the layout.
func (l *Layout) inDoubt() bool {
	return l.needsOrder || slices.ContainsFunc(l.fields, func(f field) bool { return f.watch != unwatched })
}

// observed is what one block has seen of a watched column.
type observed struct {
	hashes   []uint64
	examples []string
	dates    dates.Evidence
}

// observe notes a cell of a watched column.
func (b *Block) observe(column int, w watch, text string) {
	if IsMissingNumber(text) {
		return
	}
	if b.observed == nil {
		b.observed = map[int]*observed{}
	}
	seen := b.observed[column]
	if seen == nil {
		seen = &observed{}
		b.observed[column] = seen
	}
	switch {
	case w == watchDateOrder:
		seen.addDate(text)
	case w == watchRepeats:
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(text)) // A hash does not fail.
		seen.hashes = append(seen.hashes, mix(hash.Sum64()))
	case len(seen.examples) < blockExamples:
		seen.examples = append(seen.examples, strings.Clone(text))
	}
}

// addDate looks at the dates of a block until one proves their order.
func (o *observed) addDate(text string) {
	if order, _ := o.dates.Order(); order == "" {
		o.dates.Add(text)
	}
}

// mix spreads the last bytes of a text over the high bits of its hash.
func mix(hash uint64) uint64 { return (hash ^ hash>>32) * 0x9e3779b97f4a7c15 }

// survey sums up all the rows of a table in bounded memory.
type survey struct {
	columns map[int]*findings // the watched ones that have any cell
	order   order
	misread bool // a cell of a watched column could not be read as the sample suggested
}

// findings is a survey's knowledge of one column.
type findings struct {
	cells    int
	examples []string
	dates    dates.Evidence
	// hashes holds those that start with level zero bits, which is one in 2^level of all.
	hashes map[uint64]struct{}
	level  int
}

func (s *survey) add(b *Block) {
	s.misread = s.misread || b.misread
	for column, seen := range b.observed {
		found := s.columns[column]
		if found == nil {
			found = &findings{hashes: map[uint64]struct{}{}}
			s.columns[column] = found
		}
		if len(found.examples) < maxExamples {
			found.examples = append(found.examples, seen.examples...)
		}
		found.dates.Merge(&seen.dates)
		for _, hash := range seen.hashes {
			found.add(hash)
		}
	}
}

func (f *findings) add(hash uint64) {
	f.cells++
	if bits.LeadingZeros64(hash) < f.level {
		return
	}
	f.hashes[hash] = struct{}{}
	if len(f.hashes) > sketchSize {
		f.level++
		maps.DeleteFunc(f.hashes, func(hash uint64, _ struct{}) bool { return bits.LeadingZeros64(hash) < f.level })
	}
}

func (f *findings) distinct() int { return len(f.hashes) << f.level }

// order tells whether labels are sorted: rising, falling, or class after class.
type order struct {
	rows       int
	previous   string
	last       float64
	rose, fell bool
	words      bool
	seen       map[string]bool // up to one more than MaxClasses
	returned   bool            // a label has come again after another
}

func (o *order) add(text string, value float64, isNumber bool) {
	if o.rows == 0 {
		o.seen, o.last = map[string]bool{}, value
	}
	o.rows++
	o.words = o.words || !isNumber
	o.rose, o.fell = o.rose || value > o.last, o.fell || value < o.last
	if text != o.previous && len(o.seen) <= dataset.MaxClasses {
		o.returned = o.returned || o.seen[text]
		o.seen[text] = true
	}
	o.previous, o.last = text, value
}

func (o *order) addAll(labels *dataset.Labels) {
	for row, value := range labels.Values {
		o.add(labels.Text(row), value, labels.Numeric())
	}
}

// isQuantity reports whether the labels repeat too rarely to be classes.
func (o *order) isQuantity() bool {
	return !o.words && (len(o.seen) > dataset.MaxClasses || o.rows < 3*len(o.seen))
}

func (o *order) sorted() bool {
	monotonic := !o.words && (!o.rose || !o.fell)
	return o.rows > 0 && (monotonic || !o.returned && !o.isQuantity())
}

package tfidf

import (
	"errors"
	"math"
	"slices"
	"strings"
)

// Vocabulary holds the terms that are features, the commonest first. Saved models depend on its JSON form.
type Vocabulary struct {
	Texts  int      `json:"texts"`  // how many training texts there were
	Terms  []string `json:"terms"`  // words in lower case, and pairs of them with a space between
	Counts []int    `json:"counts"` // by term: how many of the texts have it
}

// Encoder turns texts into rows with a column for each term of a Vocabulary. It is safe for concurrent use.
type Encoder struct {
	*Vocabulary
	columns map[uint64]int32 // by the hash of the term
	rarity  []float64        // by column: the inverse document frequency
}

// NewEncoder refuses a Vocabulary whose parts do not agree.
func NewEncoder(v *Vocabulary) (*Encoder, error) {
	outOfRange := func(count int) bool { return count < 1 || count > v.Texts }
	if v == nil || len(v.Counts) != len(v.Terms) || slices.ContainsFunc(v.Counts, outOfRange) {
		return nil, errors.New("a feature of text needs a vocabulary, with a count in range for each term")
	}
	e := &Encoder{Vocabulary: v, columns: make(map[uint64]int32, len(v.Terms)), rarity: make([]float64, len(v.Terms))}
	for column, name := range v.Terms {
		first, second, isPair := strings.Cut(name, " ")
		hash := wordHash(first)
		if isPair {
			hash = pairHash(hash, wordHash(second))
		}
		e.columns[hash] = int32(column)
		e.rarity[column] = 1 + math.Log((1+float64(v.Texts))/(1+float64(v.Counts[column])))
	}
	return e, nil
}

// Buffer is the working memory of [Encoder.Encode]. The zero value is ready for use.
type Buffer struct {
	splitter
	columns []int32
	values  []float64
}

// Encode returns the rising columns of a text's terms, and their values. A term that occurs n times has
// (1 + ln n) × its rarity, and the row is then scaled to length 1. The results hold until the buffer's next use.
func (e *Encoder) Encode(text string, b *Buffer) ([]int32, []float64) {
	b.text, b.columns, b.values = b.text[:0], b.columns[:0], b.values[:0]
	b.split(text)
	for _, t := range b.terms {
		if column, known := e.columns[t.hash]; known {
			b.columns = append(b.columns, column)
		}
	}
	slices.Sort(b.columns)
	squares := 0.0
	for rest := b.columns; len(rest) > 0; {
		repeats := 1
		for repeats < len(rest) && rest[repeats] == rest[0] {
			repeats++
		}
		value := e.rarity[rest[0]]
		if repeats > 1 {
			value *= 1 + math.Log(float64(repeats))
		}
		b.values, rest = append(b.values, value), rest[repeats:]
		squares += value * value
	}
	length := math.Sqrt(squares)
	for k := range b.values {
		b.values[k] /= length
	}
	return slices.Compact(b.columns), b.values
}

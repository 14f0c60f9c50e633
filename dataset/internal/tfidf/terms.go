// Package tfidf turns texts into sparse rows: a column for each word and each pair of neighbouring words,
// weighted by how often the text has it and by how few of the training texts do.
package tfidf

import (
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// MaxWordBytes is the length of the longest word. A longer one, such as encoded data, is left out.
const MaxWordBytes = 64

// term is a word or a pair of words in a splitter's text. Terms are told apart by their hashes alone: the
// chance that any two of a million share one is under 1 in 30 million.
type term struct {
	hash     uint64
	from, to uint32
}

// The constants of the hash FNV-1a. Package hash/fnv would cost two calls through an interface for each word.
const (
	hashStart = 14695981039346656037
	hashPrime = 1099511628211
)

// pairHash depends on the order of the words.
func pairHash(first, second uint64) uint64 { return (first^first>>32)*0x9e3779b97f4a7c15 + second }

// splitter finds the terms of texts. The zero value is ready for use.
type splitter struct {
	text  []byte // the words in lower case, each followed by a space
	terms []term
}

// split replaces the terms with those of a text, and appends its words to s.text. A word is a run of letters,
// digits and marks, or one character of a script that is written without spaces.
func (s *splitter) split(text string) {
	s.terms = s.terms[:0]
	start := len(s.text) // of the current word
	var previous term    // the word before it, if it is not empty
	endWord := func() {
		if len(s.text) > start {
			previous = s.addWord(start, previous)
			start = len(s.text)
		}
	}
	for _, c := range norm.NFKC.String(text) {
		switch {
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9':
			s.text = append(s.text, byte(c))
		case c == ' ' || !unicode.IsLetter(c) && !unicode.IsNumber(c) && !unicode.IsMark(c):
			endWord()
		case IsUnspaced(c):
			endWord()
			s.text = utf8.AppendRune(s.text, c)
			endWord()
		default:
			s.text = utf8.AppendRune(s.text, unicode.ToLower(c))
		}
	}
	endWord()
}

// addWord takes the end of s.text as a word, and pairs it with the one before.
func (s *splitter) addWord(start int, previous term) term {
	if len(s.text)-start > MaxWordBytes {
		s.text = s.text[:start]
		return term{}
	}
	word := term{wordHash(s.text[start:]), uint32(start), uint32(len(s.text))}
	s.text = append(s.text, ' ')
	s.terms = append(s.terms, word)
	if previous.to > previous.from {
		s.terms = append(s.terms, term{pairHash(previous.hash, word.hash), previous.from, word.to})
	}
	return word
}

func wordHash[T string | []byte](word T) uint64 {
	hash := uint64(hashStart)
	for i := range len(word) {
		hash = (hash ^ uint64(word[i])) * hashPrime
	}
	return hash
}

// IsUnspaced reports whether a character is of a script that puts no spaces between words.
func IsUnspaced(c rune) bool {
	const firstThai = 0x0e01 // The other scripts come later.
	return c >= firstThai && unicode.In(c, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer)
}

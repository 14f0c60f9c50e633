// Package svmflags reads and writes the flags of LIBSVM's programs, and turns those of svm-train into
// the trainer's options.
package svmflags

import (
	"fmt"
	"math"
	"strings"

	"gputrain/internal/finite"
)

// Scanner walks a command line by LIBSVM's rules: flags come first, each is known by its first letter,
// and its values are words of their own. It keeps the first fault, which Rest returns.
type Scanner struct {
	words []string
	flag  string
	err   error
}

// NewScanner returns a Scanner that stands before the first word.
func NewScanner(words []string) *Scanner { return &Scanner{words: words} }

// Next moves to the next flag, and reports whether there is one.
func (s *Scanner) Next() bool {
	if s.err != nil || len(s.words) == 0 || len(s.words[0]) < 2 || s.words[0][0] != '-' {
		return false
	}
	s.flag, s.words = s.words[0], s.words[1:]
	// LIBSVM would take -c10 for -c, and the next word for its value.
	if len(s.flag) > 2 && s.Letter() != 'w' && strings.ContainsAny(s.flag[2:3], "0123456789.=") {
		s.fail("%s needs a space before its value", s.flag)
	}
	return true
}

// Flag returns the current flag as it was written.
func (s *Scanner) Flag() string { return s.flag }

// Letter returns the letter after the current flag's dash. That of --device is the second dash.
func (s *Scanner) Letter() byte { return s.flag[1] }

// Unknown refuses the current flag.
func (s *Scanner) Unknown() { s.fail("unknown option %s", s.flag) }

func (s *Scanner) fail(format string, arguments ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, arguments...)
	}
}

// Text takes the next word as a value of the current flag.
func (s *Scanner) Text() (word string) {
	if len(s.words) == 0 {
		s.fail("%s needs a value", s.flag)
		return ""
	}
	word, s.words = s.words[0], s.words[1:]
	return word
}

// Number takes the next word as a finite number.
func (s *Scanner) Number() float64 {
	word := s.Text()
	number, err := finite.Parse(word)
	if err != nil {
		s.fail("%s takes a number, not %q", s.flag, word)
	}
	return number
}

// Whole takes the next word as a whole number from low to high.
func (s *Scanner) Whole(low, high int) int {
	number := s.Number()
	if number != math.Trunc(number) || number < float64(low) || number > float64(high) {
		s.fail("%s takes a whole number from %d to %d, not %v", s.flag, low, high, number)
		return low
	}
	return int(number)
}

// Switch takes the next word as 0 or 1.
func (s *Scanner) Switch() bool { return s.Whole(0, 1) == 1 }

// Rest returns the words after the flags, and the first fault.
func (s *Scanner) Rest() ([]string, error) { return s.words, s.err }

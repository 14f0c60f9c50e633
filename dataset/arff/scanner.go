package arff

import (
	"errors"
	"fmt"
	"strings"

	"gputrain/dataset/internal/table"
)

// scanner reads the tokens of one line.
type scanner struct{ rest string }

// ended skips spaces, and reports whether nothing but a comment is left.
func (s *scanner) ended() bool {
	for s.rest != "" && s.rest[0] <= ' ' {
		s.rest = s.rest[1:]
	}
	return s.rest == "" || s.rest[0] == '%'
}

// take skips a sign, if it comes next.
func (s *scanner) take(sign byte) bool {
	if s.ended() || s.rest[0] != sign {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// word returns quoted text, or else the text up to a space or a sign.
func (s *scanner) word() (string, error) {
	if s.ended() {
		return "", nil
	}
	if s.rest[0] == '\'' || s.rest[0] == '"' {
		return s.quoted()
	}
	end := 0
	for end < len(s.rest) && s.rest[end] > ' ' && !isSign(s.rest[end]) {
		end++
	}
	if end == 0 && s.rest[0] != ',' {
		return "", fmt.Errorf("expected a value, found %q", s.rest[0])
	}
	text := s.rest[:end]
	s.rest = s.rest[end:]
	return text, nil
}

func isSign(c byte) bool { return c == ',' || c == '{' || c == '}' || c == '%' }

// value returns a cell, which is empty if it is missing. In quotes, ? is a value like any other.
func (s *scanner) value() (string, error) {
	bare := !s.ended() && s.rest[0] == '?'
	text, err := s.word()
	if bare && text == "?" {
		text = ""
	}
	return text, err
}

func (s *scanner) quoted() (string, error) {
	escaped := false
	for end := 1; end < len(s.rest); end++ {
		switch s.rest[end] {
		case '\\':
			escaped = true
			end++
		case s.rest[0]:
			text := s.rest[1:end]
			if s.rest = s.rest[end+1:]; escaped {
				text = unescape(text)
			}
			return table.Trim(text), nil
		}
	}
	return "", errors.New("a quote is not closed")
}

func unescape(text string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' {
			i++
			if c = text[i]; c == 'n' || c == 'r' || c == 't' {
				c = "\n\r\t"[strings.IndexByte("nrt", c)]
			}
		}
		out.WriteByte(c)
	}
	return out.String()
}

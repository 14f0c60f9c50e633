package table

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"gputrain/dataset/internal/decimal"
)

// Mark is the way in which a column writes the fractions of its numbers.
type Mark uint8

// The decimal marks. With a known mark, the other sign may group thousands.
const (
	UnknownMark Mark = iota // a point, and no comma is accepted
	PointMark
	CommaMark
)

// IsMissing reports whether a cell of any kind has no value.
func IsMissing(text string) bool {
	switch text {
	case "", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", `\N`:
		return true
	}
	return false
}

// IsMissingNumber also takes the marks that would be ordinary categories among words.
func IsMissingNumber(text string) bool {
	switch text {
	case "None", "na", "n.a.", "N/a", "Null", "-nan", ".", "-", "–", "—":
		return true
	}
	return IsMissing(text)
}

// Trim removes the spaces around a cell.
func Trim(text string) string {
	if n := len(text); n > 0 && text[0]-'!' <= '~'-'!' && text[n-1]-'!' <= '~'-'!' {
		return text
	}
	return strings.TrimSpace(text)
}

// Number reads a cell as a number. True and false are 1 and 0.
func (m Mark) Number(text string) (float64, bool) {
	if m != CommaMark {
		if value, ok := decimal.Parse(text); ok {
			return value, true
		}
	}
	switch {
	case strings.EqualFold(text, "true"):
		return 1, true
	case strings.EqualFold(text, "false"):
		return 0, true
	}
	var buffer [40]byte
	return decimal.Parse(decimal.String(m.plain(buffer[:0], text)))
}

// plain appends a number with a decimal point and without grouping, or nothing if groups are not
// those of thousands.
func (m Mark) plain(out []byte, text string) []byte {
	fraction, group := '.', ','
	if m == CommaMark {
		fraction, group = ',', '.'
	}
	digits, grouped, whole := 0, false, true // digits counts from the last group sign
	for _, c := range text {
		switch {
		case '0' <= c && c <= '9':
			digits++
		case c == group && m != UnknownMark, c == ' ', c == '\'', c == '\u00a0', c == '\u202f':
			if !whole || digits == 0 || digits > 3 || grouped && digits != 3 || !grouped && out[len(out)-digits] == '0' {
				return nil
			}
			digits, grouped = 0, true
			continue
		case c == '−':
			c = '-'
		case c == '-' || c == '+':
		case c == fraction || c == 'e' || c == 'E':
			if grouped && digits != 3 {
				return nil
			}
			if grouped, whole = false, false; c == fraction {
				c = '.'
			}
		default:
			return nil
		}
		out = append(out, byte(c))
	}
	if grouped && digits != 3 {
		return nil
	}
	return out
}

// IsNumber reports whether a cell is a number under either decimal mark.
func IsNumber(text string) bool {
	_, ok := PointMark.Number(text)
	if !ok {
		_, ok = CommaMark.Number(text)
	}
	return ok
}

// symbolIn returns a cell's first currency or per cent sign, if it has one.
func symbolIn(text string) string {
	for _, c := range text {
		if c == '%' || c == '$' || c > unicode.MaxASCII && unicode.Is(unicode.Sc, c) {
			return string(c)
		}
	}
	return ""
}

// without returns a cell without a symbol that stands after its number, or before its digits.
func without(text, symbol string) string {
	before, after, found := strings.Cut(text, symbol)
	if symbol == "" || !found || after != "" && strings.Trim(before, "-−") != "" {
		return text
	}
	return Trim(before) + Trim(after)
}

// markOf returns the decimal mark that a cell proves, if it is a number under one alone.
func markOf(text string) Mark {
	if !strings.ContainsAny(text, ".,") {
		return UnknownMark
	}
	text = without(text, symbolIn(text))
	_, point := PointMark.Number(text)
	switch _, comma := CommaMark.Number(text); {
	case point && !comma:
		return PointMark
	case comma && !point:
		return CommaMark
	}
	return UnknownMark
}

// pattern compiles an expression on first use, which keeps that out of every program's start.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	// decoratedNumber matches an amount with a currency, a unit, brackets or a sign behind it.
	decoratedNumber = pattern(`^[-−(]?(\p{Sc}|[A-Z]{1,2}\$|USD|EUR|GBP|CHF)?[ \x{a0}]?[-−]?\d[\d.,]*[ \x{a0}]?[^\d\s]{0,6}$`)
	// rangeOrBound matches what people write where a number is not known exactly: 10 - 20, <5, 90+.
	rangeOrBound = pattern(`^([<>≤≥~]=? ?-?[\d.,]+|-?[\d.,]+ ?(\+|(-|–|to) ?-?[\d.,]+))$`)
	dateOrTime   = pattern(`^(\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{4}[-/.]\d\d?[-/.]\d|` +
		`\d\d?[- ]\pL{3,9}[- ]\d{2,4}|\pL{3,9} \d\d?, \d{4}|\d\d?:\d\d:\d\d)([ T,.].*)?$`)
)

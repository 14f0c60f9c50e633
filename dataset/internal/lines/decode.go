package lines

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gputrain/option"
)

// Decode returns UTF-8 text without a byte-order mark, from UTF-8 or from UTF-16 that has one.
func Decode(source io.Reader) io.Reader {
	buffered := bufio.NewReader(source)
	if first, _ := buffered.Peek(1); len(first) == 0 || first[0] < 0xef {
		return buffered // There is no mark, and the decoder would only copy.
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

// CheckText refuses a name or a word that a model could not keep as it is.
func CheckText(text string) error {
	if utf8.ValidString(text) {
		return nil
	}
	return option.Errorf("%s is not UTF-8 text: save the file as UTF-8, or name its encoding, as in %v",
		Quote(text), option.Encoding.Is("windows-1252"))
}

// Quote returns the start of a user's text in a form that is safe to print.
func Quote[T string | []byte](text T) string {
	const longest = 40
	if len(text) > longest {
		return strconv.Quote(strings.ToValidUTF8(string(text[:longest]), "") + "…")
	}
	return strconv.Quote(string(text))
}

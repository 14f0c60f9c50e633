package formats

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"gputrain/dataset"
	"gputrain/option"
)

const detectLines = 50

// binaryFormat returns the format that has the file's first bytes as its mark, if any.
func binaryFormat(start []byte) string {
	switch {
	case bytes.HasPrefix(start, []byte("PAR1")) && len(start) > 4 && start[4] < ' ':
		return Parquet
	case bytes.HasPrefix(start, []byte("\x93NUMPY")):
		return NPY
	case bytes.HasPrefix(start, []byte("PK\x03\x04")):
		return NPZ
	}
	return ""
}

// textFormat tells ARFF by its keywords, and LIBSVM text by its index:value pairs. The rest is tables.
func textFormat(start []byte, name string, options dataset.Options) (string, error) {
	if 50*bytes.Count(start, []byte{0}) > len(start) && bytes.Count(start, []byte{0}) > 2 {
		return "", option.Errorf("this is not text, Parquet or NumPy data; for UTF-16 text without a byte-order mark give %v",
			option.Encoding.Is("utf-16le"))
	}
	pairs, others, lone := 0, 0, 0
	for line := range strings.FieldsFuncSeq(string(start), func(c rune) bool { return c == '\n' || c == '\r' }) {
		line, _, _ = strings.Cut(line, "#")
		switch tokens := strings.Fields(line); {
		case len(tokens) == 0 || tokens[0][0] == '%':
		case slices.Contains([]string{"@relation", "@attribute"}, strings.ToLower(tokens[0])):
			return ARFF, nil
		case hasPairs(tokens):
			pairs++
		case len(tokens) > 1 || strings.ContainsAny(line, ",;|"):
			others++
		default:
			lone++
		}
		if pairs+others == detectLines {
			break
		}
	}
	switch extension := strings.ToLower(filepath.Ext(name)); {
	case pairs > 0 && pairs >= others, pairs > 0 && others <= 2:
		return LIBSVM, nil
	case extension == ".arff" && others+lone == 0: // Its comments go on.
		return ARFF, nil
	case extension == ".libsvm" || extension == ".svm" || others == 0 && options.Predicting && options.Like == nil:
		return LIBSVM, nil
	case bytes.HasPrefix(start, []byte("%")) && others+lone == 0:
		return ARFF, nil
	}
	return CSV, nil
}

// hasPairs reports whether a line is a label and features, and not, say, a row with a time of day.
func hasPairs(tokens []string) bool {
	isPair := func(token string) bool {
		index, value, found := strings.Cut(token, ":")
		return found && (index == "qid" || index != "" && strings.Trim(index, "-0123456789") == "") && !strings.Contains(value, ":")
	}
	pairs := 0
	for _, token := range tokens {
		if isPair(token) {
			pairs++
		}
	}
	if pairs == 1 {
		return len(tokens) <= 2 && !strings.ContainsAny(strings.Join(tokens, ""), ",;|")
	}
	return 2*pairs > len(tokens)
}

package formats

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gputrain/dataset"
	"gputrain/option"
)

const detectLines = 50

// binaryFormat returns the format that has the file's first bytes as its mark, if any.
func binaryFormat(start []byte) string {
	switch {
	case len(start) > 4 && (string(start[:4]) == "PAR1" && start[4] < ' ' || string(start[:4]) == "PARE" && bytes.Contains(start, []byte{0})):
		return Parquet
	case bytes.HasPrefix(start, []byte("\x93NUMPY")):
		return NPY
	case isZip(start):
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
	var times timesOfDay
	for line := range strings.FieldsFuncSeq(string(start), func(c rune) bool { return c == '\n' || c == '\r' }) {
		line, _, _ = strings.Cut(line, "#")
		switch tokens := joinPadded(strings.Fields(line)); {
		case len(tokens) == 0 || tokens[0][0] == '%':
		case slices.Contains([]string{"@relation", "@attribute"}, strings.ToLower(tokens[0])):
			return ARFF, nil
		case hasPairs(tokens):
			pairs++
			times.add(tokens)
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
	case times.padded && !times.others:
		return CSV, nil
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

// joinPadded joins an index to a value that spaces part it from, as in "1:   0.5".
func joinPadded(tokens []string) (joined []string) {
	for _, token := range tokens {
		if last := len(joined) - 1; last >= 0 && strings.HasSuffix(joined[last], ":") && !strings.Contains(token, ":") {
			joined[last] += token
		} else {
			joined = append(joined, token)
		}
	}
	return joined
}

// timesOfDay tells whether what looks like index:value pairs is times such as 08:00.
type timesOfDay struct {
	padded bool // one has a zero in front of a digit, as no index or value has
	others bool // one is no time
}

func (t *timesOfDay) add(tokens []string) {
	for _, token := range tokens {
		hours, minutes, isPair := strings.Cut(token, ":")
		if !isPair || t.others {
			continue
		}
		_, err := time.Parse("04", minutes)
		t.others = err != nil || len(hours) > 2 || hours == ""
		t.padded = t.padded || !t.others && (minutes[0] == '0' || len(hours) == 2 && hours[0] == '0')
	}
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

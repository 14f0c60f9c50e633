package csv

import (
	"bytes"
	"maps"
	"slices"

	"gputrain/dataset"
)

// separators is in order of preference: a decimal comma makes commas look as regular as semicolons.
const separators = "\t;|, "

// findSeparator returns the separator that gives the most rows the same number of fields.
func findSeparator(text []byte) byte {
	counts := countSeparators(text)
	best, bestRows := byte(','), 0
	for k := range separators {
		count, rows := mostCommon(counts[k])
		if separators[k] == ' ' && best != '\t' && 2*bestRows >= len(counts[k]) {
			break // Spaces also stand inside fields, and after other separators.
		}
		if count > 0 && rows > bestRows {
			best, bestRows = separators[k], rows
		}
	}
	return best
}

// isOneFeature reports whether the first line is just the name of a model's only feature. Commas below it
// are then decimal marks.
func isOneFeature(text []byte, like *dataset.Schema) bool {
	if like == nil || len(like.Features()) != 1 {
		return false
	}
	first, _, _ := bytes.Cut(text, []byte{'\n'})
	_, err := like.FindFeatures([]string{string(first)})
	return err == nil
}

// countSeparators counts, for each separator, its uses outside quotes in each of the first rows. For
// the space it counts runs of spaces and tabs between fields.
func countSeparators(text []byte) (counts [len(separators)][]int) {
	var row [len(separators)]int
	const spaces = len(separators) - 1
	quoted := false
	for line := range bytes.Lines(text) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		inField, words := false, 0
		for _, c := range line {
			blank := !quoted && c <= ' '
			if !blank && !inField {
				words++
			}
			inField, quoted = !blank, quoted != (c == '"')
			for k := range spaces {
				if c == separators[k] && !quoted {
					row[k]++
				}
			}
		}
		if row[spaces] += words - 1; quoted && len(counts[0]) > 0 {
			continue
		}
		for k, count := range row {
			counts[k] = append(counts[k], count)
		}
		if row, quoted = [len(separators)]int{}, false; len(counts[0]) == sampleLines {
			break
		}
	}
	return counts
}

// mostCommon returns the value that occurs most often, the largest of several, and how often it does.
func mostCommon(values []int) (value, times int) {
	counts := map[int]int{}
	for _, v := range values {
		counts[v]++
	}
	for _, v := range slices.Sorted(maps.Keys(counts)) {
		if counts[v] >= times {
			value, times = v, counts[v]
		}
	}
	return value, times
}

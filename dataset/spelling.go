package dataset

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"gputrain/dataset/internal/decimal"
)

// Find returns the position of the column of each name, or −1. A name that has no exact match may
// differ from a single column's in letter case, spacing, a final point, the form of its characters or the spelling of a number.
func Find(columns []string, names ...string) []int {
	if len(names) == 0 {
		return nil
	}
	exact, loose := make(map[string]int, len(columns)), make(map[string]int, len(columns))
	for i, column := range columns {
		exact[column] = i + 1
		if key := looseName(column); loose[key] == 0 {
			loose[key] = i + 1
		} else {
			loose[key] = -1
		}
	}
	positions := make([]int, len(names))
	for i, name := range names {
		if positions[i] = exact[name] - 1; positions[i] < 0 {
			positions[i] = max(loose[looseName(name)], 0) - 1
		}
	}
	return positions
}

func looseName(name string) string {
	if value, ok := decimal.Parse(name); ok && len(name) < 16 { // Longer numbers may round to one value.
		return strconv.FormatFloat(value, 'g', -1, 64)
	}
	return strings.ToLower(strings.Join(strings.Fields(strings.TrimSuffix(norm.NFKC.String(name), ".")), " "))
}

// categoriesAmong returns a column's categories in order, given how often each spelling occurs, and says
// which spellings it took for others.
func (c *Column) categoriesAmong(counts map[string]int) (names, merged []string) {
	if c.Verbatim {
		return slices.Sorted(maps.Keys(counts)), nil
	}
	names, _, merged = mergeSpellings(counts)
	return names, merged
}

// mergedFormat says that one spelling was taken for another.
const mergedFormat = "%q as %q"

// mergeSpellings returns counted names in order, with the spellings of each word summed under the most
// frequent one, and says which others it took for those.
func mergeSpellings(counts map[string]int) (names []string, totals []int, merged []string) {
	all, usual, sums := slices.Sorted(maps.Keys(counts)), map[string]string{}, map[string]int{}
	keys := make([]string, len(all))
	for k, name := range all {
		if keys[k] = looseName(name); !isWord(keys[k]) {
			keys[k] = name
		}
		if rival, seen := usual[keys[k]]; !seen || counts[name] > counts[rival] {
			usual[keys[k]] = name
		}
		sums[keys[k]] += counts[name]
	}
	for k, name := range all {
		if kept := usual[keys[k]]; kept == name {
			names, totals = append(names, name), append(totals, sums[keys[k]])
		} else {
			merged = append(merged, fmt.Sprintf(mergedFormat, name, kept))
		}
	}
	return names, totals, merged
}

// isWord tells words from short codes, in which letter case may matter, as in the genotypes Aa and AA.
func isWord(name string) bool {
	letters := 0
	for _, c := range name {
		if unicode.IsLetter(c) {
			letters++
		}
	}
	return letters > 2 || name == "no" || name == "ok"
}

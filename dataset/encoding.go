package dataset

import (
	"fmt"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// Encoding says what a Transform makes of one feature of a table, for a program that does the same by other means.
// It is read-only.
type Encoding struct {
	*Column
	Width int     // the number of its columns in the result
	Fill  float64 // what a missing cell has in each of them

	// Spellings lists the categories, and then likely ways to write them that [Transform.Category] takes too.
	// Codes has the category of each.
	Spellings []string
	Codes     []int

	Calendar *Calendar // of a date or a time
}

// Encodings returns an Encoding for each feature of a table, and none for numbered features.
func (t *Transform) Encodings() (encodings []Encoding) {
	if t.encoder == nil {
		return nil
	}
	for j, feature := range t.encoder.features {
		e := Encoding{Column: feature, Width: int(t.encoder.start[j+1] - t.encoder.start[j]), Calendar: t.encoder.calendars[j]}
		if feature.Role == Numeric {
			e.Fill = t.encoder.fill[j]
		}
		e.Spellings, e.Codes = likelySpellings(feature.Categories, t.saved.Merged)
		encodings = append(encodings, e)
	}
	return encodings
}

// likelySpellings tries each category in other letter cases, with a space beside it and as a real number, and
// the spellings that training merged.
func likelySpellings(categories, merged []string) (spellings []string, codes []int) {
	tried, title := append([]string(nil), categories...), cases.Title(language.Und)
	for _, name := range categories {
		tried = append(tried, strings.ToLower(name), strings.ToUpper(name), title.String(name), " "+name, name+" ", name+".0")
	}
	for _, line := range merged {
		var name, kept string
		if _, err := fmt.Sscanf(line, mergedFormat, &name, &kept); err == nil {
			tried = append(tried, name)
		}
	}
	listed := map[string]bool{}
	for i, code := range Find(categories, tried...) {
		if code >= 0 && !listed[tried[i]] {
			listed[tried[i]] = true
			spellings, codes = append(spellings, tried[i]), append(codes, code)
		}
	}
	return spellings, codes
}

// Width returns the number of columns that the training rows had once they were transformed. If that is not
// known, it counts as far as the last column that is scaled.
func (t *Transform) Width() int {
	width, scaling := t.saved.Width, &t.saved.Scaling
	if t.encoder != nil {
		width = int(t.encoder.width())
	}
	if count := len(scaling.Columns); count > 0 {
		width = max(width, int(scaling.Columns[count-1])+1)
	}
	if count := len(scaling.Clips); count > 0 {
		width = max(width, int(scaling.Clips[count-1].Column)+1)
	}
	return width
}

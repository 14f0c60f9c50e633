package table

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/dataset/internal/tfidf"
)

// reasonProse marks the columns of free text while the label is chosen.
const reasonProse = "free text"

// The cells of free text have on average so many words, or so many in lower case. Names and addresses are
// shorter, and have capitals.
const (
	proseWords          = 8
	proseLowerCaseWords = 3
	proseCells          = 200 // how many cells are looked at
)

// prose reports whether the column holds free text: phrases or sentences, of which most differ.
func (p *profile) prose() bool {
	if p.categories || len(p.words) <= p.numbers || p.cells() < enoughRows || 2*p.distinct() <= p.cells() {
		return false
	}
	var cells, words, lowerCase, unspaced int
	for k := 0; k < len(p.words); k += 1 + len(p.words)/proseCells {
		cells++
		for word := range strings.FieldsSeq(p.words[k]) {
			first, _ := utf8.DecodeRuneInString(word)
			switch {
			case strings.ContainsFunc(word, tfidf.IsUnspaced):
				unspaced += utf8.RuneCountInString(word)
			case !unicode.IsLetter(first) || strings.ContainsFunc(word, unicode.IsDigit):
			case unicode.IsLower(first):
				lowerCase++
				words++
			default:
				words++
			}
		}
	}
	words += unspaced / 2 // A word of such a script has about two characters.
	return words >= proseWords*cells || lowerCase >= proseLowerCaseWords*cells
}

// restoreTexts makes features of the free text that was set aside while the label was chosen.
func (l *Layout) restoreTexts() {
	for _, j := range l.having(dataset.Ignored) {
		if l.columns[j].Reason == reasonProse {
			l.columns[j].Role, l.columns[j].Reason = dataset.Text, ""
		}
	}
}

// addText keeps a cell of free text, and gives the row its place.
func (b *Builder) addText(column int, text string) error {
	f := &b.layout.fields[column]
	if IsMissing(text) {
		b.missing.Add(f.feature, 1)
		return nil
	}
	if err := lines.CheckText(text); err != nil {
		return err
	}
	b.rows.Add(f.feature, float64(b.dictionaries[column].add(strings.Clone(text))))
	return nil
}

// add numbers a text, without looking whether it has come before.
func (d *dictionary) add(text string) int {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.names = append(d.names, text)
	return len(d.names) - 1
}

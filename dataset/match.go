package dataset

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// matching says where a Dataset has each feature of the training table.
type matching struct {
	source []int
	recode [][]float64 // for a categorical feature: the training code of each of the Dataset's, or −1
	unseen Unseen
}

func (m *matching) unseenCategories() Unseen {
	if m == nil {
		return nil
	}
	return m.unseen
}

// match returns nil if d needs neither encoding, filling nor reordering.
func (t *Transform) match(d *Dataset) (*matching, error) {
	if t.encoder == nil {
		return nil, t.checkNumbered(d)
	}
	source, err := t.findFeatures(d)
	if err != nil {
		return nil, err
	}
	m := &matching{source: source, recode: make([][]float64, len(source))}
	if d.Schema != nil {
		if err := m.matchCategories(t.encoder, d); err != nil {
			return nil, err
		}
	}
	if t.encoder.added == 0 && d.Missing == nil && len(source) == d.X.Columns() && slices.IsSorted(source) {
		return nil, nil
	}
	return m, nil
}

// checkNumbered lets a table stand for numbered features only if its columns line up with them.
func (t *Transform) checkNumbered(d *Dataset) error {
	if d.Schema == nil {
		return nil
	}
	encoded := slices.ContainsFunc(d.Schema.Columns, func(c Column) bool { return c.IsFeature() && c.Role != Numeric })
	if encoded || d.Missing != nil || d.X.Columns() != t.saved.Width {
		return errors.New("the model was trained on numbered features, which this table's columns do not line up with: " +
			"give the rows in the format of the training data")
	}
	return nil
}

func (t *Transform) findFeatures(d *Dataset) ([]int, error) {
	features := t.encoder.features
	if d.Format == FormatLIBSVM {
		return nil, errors.New("the model was trained on a table, whose columns cannot be matched with the feature numbers of LIBSVM text")
	}
	if d.Schema != nil && d.Schema.Named && t.saved.Schema.Named {
		return t.saved.Schema.FindFeatures(Names(d.Schema.Features()))
	}
	if d.X.Columns() != len(features) {
		return nil, fmt.Errorf("the rows have %d features, but the model has %d", d.X.Columns(), len(features))
	}
	source := make([]int, len(features))
	for j := range source {
		source[j] = j
	}
	return source, nil
}

func (m *matching) matchCategories(e *encoder, d *Dataset) error {
	given := d.Schema.Features()
	counts, err := countCategories(d, given)
	if err != nil {
		return err
	}
	for j, feature := range e.features {
		column := given[m.source[j]]
		if column.Role != feature.Role {
			return fmt.Errorf("the column %q is %s, but was %s in training", feature.Name, column.Role, feature.Role)
		}
		for code, known := range Find(feature.Categories, column.Categories...) {
			m.recode[j] = append(m.recode[j], float64(known))
			if count := counts[m.source[j]][code]; count > 0 && known < 0 {
				m.unseen.add(feature.Name, column.Categories[code], count)
			}
		}
	}
	return nil
}

// Unseen counts, by column, the cells whose category did not occur in training.
type Unseen map[string]*UnseenCells

// UnseenCells is one column's entry in Unseen.
type UnseenCells struct {
	Cells    int
	Examples []string // the first few categories in alphabetical order
}

const unseenExamples = 3

func (u *Unseen) add(column, category string, cells int) {
	if *u == nil {
		*u = Unseen{}
	}
	entry := (*u)[column]
	if entry == nil {
		entry = &UnseenCells{}
		(*u)[column] = entry
	}
	entry.Cells += cells
	if at, found := slices.BinarySearch(entry.Examples, category); !found {
		entry.Examples = slices.Insert(entry.Examples, at, category)[:min(len(entry.Examples)+1, unseenExamples)]
	}
}

// Add counts the cells of other too.
func (u *Unseen) Add(other Unseen) {
	for column, entry := range other {
		cells := entry.Cells
		for _, category := range entry.Examples {
			u.add(column, category, cells)
			cells = 0
		}
	}
}

// Notices returns a line for each column.
func (u *Unseen) Notices() []string {
	var notices []string
	for _, column := range slices.Sorted(maps.Keys(*u)) {
		entry := (*u)[column]
		notices = append(notices, fmt.Sprintf("%s: %s with a category that training never had (%s), treated as missing",
			column, counted(entry.Cells, "row"), listed(quoted(entry.Examples))))
	}
	return notices
}

package formats_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/dataset/internal/datatest"
)

// twinTable returns a table with a number, the column twin, and the label unless that is nil.
func twinTable(rows int, twin, label func(row int) any) string {
	var text strings.Builder
	text.WriteString("x,twin")
	if label != nil {
		text.WriteString(",label")
	}
	for row := range rows {
		fmt.Fprintf(&text, "\n%d.5,%v", row%7, twin(row))
		if label != nil {
			fmt.Fprint(&text, ",", label(row))
		}
	}
	return text.String() + "\n"
}

func cycle(cells ...any) func(int) any { return func(row int) any { return cells[row%len(cells)] } }

// onlyAt returns cells that are 1 in the rows from first to before end, and otherwise 0.
func onlyAt(first, end int) func(int) any {
	return func(row int) any {
		if first <= row && row < end {
			return 1
		}
		return 0
	}
}

func copyNotices(chunks ...*dataset.Dataset) (notices []string) {
	for _, chunk := range chunks {
		for _, notice := range chunk.Notices {
			if strings.Contains(notice, "copies the label") {
				notices = append(notices, notice)
			}
		}
	}
	return notices
}

func TestAColumnThatCopiesTheLabelIsNamed(t *testing.T) {
	price := func(row int) any { return float64(row*row%101) / 8 }
	noOrYes := cycle("no", "yes")
	for name, c := range map[string]struct {
		table   string
		options dataset.Options
		named   bool
	}{
		"words":                {twinTable(60, noOrYes, noOrYes), dataset.Options{}, true},
		"a quantity":           {twinTable(60, price, price), dataset.Options{}, true},
		"classes as numbers":   {twinTable(60, cycle(7, 0, 2), cycle("a", "b", "c")), dataset.Options{}, true},
		"empty for one class":  {twinTable(60, cycle("", "left"), noOrYes), dataset.Options{}, true},
		"one row differs":      {twinTable(60, onlyAt(0, 31), onlyAt(0, 30)), dataset.Options{}, false},
		"two classes as one":   {twinTable(60, cycle(1, 1, 2), cycle("a", "b", "c")), dataset.Options{}, false},
		"another quantity":     {twinTable(60, func(row int) any { return 0.5 + float64(row) }, price), dataset.Options{}, false},
		"a few rows":           {twinTable(20, noOrYes, noOrYes), dataset.Options{}, false},
		"a class of two rows":  {twinTable(60, onlyAt(4, 6), onlyAt(4, 6)), dataset.Options{}, false},
		"it is ignored":        {twinTable(60, noOrYes, noOrYes), dataset.Options{Ignore: []string{"twin"}}, false},
		"it is asked for":      {twinTable(60, noOrYes, noOrYes), dataset.Options{Features: []string{"twin"}}, false},
		"it is asked by place": {twinTable(60, noOrYes, noOrYes), dataset.Options{Features: []string{"2"}}, false},
		"rows to predict":      {twinTable(60, noOrYes, noOrYes), dataset.Options{Predicting: true}, false},
		"labels apart": {
			twinTable(60, noOrYes, nil), dataset.Options{LabelFile: datatest.Write(t, "labels", strings.Repeat("0\n1\n", 30))}, true,
		},
	} {
		d, err := readText(t, c.table, c.options)
		require.NoError(t, err, name)
		if notices := copyNotices(d); c.named {
			require.Len(t, notices, 1, name)
			require.Contains(t, notices[0], `the column "twin" copies`, name)
		} else {
			require.Empty(t, notices, name)
		}
	}
}

func TestAStreamNamesACopyOfTheLabelOnce(t *testing.T) {
	twin := func(row int) any { return min(row/300, 1) * (row % 2) } // The first chunks have one class.
	stream, err := formats.Open(t.Context(), datatest.Write(t, "table", twinTable(1000, twin, twin)), dataset.Options{ChunkBytes: 800})
	require.NoError(t, err)
	chunks := datatest.Chunks(t, stream)
	require.Greater(t, len(chunks), 4)
	require.Len(t, copyNotices(chunks...), 1)
}

package formats_test

import (
	"bytes"
	"encoding/binary"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/dataset/internal/datatest"
	"gputrain/internal/proptest"
)

// table is rows of cells by the name of their column. A cell is a float64, a string, or nil if missing.
type table struct {
	names []string
	rows  []map[string]any
}

// words are the cells of a column of categories, or of labels.
var words = []string{"north", "St. Gallen, Ost", "it's", `6" pipe`, "é", "50%"}

func randomTable(random *rand.Rand, numbersOnly bool) *table {
	kinds := map[string]func() any{
		"real":   func() any { return random.NormFloat64() },
		"tiny":   func() any { return random.NormFloat64() * 1e-9 },
		"count":  func() any { return float64(random.IntN(5000)) },
		"milli":  func() any { return float64(random.IntN(9000)) / 1000 },
		"sparse": func() any { return float64(random.IntN(3) / 2) },
		"word":   func() any { return words[random.IntN(len(words))] },
	}
	if numbersOnly {
		delete(kinds, "word")
	}
	t := &table{names: []string{"label"}, rows: make([]map[string]any, 40+random.IntN(60))}
	for i := range t.rows {
		t.rows[i] = map[string]any{"label": float64(i % 3)}
		if !numbersOnly {
			t.rows[i]["label"] = words[i%3]
		}
	}
	for j := range 1 + random.IntN(5) {
		kind := slices.Sorted(maps.Keys(kinds))[random.IntN(len(kinds))]
		name := fmt.Sprint(kind, j)
		t.names = append(t.names, name)
		for _, row := range t.rows {
			if numbersOnly || random.IntN(10) > 0 {
				row[name] = kinds[kind]()
			}
		}
	}
	return t
}

func (t *table) shuffle(random *rand.Rand) {
	random.Shuffle(len(t.names), func(i, j int) { t.names[i], t.names[j] = t.names[j], t.names[i] })
	random.Shuffle(len(t.rows), func(i, j int) { t.rows[i], t.rows[j] = t.rows[j], t.rows[i] })
}

func (t *table) isText(name string) bool {
	return slices.ContainsFunc(t.rows, func(row map[string]any) bool { _, is := row[name].(string); return is })
}

// texts returns the rows, with each cell in a format of fmt.
func (t *table) texts(wordFormat, missing string) (rows [][]string) {
	for _, row := range t.rows {
		var cells []string
		for _, name := range t.names {
			switch cell := row[name].(type) {
			case string:
				cells = append(cells, fmt.Sprintf(wordFormat, cell))
			case float64:
				cells = append(cells, fmt.Sprint(cell))
			default:
				cells = append(cells, missing)
			}
		}
		rows = append(rows, cells)
	}
	return rows
}

func (t *table) writeCSV(out io.Writer, separator rune) error {
	writer := csv.NewWriter(out)
	writer.Comma = separator
	return writer.WriteAll(append([][]string{t.names}, t.texts("%s", "")...))
}

func (t *table) writeARFF(out io.Writer) error {
	text := "@relation r\n"
	for _, name := range t.names {
		kind := "numeric"
		if t.isText(name) {
			kind = "{" + strings.Trim(fmt.Sprintf("%q", words), "[]") + "}"
		}
		text += "@attribute " + name + " " + kind + "\n"
	}
	text += "@data\n"
	for _, cells := range t.texts("%q", "?") {
		text += strings.Join(cells, ",") + "\n"
	}
	_, err := io.WriteString(out, text)
	return err
}

func (t *table) writeParquet(out io.Writer) error {
	group := parquet.Group{}
	for _, name := range t.names {
		group[name] = parquet.Optional(parquet.Leaf(parquet.DoubleType))
		if t.isText(name) {
			group[name] = parquet.Optional(parquet.String())
		}
	}
	writer := parquet.NewWriter(out, parquet.NewSchema("table", group), parquet.MaxRowsPerRowGroup(32))
	for _, row := range t.rows {
		var values parquet.Row
		for j, name := range slices.Sorted(maps.Keys(group)) {
			present := 0
			if row[name] != nil {
				present = 1
			}
			values = append(values, parquet.ValueOf(row[name]).Level(0, present, j))
		}
		if _, err := writer.WriteRows([]parquet.Row{values}); err != nil {
			return err
		}
	}
	return writer.Close()
}

func (t *table) writeNPY(out io.Writer) error {
	header := fmt.Sprintf("{'descr': '<f8', 'fortran_order': False, 'shape': (%d, %d), }\n", len(t.rows), len(t.names))
	file := append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...)
	for _, row := range t.rows {
		for _, name := range t.names {
			value, _ := row[name].(float64)
			file = binary.LittleEndian.AppendUint64(file, math.Float64bits(value))
		}
	}
	_, err := out.Write(file)
	return err
}

func (t *table) features() []string {
	return slices.DeleteFunc(slices.Clone(t.names), func(name string) bool { return name == "label" })
}

func (t *table) writeLIBSVM(out io.Writer) error {
	var text []byte
	for _, row := range t.rows {
		text = fmt.Append(text, row["label"])
		for j, name := range t.features() {
			text = fmt.Appendf(text, " %d:%v", j, row[name])
		}
		text = append(text, '\n')
	}
	_, err := out.Write(text)
	return err
}

// requireRows compares what has been read with the table. Features without names are in its order.
func (t *table) requireRows(r *rapid.T, d *dataset.Dataset) {
	names := t.features()
	if d.Schema != nil && d.Schema.Named {
		names = dataset.Names(d.Schema.Features())
	}
	require.ElementsMatch(r, t.features(), names)
	require.Equal(r, len(t.rows), d.Rows())
	numbers := datatest.Cells(d.X)
	var cells [][]any
	if d.Schema != nil {
		cells = datatest.Table(d)
	}
	for i, row := range t.rows {
		require.Equal(r, fmt.Sprint(row["label"]), d.Labels.Text(i))
		for j, name := range names {
			if cells != nil {
				require.Equal(r, row[name], cells[i][j], "row %d, %s", i, name)
			} else {
				require.Equal(r, row[name], numbers[i][j], "row %d, %s", i, name)
			}
		}
	}
}

func TestFormatAndOrderChangeNothing(t *testing.T) {
	path := datatest.Write(t, "data", "")
	proptest.Check(t, func(r *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
		numbersOnly := rapid.Bool().Draw(r, "numbers only")
		data := randomTable(random, numbersOnly)
		writers := map[string]func(io.Writer) error{
			"CSV":     func(out io.Writer) error { return data.writeCSV(out, ',') },
			"TSV":     func(out io.Writer) error { return data.writeCSV(out, '\t') },
			"ARFF":    data.writeARFF,
			"Parquet": data.writeParquet,
		}
		if numbersOnly {
			writers["NumPy"], writers["LIBSVM"] = data.writeNPY, data.writeLIBSVM
		}
		for _, format := range slices.Sorted(maps.Keys(writers)) {
			r.Log(format)
			data.shuffle(random)
			var content bytes.Buffer
			require.NoError(r, writers[format](&content))
			require.NoError(r, os.WriteFile(path, content.Bytes(), 0o600))
			var options dataset.Options
			if format == "NumPy" {
				options.Label = fmt.Sprint(slices.Index(data.names, "label") + 1)
			}
			d, err := formats.Read(t.Context(), path, options)
			require.NoError(r, err)
			data.requireRows(r, d)
		}
	})
}

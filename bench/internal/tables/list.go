package tables

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gputrain/bench/internal/generate"
	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
	"gputrain/trainer"
)

const (
	// listName is the file in the data folder that lists the tables.
	listName = "tables.tsv"
	// generatedTestRows is the size of a generated table's test file, however few rows it trains on.
	generatedTestRows = 2000
)

// table is one row of the list. Its paths are filled in when its turn comes.
type table struct {
	name string
	peer.Table
}

func generatedTables() []table {
	return []table{
		{"ridge(6000,20)", peer.Table{Metric: trainer.Accuracy}},
		{"wave(5000,8,0.1)", peer.Table{Metric: trainer.RMSE}},
		{"unscaled(5000,20,1)", peer.Table{Metric: trainer.LogLoss}},
		{"shifted(40,5000,0.4)", peer.Table{Metric: trainer.Accuracy}},
	}
}

// chosenTables returns the tables of the data folder's list, or generated ones if there is no folder.
func chosenTables(env *harness.Env) (tables []table, err error) {
	if env.DataDir == "" {
		tables = generatedTables()
	} else if tables, err = readList(filepath.Join(env.DataDir, listName)); err != nil {
		return nil, err
	}
	if env.Only == nil {
		return tables, nil
	}
	tables = slices.DeleteFunc(tables, func(t table) bool { return !slices.Contains(env.Only, t.kind()) })
	for _, name := range env.Only {
		if !slices.ContainsFunc(tables, func(t table) bool { return t.kind() == name }) && len(env.Suites) == 1 {
			return nil, fmt.Errorf("no table is named %q", name)
		}
	}
	return tables, nil
}

// kind returns the table's name, or the kind of its shape.
func (t table) kind() string {
	kind, _, _ := strings.Cut(t.name, "(")
	return kind
}

func readList(path string) (tables []table, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comma, reader.Comment, reader.FieldsPerRecord = '\t', '#', -1
	records, err := reader.ReadAll()
	if err != nil || len(records) < 2 {
		return nil, errors.Join(fmt.Errorf("%s needs a header and a row for each table", path), err)
	}
	for _, record := range records[1:] {
		cell := func(column string) string {
			if place := slices.Index(records[0], column); place >= 0 && place < len(record) {
				return record[place]
			}
			return ""
		}
		t := table{cell("name"), peer.Table{Metric: trainer.Metric(cell("metric")), Label: cell("label"), Group: cell("group")}}
		t.Ignore = strings.FieldsFunc(cell("ignore"), func(r rune) bool { return r == ',' })
		if t.name == "" || !slices.Contains([]trainer.Metric{trainer.Accuracy, trainer.LogLoss, trainer.RMSE}, t.Metric) {
			return nil, fmt.Errorf("%s: each table needs a name, and accuracy, log-loss or rmse as its metric", path)
		}
		tables = append(tables, t)
	}
	return tables, nil
}

// locate finds the table's two files, or generates them.
func (t *table) locate(ctx context.Context, env *harness.Env) error {
	if generate.IsShape(t.name) {
		files, err := env.Generate(ctx, t.name, env.Dir, generatedTestRows)
		t.Train, t.Test = files.Train, files.Test
		return err
	}
	stem, err := filepath.Abs(filepath.Join(env.DataDir, t.name))
	t.Train, t.Test = stem+".train", stem+".test"
	if t.Label != "" {
		t.Train, t.Test = t.Train+".csv", t.Test+".csv"
	}
	return err
}

package search

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"sync"

	"gputrain/dataset"
	"gputrain/internal/atomicfile"
	"gputrain/kernels"
)

// Journal is a results file: a CSV table that only grows, with a row for each trial. The first column
// identifies the search, so that one file can hold several. A search ends with a row for its winner,
// whose fold is "best"; the rows of one that has none are those of an interrupted search.
type Journal struct {
	key    string
	file   *os.File // nil keeps the scores in memory alone
	lock   sync.Mutex
	scores map[Trial]Score
}

const (
	header = firstColumns + ",degree,solver,kernel,scale,rows\n"
	// firstColumns were once all the columns. A file with just those is given the others.
	firstColumns = "search,cost,gamma,epsilon,nu,lambda,fold,score,accuracy_or_rmse"
	bestFold     = "best"
)

// The columns after the search's key and the parameters up to λ.
const (
	foldColumn = 2 + int(Lambda) + iota
	scoreColumn
	usualColumn
	degreeColumn
	solverColumn
	kernelColumn
	scaleColumn
	rowsColumn
	columnCount
)

func columnOf(p Parameter) int {
	if p == Degree {
		return degreeColumn
	}
	return 1 + int(p)
}

// OpenJournal opens or creates a results file, and reads the trials of the interrupted search with this
// key, if there is one. It refuses a file that holds anything else.
func OpenJournal(path, key string) (*Journal, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if rows, isShort := bytes.CutPrefix(text, []byte(firstColumns+"\n")); isShort {
		if text, err = addLaterColumns(path, rows); err != nil {
			return nil, err
		}
	}
	if len(text) > 0 && !bytes.HasPrefix(text, []byte(header)) {
		return nil, fmt.Errorf("refusing to write results to %s, which holds something else", path)
	}
	size := len(text)
	text = text[:bytes.LastIndexByte(text, '\n')+1] // A crash may have cut the last line short.
	j := &Journal{key: key, scores: map[Trial]Score{}}
	if err := j.read(text); err != nil {
		return nil, fmt.Errorf("%s is damaged, so move it away to search afresh: %w", path, err)
	}
	if j.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		return nil, err
	}
	if len(text) < size {
		err = os.Truncate(path, int64(len(text)))
	}
	if err == nil && len(text) == 0 {
		_, err = j.file.WriteString(header)
	}
	if err != nil {
		return nil, errors.Join(err, j.file.Close())
	}
	return j, nil
}

// addLaterColumns rewrites a file whose rows have the first columns alone, and returns its new text.
func addLaterColumns(path string, rows []byte) ([]byte, error) {
	text := append([]byte(header), bytes.ReplaceAll(rows, []byte("\n"), []byte(",0,,,,0\n"))...)
	return text, atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
}

func (j *Journal) read(text []byte) error {
	records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	for i, record := range records {
		if record[0] != j.key {
			continue
		}
		if record[foldColumn] == bestFold {
			clear(j.scores)
			continue
		}
		trial, score, err := parseRecord(record)
		if err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
		j.scores[trial] = score
	}
	return err
}

func parseRecord(record []string) (trial Trial, score Score, err error) {
	number := func(column int) float64 {
		value, invalid := strconv.ParseFloat(record[column], 64)
		if invalid != nil {
			err = fmt.Errorf("%q is not a number", record[column])
		}
		return value
	}
	for p := range Parameters {
		trial.Point[p] = number(columnOf(p))
	}
	trial.Model = Model{record[solverColumn], kernels.Kind(record[kernelColumn]), dataset.Scale(record[scaleColumn])}
	trial.Rows, trial.Fold = int(number(rowsColumn)), int(number(foldColumn))-1
	score = Score{number(scoreColumn), number(usualColumn)}
	return trial, score, err
}

// Len returns the number of trials that have scores.
func (j *Journal) Len() int { return len(j.scores) }

func (j *Journal) add(trials []Trial, scores []Score) error {
	j.lock.Lock()
	defer j.lock.Unlock()
	var records [][]string
	for i, trial := range trials {
		j.scores[trial] = scores[i]
		records = append(records, j.record(trial, scores[i]))
	}
	return j.write(records...)
}

// Finish records the winner. The same search then starts afresh.
func (j *Journal) Finish(best *Candidate) error {
	record := j.record(best.Trial(0), best.Mean)
	record[foldColumn] = bestFold
	return j.write(record)
}

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

func (j *Journal) record(trial Trial, score Score) []string {
	format := func(number float64) string { return strconv.FormatFloat(number, 'g', -1, 64) }
	record := make([]string, columnCount)
	record[0] = j.key
	for p := range Parameters {
		record[columnOf(p)] = format(trial.Point[p])
	}
	record[foldColumn], record[rowsColumn] = strconv.Itoa(trial.Fold+1), strconv.Itoa(trial.Rows)
	record[scoreColumn], record[usualColumn] = format(score.Chosen), format(score.Usual)
	model := trial.Model
	record[solverColumn], record[kernelColumn], record[scaleColumn] = model.Solver, string(model.Kernel), string(model.Scale)
	return record
}

func (j *Journal) write(records ...[]string) error {
	if j.file == nil {
		return nil
	}
	return csv.NewWriter(j.file).WriteAll(records)
}

package search

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync"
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
	header     = "search,cost,gamma,epsilon,nu,lambda,fold,score,accuracy_or_rmse\n"
	foldColumn = 1 + int(Parameters)
	bestFold   = "best"
)

// OpenJournal opens or creates a results file, and reads the trials of the interrupted search with this
// key, if there is one. It refuses a file that holds anything else.
func OpenJournal(path, key string) (*Journal, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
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
		numbers := make([]float64, len(record))
		for column, field := range record[1:] {
			if numbers[column], err = strconv.ParseFloat(field, 64); err != nil {
				return fmt.Errorf("line %d: %q is not a number", i+1, field)
			}
		}
		j.scores[Trial{Point(numbers), int(numbers[Parameters]) - 1}] = Score{numbers[Parameters+1], numbers[Parameters+2]}
	}
	return err
}

// Len returns the number of trials that have scores.
func (j *Journal) Len() int { return len(j.scores) }

func (j *Journal) add(trials []Trial, scores []Score) error {
	j.lock.Lock()
	defer j.lock.Unlock()
	var records [][]string
	for i, trial := range trials {
		j.scores[trial], records = scores[i], append(records, j.record(trial.Point, strconv.Itoa(trial.Fold+1), scores[i]))
	}
	return j.write(records...)
}

// Finish records the winner. The same search then starts afresh.
func (j *Journal) Finish(best *Candidate) error {
	return j.write(j.record(best.Point, bestFold, best.Mean))
}

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

func (j *Journal) record(point Point, fold string, score Score) []string {
	record := []string{j.key}
	for _, number := range append(point[:], score.Chosen, score.Usual) {
		record = append(record, strconv.FormatFloat(number, 'g', -1, 64))
	}
	return slices.Insert(record, foldColumn, fold)
}

func (j *Journal) write(records ...[]string) error {
	if j.file == nil {
		return nil
	}
	return csv.NewWriter(j.file).WriteAll(records)
}

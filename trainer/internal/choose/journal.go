package choose

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash"

	"gputrain/dataset"
	"gputrain/graph"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/validate"
	"gputrain/trainer/search"
)

// OpenJournal opens a results file, under a fingerprint of everything that the scores depend on.
func (c *Chooser) OpenJournal(path string) (*search.Journal, error) {
	j, data, hash := c.Job, c.Data, sha256.New()
	ownGraphs := []string{job.ValueOr(j.OwnLoss, graph.Loss{}).Name, job.ValueOr(j.OwnPenalty, graph.Penalty{}).Name}
	if err := json.NewEncoder(hash).Encode([]any{j.Settings, ownGraphs, data.Task, c.Metric}); err != nil {
		return nil, err
	}
	fmt.Fprintln(hash, c.axesOf(c.Plan))
	hashRows(hash, data)
	if c.Given != nil {
		hashRows(hash, c.Given)
	}
	for _, rows := range append(validate.Folds{c.Lead}, c.Folds...) {
		fmt.Fprintln(hash, len(rows))
		_ = binary.Write(hash, binary.LittleEndian, rows) // A hash takes every write.
	}
	key := fmt.Sprintf("s%x", hash.Sum(nil)[:6]) // The letter keeps a spreadsheet from reading a number.
	journal, err := search.OpenJournal(path, key)
	if err == nil && journal.Len() > 0 {
		j.Noticef("resuming with %d scores from %s", journal.Len(), path)
	}
	return journal, err
}

func hashRows(hash hash.Hash, data *prepare.Data) {
	rows := data.Chunk
	if data.Task == dataset.OneClass && data.Source.Labels != nil { // They play no part in a fit, but do in a score.
		rows.Targets = data.Source.Labels.Values
	}
	fmt.Fprintln(hash, rows.Fingerprint())
}

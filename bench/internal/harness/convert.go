package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/internal/atomicfile"
	"gputrain/internal/svmflags"
	"gputrain/model"
)

// convert turns a user's own file into LIBSVM text, so that every contender gets the same rows. It has
// `gputrain train` fit the file once, and takes the encoding, the scaling and any defaults from that model.
func (e *Env) convert(ctx context.Context, t *Trial) error {
	path, modelPath := e.inDataDir(t.Data), filepath.Join(t.Dir, "defaults.model")
	e.Logf("%s: encoding and scaling", t.Name)
	arguments := slices.Clone(e.TrainFlags)
	if !t.OwnDefaults {
		arguments = append(arguments, "--task="+string(t.Problem.Formulation.Task()))
	}
	if _, err := e.Gputrain(ctx, &struct{}{}, "train", "auto", append(arguments, "--", path, modelPath)...); err != nil {
		return err
	}
	m, err := model.Load(modelPath)
	if err != nil {
		return err
	}
	if t.OwnDefaults {
		t.Problem = problemOf(m)
		t.Flags = strings.Join(t.Problem.Flags(), " ")
		e.Notef("%s is encoded and scaled, and then trained with %s", t.Name, t.Flags)
	}

	t.Train = filepath.Join(t.Dir, "converted.train")
	t.Test = t.Train
	if err := e.writeRows(ctx, m, path, t.Train); err != nil {
		return err
	}
	// NAME.train.csv is scored on NAME.test.csv, if that exists and holds its own labels.
	folder, name := filepath.Split(path)
	testPath := folder + strings.Replace(name, ".train", ".test", 1)
	_, err = os.Stat(testPath)
	if testPath == path || e.Reading.LabelFile != "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	t.Test = filepath.Join(t.Dir, "converted.test")
	return e.writeRows(ctx, m, testPath, t.Test)
}

// Standardise writes a table of classes in the data folder as LIBSVM text, with columns of mean 0 and variance 1.
func (e *Env) Standardise(ctx context.Context, table, label, to string) error {
	path := e.inDataDir(table)
	_, modelPath, err := e.Descend(ctx, "cpu", path, "--solver=sgd", "--epochs=1", "--task=classify", "--scale=standard", "--label="+label)
	if err != nil {
		return err
	}
	m, err := model.Load(modelPath)
	if err != nil {
		return err
	}
	return e.writeRows(ctx, m, path, to)
}

// problemOf returns the problem that an SVM was trained on.
func problemOf(m *model.Model) svmflags.Problem {
	p := svmflags.Defaults()
	p.Formulation, p.Kernel = m.Formulation, m.Kernel
	for name, field := range map[string]*float64{"cost": &p.Cost, "nu": &p.Nu, "epsilon": &p.Epsilon, "tol": &p.Tolerance} {
		if value, saved := m.Training.Settings[name].(float64); saved {
			*field = value
		}
	}
	return p
}

// writeRows writes a file's rows as a model sees them, a chunk at a time.
func (e *Env) writeRows(ctx context.Context, m *model.Model, from, to string) error {
	reading := e.Reading
	reading.Like, reading.Unlabelled = m.Transform.Schema(), m.Task == dataset.OneClass
	reading.Threads, reading.ChunkBytes = e.Threads, smallChunkBytes
	stream, err := formats.Open(ctx, from, reading)
	if err != nil {
		return err
	}
	defer stream.Close()
	return atomicfile.Write(to, func(w io.Writer) error {
		return eachChunk(ctx, stream, func(chunk *dataset.Dataset) error {
			rows, _, err := m.Transform.Apply(ctx, chunk, e.Threads)
			if err != nil {
				return err
			}
			labels, err := numericLabels(m, chunk)
			if err != nil {
				return err
			}
			var text []byte
			var scratch []float64
			for row, label := range labels {
				text = fmt.Append(text, label)
				columns, values := rows.Row(row, &scratch)
				for k, value := range values {
					if value != 0 {
						text = fmt.Appendf(text, " %d:%v", columns[k]+1, value)
					}
				}
				text = append(text, '\n')
			}
			_, err = w.Write(text)
			return err
		})
	})
}

// numericLabels returns a regression's targets, or the classes numbered from 0. A class that training
// never had is −1.
func numericLabels(m *model.Model, chunk *dataset.Dataset) (labels []float64, err error) {
	switch m.Task {
	case dataset.OneClass:
		return make([]float64, chunk.Rows()), nil
	case dataset.Regress:
		return chunk.Labels.Targets()
	}
	for _, class := range m.Classes.Index(chunk.Labels) {
		labels = append(labels, float64(class))
	}
	return labels, nil
}

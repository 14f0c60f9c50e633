// Package onnx exports a whole model as an ONNX graph of tensor operators: from the cells of a row to its
// label, scores and probabilities. docs/onnx.md describes the graph's inputs and outputs.
package onnx

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"

	"gputrain/internal/memory"
	"gputrain/model"
	"gputrain/model/onnx/internal/tensors"
)

// ErrTooLarge reports a model that does not fit into a protocol buffer.
var ErrTooLarge = errors.New("an ONNX file holds at most 2 GB")

// The names of the outputs.
const (
	labelOutput         = "label"
	scoresOutput        = "scores"
	probabilitiesOutput = "probabilities"
)

// File is a model in ONNX's form.
type File struct {
	Inputs, Outputs []Tensor
	// Precision is float32 if that is accurate enough for the kernel values, and otherwise float64. All else is
	// computed in float64.
	Precision string

	encoded tensors.File
}

// Tensor describes an input or an output.
type Tensor struct {
	Name  string `json:"name"`
	Type  string `json:"type"`            // float64, int64 or string
	Shape []int  `json:"shape"`           // with −1 for the number of rows
	Holds string `json:"holds,omitempty"` // in words
}

// Write writes the file.
func (f *File) Write(w io.Writer) error { return f.encoded.Write(w) }

type value = tensors.Value

// exporter builds the part of a graph that predicts one block of rows.
type exporter struct {
	*tensors.Graph
	model     *model.Model
	width     int          // of a transformed row
	precision tensors.Type // of the kernel values
	widest    int          // the most elements that one row has in any tensor
}

// Export converts a model. It refuses one with a column of free text, and one that is too large.
func Export(ctx context.Context, m *model.Model) (*File, error) {
	if err := m.Validate(); err != nil {
		return nil, err
	}
	width := widthOf(m)
	inputs, err := inputsOf(m, width)
	if err != nil {
		return nil, err
	}
	main := tensors.New(inputs)
	blocks := newBlocks(main)
	e := &exporter{Graph: blocks.body, model: m, width: width, precision: tensors.Double, widest: max(width, len(m.Bias))}
	scores, err := e.scores(ctx, e.transform(blocks.take(inputs)))
	if err != nil {
		return nil, err
	}
	outputs := blocks.join(inputs[0].Name, e.decide(scores), e.widest)
	metadata, err := metadataOf(m)
	if err != nil {
		return nil, err
	}
	file := &File{Inputs: described(inputs), Outputs: described(outputs), Precision: e.precision.String()}
	file.encoded = main.Encode(inputs, outputs, metadata)
	if err := checkSize(file.encoded.Size()); err != nil {
		return nil, err
	}
	return file, nil
}

func checkSize(bytes int) error {
	if bytes > tensors.MaxBytes {
		return fmt.Errorf("%w, and the model needs %s or more", ErrTooLarge, humanize.Bytes(uint64(bytes)))
	}
	return nil
}

// checkRoom refuses so many numbers, before they are laid out, if the file or the memory cannot hold them.
func checkRoom(numbers int, precision tensors.Type) error {
	bytes := 8 * numbers
	if precision == tensors.Float {
		bytes /= 2
	}
	if err := checkSize(bytes); err != nil {
		return err
	}
	return memory.Check(int64(8*numbers + 2*bytes)) // as float64, as converted, and as encoded
}

func described(ports []tensors.Port) (list []Tensor) {
	for _, port := range ports {
		list = append(list, Tensor{Name: string(port.Name), Type: port.Type.String(), Shape: slices.Clone(port.Shape), Holds: port.Doc})
	}
	return list
}

// metadataOf returns what a program needs to name the columns of the outputs.
func metadataOf(m *model.Model) ([][2]string, error) {
	scores, scoresErr := json.Marshal(m.ScoreNames())
	classes, classesErr := json.Marshal(m.Classes.Names)
	metadata := [][2]string{{"task", string(m.Task)}, {"scores", string(scores)}}
	if m.Classes.Len() > 0 {
		metadata = append(metadata, [2]string{"classes", string(classes)})
	}
	if m.Training.Partial != "" {
		metadata = append(metadata, [2]string{"partial", m.Training.Partial})
	}
	return metadata, errors.Join(scoresErr, classesErr)
}

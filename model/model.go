// Package model holds trained models: it predicts with them, saves and loads them, and exchanges
// them with LIBSVM.
//
// Every model computes scores = Weights·φ(x) + Bias from a transformed row x. For a kernel machine φ
// is the kernel function at each of the Vectors, and for a linear model it is x itself. The task says
// what the scores mean.
package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync/atomic"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/matrix"
)

// Formulation names a kind of support vector machine.
type Formulation string

// The formulations.
const (
	CSVC       Formulation = "c-svc"
	NuSVC      Formulation = "nu-svc"
	OneClass   Formulation = "one-class"
	EpsilonSVR Formulation = "epsilon-svr"
	NuSVR      Formulation = "nu-svr"
)

// Formulations lists the formulations in the order in which LIBSVM numbers them.
func Formulations() []Formulation { return []Formulation{CSVC, NuSVC, OneClass, EpsilonSVR, NuSVR} }

// UsesCost reports whether the formulation has the parameter C.
func (f Formulation) UsesCost() bool { return f != NuSVC && f != OneClass }

// UsesNu reports whether the formulation has the parameter ν.
func (f Formulation) UsesNu() bool { return f != CSVC && f != EpsilonSVR }

// Task returns what the formulation predicts.
func (f Formulation) Task() dataset.Task {
	switch f {
	case CSVC, NuSVC:
		return dataset.Classify
	case OneClass:
		return dataset.OneClass
	}
	return dataset.Regress
}

// Model is a trained model. It is safe for concurrent use, and read-only from its first prediction.
// Saved models depend on its JSON form, to which fields may only be added.
type Model struct {
	Task dataset.Task `json:"task"`
	// Classes is empty for regression, and is OneClassLabels for a one-class model.
	Classes   dataset.Classes    `json:"classes,omitzero"`
	Transform *dataset.Transform `json:"transform"`
	Training  Training           `json:"training"`

	// A classifier has a score for each of the Pairs, which favours the later class when it is not
	// negative; with AgainstRest it has one for each class instead. Other models have one score: a
	// regression's value, or a number that is positive for the normal rows of a one-class model.
	AgainstRest bool           `json:"against_rest,omitempty"`
	Weights     *matrix.Matrix `json:"-"` // a row for each score
	Bias        []float64      `json:"bias"`
	Calibration *Calibration   `json:"calibration,omitempty"` // nil if it gives no probabilities

	// Polynomial, unless nil, makes φ the terms of a polynomial in x.
	Polynomial *Polynomial `json:"polynomial,omitempty"`

	// The rest is zero for a linear model. Under a precomputed kernel, a vector is a single 1 in the
	// column where a query holds that vector's kernel value.
	// Vectors without a Formulation are landmarks, which have no ClassSizes and no Copies.
	Formulation Formulation    `json:"formulation,omitempty"`
	Kernel      kernels.Kernel `json:"kernel,omitzero"`
	Vectors     *matrix.Matrix `json:"-"`
	// ClassSizes counts a classifier's vectors by class, in which order they are stored.
	ClassSizes []int `json:"class_sizes,omitempty"`
	// Copies says how many identical training rows each vector stands for. Nil means one each.
	Copies []int32 `json:"copies,omitempty"`

	kept atomic.Pointer[Predictor] // see PredictOptions.Keep
}

// Training records how a model was made. It plays no part in prediction.
type Training struct {
	Solver    string  `json:"solver,omitempty"`
	Format    string  `json:"format,omitempty"` // of the data file
	Rows      int     `json:"rows,omitempty"`
	Features  int     `json:"features,omitempty"`
	Objective float64 `json:"objective,omitempty"`
	// TextLabels says that the labels came from Python as strings, though they look like numbers or booleans.
	TextLabels bool `json:"text_labels,omitempty"`
	// Settings holds the solver's parameters, given or chosen, by name.
	Settings map[string]any `json:"settings,omitempty"`
	// Partial is empty if training converged, and otherwise says why it stopped.
	Partial string `json:"partial,omitempty"`
	// Checkpoint is where the solver of a partial SVM stood, for the trainer to resume from.
	Checkpoint json.RawMessage `json:"checkpoint,omitempty"`
}

// OneClassLabels returns the labels that a one-class model gives: −1 to outliers, and 1 to the rest.
func OneClassLabels() dataset.Classes {
	return dataset.Classes{Names: []string{"-1", "1"}, Values: []float64{-1, 1}}
}

// Pairs yields the pairs of so many classes, with their numbers: (0, 1), (0, 2), …, (1, 2), ….
func Pairs(classes int) iter.Seq2[int, [2]int] {
	return func(yield func(int, [2]int) bool) {
		number := 0
		for earlier := range classes {
			for later := earlier + 1; later < classes; later++ {
				if !yield(number, [2]int{earlier, later}) {
					return
				}
				number++
			}
		}
	}
}

// PairNumber returns the number of a pair among the Pairs.
func PairNumber(classes, earlier, later int) int {
	return PairCount(classes) - PairCount(classes-earlier) + later - earlier - 1
}

// PairCount returns the number of Pairs.
func PairCount(classes int) int { return classes * (classes - 1) / 2 }

func (m *Model) classifies() bool { return m.Task == dataset.Classify }
func (m *Model) regresses() bool  { return m.Task == dataset.Regress }
func (m *Model) detects() bool    { return m.Task == dataset.OneClass }

// HasLandmarks reports whether the Vectors are landmarks: rows that a descent was given to build on, and
// not the support vectors of an SVM.
func (m *Model) HasLandmarks() bool { return m.Vectors != nil && m.Formulation == "" }

// SupportVectors returns the number of training rows that the Vectors stand for.
func (m *Model) SupportVectors() int {
	count := 0
	if m.Copies == nil && m.Vectors != nil {
		count = m.Vectors.Rows()
	}
	for _, copies := range m.Copies {
		count += int(copies)
	}
	return count
}

// ScoreNames names each score: by its class, or as "b_vs_a" if it favours b when positive.
func (m *Model) ScoreNames() []string {
	if !m.classifies() {
		return []string{"value"}
	}
	if m.AgainstRest {
		return m.Classes.Names
	}
	var names []string
	for _, pair := range Pairs(m.Classes.Len()) {
		names = append(names, m.Classes.Names[pair[1]]+"_vs_"+m.Classes.Names[pair[0]])
	}
	return names
}

// Validate checks that the parts of the model agree.
func (m *Model) Validate() error {
	classes, scores := m.Classes.Len(), 1
	switch {
	case m.classifies() && m.AgainstRest:
		scores = classes
	case m.classifies():
		scores = PairCount(classes)
	case !m.regresses() && !m.detects():
		return fmt.Errorf("the task %q is unknown", m.Task)
	}
	switch {
	case m.classifies() && (scores < 1 || classes > dataset.MaxClasses), m.detects() && classes != 2,
		m.regresses() && classes != 0, m.Classes.Values != nil && len(m.Classes.Values) != classes,
		m.AgainstRest && !m.classifies():
		return errors.New("the classes do not suit the task")
	case m.Transform == nil:
		return errors.New("the transform is missing")
	case m.Weights == nil || m.Weights.Rows() != scores || len(m.Bias) != scores || !finite(m.Bias):
		return fmt.Errorf("there must be weights and a finite bias for each of %d scores", scores)
	}
	if m.Calibration != nil {
		if err := m.Calibration.validate(m); err != nil {
			return err
		}
	}
	if m.Polynomial != nil {
		if err := m.Polynomial.validate(m); err != nil {
			return err
		}
	}
	if m.HasLandmarks() {
		return m.validateLandmarks()
	}
	if m.Vectors != nil {
		return m.validateVectors()
	}
	if m.Kernel.Kind != "" || m.Copies != nil || m.ClassSizes != nil {
		return errors.New("the support vectors are missing")
	}
	return nil
}

func (m *Model) validateVectors() error {
	vectors := m.Vectors.Rows()
	left := vectors
	for _, size := range m.ClassSizes {
		if left -= size; size < 0 || left < 0 {
			return errors.New("the classes have more support vectors than the model")
		}
	}
	switch {
	case !slices.Contains(Formulations(), m.Formulation) || m.Formulation.Task() != m.Task || m.AgainstRest:
		return fmt.Errorf("the formulation %q does not suit the task", m.Formulation)
	case m.Weights.Columns() != vectors, m.classifies() && (left != 0 || len(m.ClassSizes) != m.Classes.Len()):
		return errors.New("the weights or the classes do not match the support vectors")
	case m.Copies != nil && (len(m.Copies) != vectors || vectors > 0 && slices.Min(m.Copies) < 1):
		return errors.New("each support vector must stand for at least one row")
	case m.Kernel.Kind == kernels.Precomputed && !oneEntryEach(m.Vectors):
		return errors.New("each support vector of a precomputed kernel must name one column")
	}
	return m.validateKernel()
}

func (m *Model) validateLandmarks() error {
	switch {
	case m.detects() || m.ClassSizes != nil || m.Copies != nil || m.Kernel.Kind == kernels.Precomputed:
		return errors.New("the support vectors have no formulation")
	case m.classifies() && !m.AgainstRest && m.Classes.Len() != 2:
		return errors.New("a model on landmarks has no pairs of classes")
	case m.Weights.Columns() != m.Vectors.Rows():
		return errors.New("the weights do not match the landmarks")
	}
	return m.validateKernel()
}

func (m *Model) validateKernel() error {
	if err := m.Kernel.Validate(); err != nil {
		return errors.New(err.Error()) // The fault is the model's, not an option's.
	}
	return nil
}

func oneEntryEach(m *matrix.Matrix) bool {
	for row := 0; m.Sparse() != nil && row < m.Rows(); row++ {
		if _, values := m.Sparse().Row(row); len(values) != 1 || values[0] != 1 {
			return false
		}
	}
	return m.Sparse() != nil
}

func finite(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat64) })
}

// UnitRows returns a matrix whose row i has a 1 in column columns[i], and zeros elsewhere.
func UnitRows(width int, columns []int32) (*matrix.Matrix, error) {
	start := make([]int, len(columns)+1)
	for i := range start {
		start[i] = i
	}
	return matrix.NewSparse(width, matrix.CSR{Start: start, Index: columns, Values: slices.Repeat([]float64{1}, len(columns))})
}

// expansion returns the model as a kernel machine. A linear model is one whose vectors are its weights.
func (m *Model) expansion() (kernel kernels.Kernel, vectors, weights *matrix.Matrix, err error) {
	if m.Vectors != nil {
		return m.Kernel, m.Vectors, m.Weights, nil
	}
	weights, err = UnitRows(len(m.Bias), buffer.Sequence(len(m.Bias)))
	return kernels.Kernel{Kind: kernels.Linear}, m.Weights, weights, err
}

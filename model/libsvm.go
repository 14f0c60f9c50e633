package model

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/model/libsvm"
	"gputrain/model/ranges"
	"gputrain/option"
)

// libsvmSign is the factor between LIBSVM's decision values and the model's scores. LIBSVM's value for
// a pair of classes favours the earlier one, and ours the later.
func (m *Model) libsvmSign() float64 {
	if m.classifies() {
		return -1
	}
	return 1
}

// Rho returns LIBSVM's offset for one of the scores.
func (m *Model) Rho(score int) float64 { return -m.libsvmSign()*m.Bias[score] + 0 } // −0 + 0 is 0.

func times(factor float64, values []float64) (products []float64) {
	for _, value := range values {
		products = append(products, factor*value)
	}
	return products
}

func parseLIBSVM(content []byte) (m *Model, err error) {
	file, err := libsvm.Parse(content)
	if err == nil {
		m, err = fromLIBSVM(file)
	}
	if err != nil {
		return nil, fmt.Errorf("the LIBSVM model is cut short or altered: %w", err)
	}
	return m, nil
}

func fromLIBSVM(file *libsvm.Model) (m *Model, err error) {
	if len(file.Labels) == 1 {
		return singleClass(file)
	}
	formulation := Formulation(strings.ReplaceAll(file.Type, "_", "-"))
	m = &Model{
		Task: formulation.Task(), Transform: dataset.Identity(), Training: Training{Format: dataset.FormatLIBSVM},
		Formulation: formulation, Kernel: file.Kernel, Vectors: file.Vectors, ClassSizes: file.ClassSizes,
	}
	m.Bias, m.Classes.Values = times(-m.libsvmSign(), file.Rho), file.Labels
	for _, label := range file.Labels {
		m.Classes.Names = append(m.Classes.Names, strconv.Itoa(int(label)))
	}
	if file.Serials != nil {
		m.Vectors, err = UnitRows(int(slices.Max(file.Serials))+1, file.Serials)
		if err != nil {
			return nil, err
		}
	}
	if m.detects() {
		m.Classes = OneClassLabels()
	}
	switch {
	case file.ProbB != nil:
		m.Calibration = &Calibration{Method: Sigmoid, Slopes: times(-1, file.ProbA), Intercepts: file.ProbB}
	case file.ProbA != nil:
		m.Calibration = &Calibration{Method: Laplace, Scale: file.ProbA[0]}
	case file.Marks != nil:
		m.Calibration = &Calibration{Method: Density, Marks: file.Marks}
	}
	if err := m.spreadCoefficients(file.Coefficients, file.Vectors.Rows()); err != nil {
		return nil, err
	}
	return m, m.Validate()
}

// singleClass returns what svm-train makes of rows that all have one label: a model that always gives it.
// There are no pairs of classes, so it gets one score against the rest, which is 0.
func singleClass(file *libsvm.Model) (*Model, error) {
	weights, err := matrix.FromValues(1, 1, []float64{0})
	if err != nil {
		return nil, err
	}
	m := &Model{
		Task: dataset.Classify, Transform: dataset.Identity(), Training: Training{Format: dataset.FormatLIBSVM},
		Classes:     dataset.Classes{Names: []string{strconv.Itoa(int(file.Labels[0]))}, Values: file.Labels},
		AgainstRest: true, Weights: weights, Bias: []float64{0},
	}
	if file.ProbA != nil {
		m.Calibration = &Calibration{Method: Softmax}
	}
	return m, m.Validate()
}

// WriteLIBSVM writes the model in LIBSVM's format, for rows that are scaled by its Ranges.
func (m *Model) WriteLIBSVM(w io.Writer) error {
	if err := m.CheckLIBSVM(); err != nil {
		return err
	}
	kernel, vectors, weights, err := m.expansion()
	if err != nil {
		return err
	}
	linear := map[dataset.Task]Formulation{dataset.Classify: CSVC, dataset.Regress: EpsilonSVR, dataset.OneClass: OneClass}
	file := &libsvm.Model{
		Type:   strings.ReplaceAll(string(cmp.Or(m.Formulation, linear[m.Task])), "-", "_"),
		Kernel: kernel, Labels: m.Classes.Values, ClassSizes: m.ClassSizes, Rho: times(-m.libsvmSign(), m.Bias),
		Vectors: vectors, FirstFeature: m.libsvmShift(), Copies: m.Copies,
	}
	if m.Vectors == nil && m.classifies() { // Each pair's w counts as a vector of its earlier class.
		for class := range m.Classes.Len() {
			file.ClassSizes = append(file.ClassSizes, m.Classes.Len()-1-class)
		}
	}
	if m.HasLandmarks() && m.classifies() { // They belong to no class, and any division gives the same score.
		file.ClassSizes = []int{vectors.Rows(), 0}
	}
	if file.Copies == nil {
		file.Copies = slices.Repeat([]int32{1}, vectors.Rows())
	}
	if c := m.Calibration; c != nil && c.Method == Laplace {
		file.ProbA = []float64{c.Scale}
	} else if c != nil {
		file.ProbA, file.ProbB, file.Marks = times(-1, c.Slopes), c.Intercepts, c.Marks
	}
	file.Coefficients = m.coefficients(weights, file.ClassSizes)
	// The copies of a vector share its coefficient, so that none is above C.
	for i := range file.Coefficients {
		file.Coefficients[i] /= float64(file.Copies[i/file.Width()])
	}
	return file.Write(w)
}

// DualCoefficients returns an SVM's Weights in LIBSVM's order and signs: by vector, and then by each class
// other than the vector's own. Each is the sum over the vector's Copies.
func (m *Model) DualCoefficients() []float64 { return m.coefficients(m.Weights, m.ClassSizes) }

func (m *Model) coefficients(weights *matrix.Matrix, classSizes []int) []float64 {
	vectors, width := weights.Columns(), max(1, len(classSizes)-1)
	coefficients := make([]float64, vectors*width)
	m.eachCoefficient(classSizes, vectors, func(score, vector, slot int) {
		coefficients[vector*width+slot] = m.libsvmSign() * weights.At(score, vector)
	})
	return coefficients
}

// eachCoefficient visits, score by score, the vectors that take part in it, rising. slot is the place
// of the coefficient on that vector's line: the number of the other class, with its own not counted.
func (m *Model) eachCoefficient(classSizes []int, vectors int, visit func(score, vector, slot int)) {
	if !m.classifies() {
		for vector := range vectors {
			visit(0, vector, 0)
		}
		return
	}
	starts := make([]int, len(classSizes)+1)
	for class, size := range classSizes {
		starts[class+1] = min(vectors, starts[class]+size)
	}
	for score, pair := range Pairs(len(classSizes)) {
		for side, slot := range [2]int{pair[1] - 1, pair[0]} {
			for vector := starts[pair[side]]; vector < starts[pair[side]+1]; vector++ {
				visit(score, vector, slot)
			}
		}
	}
}

// spreadCoefficients sets the Weights from the coefficients of a LIBSVM file.
func (m *Model) spreadCoefficients(coefficients []float64, vectors int) (err error) {
	weights, width := matrix.CSR{Start: make([]int, len(m.Bias)+1)}, max(1, len(m.ClassSizes)-1)
	m.eachCoefficient(m.ClassSizes, vectors, func(score, vector, slot int) {
		if coefficient := coefficients[vector*width+slot]; coefficient != 0 {
			weights.Index, weights.Values = append(weights.Index, int32(vector)), append(weights.Values, m.libsvmSign()*coefficient)
			weights.Start[score+1]++
		}
	})
	for score := range m.Bias {
		weights.Start[score+1] += weights.Start[score]
	}
	m.Weights, err = matrix.NewSparse(vectors, weights)
	return err
}

// CheckLIBSVM reports what LIBSVM's model and range files cannot hold of the model.
func (m *Model) CheckLIBSVM() error {
	if err := m.Validate(); err != nil {
		return err
	}
	if m.Vectors != nil && !slices.Contains(libsvm.Kernels(), m.Kernel.Kind) {
		return option.Errorf("LIBSVM has no %s kernel: train with %s for a model that it can take",
			m.Kernel.Kind, option.Kernel.Is(kernels.RBF))
	}
	if err := CheckLIBSVMLabels(m.Classes); err != nil {
		return err
	}
	switch scaled := m.Transform.Scaling().Columns; {
	case m.Training.Partial != "":
		return errors.New("LIBSVM's format cannot mark a model as partial")
	case m.Polynomial != nil:
		return errors.New("LIBSVM's format cannot hold the terms of a polynomial model")
	case m.AgainstRest:
		return errors.New("LIBSVM's format holds pairs of classes, and this model has a score for each class")
	case m.Transform.Encodes():
		return errors.New("LIBSVM's format cannot hold the model's categories, dates, text and fills for missing cells")
	case len(m.Transform.Scaling().Clips) > 0:
		return errors.New("a range file cannot hold the clipping of wild cells: correct those cells, or train with another scaling")
	case len(scaled) > 0 && scaled[0]+m.libsvmShift() == 0:
		return errors.New("a range file cannot hold the scaling of feature 0")
	}
	return nil
}

// CheckLIBSVMLabels refuses classes that LIBSVM would cut to other numbers.
func CheckLIBSVMLabels(classes dataset.Classes) error {
	fits := func(label float64) bool { return label == math.Trunc(label) && math.Abs(label) <= math.MaxInt32 }
	for class, name := range classes.Names {
		if classes.Values == nil || !fits(classes.Values[class]) {
			return fmt.Errorf("LIBSVM's classes are 32-bit integers, and the label %q is not one", name)
		}
	}
	return nil
}

// libsvmShift turns a column into a feature's number. Those of a table or an array start at 1.
func (m *Model) libsvmShift() int32 {
	if m.Training.Format == dataset.FormatLIBSVM {
		return 0
	}
	return 1
}

// Ranges returns the model's scaling in the terms of svm-scale, or nil if it has none. That program
// drops the features that are not listed, so those that the model leaves alone are listed too.
func (m *Model) Ranges() (*ranges.Ranges, error) {
	if err := m.CheckLIBSVM(); err != nil || !m.Transform.Rescales() {
		return nil, err
	}
	_, vectors, _, err := m.expansion()
	if err != nil {
		return nil, err
	}
	scaling := m.Transform.Scaling()
	columns := slices.Clone(scaling.Columns)
	if vectors.Columns() <= freeTableSize || vectors.Sparse() == nil {
		columns = append(columns, buffer.Sequence(vectors.Columns())...)
	} else {
		columns = append(columns, vectors.Sparse().Index...)
	}
	slices.Sort(columns)
	r := &ranges.Ranges{Limits: ranges.Interval{Low: -1, High: 1}}
	for _, column := range slices.Compact(columns) {
		if centre, spread := scaling.Of(column); column+m.libsvmShift() > 0 && !scaling.Drops(column) {
			r.Features = append(r.Features, ranges.Feature{
				Index: column + m.libsvmShift(), Interval: ranges.Interval{Low: centre - spread, High: centre + spread},
			})
		}
	}
	return r, nil
}

package model

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/model/ranges"
)

// CheckLIBSVM reports what LIBSVM's model and range files cannot hold of the model.
func (m *Model) CheckLIBSVM() error {
	if err := m.Validate(); err != nil {
		return err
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
		return errors.New("LIBSVM's format cannot hold the model's categories and its fills for missing cells")
	case len(scaled) > 0 && scaled[0]+m.libsvmShift() == 0:
		return errors.New("a range file cannot hold the scaling of feature 0")
	}
	return nil
}

// CheckLIBSVMLabels refuses classes that LIBSVM would cut to other numbers.
func CheckLIBSVMLabels(classes dataset.Classes) error {
	for class, name := range classes.Names {
		if classes.Values == nil || classes.Values[class] != math.Trunc(classes.Values[class]) || math.Abs(classes.Values[class]) > math.MaxInt32 {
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

// WriteLIBSVM writes the model in LIBSVM's format, for rows that are scaled by its Ranges.
func (m *Model) WriteLIBSVM(w io.Writer) error {
	if err := m.CheckLIBSVM(); err != nil {
		return err
	}
	kernel, vectors, weights, err := m.expansion()
	if err != nil {
		return err
	}
	sizes := m.ClassSizes
	if m.Vectors == nil && m.classifies() { // Each pair's w counts as a vector of its earlier class.
		for class := range m.Classes.Len() {
			sizes = append(sizes, m.Classes.Len()-1-class)
		}
	}
	copies := m.Copies
	if copies == nil {
		copies = slices.Repeat([]int32{1}, vectors.Rows())
	}
	out := bufio.NewWriterSize(w, 1<<16)
	m.writeLIBSVMHeader(out, kernel, sizes, copies)

	width := max(1, len(sizes)-1)
	coefficients := make([]float64, vectors.Rows()*width)
	m.eachCoefficient(sizes, vectors.Rows(), func(score, vector, slot int) {
		coefficients[vector*width+slot] = m.libsvmSign()*weights.At(score, vector)/float64(copies[vector]) + 0
	})
	var line []byte
	var scratch []float64
	for vector, count := range copies {
		line = line[:0]
		for _, coefficient := range coefficients[vector*width:][:width] {
			line = append(appendNumber(line, coefficient), ' ')
		}
		columns, values := vectors.Row(vector, &scratch)
		for k, value := range values {
			if feature := int64(columns[k] + m.libsvmShift()); kernel.Kind == kernels.Precomputed {
				line = append(strconv.AppendInt(append(line, "0:"...), feature, 10), ' ')
			} else if value != 0 {
				line = append(appendNumber(append(strconv.AppendInt(line, feature, 10), ':'), value), ' ')
			}
		}
		line = append(line, '\n')
		for range count { // Each copy gets a line, so that no coefficient is above C.
			if _, err := out.Write(line); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// appendNumber writes the shortest text that reads back exactly, and whole numbers as integers.
func appendNumber(text []byte, number float64) []byte {
	if whole := int64(int32(number)); float64(whole) == number {
		return strconv.AppendInt(text, whole, 10)
	}
	return strconv.AppendFloat(text, number, 'g', -1, 64)
}

func (m *Model) writeLIBSVMHeader(out io.Writer, kernel kernels.Kernel, sizes []int, copies []int32) {
	line := func(key string, count int, number func(int) float64) {
		text := []byte(key)
		for i := range count {
			text = appendNumber(append(text, ' '), number(i))
		}
		fmt.Fprintf(out, "%s\n", text)
	}
	list := func(key string, numbers ...float64) {
		line(key, len(numbers), func(i int) float64 { return numbers[i] })
	}
	rows := func(count int) (sum float64) { // of the next so many vectors
		for _, c := range copies[:count] {
			sum += float64(c)
		}
		return sum
	}

	linear := map[dataset.Task]Formulation{dataset.Classify: CSVC, dataset.Regress: EpsilonSVR, dataset.OneClass: OneClass}
	fmt.Fprintf(out, "svm_type %s\nkernel_type %s\n", libsvmTypeName(cmp.Or(m.Formulation, linear[m.Task])), libsvmKernelName(kernel.Kind))
	if kernel.Kind == kernels.Polynomial {
		list("degree", float64(kernel.Degree))
	}
	if kernel.Kind.UsesGamma() {
		list("gamma", kernel.Gamma)
	}
	if kernel.Kind.UsesCoef0() {
		list("coef0", kernel.Coef0)
	}
	list("nr_class", float64(max(2, m.Classes.Len())))
	list("total_sv", rows(len(copies)))
	line("rho", len(m.Bias), m.Rho)
	if m.classifies() {
		list("label", m.Classes.Values...)
	}
	switch c := m.Calibration; {
	case c == nil:
	case c.Method == Sigmoid:
		line("probA", len(c.Slopes), func(i int) float64 { return -c.Slopes[i] })
		list("probB", c.Intercepts...)
	case c.Method == Laplace:
		list("probA", c.Scale)
	case c.Method == Density:
		list("prob_density_marks", c.Marks...)
	}
	if m.classifies() {
		line("nr_sv", len(sizes), func(class int) float64 {
			defer func() { copies = copies[sizes[class]:] }()
			return rows(sizes[class])
		})
	}
	fmt.Fprintln(out, "SV")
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
		if centre, spread := scaling.Of(column); column+m.libsvmShift() > 0 {
			r.Features = append(r.Features, ranges.Feature{
				Index: column + m.libsvmShift(), Interval: ranges.Interval{Low: centre - spread, High: centre + spread},
			})
		}
	}
	return r, nil
}

package model

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gputrain/dataset"
	"gputrain/dataset/libsvm"
	"gputrain/kernels"
	"gputrain/matrix"
)

// LIBSVM's decision value for a pair favours the earlier class, and ours the later. A classifier's
// coefficients therefore change sign on the way in and out, and its bias is LIBSVM's rho. In the other
// models the coefficients stay, and the bias is −rho.

const libsvmMagic = "svm_type"

// LIBSVMKernels lists the kernels in the order in which LIBSVM numbers them.
func LIBSVMKernels() []kernels.Kind {
	return []kernels.Kind{kernels.Linear, kernels.Polynomial, kernels.RBF, kernels.Sigmoid, kernels.Precomputed}
}

func libsvmTypeName(f Formulation) string { return strings.ReplaceAll(string(f), "-", "_") }

func libsvmKernelName(kind kernels.Kind) string {
	if kind == kernels.Polynomial {
		return "polynomial"
	}
	return string(kind)
}

// libsvmSign is the factor between LIBSVM's decision values and the model's scores.
func (m *Model) libsvmSign() float64 {
	if m.classifies() {
		return -1
	}
	return 1
}

// Rho returns LIBSVM's offset for one of the scores.
func (m *Model) Rho(score int) float64 { return -m.libsvmSign()*m.Bias[score] + 0 }

// libsvmHeader holds the lines before the vectors, by their first words. Its methods take the lines
// out, and keep the first fault.
type libsvmHeader struct {
	lines map[string]string
	err   error
}

func (h *libsvmHeader) fail(format string, arguments ...any) {
	if h.err == nil {
		h.err = fmt.Errorf(format, arguments...)
	}
}

func (h *libsvmHeader) has(key string) bool { return h.lines[key] != "" }

func (h *libsvmHeader) take(key string) string {
	defer delete(h.lines, key)
	return h.lines[key]
}

func (h *libsvmHeader) numbers(key string, count int) []float64 {
	var numbers []float64
	for word := range strings.FieldsSeq(h.take(key)) {
		number, err := strconv.ParseFloat(word, 64)
		if numbers = append(numbers, number); err != nil {
			h.fail("%s holds %.20q, which is not a number", key, word)
		}
	}
	if len(numbers) != count || !finite(numbers) {
		h.fail("%s must hold %d finite numbers", key, count)
		return nil
	}
	return numbers
}

func (h *libsvmHeader) number(key string) float64 { return append(h.numbers(key, 1), 0)[0] }

func (h *libsvmHeader) whole(key string, number float64, low, high int) int {
	if number != math.Trunc(number) || number < float64(low) || number > float64(high) {
		h.fail("%s must be a whole number from %d to %d, not %v", key, low, high, number)
		return low
	}
	return int(number)
}

func (h *libsvmHeader) count(key string, low, high int) int {
	return h.whole(key, h.number(key), low, high)
}

func choose[T any](h *libsvmHeader, key string, choices []T, name func(T) string) T {
	word := h.take(key)
	place := slices.IndexFunc(choices, func(choice T) bool { return name(choice) == word })
	if place < 0 {
		h.fail("%s %.20q is unknown", key, word)
	}
	return choices[max(0, place)]
}

func parseLIBSVM(content []byte) (*Model, error) {
	h, line := &libsvmHeader{lines: map[string]string{}}, 0
	for key := ""; key != "SV"; line++ {
		text, rest, found := bytes.Cut(content, []byte("\n"))
		if !found {
			return nil, errors.New("the LIBSVM model is cut short: it has no line SV")
		}
		var values string
		key, values, _ = strings.Cut(strings.TrimSpace(string(text)), " ")
		h.lines[key], content = strings.TrimSpace(values), rest
	}
	m, vectors := h.model()
	err := h.err
	if err == nil {
		err = m.readLIBSVMVectors(content, vectors, line)
	}
	if err == nil {
		err = m.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("the LIBSVM model is cut short or altered: %w", err)
	}
	return m, nil
}

// model returns all of the model but its vectors and weights, and the number of its vectors.
func (h *libsvmHeader) model() (m *Model, vectors int) {
	m = &Model{Transform: dataset.Identity(), Training: Training{Format: dataset.FormatLIBSVM}}
	m.Formulation = choose(h, "svm_type", Formulations(), libsvmTypeName)
	m.Task, m.Kernel.Kind = m.Formulation.Task(), choose(h, "kernel_type", LIBSVMKernels(), libsvmKernelName)
	if m.Kernel.Kind == kernels.Polynomial {
		m.Kernel.Degree = h.count("degree", 0, kernels.MaxDegree)
	}
	if m.Kernel.Kind.UsesGamma() {
		m.Kernel.Gamma = h.number("gamma")
	}
	if m.Kernel.Kind.UsesCoef0() {
		m.Kernel.Coef0 = h.number("coef0")
	}
	classes := h.count("nr_class", 2, dataset.MaxClasses)
	vectors = h.count("total_sv", 0, matrix.MaxSize)
	for _, rho := range h.numbers("rho", PairCount(classes)) {
		m.Bias = append(m.Bias, -m.libsvmSign()*rho)
	}
	switch {
	case m.classifies():
		h.classifier(m, classes)
	case m.regresses() && h.has("probA"):
		m.Calibration = &Calibration{Method: Laplace, Scale: h.number("probA")}
	case m.detects():
		if m.Classes = OneClassLabels(); h.has("prob_density_marks") {
			m.Calibration = &Calibration{Method: Density, Marks: h.numbers("prob_density_marks", DensityMarks)}
		}
	}
	for key := range h.lines {
		if !slices.Contains([]string{"", "SV", "degree", "gamma", "coef0"}, key) {
			h.fail("the line %.20q has no place in it", key)
		}
	}
	return m, vectors
}

func (h *libsvmHeader) classifier(m *Model, classes int) {
	for _, label := range h.numbers("label", classes) {
		if slices.Contains(m.Classes.Values, label) {
			h.fail("the label %v is there twice", label)
		}
		m.Classes.Names = append(m.Classes.Names, strconv.Itoa(h.whole("a label", label, math.MinInt32, math.MaxInt32)))
		m.Classes.Values = append(m.Classes.Values, label)
	}
	for _, size := range h.numbers("nr_sv", classes) {
		m.ClassSizes = append(m.ClassSizes, h.whole("nr_sv", size, 0, matrix.MaxSize))
	}
	if h.has("probA") || h.has("probB") {
		m.Calibration = &Calibration{Method: Sigmoid, Intercepts: h.numbers("probB", len(m.Bias))}
		for _, a := range h.numbers("probA", len(m.Bias)) {
			m.Calibration.Slopes = append(m.Calibration.Slopes, -a)
		}
	}
}

// readLIBSVMVectors reads lines of one coefficient for each other class, and then features. It
// overwrites the coefficients with a label, which leaves LIBSVM text.
func (m *Model) readLIBSVMVectors(text []byte, vectors, linesBefore int) error {
	end := len(bytes.TrimRight(text, " \t\r\n"))
	if vectors > 0 && !bytes.Contains(text[end:], []byte("\n")) {
		return errors.New("its last line does not end")
	}
	var coefficients []float64
	width, lines := max(1, len(m.ClassSizes)-1), 0
	for line := range bytes.Lines(text[:end]) {
		lines++
		rest := line
		for range width {
			rest = bytes.TrimLeft(rest, " \t")
			word := rest
			if space := bytes.IndexAny(rest, " \t\r\n"); space >= 0 {
				word = rest[:space]
			}
			coefficient, err := strconv.ParseFloat(string(word), 64)
			if err != nil || !finite([]float64{coefficient}) {
				return fmt.Errorf("line %d must start with %d coefficients", linesBefore+lines, width)
			}
			coefficients, rest = append(coefficients, m.libsvmSign()*coefficient), rest[len(word):]
		}
		for i := range len(line) - len(rest) {
			line[i] = ' '
		}
		line[0] = '0'
	}
	if lines != vectors {
		return fmt.Errorf("it has %d support vectors, not %d", lines, vectors)
	}
	err := m.readLIBSVMFeatures(text[:end])
	if place, ok := errors.AsType[*dataset.PlaceError](err); ok {
		return fmt.Errorf("line %d: %w", linesBefore+place.Line, place.Err)
	} else if err != nil {
		return err
	}
	return m.spreadCoefficients(coefficients, vectors)
}

func (m *Model) readLIBSVMFeatures(text []byte) (err error) {
	if len(text) == 0 {
		m.Vectors, err = UnitRows(0, nil)
		return err
	}
	data, err := libsvm.Read(context.Background(), bytes.NewReader(text), "", dataset.Options{})
	if err != nil {
		return err
	}
	if m.Vectors = data.X; m.Kernel.Kind != kernels.Precomputed {
		return nil
	}
	serials := make([]int32, data.Rows())
	for row := range serials {
		serial := data.X.At(row, 0)
		if serial < 1 || serial >= matrix.MaxSize || serial != math.Trunc(serial) {
			return &dataset.PlaceError{Line: row + 1, Err: errors.New("a precomputed kernel's vector must be 0:N, with N from 1")}
		}
		serials[row] = int32(serial)
	}
	m.Vectors, err = UnitRows(int(slices.Max(serials))+1, serials)
	return err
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

func (m *Model) spreadCoefficients(coefficients []float64, vectors int) (err error) {
	weights, width := matrix.CSR{Start: make([]int, len(m.Bias)+1)}, max(1, len(m.ClassSizes)-1)
	m.eachCoefficient(m.ClassSizes, vectors, func(score, vector, slot int) {
		if coefficient := coefficients[vector*width+slot]; coefficient != 0 {
			weights.Index, weights.Values = append(weights.Index, int32(vector)), append(weights.Values, coefficient)
			weights.Start[score+1]++
		}
	})
	for score := range m.Bias {
		weights.Start[score+1] += weights.Start[score]
	}
	m.Weights, err = matrix.NewSparse(vectors, weights)
	return err
}

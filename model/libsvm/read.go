package libsvm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gputrain/dataset"
	datafile "gputrain/dataset/libsvm"
	"gputrain/internal/finite"
	"gputrain/kernels"
	"gputrain/matrix"
)

// Parse reads the content of a model file, and overwrites it.
func Parse(content []byte) (*Model, error) {
	h, lines := &header{lines: map[string]string{}}, 0
	for key := ""; key != "SV"; lines++ {
		text, rest, found := bytes.Cut(content, []byte("\n"))
		if !found {
			return nil, errors.New("it has no line SV")
		}
		var values string
		key, values, _ = strings.Cut(strings.TrimSpace(string(text)), " ")
		h.lines[key], content = strings.TrimSpace(values), rest
	}
	m, vectors := h.model()
	if h.err != nil {
		return nil, h.err
	}
	err := m.readVectors(content, vectors)
	if place, ok := errors.AsType[*dataset.PlaceError](err); ok {
		err = fmt.Errorf("line %d: %w", lines+place.Line, place.Err)
	}
	return m, err
}

// header holds the lines before the vectors, by their first words. Its methods take the lines out, and
// keep the first fault.
type header struct {
	lines map[string]string
	err   error
}

func (h *header) fail(format string, arguments ...any) {
	if h.err == nil {
		h.err = fmt.Errorf(format, arguments...)
	}
}

func (h *header) has(key string) bool {
	_, found := h.lines[key]
	return found
}

func (h *header) take(key string) string {
	defer delete(h.lines, key)
	return h.lines[key]
}

func (h *header) numbers(key string, count int) []float64 {
	numbers := []float64{}
	for word := range strings.FieldsSeq(h.take(key)) {
		number, err := finite.Parse(word)
		if err != nil {
			h.fail("%s holds %.20q, which is not a finite number", key, word)
		}
		numbers = append(numbers, number)
	}
	if len(numbers) != count {
		h.fail("%s must hold %d finite numbers", key, count)
	}
	return numbers
}

func (h *header) number(key string) float64 { return append(h.numbers(key, 1), 0)[0] }

func (h *header) whole(key string, number float64, low, high int) int {
	if number != math.Trunc(number) || number < float64(low) || number > float64(high) {
		h.fail("%s must be a whole number from %d to %d, not %v", key, low, high, number)
		return low
	}
	return int(number)
}

func (h *header) count(key string, low, high int) int { return h.whole(key, h.number(key), low, high) }

// model returns all of the model but its vectors and coefficients, and the number of its vectors.
func (h *header) model() (m *Model, vectors int) {
	m = &Model{Type: h.take("svm_type"), Kernel: h.kernel()}
	fewestClasses := 2 // Models without classes say 2.
	if m.classifies() {
		fewestClasses = 1
	}
	classes := h.count("nr_class", fewestClasses, dataset.MaxClasses)
	vectors = h.count("total_sv", 0, matrix.MaxSize)
	m.Rho = h.numbers("rho", classes*(classes-1)/2)
	switch m.Type {
	case "c_svc", "nu_svc":
		h.classifier(m, classes)
	case "epsilon_svr", "nu_svr":
		if h.has("probA") {
			m.ProbA = h.numbers("probA", 1)
		}
	case "one_class":
		if h.has("prob_density_marks") {
			m.Marks = h.numbers("prob_density_marks", 10)
		}
	default:
		h.fail("svm_type %.20q is unknown", m.Type)
	}
	for key := range h.lines {
		if !slices.Contains([]string{"", "SV", "degree", "gamma", "coef0"}, key) {
			h.fail("the line %.20q has no place in it", key)
		}
	}
	return m, vectors
}

func (h *header) kernel() (kernel kernels.Kernel) {
	name := h.take("kernel_type")
	number := slices.IndexFunc(Kernels(), func(kind kernels.Kind) bool { return kernelName(kind) == name })
	if number < 0 {
		h.fail("kernel_type %.20q is unknown", name)
		return kernel
	}
	kernel.Kind = Kernels()[number]
	if kernel.Kind == kernels.Polynomial {
		kernel.Degree = h.count("degree", 0, kernels.MaxDegree)
	}
	if kernel.Kind.UsesGamma() {
		kernel.Gamma = h.number("gamma")
	}
	if kernel.Kind.UsesCoef0() {
		kernel.Coef0 = h.number("coef0")
	}
	return kernel
}

func (h *header) classifier(m *Model, classes int) {
	for _, label := range h.numbers("label", classes) {
		if h.err != nil {
			return
		}
		if slices.Contains(m.Labels, label) {
			h.fail("the label %v is there twice", label)
		}
		m.Labels = append(m.Labels, float64(h.whole("a label", label, math.MinInt32, math.MaxInt32)))
	}
	for _, size := range h.numbers("nr_sv", classes) {
		m.ClassSizes = append(m.ClassSizes, h.whole("nr_sv", size, 0, matrix.MaxSize))
	}
	if h.has("probA") || h.has("probB") {
		m.ProbA, m.ProbB = h.numbers("probA", len(m.Rho)), h.numbers("probB", len(m.Rho))
	}
}

// readVectors reads lines of coefficients and then features.
func (m *Model) readVectors(text []byte, vectors int) error {
	end := len(bytes.TrimRight(text, " \t\r\n"))
	if vectors > 0 && !bytes.Contains(text[end:], []byte("\n")) {
		return errors.New("its last line does not end")
	}
	lines := 0
	for line := range bytes.Lines(text[:end]) {
		lines++
		if !m.takeCoefficients(line) {
			return &dataset.PlaceError{Line: lines, Err: fmt.Errorf("it must start with %d coefficients", m.Width())}
		}
	}
	if lines != vectors {
		return fmt.Errorf("it has %d support vectors, not %d", lines, vectors)
	}
	return m.readFeatures(text[:end])
}

// takeCoefficients reads a line's coefficients and overwrites them with a label, which leaves a line of
// a data file.
func (m *Model) takeCoefficients(line []byte) bool {
	rest := line
	for range m.Width() {
		rest = bytes.TrimLeft(rest, " \t")
		word := rest
		if space := bytes.IndexAny(rest, " \t\r\n"); space >= 0 {
			word = rest[:space]
		}
		coefficient, err := finite.Parse(string(word))
		if err != nil {
			return false
		}
		m.Coefficients, rest = append(m.Coefficients, coefficient), rest[len(word):]
	}
	for i := range len(line) - len(rest) {
		line[i] = ' '
	}
	line[0] = '0'
	return true
}

func (m *Model) readFeatures(text []byte) (err error) {
	if len(text) == 0 {
		m.Vectors, err = matrix.NewSparse(0, matrix.CSR{Start: []int{0}})
		return err
	}
	data, err := datafile.Read(context.Background(), bytes.NewReader(text), "", dataset.Options{})
	if err != nil {
		return err
	}
	m.Vectors = data.X
	if m.Kernel.Kind != kernels.Precomputed {
		return nil
	}
	for row := range data.Rows() {
		serial := data.X.At(row, 0)
		if serial < 1 || serial >= matrix.MaxSize || serial != math.Trunc(serial) {
			return &dataset.PlaceError{Line: row + 1, Err: errors.New("a precomputed kernel's vector must be 0:N, with N from 1")}
		}
		m.Serials = append(m.Serials, int32(serial))
	}
	return nil
}

package libsvm

import (
	"bufio"
	"fmt"
	"io"
	"strconv"

	"gputrain/kernels"
)

// Write writes a model file, with every number exact.
func (m *Model) Write(w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<16)
	m.writeHeader(out)
	var line []byte
	var scratch []float64
	for vector, copies := range m.Copies {
		line = line[:0]
		for _, coefficient := range m.Coefficients[vector*m.Width():][:m.Width()] {
			line = append(appendNumber(line, coefficient), ' ')
		}
		columns, values := m.Vectors.Row(vector, &scratch)
		for k, value := range values {
			feature := int64(columns[k] + m.FirstFeature)
			if m.Kernel.Kind == kernels.Precomputed {
				line = fmt.Appendf(line, "0:%d ", feature)
			} else if value != 0 {
				line = append(strconv.AppendInt(line, feature, 10), ':')
				line = append(appendNumber(line, value), ' ')
			}
		}
		line = append(line, '\n')
		for range copies {
			if _, err := out.Write(line); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

func (m *Model) writeHeader(out io.Writer) {
	line := func(applies bool, key string, numbers ...float64) {
		text := []byte(key)
		for _, number := range numbers {
			text = appendNumber(append(text, ' '), number)
		}
		if applies {
			fmt.Fprintf(out, "%s\n", text)
		}
	}
	var classLines []float64
	copies := m.Copies
	for _, size := range m.ClassSizes {
		classLines, copies = append(classLines, sum(copies[:size])), copies[size:]
	}
	kind := m.Kernel.Kind
	fmt.Fprintf(out, "svm_type %s\nkernel_type %s\n", m.Type, kernelName(kind))
	line(kind == kernels.Polynomial, "degree", float64(m.Kernel.Degree))
	line(kind.UsesGamma(), "gamma", m.Kernel.Gamma)
	line(kind.UsesCoef0(), "coef0", m.Kernel.Coef0)
	line(true, "nr_class", float64(max(2, len(m.Labels))))
	line(true, "total_sv", sum(m.Copies))
	line(true, "rho", m.Rho...)
	line(m.classifies(), "label", m.Labels...)
	line(m.ProbA != nil, "probA", m.ProbA...)
	line(m.ProbB != nil, "probB", m.ProbB...)
	line(m.Marks != nil, "prob_density_marks", m.Marks...)
	line(m.classifies(), "nr_sv", classLines...)
	line(true, "SV")
}

func sum(counts []int32) (total float64) {
	for _, count := range counts {
		total += float64(count)
	}
	return total
}

// appendNumber writes the shortest text that reads back exactly, and whole numbers as integers.
func appendNumber(text []byte, number float64) []byte {
	if whole := int64(int32(number)); float64(whole) == number {
		return strconv.AppendInt(text, whole, 10)
	}
	return strconv.AppendFloat(text, number, 'g', -1, 64)
}

// Package libsvm reads and writes LIBSVM's model files. Package model converts them to its own models.
package libsvm

import (
	"gputrain/kernels"
	"gputrain/matrix"
)

// Magic is the text that a model file starts with.
const Magic = "svm_type"

// Model is the content of a model file, with LIBSVM's signs. A list is nil if the file lacks its line.
type Model struct {
	Type   string // c_svc, nu_svc, one_class, epsilon_svr or nu_svr
	Kernel kernels.Kernel

	Labels     []float64 // of a classifier
	ClassSizes []int     // how many of a classifier's Vectors each class has
	Rho        []float64 // by pair of classes; other models have one
	ProbA      []float64 // by pair of classes; a regression has one, the scale of its errors
	ProbB      []float64
	Marks      []float64 // of a one-class model's probabilities

	// Vectors has the support vectors. Under a precomputed kernel each stands for a training row: Parse
	// gives its number in Serials, and Write takes it from the column of the vector's one entry.
	Vectors *matrix.Matrix
	Serials []int32
	// Coefficients has Width numbers for each vector: in a classifier, one for each other class.
	Coefficients []float64

	// Write alone uses these. It adds FirstFeature to each column, and repeats each vector Copies times.
	FirstFeature int32
	Copies       []int32
}

// Width returns the number of coefficients of a vector.
func (m *Model) Width() int { return max(1, len(m.ClassSizes)-1) }

func (m *Model) classifies() bool { return m.Type == "c_svc" || m.Type == "nu_svc" }

// Kernels lists the kernels in the order in which LIBSVM numbers them.
func Kernels() []kernels.Kind {
	return []kernels.Kind{kernels.Linear, kernels.Polynomial, kernels.RBF, kernels.Sigmoid, kernels.Precomputed}
}

func kernelName(kind kernels.Kind) string {
	if kind == kernels.Polynomial {
		return "polynomial"
	}
	return string(kind)
}

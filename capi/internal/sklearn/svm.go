package sklearn

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/trainer"
)

const (
	// hardCost stands for C=inf. It gives the same model wherever no coefficient reaches it.
	hardCost = 1e10
	// usualCacheSize is scikit-learn's default, in MB. It leaves the size to the device.
	usualCacheSize = 200
)

// SVM holds the parameters of SVC, NuSVC, SVR, NuSVR and OneClassSVM. Each ignores those that it lacks.
type SVM struct {
	Common
	Formulation model.Formulation

	C                       *float64 // nil for infinity
	Degree                  int
	Coef0, Nu, Epsilon, Tol float64
	Probability             bool
	CacheSize               float64 `json:"cache_size"`
	MaxIter                 int     `json:"max_iter"` // −1 for no limit
}

// Options returns the trainer's options for some rows.
func (s *SVM) Options(ctx context.Context, data *dataset.Dataset) (trainer.Options, error) {
	o, err := s.options(ctx, data.X)
	o.Task, o.LIBSVMRules = s.Formulation.Task(), true
	o.Tolerance, o.Probability, o.MaxSteps = s.Tol, s.Probability, max(0, s.MaxIter)
	if s.Kernel == kernels.Polynomial {
		o.Degree = &s.Degree
	}
	if s.Kernel.UsesCoef0() {
		o.Coef0 = &s.Coef0
	}
	if s.Formulation.UsesCost() {
		o.Cost = *cmp.Or(s.C, new(hardCost))
	}
	if s.Formulation.UsesNu() {
		o.Nu = s.Nu
	}
	if s.Formulation == model.EpsilonSVR {
		o.Epsilon = &s.Epsilon
	}
	if s.CacheSize != usualCacheSize {
		o.Memory = int64(min(s.CacheSize*(1<<20), 1<<62))
	}
	if s.MaxIter == 0 {
		return o, errors.New("max_iter must be at least 1, or -1 for no limit")
	}
	return o, err
}

// Check refuses a result that is not the model that the parameters ask for.
func (s *SVM) Check(result *trainer.Result) error {
	bounded := slices.ContainsFunc(result.Problems, func(p trainer.Problem) bool { return p.Bounded > 0 })
	if s.Formulation.UsesCost() && s.C == nil && bounded {
		return errors.New("with C=inf, the kernel must fit the rows without an error: give a finite C")
	}
	return nil
}

// Dual is an SVM as LIBSVM holds it, with a support vector for each training row that it uses.
type Dual struct {
	Rows       []int32 // by class, and then rising
	ClassSizes []int32 // one size, unless the model is a classifier
	// Coefficients is by each class other than the vector's own, and then by vector.
	Coefficients []float64
	Intercepts   []float64
}

// DualOf returns the dual form of a result. The rows' weights may be nil.
func DualOf(result *trainer.Result, weights []float64) Dual {
	m := result.Model
	var dual Dual
	var support []supportRow
	classSizes := m.ClassSizes
	if classSizes == nil {
		classSizes = []int{m.Vectors.Rows()}
	}
	vector := 0
	for _, size := range classSizes {
		first := len(support)
		for end := vector + size; vector < end; vector++ {
			copies := 1
			if m.Copies != nil {
				copies = int(m.Copies[vector])
			}
			support = appendCopies(support, vector, result.SupportRows[len(support):][:copies], weights)
		}
		slices.SortFunc(support[first:], func(a, b supportRow) int { return cmp.Compare(a.row, b.row) })
		dual.ClassSizes = append(dual.ClassSizes, int32(len(support)-first))
	}

	width, byVector := max(1, len(classSizes)-1), m.DualCoefficients()
	dual.Rows, dual.Coefficients = make([]int32, len(support)), make([]float64, width*len(support))
	for i, s := range support {
		dual.Rows[i] = s.row
		for other, coefficient := range byVector[s.vector*width:][:width] {
			dual.Coefficients[other*len(support)+i] = s.share * coefficient
		}
	}
	for score := range m.Bias {
		dual.Intercepts = append(dual.Intercepts, -m.Rho(score))
	}
	return dual
}

// supportRow is a training row that has a share of a vector's coefficients.
type supportRow struct {
	row    int32
	vector int
	share  float64
}

// appendCopies adds the identical rows that one vector stands for. They share it by their weights.
func appendCopies(support []supportRow, vector int, rows []int32, weights []float64) []supportRow {
	first, total := len(support), 0.0
	for _, row := range rows {
		weight := 1.0
		if weights != nil {
			weight = weights[row]
		}
		support, total = append(support, supportRow{row, vector, weight}), total+weight
	}
	for i := first; i < len(support); i++ {
		support[i].share /= total
	}
	return support
}

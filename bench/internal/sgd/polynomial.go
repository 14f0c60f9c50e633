package sgd

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"gputrain/bench/internal/harness"
	"gputrain/dataset"
	"gputrain/dataset/libsvm"
	"gputrain/model"
)

// allowedFitError is the largest error in a fitted value, over the target's standard deviation.
const allowedFitError = 1e-6

// PolynomialFit is a polynomial regression by gd.
type PolynomialFit struct {
	Data     string  `json:"data"`
	Degree   int     `json:"degree"`
	Device   string  `json:"device"`
	FitError float64 `json:"fit_error"` // the largest, over the target's standard deviation
	harness.DescentRun
}

func (s *suite) comparePolynomials(ctx context.Context) error {
	for _, c := range []PolynomialFit{{Data: "wave(10,1,0.1)", Degree: 9}, {Data: "wave(1e4,1,0.1)", Degree: 9}, {Data: "wave(1e4,3,0.1)", Degree: 4}} {
		if !s.wanted(c.Data) {
			continue
		}
		files, err := s.Files(ctx, c.Data, s.Dir)
		if err != nil {
			return err
		}
		for _, c.Device = range s.Devices {
			var modelPath string
			c.DescentRun, modelPath, err = s.Descend(ctx, c.Device, files.Train, "--solver=gd", "--task=regress", fmt.Sprint("--degree=", c.Degree))
			if err == nil {
				c.FitError, err = fitError(ctx, files.Train, modelPath)
			}
			if err == nil {
				s.findings.Polynomials = append(s.findings.Polynomials, c)
				if !(c.FitError <= allowedFitError) {
					err = fmt.Errorf("a fitted value is off by %.2g of the target's deviation", c.FitError)
				}
			}
			if ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				s.findings.Failf("%s, degree %d on %s: %v", c.Data, c.Degree, c.Device, err)
			}
		}
	}
	return nil
}

// fitError compares a model with least squares on plain powers, which is accurate for rows within [−1, 1].
func fitError(ctx context.Context, dataPath, modelPath string) (worst float64, err error) {
	data, err := libsvm.ReadFile(ctx, dataPath, dataset.Options{})
	if err != nil {
		return 0, err
	}
	m, err := model.Load(modelPath)
	if err != nil {
		return 0, err
	}
	predictions, err := m.Predict(ctx, data)
	if err != nil {
		return 0, err
	}
	exponents := m.Polynomial.Exponents()
	powers := mat.NewDense(data.Rows(), len(exponents), nil)
	for row := range data.Rows() {
		_, x := data.X.Row(row, new([]float64))
		x = x[len(x)-len(m.Polynomial.Columns):] // A dense row starts with the unused index 0.
		for term, degrees := range exponents {
			product := 1.0
			for i, degree := range degrees {
				product *= math.Pow(x[i], float64(degree))
			}
			powers.Set(row, term, product)
		}
	}
	var coefficients, fitted mat.VecDense
	if err := coefficients.SolveVec(powers, mat.NewVecDense(data.Rows(), data.Labels.Values)); err != nil {
		return 0, err
	}
	fitted.MulVec(powers, &coefficients)
	for row, value := range predictions.Values {
		worst = max(worst, math.Abs(value-fitted.AtVec(row)))
	}
	return worst / stat.PopStdDev(data.Labels.Values, nil), nil
}

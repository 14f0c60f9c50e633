package svm

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/qp"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/job"
)

// saved is what resuming reads of a model's Training.Settings.
type saved struct {
	Cost         float64            `json:"cost"`
	Nu           float64            `json:"nu"`
	Epsilon      *float64           `json:"epsilon"`
	Tolerance    float64            `json:"tol"`
	ClassWeights map[string]float64 `json:"class_weight"`
	Probability  bool               `json:"probability"`
}

func (s solver) Inherit(j *job.Job) error {
	m := j.Resume
	old, err := job.SettingsOf[saved](m)
	switch {
	case err != nil:
		return err
	case !s.resumes:
		return option.Invalid(option.Resume, "%s does not apply to %s", option.Resume, option.Solver.Is(s.name))
	case m.Training.Solver == "":
		return option.Invalid(option.Resume, "%s needs a model that gputrain saved: LIBSVM's format lacks the settings", option.Resume)
	case m.Formulation == "":
		return option.Invalid(option.Resume, "%s needs the model of an SVM, and %s trained this one", option.Solver.Is(s.name), m.Training.Solver)
	}
	if field := changedOption(j, m); field != "" {
		return option.Invalid(field, "%s differs from the model's, which %s keeps", field, option.Resume)
	}
	j.Task, j.Scale = m.Task, ""
	inheritKernel(j, m.Kernel)
	j.Cost, j.Nu = cmp.Or(j.Cost, old.Cost), cmp.Or(j.Nu, old.Nu)
	j.Epsilon, j.Tolerance = cmp.Or(j.Epsilon, old.Epsilon), cmp.Or(j.Tolerance, old.Tolerance)
	j.Probability = j.Probability || old.Probability || m.Calibration != nil
	if j.ClassWeights == nil && !j.Balanced {
		j.ClassWeights, j.InheritedWeights = old.ClassWeights, true
	}
	return nil
}

// changedOption returns an option that asks for another kind of model than the one to resume, or "". Those
// that repeat the model's are welcome, so that the first command can be given again.
func changedOption(j *job.Job, m *model.Model) option.Field {
	kernel := m.Kernel
	switch {
	case j.Task != "" && j.Task != m.Task:
		return option.Task
	case j.Nu != 0 && !m.Formulation.UsesNu():
		return option.Nu
	case j.ChangesScale():
		return option.Scale
	case j.Kernel != "" && j.Kernel != kernel.Kind, j.LoweredKernel != nil && kernel.Own == nil:
		return option.Kernel
	case j.Gamma != 0 && j.Gamma != kernel.Gamma:
		return option.Gamma
	case job.ValueOr(j.Degree, kernel.Degree) != kernel.Degree:
		return option.Degree
	case job.ValueOr(j.Coef0, kernel.Coef0) != kernel.Coef0:
		return option.Coef0
	}
	return ""
}

func inheritKernel(j *job.Job, kernel kernels.Kernel) {
	if kernel.Own != nil {
		j.LoweredKernel = kernel.Own
		return
	}
	j.Kernel = kernel.Kind
	if kernel.Kind.UsesGamma() {
		j.Gamma = kernel.Gamma
	}
	if kernel.Kind.UsesCoef0() {
		j.Coef0 = &kernel.Coef0
	}
	if kernel.Kind == kernels.Polynomial {
		j.Degree = &kernel.Degree
	}
}

// resumed is a model that a fit goes on from, in terms of the fit's rows.
type resumed struct {
	// By score: what the model predicts with, and where its solver stood.
	predictors, iterates []expansion
	work                 float64 // that went into them; MaxFloat64 if it is not known
}

// keepFinished gives the tasks that were finished their solutions, and returns the others.
func (from *resumed) keepFinished(tasks []task) (left []task) {
	for _, t := range tasks {
		if e := from.iterates[t.output]; e.unfinished == nil {
			t.fit.expansions[t.output] = e
		} else {
			left = append(left, t)
		}
	}
	return left
}

func otherRows(difference string, arguments ...any) error {
	return option.Errorf("%s continues an SVM on the rows that it was trained on, and %s", option.Resume, fmt.Sprintf(difference, arguments...))
}

// resume reads the job's model for a fit with these parameters. It refuses other rows than the model's.
func (r *fitter) resume(p parameters) (*resumed, error) {
	m := r.job.Resume
	if rows := r.data.Training.Rows; rows != m.Training.Rows {
		return nil, otherRows("those were %d, not %d", m.Training.Rows, rows)
	}
	old, err := job.SettingsOf[saved](m)
	if err != nil {
		return nil, err
	}
	predictors, err := r.expansionsOf(m)
	if err != nil {
		return nil, err
	}
	from := &resumed{predictors: predictors, iterates: slices.Clone(predictors), work: math.MaxFloat64}
	if m.Training.Checkpoint != nil {
		if err := r.readCheckpoint(from, m.Training.Checkpoint, p); err != nil {
			return nil, err
		}
	}
	if old.Cost > 0 { // A coefficient at its bound stays there under another C.
		for i := range from.iterates {
			e := &from.iterates[i]
			e.coefficients = floats.ScaleTo(make([]float64, len(e.rows)), p.cost/old.Cost, e.coefficients)
		}
	}
	return from, nil
}

// expansionsOf returns a model's functions over the rows of the space.
func (r *fitter) expansionsOf(m *model.Model) ([]expansion, error) {
	places, err := r.findVectors(m)
	if err != nil {
		return nil, err
	}
	expansions := make([]expansion, len(m.Bias))
	var scratch []float64
	for output := range expansions {
		e := &expansions[output]
		e.bias, e.Objective = m.Bias[output], m.Training.Objective/float64(len(expansions))
		e.unfinished = errUnsolved
		vectors, weights := m.Weights.Row(output, &scratch)
		for k, vector := range vectors {
			copies := int32(1)
			if m.Copies != nil {
				copies = m.Copies[vector]
			}
			e.rows, e.coefficients, e.copies = append(e.rows, places[vector]), append(e.coefficients, weights[k]), append(e.copies, copies)
			e.SupportVectors += int(copies)
		}
		r.sortExpansion(e)
	}
	return expansions, nil
}

// findVectors returns the row of the space that each of a model's vectors is. Of rows that differ in a
// regression's target alone, it takes the first that is left.
func (r *fitter) findVectors(m *model.Model) (places []int32, err error) {
	rows := r.data.X
	if columns := r.data.KernelColumns; columns != nil {
		if rows, err = model.UnitRows(int(slices.Max(columns))+1, columns); err != nil {
			return nil, err
		}
	}
	keys := rowKeys{seed: maphash.MakeSeed()}
	unfound := map[rowKey][]int32{}
	sizes, vector := m.ClassSizes, int32(0)
	if sizes == nil {
		sizes = []int{m.Vectors.Rows()}
	}
	for class, size := range sizes {
		for range size {
			key := keys.of(m.Vectors, vector, class)
			unfound[key] = append(unfound[key], vector)
			vector++
		}
	}

	places, missing := make([]int32, vector), int(vector)
	for place, row := range r.source {
		if r.place[row] != int32(place) { // It is a duplicate.
			continue
		}
		key := keys.of(rows, row, r.groupOf(row))
		if vectors := unfound[key]; len(vectors) > 0 {
			places[vectors[0]], unfound[key] = int32(place), vectors[1:]
			missing--
		}
	}
	if missing > 0 {
		return nil, otherRows("these lack %d of its %d support vectors", missing, len(places))
	}
	return places, nil
}

// rowKey identifies a row of a class by its values, however they are stored.
type rowKey struct {
	hash  uint64
	class int
}

type rowKeys struct {
	seed    maphash.Seed
	scratch []float64
}

func (k *rowKeys) of(rows *matrix.Matrix, row int32, class int) rowKey {
	key := rowKey{class: class}
	columns, values := rows.Row(int(row), &k.scratch)
	for i, value := range values {
		if value != 0 {
			key.hash += maphash.Comparable(k.seed, [2]uint64{uint64(columns[i]), math.Float64bits(value)})
		}
	}
	return key
}

// sortExpansion puts an expansion's terms in the order of a sample: by class, and then by row of the space.
func (r *fitter) sortExpansion(e *expansion) {
	type term struct {
		group       int
		row, copies int32
		coefficient float64
	}
	terms := make([]term, len(e.rows))
	for k, row := range e.rows {
		terms[k] = term{r.groupOf(r.source[row]), row, e.copies[k], e.coefficients[k]}
	}
	slices.SortFunc(terms, func(a, b term) int { return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.row, b.row)) })
	for k, t := range terms {
		e.rows[k], e.copies[k], e.coefficients[k] = t.row, t.copies, t.coefficient
	}
}

// startFrom makes a problem start from an expansion over some of its rows. The start is a feasible point
// near it, since the parameters may have changed.
func startFrom(problem *qp.Problem, p parameters, e *expansion, keepSums bool) {
	if len(e.rows) == 0 {
		return
	}
	sums := groupSums(problem, problem.Start)
	factor := 1 / p.frame.unit()
	if !p.formulation.UsesCost() { // ν-SVC's coefficients were divided by its margin.
		factor = (sums[0] - sums[1]) / floats.Norm(e.coefficients, 1)
	}
	problem.Start = make([]float64, len(problem.Linear))
	next := 0
	for i, row := range problem.Rows {
		if next == len(e.rows) || e.rows[next] != row {
			continue
		}
		v, beta := i, factor*e.coefficients[next]
		if beta < 0 { // A regression has a second variable for that.
			v += len(problem.Linear) - len(problem.Rows)
		}
		problem.Start[v] = withinBounds(beta, problem.Lower[v], problem.Upper[v])
		next++
	}
	if p.formulation == model.NuSVR {
		addCancelling(problem, sums[0]-groupSums(problem, problem.Start)[0])
	}
	if keepSums {
		restoreSums(problem, sums)
	}
}

// rounding is more than the relative error of a coefficient that was scaled there and back.
const rounding = 1e-11

// withinBounds clips a value, and puts one that only rounding keeps from a bound on it.
func withinBounds(beta, lower, upper float64) float64 {
	switch {
	case beta >= upper*(1-rounding):
		return upper
	case beta <= lower*(1-rounding):
		return lower
	}
	return beta
}

func groupSums(problem *qp.Problem, beta []float64) (sums [qp.MaxGroups]float64) {
	for v, value := range beta {
		sums[problem.GroupOf(v)] += value
	}
	return sums
}

// addCancelling raises a regression's positive variables by so much in all, and lowers the negative ones of the
// same rows alike. Until ν-SVR is solved it has such pairs, of which a model's coefficients show nothing.
func addCancelling(problem *qp.Problem, amount float64) {
	beta, rows := problem.Start, len(problem.Rows)
	for i := 0; i < rows && amount > rounding*problem.Upper[i]; i++ {
		step := min(amount, problem.Upper[i]-beta[i], beta[rows+i]-problem.Lower[rows+i])
		beta[i] = min(beta[i]+step, problem.Upper[i])
		beta[rows+i] = max(beta[rows+i]-step, problem.Lower[rows+i])
		amount -= step
	}
}

// restoreSums moves the start until its groups have the given sums. Free variables move first, and the others
// only by more than rounding.
func restoreSums(problem *qp.Problem, sums [qp.MaxGroups]float64) {
	beta := problem.Start
	lacking := groupSums(problem, beta)
	floats.SubTo(lacking[:], sums[:], lacking[:])
	for _, freeOnly := range []bool{true, false} {
		for v, before := range beta {
			group, lower, upper := problem.GroupOf(v), problem.Lower[v], problem.Upper[v]
			if problem.Free(v, before) || !freeOnly && math.Abs(lacking[group]) > rounding*(upper-lower) {
				beta[v] = min(max(before+lacking[group], lower), upper)
				lacking[group] -= beta[v] - before
			}
		}
	}
}

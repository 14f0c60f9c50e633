package decompose

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/kernels"
)

const (
	checkedRows       = 32   // support vectors whose outputs are recomputed in float64
	suspectRows       = 4    // and those that are chosen besides, in each of three ways
	objectiveAccuracy = 3e-5 // relative; a third of what is promised, since a sample estimates it
	maxRecomputations = 4
	unseenError       = 100 // times the worst error that was measured: what an unchecked row is taken to have at most

	singleRange  = 1e15 // of kernel values, leaving room to square them in float32
	doubleRange  = 1e290
	singleSpread = 1e5 // of the space's Spread, past which float32 distances lose all but two digits
)

// ErrRounding is why a problem is left unfinished when even float64 cannot resolve its gradient.
var ErrRounding = errors.New(
	"the kernel values are too large for the tolerance, even in float64: scale the features, or lower C or gamma")

// ErrOverflow says that the kernel's values do not fit in float64.
var ErrOverflow = errors.New("the kernel overflows on these features: scale them, or lower gamma or the degree")

// ErrNoValue is ErrOverflow for a program's own kernel, which may also be undefined for some rows.
var ErrNoValue = errors.New("the kernel has no finite value for some rows, or none that is accurate enough: " +
	"look for a division by a zero norm or a root of a negative number, and scale the features")

// notFinite returns the error for kernel values that are not finite.
func notFinite(kernel kernels.Kernel) error {
	if kernel.Kind == kernels.Own {
		return ErrNoValue
	}
	return ErrOverflow
}

// choosePrecision starts in float64 where float32 plainly cannot work.
func (s *State) choosePrecision() error {
	space, kernel := s.Slot.Space, s.Problem.Kernel
	if kernel.Gamma > singleRange { // It magnifies products that float32 has lost to underflow.
		s.Solution.Precision = backend.Double
	}
	if kernel.Kind.Radial() {
		if !(space.Spread(kernel) < singleSpread && space.MaxSquaredNorm < singleRange*singleRange) {
			s.Solution.Precision = backend.Double
		}
		return nil
	}
	opposite := -space.MaxSquaredNorm
	if kernel.Kind.UsesNorms() { // It may have no value for opposite rows, and may divide by the norms of short ones.
		opposite = space.MinSquaredNorm
		if space.MinSquaredNorm < 1/singleRange {
			s.Solution.Precision = backend.Double
		}
	}
	largest := max(space.MaxSquaredNorm, math.Abs(s.kernelAt(space.MaxSquaredNorm)), math.Abs(s.kernelAt(opposite)))
	if !(largest < doubleRange) {
		return notFinite(kernel)
	}
	if largest > singleRange {
		s.Solution.Precision = backend.Double
	}
	return nil
}

// kernelAt returns the kernel value of a row with itself or, for a negative product, with its opposite.
func (s *State) kernelAt(product float64) float64 {
	if s.Problem.Kernel.Kind.UsesNorms() {
		return s.Slot.Space.Program.Eval(product, math.Abs(product), math.Abs(product))[0]
	}
	return s.Slot.Space.Program.Eval(append([]float64{product}, s.Problem.Kernel.Parameters()...)...)[0]
}

// bearable returns the typical error that the outputs may have. The worst may be twice that.
func (s *State) bearable() float64 { return max(s.Tolerance(), s.Problem.Noise) / 2 }

// plainlySound reports whether a cautious estimate of the rounding errors of a radial kernel leaves no
// need to measure them, as with most small class pairs.
func (s *State) plainlySound() bool {
	space, kernel := s.Slot.Space, s.Problem.Kernel
	if !kernel.Kind.Radial() {
		return false
	}
	unit := [...]float64{backend.Single: 0x1p-24, backend.Double: 0x1p-53}[s.Solution.Precision]
	perValue := unit * (4 + 2*space.Spread(kernel)*math.Sqrt(space.EntryCost()))
	length := math.Sqrt(floats.Dot(s.Solution.Beta, s.Solution.Beta)) + math.Sqrt(s.Solution.SquaredStepSum)
	if perValue*length > s.bearable() {
		return false
	}
	perOutput := perValue*length + 2*unit*max(floats.Max(s.Outputs), -floats.Min(s.Outputs))
	return perOutput <= s.bearable() &&
		perOutput*floats.Norm(s.Solution.Beta, 1)/2 <= 3*objectiveAccuracy*math.Abs(s.Solution.Objective)
}

// Verify recomputes a sample of the outputs in float64, after Restore or Confirm. If their errors matter to the
// objective alone, it corrects that. If they matter to the gradient, it recomputes them all, goes on in float64,
// and returns false. It gives the solution up as Unfinished if that keeps happening.
func (s *State) Verify() (sound bool, err error) {
	if len(s.departures) == 0 {
		s.Solution.Outputs = s.Outputs
	}
	if s.plainlySound() {
		return true, nil
	}
	support, _ := s.split(s.upTo(len(s.Problem.Rows)), s.addSupport)
	if len(support) == 0 {
		return true, nil
	}
	// The suspects stand for themselves, and an even sample for the others.
	suspects := s.suspects(support)
	if slices.ContainsFunc(suspects, s.beyondDoubles) {
		s.Solution.Unfinished = ErrRounding
		return false, nil
	}
	others := slices.Clone(support)
	for _, row := range suspects {
		place, _ := slices.BinarySearch(others, row)
		others = slices.Delete(others, place, place+1)
	}
	found, err := s.measureErrors(support, suspects, others, min(checkedRows, len(others)))
	if err == nil && found.gradientHolds && !found.objectiveHolds {
		// The outputs of all support vectors give the objective exactly.
		found, err = s.measureErrors(support, suspects, others, len(others))
		if found.gradientHolds {
			s.Solution.Objective -= found.objective
		}
	}
	if err != nil || found.gradientHolds {
		return err == nil, err
	}
	// Under a normalised kernel, no row's error is far above those of the suspects.
	if s.Solution.Precision == backend.Single && s.Problem.Kernel.Kind.Normalised() && finite(found.worst) {
		return false, s.sharpen(func() error { return s.recomputeNear(unseenError * found.worst) })
	}
	return false, s.Sharpen()
}

// roundingErrors is what measureErrors finds.
type roundingErrors struct {
	worst                         float64 // of an output
	objective                     float64 // the part of its error that comes from the rows that were measured
	gradientHolds, objectiveHolds bool
}

// beyondDoubles reports whether float64 rounds a row's own term in its output, β·K(x, x), by more than the
// gradient can bear. Recomputing cannot show that, since it rounds in the same way.
func (s *State) beyondDoubles(row int32) bool {
	space := s.Slot.Space
	if s.Problem.Kernel.Kind.Normalised() || space.Table {
		return false
	}
	length := min(space.SquaredLength(s.Problem.Rows[row]), space.MaxSquaredNorm)
	return 0x1p-53*math.Abs(s.coefficient(row)*s.kernelAt(length)) > 2*s.bearable()
}

// measureErrors recomputes in float64 the outputs of the suspects, and of so many other support vectors.
func (s *State) measureErrors(support, suspects, others []int32, count int) (roundingErrors, error) {
	checked := make([]int32, count, count+len(suspects))
	for k := range checked {
		checked[k] = others[k*len(others)/count]
	}
	checked = append(checked, suspects...)
	sum := s.sumFor(checked, support, nil)
	sum.Arithmetic.Precision = backend.Double
	if err := s.Slot.Sum(sum); err != nil {
		return roundingErrors{}, err
	}

	var worst, squares, mean, termSquares, known float64
	for k, row := range checked {
		e := s.Outputs[row] - sum.Out[k]
		term := e * s.coefficient(row)
		worst = max(worst, math.Abs(e))
		if k < count {
			squares += e * e / float64(count)
			mean += term / float64(count)
			termSquares += term * term / float64(count)
		} else {
			known += term
		}
	}
	// The objective is off by ½ Σ βᵢ·errorᵢ. The rows that were not checked add a bias, where the sample shows
	// one, and a random walk.
	unchecked := float64(len(others) - count)
	bias := max(0, math.Abs(mean)-math.Sqrt(termSquares/float64(max(1, count))))
	measured := (known + mean*float64(count)) / 2
	objectiveError := math.Abs(measured) + bias*unchecked/2 + math.Sqrt(termSquares*unchecked)
	return roundingErrors{
		worst:          worst,
		objective:      measured,
		gradientHolds:  math.Sqrt(squares) <= s.bearable() && worst/2 <= s.bearable(),
		objectiveHolds: s.Solution.Precision == backend.Double || objectiveError <= objectiveAccuracy*math.Abs(s.Solution.Objective),
	}, nil
}

// suspects returns the support vectors whose errors are likely to matter most. A kernel value's error
// grows with the length of its rows, so a few outliers can have errors that no even sample shows. A row
// with many copies would mislead the sample that it fell into.
func (s *State) suspects(support []int32) []int32 {
	var longest, heaviest, both Shortlist
	longest.Reset(suspectRows)
	heaviest.Reset(suspectRows)
	both.Reset(suspectRows)
	for _, row := range support {
		length, weight := s.Slot.Space.SquaredLength(s.Problem.Rows[row]), math.Abs(s.coefficient(row))
		longest.Offer(row, length)
		heaviest.Offer(row, weight)
		both.Offer(row, length*weight)
	}
	rows := both.AppendTo(heaviest.AppendTo(longest.AppendTo(nil)))
	slices.Sort(rows)
	return slices.Compact(rows)
}

// Sharpen recomputes every output in float64, after a Restore, and goes on in that precision. It gives
// the solution up as Unfinished if it has been called too often.
func (s *State) Sharpen() error { return s.sharpen(s.recompute) }

func (s *State) sharpen(recompute func() error) error {
	s.Solution.Precision, s.Solution.Outputs = backend.Double, nil
	before := s.Solution
	if err := recompute(); err != nil {
		return err
	}
	s.Assess()
	if !finite(s.Solution.Objective) {
		s.Solution = before
		return notFinite(s.Problem.Kernel)
	}
	s.recomputed++
	if s.recomputed > maxRecomputations {
		if s.Problem.Kernel.Kind == kernels.Own { // A NaN in the block stops every step, and so reaches no output.
			return ErrNoValue
		}
		s.Solution.Unfinished = ErrRounding
	}
	return nil
}

package svmflags

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"gputrain/dataset"
	"gputrain/internal/finite"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/model/libsvm"
	"gputrain/trainer"
)

// Problem holds the flags of svm-train that decide the solution: -s -t -d -g -r -c -n -p -e and -wLABEL.
// Like svm-train, it accepts flags that do not apply to its formulation or its kernel.
type Problem struct {
	Formulation model.Formulation  `json:"formulation"`
	Kernel      kernels.Kernel     `json:"kernel"` // a Gamma of 0 stands for 1 / the highest feature index
	Cost        float64            `json:"cost"`
	Nu          float64            `json:"nu"`
	Epsilon     float64            `json:"epsilon"`
	Tolerance   float64            `json:"tolerance"`
	Weights     map[string]float64 `json:"weights"` // by label, in its shortest form: "1" for -w+1.0
}

// Defaults returns the problem that svm-train solves when it is given no flags.
func Defaults() Problem {
	return Problem{
		Formulation: model.CSVC, Kernel: kernels.Kernel{Kind: kernels.RBF, Degree: 3},
		Cost: 1, Nu: 0.5, Epsilon: 0.1, Tolerance: 1e-3, Weights: map[string]float64{},
	}
}

// Parse changes a problem, which starts from Defaults, by words that hold its flags and nothing else.
func (p *Problem) Parse(words []string) error {
	s := NewScanner(words)
	for s.Next() {
		if !p.take(s) {
			s.fail("%s is not one of -s -t -d -g -r -c -n -p -e -wLABEL", s.Flag())
		}
	}
	rest, err := s.Rest()
	if err == nil && len(rest) > 0 {
		return fmt.Errorf("%q is not a flag", rest[0])
	}
	return err
}

// take reads the scanner's current flag, and reports whether it is one of the problem's.
func (p *Problem) take(s *Scanner) bool {
	switch s.Letter() {
	case 's':
		p.Formulation = pick(s, model.Formulations())
	case 't':
		p.Kernel.Kind = pick(s, libsvm.Kernels())
	case 'd':
		p.Kernel.Degree = s.Whole(math.MinInt32, math.MaxInt32)
	case 'g':
		p.Kernel.Gamma = s.Number()
	case 'r':
		p.Kernel.Coef0 = s.Number()
	case 'c':
		p.Cost = s.Number()
	case 'n':
		p.Nu = s.Number()
	case 'p':
		p.Epsilon = s.Number()
	case 'e':
		p.Tolerance = s.Number()
	case 'w':
		p.takeWeight(s)
	default:
		return false
	}
	return true
}

func pick[T any](s *Scanner, choices []T) T { return choices[s.Whole(0, len(choices)-1)] }

// takeWeight reads -wLABEL. As in LIBSVM, two weights for one label multiply.
func (p *Problem) takeWeight(s *Scanner) {
	number, err := finite.Parse(s.Flag()[2:])
	if err != nil {
		s.fail("-w needs a class's label, as in -w1 5, not %s", s.Flag())
	}
	label, weight := Label(number), s.Number()
	if earlier, given := p.Weights[label]; given {
		weight *= earlier
	}
	p.Weights[label] = weight
}

// Label returns the key of a class in Problem.Weights.
func Label(value float64) string { return strconv.FormatFloat(value+0, 'f', -1, 64) } // −0 + 0 is 0.

// Labels returns the keys of the Weights, by rising value.
func (p Problem) Labels() []string {
	return slices.SortedFunc(maps.Keys(p.Weights), func(a, b string) int {
		x, _ := finite.Parse(a)
		y, _ := finite.Parse(b)
		return cmp.Compare(x, y)
	})
}

// Flags writes the problem as words for a program like svm-train.
func (p Problem) Flags() []string {
	var words []string
	add := func(applies bool, flag string, value any) {
		if applies {
			words = append(words, flag, fmt.Sprint(value))
		}
	}
	kind := p.Kernel.Kind
	add(true, "-s", slices.Index(model.Formulations(), p.Formulation))
	add(true, "-t", slices.Index(libsvm.Kernels(), kind))
	add(kind == kernels.Polynomial, "-d", p.Kernel.Degree)
	add(kind.UsesGamma() && p.Kernel.Gamma != 0, "-g", p.Kernel.Gamma)
	add(kind.UsesCoef0(), "-r", p.Kernel.Coef0)
	add(p.Formulation.UsesCost(), "-c", p.Cost)
	add(p.Formulation.UsesNu(), "-n", p.Nu)
	add(p.Formulation == model.EpsilonSVR, "-p", p.Epsilon)
	add(true, "-e", p.Tolerance)
	for _, label := range p.Labels() {
		add(p.Formulation == model.CSVC, "-w"+label, p.Weights[label])
	}
	return words
}

// Validate refuses, in LIBSVM's words, the zeros that the trainer would take for its own defaults.
func (p Problem) Validate() error {
	switch {
	case p.Tolerance <= 0:
		return errors.New("eps <= 0")
	case p.Formulation.UsesCost() && p.Cost <= 0:
		return errors.New("C <= 0") //nolint:staticcheck // These are LIBSVM's words.
	case p.Formulation.UsesNu() && (p.Nu <= 0 || p.Nu > 1):
		return errors.New("nu <= 0 or nu > 1")
	}
	return nil
}

// Options returns the options that pose the same problem, and none that the trainer would refuse as
// ignored. The caller settles a Gamma of 0, which depends on the data.
func (p Problem) Options() trainer.Options {
	kind := p.Kernel.Kind
	o := trainer.Options{Task: p.Formulation.Task(), Scale: dataset.ScaleNone, Kernel: kind, Tolerance: p.Tolerance}
	if kind.UsesGamma() {
		o.Gamma = p.Kernel.Gamma
	}
	if kind.UsesCoef0() {
		o.Coef0 = &p.Kernel.Coef0
	}
	if kind == kernels.Polynomial {
		o.Degree = &p.Kernel.Degree
	}
	if p.Formulation.UsesCost() {
		o.Cost = p.Cost
	}
	if p.Formulation.UsesNu() {
		o.Nu = p.Nu
	}
	if p.Formulation == model.EpsilonSVR {
		o.Epsilon = &p.Epsilon
	}
	if p.Formulation == model.CSVC && len(p.Weights) > 0 {
		o.ClassWeights = p.Weights
	}
	return o
}

// Training holds all of svm-train's flags.
type Training struct {
	Problem
	Probability bool  // -b
	CacheBytes  int64 // -m, or 0
	Folds       int   // -v, or 0
	Quiet       bool  // -q
}

// Take reads the scanner's current flag, and reports whether it is one of svm-train's.
func (t *Training) Take(s *Scanner) bool {
	switch s.Letter() {
	case 'b':
		t.Probability = s.Switch()
	case 'h':
		s.Switch() // The solver decides when to shrink.
	case 'm':
		t.CacheBytes = int64(min(math.Ceil(s.Number()*(1<<20)), 1<<62))
		if t.CacheBytes <= 0 {
			s.fail("cache_size <= 0")
		}
	case 'v':
		t.Folds = s.Whole(2, math.MaxInt32)
	case 'q':
		t.Quiet = true
	default:
		return t.take(s)
	}
	return true
}

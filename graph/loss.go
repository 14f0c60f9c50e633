package graph

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync"

	"gorgonia.org/gorgonia"
)

// Loss is the cost of one row, as a function of its scores. With one score s and a target y it is
// Term(s, y, ε). A class's target is +1 in its own rows and −1 in the others.
//
// A joint loss ties the scores of all classes together. It must not change when the same number is
// added to every score, and is computed from scores whose largest is 0:
//
//	Σₖ Term(sₖ, yₖ, ε) + Finish(Σₖ Map(sₖ))
type Loss struct {
	Name        string
	Term        Formula
	Map, Finish Formula // nil unless the loss is joint

	// The rest helps a solver choose its steps, and is optional.

	// Curvature bounds the second derivative in the scores. It is +Inf for a loss with a kink, and 0
	// to have it estimated.
	Curvature float64
	// Bounded says that the first derivative is bounded, so that no row can throw the weights far.
	Bounded bool
	// Degree is d for a regression loss that depends on s − y alone and grows by the factor cᵈ when s,
	// y and ε all grow by c. It is 0 for any other.
	Degree int
}

// The operations of the built-in formulas. Lower turns their panics into errors.
func add(a, b *gorgonia.Node) *gorgonia.Node { return gorgonia.Must(gorgonia.Add(a, b)) }
func sub(a, b *gorgonia.Node) *gorgonia.Node { return gorgonia.Must(gorgonia.Sub(a, b)) }
func mul(a, b *gorgonia.Node) *gorgonia.Node { return gorgonia.Must(gorgonia.Mul(a, b)) }
func abs(a *gorgonia.Node) *gorgonia.Node    { return gorgonia.Must(gorgonia.Abs(a)) }
func square(a *gorgonia.Node) *gorgonia.Node { return gorgonia.Must(gorgonia.Square(a)) }

// Positive returns max(a, 0), for use in a Formula.
func Positive(a *gorgonia.Node) *gorgonia.Node {
	return mul(a, gorgonia.Must(gorgonia.Gt(a, Number(0), true)))
}

// Term makes a Formula for Loss.Term of a function of the score, the target and ε.
func Term(f func(score, target, epsilon *gorgonia.Node) *gorgonia.Node) Formula {
	return func(in ...*gorgonia.Node) (*gorgonia.Node, error) { return f(in[0], in[1], in[2]), nil }
}

// Unary makes a Formula of a function of one input, such as gorgonia.Exp.
func Unary(f func(*gorgonia.Node) (*gorgonia.Node, error)) Formula {
	return func(in ...*gorgonia.Node) (*gorgonia.Node, error) { return f(in[0]) }
}

// Losses lists the built-in losses.
func Losses() []Loss {
	type node = *gorgonia.Node
	kinked := math.Inf(1)
	hinge := func(s, y, _ node) node { return Positive(sub(Number(1), mul(y, s))) }
	return []Loss{
		{Name: "logistic", Curvature: 0.25, Bounded: true, Term: Term(func(s, y, _ node) node {
			return gorgonia.Must(gorgonia.Softplus(mul(gorgonia.Must(gorgonia.Neg(y)), s)))
		})},
		{Name: "softmax", Curvature: 0.5, Bounded: true, Map: Unary(gorgonia.Exp), Finish: Unary(gorgonia.Log),
			Term: Term(func(s, y, _ node) node { return mul(s, mul(add(y, Number(1)), Number(-0.5))) })},
		{Name: "hinge", Curvature: kinked, Bounded: true, Term: Term(hinge)},
		{Name: "squared-hinge", Curvature: 2, Term: Term(func(s, y, e node) node { return square(hinge(s, y, e)) })},
		{Name: "squared", Curvature: 2, Degree: 2, Term: Term(func(s, y, _ node) node { return square(sub(s, y)) })},
		{Name: "huber", Curvature: 2, Bounded: true, Degree: 2, Term: Term(func(s, y, e node) node {
			r := sub(s, y)
			inside, outside := gorgonia.Must(gorgonia.Lte(abs(r), e, true)), gorgonia.Must(gorgonia.Gt(abs(r), e, true))
			return add(mul(inside, square(r)), mul(outside, mul(e, sub(mul(Number(2), abs(r)), e))))
		})},
		{Name: "epsilon", Curvature: kinked, Bounded: true, Degree: 1, Term: Term(func(s, y, e node) node {
			return Positive(sub(abs(sub(s, y)), e))
		})},
	}
}

// LossNamed returns a built-in loss.
func LossNamed(name string) (Loss, error) {
	var names []string
	for _, loss := range Losses() {
		if loss.Name == name {
			return loss, nil
		}
		names = append(names, loss.Name)
	}
	return Loss{}, fmt.Errorf("unknown loss %q: choose from %s", name, strings.Join(names, ", "))
}

// Joint reports whether the loss ties all scores of a row together.
func (l Loss) Joint() bool { return l.Map != nil }

// LoweredLoss holds the programs of a Loss. Each has two outputs: the value, and the derivative in the
// first input.
type LoweredLoss struct {
	Term, Map, Finish *Program
}

// BuiltIn reports whether the term is that of the built-in loss with the given name.
func (l LoweredLoss) BuiltIn(name string) bool {
	lower, found := builtInLosses()[name]
	if !found {
		return false
	}
	same, err := lower()
	return err == nil && reflect.DeepEqual(l.Term, same.Term)
}

// builtInLosses lowers each built-in loss once, when it is first needed. That takes longer than a small fit.
var builtInLosses = sync.OnceValue(func() map[string]func() (LoweredLoss, error) {
	byName := map[string]func() (LoweredLoss, error){}
	for _, loss := range Losses() {
		byName[loss.Name] = sync.OnceValues(loss.Lower)
	}
	return byName
})

// Lower differentiates and lowers a loss.
func (l Loss) Lower() (lowered LoweredLoss, err error) {
	if l.Term == nil || (l.Map == nil) != (l.Finish == nil) {
		return lowered, fmt.Errorf("the loss %q needs a Term, and both or neither of Map and Finish", l.Name)
	}
	lowered.Term, err = Differentiate(l.Term, "score", "target", "epsilon")
	if err == nil && l.Joint() {
		if lowered.Map, err = Differentiate(l.Map, "score"); err == nil {
			lowered.Finish, err = Differentiate(l.Finish, "sum")
		}
	}
	if err != nil {
		return LoweredLoss{}, fmt.Errorf("the loss %q: %w", l.Name, err)
	}
	return lowered, nil
}

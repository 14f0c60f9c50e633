package model

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Monomial is a term of a polynomial model, as its user would write it.
type Monomial struct {
	Name        string // such as "x1^2*x3", "((x1-738000)/180)^2", "T2((x1-738000)/182.5)" or "1"
	Exponents   []int  // by Variable
	Coefficient float64
}

// Variable is (feature − Centre)/Scale, for a feature as it was read.
type Variable struct {
	Feature string  `json:"feature"`
	Centre  float64 `json:"centre"`
	Scale   float64 `json:"scale"`
}

// Basis says what an exponent k means in a Monomial.
type Basis string

// The bases.
const (
	Powers    Basis = "powers"    // the variable to the power k
	Chebyshev Basis = "chebyshev" // the Chebyshev polynomial Tₖ of the variable
)

// formulaError is the largest share of a score's range that rounding may cost its Coefficients.
const formulaError = 1e-7

// Variables returns what the Coefficients of one score of a polynomial model are written in. That is the
// first of these whose terms do not cancel over the range of the training rows: powers of the features,
// powers of the centred and scaled features, or the model's own Chebyshev polynomials.
func (m *Model) Variables(score int) ([]Variable, Basis) {
	p := m.Polynomial
	var raw, rounded, exact []Variable
	for i, column := range p.Columns {
		centre, spread := m.Transform.Scaling().Of(column)
		v := Variable{m.FeatureName(column), centre + spread*p.Centre[i], spread * p.Reach[i]}
		raw = append(raw, Variable{v.Feature, 0, 1})
		rounded = append(rounded, v.rounded())
		exact = append(exact, v)
	}
	for _, variables := range [][]Variable{raw, rounded} {
		if m.powersHold(score, variables, exact) {
			return variables, Powers
		}
	}
	return exact, Chebyshev
}

// rounded returns a variable that is easier to read: its centre and scale end at the scale's third digit.
func (v Variable) rounded() Variable {
	magnitude := func(number float64) int { return int(math.Floor(math.Log10(math.Abs(number)))) }
	round := func(number float64) float64 {
		if math.Abs(number) < math.Abs(v.Scale)/100 {
			return 0
		}
		digits := max(0, 2+magnitude(number)-magnitude(v.Scale))
		short, _ := strconv.ParseFloat(strconv.FormatFloat(number, 'e', digits, 64), 64) // It reads what it wrote.
		return short
	}
	return Variable{v.Feature, round(v.Centre), round(v.Scale)}
}

// powersHold reports whether a score can be summed from powers of the variables within formulaError.
// Each of exact runs from −1 to 1 over the training rows.
func (m *Model) powersHold(score int, variables, exact []Variable) bool {
	// sizes[i][k] is the sum of the largest magnitudes of the powers that make up Tₖ of column i.
	sizes := make([][]float64, len(variables))
	for i, v := range variables {
		largest := (math.Abs(exact[i].Centre-v.Centre) + math.Abs(exact[i].Scale)) / math.Abs(v.Scale)
		for k, coefficients := range m.powersOf(i, v) {
			size := 0.0
			for power, coefficient := range coefficients[:k+1] {
				size += math.Abs(coefficient) * math.Pow(largest, float64(power))
			}
			sizes[i] = append(sizes[i], size)
		}
	}
	exponents := m.Polynomial.Exponents()
	terms, weights := m.Weights.Row(score, new([]float64))
	var summed, scoreRange float64
	for k, term := range terms {
		if term == 0 { // The constant cancels nothing.
			continue
		}
		size := math.Abs(weights[k])
		scoreRange += size
		for i, exponent := range exponents[term] {
			size *= sizes[i][exponent]
		}
		summed += size
	}
	return summed*0x1p-52 <= formulaError*scoreRange // An overflow makes this false.
}

// Coefficients writes out one score of a polynomial model in its Variables, with the highest degree first.
func (m *Model) Coefficients(score int) []Monomial {
	variables, basis := m.Variables(score)
	exponents := m.Polynomial.Exponents()
	monomials := make([]Monomial, len(exponents))
	for t, term := range exponents {
		monomials[t] = Monomial{Name: termName(variables, basis, term), Exponents: term}
	}
	var powers [][][]float64
	for i, v := range variables {
		powers = append(powers, m.powersOf(i, v))
	}
	terms, weights := m.Weights.Row(score, new([]float64))
	for k, term := range terms {
		if basis == Chebyshev {
			monomials[term].Coefficient = weights[k]
			continue
		}
		for t, wanted := range exponents {
			product := weights[k]
			for i := 0; i < len(wanted) && product != 0; i++ {
				product *= powers[i][exponents[term][i]][wanted[i]]
			}
			monomials[t].Coefficient += product
		}
	}
	monomials[0].Coefficient += m.Bias[score]
	total := func(m Monomial) (degree int) {
		for _, exponent := range m.Exponents {
			degree += exponent
		}
		return degree
	}
	slices.SortStableFunc(monomials, func(a, b Monomial) int { return total(b) - total(a) })
	return monomials
}

// powersOf returns the Chebyshev polynomials of the polynomial's column i, in powers of a variable.
func (m *Model) powersOf(i int, v Variable) [][]float64 {
	p := m.Polynomial
	centre, spread := m.Transform.Scaling().Of(p.Columns[i])
	return chebyshevPowers(p.Degree, v.Scale/(spread*p.Reach[i]), ((v.Centre-centre)/spread-p.Centre[i])/p.Reach[i])
}

// chebyshevPowers returns, for each degree up to the given one, the coefficients of the Chebyshev
// polynomial of a·x + b, lowest power of x first.
func chebyshevPowers(degree int, a, b float64) [][]float64 {
	powers := make([][]float64, degree+1)
	for k := range powers {
		powers[k] = make([]float64, degree+1)
	}
	powers[0][0], powers[1][0], powers[1][1] = 1, b, a
	for k := 2; k <= degree; k++ {
		for power := range k {
			powers[k][power] += math.FMA(2*b, powers[k-1][power], -powers[k-2][power])
			powers[k][power+1] += 2 * a * powers[k-1][power]
		}
	}
	return powers
}

// FeatureName returns the name of a transformed column as a formula shows it, such as "age" or "x3".
func (m *Model) FeatureName(column int32) string {
	if m.Transform.Schema() == nil {
		return "x" + m.Transform.Name(column)
	}
	return m.Transform.Name(column)
}

func termName(variables []Variable, basis Basis, exponents []int) string {
	var factors []string
	for i, v := range variables {
		name := v.Feature
		if v.Centre != 0 || v.Scale != 1 || basis == Chebyshev {
			name = fmt.Sprintf("((%s%+g)/%g)", name, -v.Centre+0, v.Scale)
		}
		switch exponent := exponents[i]; {
		case exponent == 0:
		case basis == Chebyshev:
			factors = append(factors, fmt.Sprintf("T%d%s", exponent, name))
		case exponent == 1:
			factors = append(factors, name)
		default:
			factors = append(factors, fmt.Sprintf("%s^%d", name, exponent))
		}
	}
	if factors == nil {
		return "1"
	}
	return strings.Join(factors, "*")
}

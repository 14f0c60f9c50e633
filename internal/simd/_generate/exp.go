package main

import (
	"math"
	"math/big"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const roundDown = 0x09 // toward −∞, without raising the inexact exception

// scaledExp loads its constants, and returns the emitter of 2^(scale·x):
//
//	n, f := floor(scale*x), fraction(scale*x)
//	return polynomial(f) * 2^n
//
// Results that would be subnormal, which some processors take a hundred cycles over, are 0.
func (t *target) scaledExp(scale Op) func(x batch) batch {
	var coefficients []Op
	for _, c := range exp2Polynomial(choose(t.single(), 5, 11)) {
		coefficients = append(coefficients, t.hoisted(c))
	}
	polynomial := func(f batch) batch {
		p := each(len(f), func(int) reg.VecVirtual { return t.load(coefficients[len(coefficients)-1]) })
		for k := len(coefficients) - 2; k >= 0; k-- {
			for v := range p {
				p[v] = t.horner(p[v], f[v], coefficients[k])
			}
		}
		return p
	}
	bias := choose(t.single(), 127.0, 1023.0)

	if t.avx512() {
		lowest := t.hoisted(27 - bias) // leaves room to multiply by a small weight
		return func(x batch) batch {
			x = each(len(x), func(v int) reg.VecVirtual { return t.mul(x[v], scale) })
			p := polynomial(each(len(x), func(v int) reg.VecVirtual { return t.op(VREDUCEPS, VREDUCEPD, U8(roundDown), x[v]) }))
			return each(len(x), func(v int) reg.VecVirtual {
				choose(t.single(), VSCALEFPS_Z, VSCALEFPD_Z)(x[v], p[v], t.compare(notLess, x[v], lowest), p[v])
				return p[v]
			})
		}
	}

	// Adding 2^mantissa + bias leaves n's exponent field in the low bits. The clamps make it 0 or all ones.
	mantissa := choose(t.single(), 23, 52)
	return func(x batch) batch {
		power := make(batch, len(x))
		p := polynomial(each(len(x), func(v int) reg.VecVirtual {
			y := t.min(t.load(t.constant(bias+1)), t.max(t.load(t.constant(-bias)), t.mul(x[v], scale)))
			n := t.floor(y)
			power[v] = t.op(VPSLLD, VPSLLQ, U8(mantissa), t.add(n, t.constant(math.Ldexp(1, mantissa)+bias)))
			return t.sub(y, n)
		}))
		return each(len(x), func(v int) reg.VecVirtual { return t.mul(p[v], power[v]) })
	}
}

// exp2Polynomial interpolates 2^f on [0, 1], lowest power first. The nodes are Chebyshev's, stretched
// to reach both ends, so that whole powers of two come out exact.
func exp2Polynomial(degree int) []float64 {
	nodes, differences := make([]*big.Rat, degree+1), make([]*big.Rat, degree+1)
	angle := math.Pi / float64(2*degree+2)
	for i := range nodes {
		f := math.Round((1-math.Cos(float64(2*i+1)*angle)/math.Cos(angle))/2*4096) / 4096
		nodes[i], differences[i] = new(big.Rat).SetFloat64(f), new(big.Rat).SetFloat64(math.Exp2(f))
	}
	minus := func(a, b *big.Rat) *big.Rat { return new(big.Rat).Sub(a, b) }
	for order := 1; order <= degree; order++ { // Newton's divided differences
		for i := degree; i >= order; i-- {
			differences[i].Quo(minus(differences[i], differences[i-1]), minus(nodes[i], nodes[i-order]))
		}
	}
	for order := degree - 1; order >= 0; order-- { // multiplied out
		for i := order; i < degree; i++ {
			differences[i] = minus(differences[i], new(big.Rat).Mul(nodes[order], differences[i+1]))
		}
	}
	coefficients := make([]float64, degree+1)
	for i, c := range differences {
		coefficients[i], _ = c.Float64()
	}
	return coefficients
}

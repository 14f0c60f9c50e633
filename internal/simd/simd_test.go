package simd

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/graph"
	"gputrain/kernels"
	"gputrain/matrix"
)

// rig makes unaligned operands between bands of NaN, and checks that the bands survive.
type rig[T matrix.Float] struct {
	*testing.T
	*Routines[T]
	random  *rand.Rand
	epsilon float64
	bands   [][]T
}

func (r *rig[T]) values(n int) []T {
	const band = 32
	all := slices.Repeat([]T{T(math.NaN())}, n+3*band)
	values := all[band+r.random.IntN(band):][:n]
	for i := range values {
		values[i] = T(r.random.NormFloat64())
	}
	r.bands = append(r.bands, all[:band], values[n:cap(values)][:band:band])
	return values[:n:n]
}

func (r *rig[T]) near(want float64, got T, scale float64) {
	if !(math.Abs(want-float64(got)) <= r.epsilon*scale) && T(want) != got {
		r.Fatalf("got %v, want %v", got, want)
	}
}

func onEveryTarget(t *testing.T, single func(*rig[float32]), double func(*rig[float64])) {
	for _, level := range Levels() {
		run(t, level, 0x1p-23, single)
		run(t, level, 0x1p-52, double)
	}
}

func run[T matrix.Float](t *testing.T, level Level, epsilon float64, test func(*rig[T])) {
	t.Run(fmt.Sprintf("%s %T", level, T(0)), func(t *testing.T) {
		r := &rig[T]{T: t, Routines: For[T](level), random: rand.New(rand.NewPCG(1, 2)), epsilon: epsilon}
		test(r)
		for _, band := range r.bands {
			require.False(t, slices.ContainsFunc(band, func(v T) bool { return !math.IsNaN(float64(v)) }), "a guard band was written")
		}
	})
}

func TestProducts(t *testing.T) { onEveryTarget(t, products[float32], products[float64]) }

func products[T matrix.Float](r *rig[T]) {
	const stored = 9
	elements := r.PanelSize()
	for shape := range PanelVectors * 14 * 3 {
		vectors, count, columns := 1+shape%PanelVectors, 1+shape/PanelVectors%14, []int{1, 2, 7}[shape/PanelVectors/14]
		panel, bias, values, offsets := r.values(columns*elements), r.values(elements), r.values(stored*columns), r.values(stored)
		rows, index, start, end := make([]int32, count), make([]int32, len(values)), make([]int, stored), make([]int, stored)
		for i := range rows {
			rows[i] = r.random.Int32N(stored)
		}
		for k := range index {
			index[k], start[k/columns], end[k/columns] = r.random.Int32N(int32(columns)), k/columns*columns, k/columns*columns+r.random.IntN(columns+1)
		}
		var tiles [][]T
		for _, product := range []DenseProduct[T]{r.Dense, r.Distances, r.Manhattan, r.Minima} {
			tiles = append(tiles, r.values(count*elements))
			product(&tiles[len(tiles)-1][0], &panel[0], &bias[0], vectors, &values[0], &offsets[0], &rows[0], count, columns)
		}
		for _, product := range []SparseProduct[T]{r.Sparse, r.Overlaps} {
			tiles = append(tiles, r.values(count*elements))
			product(&tiles[len(tiles)-1][0], &panel[0], &bias[0], vectors, &values[0], &offsets[0], &rows[0], count,
				&index[0], &start[0], &end[0])
		}
		masks := make([]uint64, count)
		r.Above(&masks[0], &tiles[0][0], vectors, &offsets[0], &rows[0], count, 0.5)
		for i, row := range rows {
			var above uint64
			for element := range vectors * r.Width {
				base := float64(bias[element]) + float64(offsets[row])
				want := slices.Repeat([]float64{base}, len(tiles))
				for k := range columns {
					place := int(row)*columns + k
					x, z := float64(values[place]), float64(panel[k*elements+element])
					want[0], want[1] = want[0]+x*z, want[1]-(x-z)*(x-z)/2
					want[2], want[3] = want[2]-math.Abs(x-z)/2, want[3]+min(x, z)
					if place < end[row] {
						z = float64(panel[int(index[place])*elements+element])
						want[4], want[5] = want[4]+x*z, want[5]+(math.Abs(x)+math.Abs(z)-math.Abs(x-z))/2
					}
				}
				for k, tile := range tiles {
					r.near(want[k], tile[i*elements+element], 50)
				}
				if tiles[0][i*elements+element] > offsets[row]/2 {
					above |= 1 << element
				}
			}
			require.Equal(r, above, masks[i])
		}
	}
}

func TestElementwise(t *testing.T) { onEveryTarget(t, elementwise[float32], elementwise[float64]) }

func elementwise[T matrix.Float](r *rig[T]) {
	for op := graph.Add; op < graph.Ops; op++ {
		for _, n := range []int{r.Width, 3 * r.Width, 200 * r.Width} {
			out, a, b := r.values(n), r.values(n), r.values(n)
			for i := range a {
				a[i] *= 10
				if op == graph.Sqrt || op == graph.Log {
					a[i] *= a[i]
				}
			}
			b[0] = a[0]
			r.Elementwise[op](&out[0], &a[0], &b[0], n)
			for i, got := range out {
				want := op.Apply(float64(a[i]), float64(b[i]))
				r.near(want, got, (3+math.Abs(float64(a[i])))*math.Abs(want))
			}
		}
	}
	extremes, n := r.values(2*r.Width), 2*r.Width
	copy(extremes, []T{0, T(math.Inf(-1)), 1e4, T(math.NaN())})
	r.Elementwise[graph.Exp](&extremes[0], &extremes[0], &extremes[0], n)
	require.Equal(r, []T{1, 0, T(math.Inf(1))}, extremes[:3])
	require.True(r, math.IsNaN(float64(extremes[3])))

	copy(extremes, []T{0, T(math.Inf(1)), 0x1p-140, -1})
	r.Elementwise[graph.Sqrt](&extremes[0], &extremes[0], &extremes[0], n)
	require.Equal(r, []T{0, T(math.Inf(1)), 0x1p-70}, extremes[:3])
	require.True(r, math.IsNaN(float64(extremes[3])))
}

func TestFinishers(t *testing.T) { onEveryTarget(t, finishers[float32], finishers[float64]) }

func finishers[T matrix.Float](r *rig[T]) {
	const count, gamma = 5, 0.3
	for kind, f := range map[kernels.Kind]Finishers[T]{
		kernels.Linear: r.Plain, kernels.RBF: r.Radial, kernels.Exponential: r.Exponential, kernels.Tanimoto: r.Tanimoto,
	} {
		r.random = rand.New(rand.NewPCG(1, 2)) // The map's order must not decide the values.
		kernel := kernels.Kernel{Kind: kind, Gamma: gamma}
		program, err := kernel.Program()
		require.NoError(r, err)
		interpreter := NewInterpreter(r.Routines, program, len(program.Inputs)-len(kernel.Parameters()))
		interpreter.Bind(kernel.Parameters()...)
		for vectors := 1; vectors <= PanelVectors && f.Sum != nil; vectors++ {
			stride := vectors * r.Width
			tile, weights, out, partial := r.values(count*r.PanelSize()), r.values(stride), r.values(count*stride), r.values(count*r.Width)
			clear(partial)
			rowNorms, pointNorms := r.values(count), r.values(stride)
			for i := range rowNorms {
				rowNorms[i] += 20
			}
			sums := slices.Repeat([]float64{1}, count)
			f.Store(&tile[0], vectors, count, &rowNorms[0], &pointNorms[0], interpreter.Uniforms(), &out[0], stride)
			f.Sum(&tile[0], vectors, count, &rowNorms[0], &pointNorms[0], interpreter.Uniforms(), &weights[0], &partial[0])
			r.Total(&sums[0], &partial[0], count)
			require.Equal(r, make([]T, len(partial)), partial)
			for i, got := range sums {
				sum := 1.0
				for element, weight := range weights {
					want := float64(tile[i*r.PanelSize()+element])
					switch kind {
					case kernels.RBF:
						want = math.Exp(2 * gamma * want)
					case kernels.Exponential:
						want = math.Exp(-gamma * math.Sqrt(2*math.Abs(want)))
					case kernels.Tanimoto:
						want /= float64(rowNorms[i]) + float64(pointNorms[element]) - want
					}
					r.near(want, out[i*stride+element], 4*math.Abs(want))
					sum += float64(weight) * want
				}
				r.near(sum, T(got), 200)
			}
		}
	}
}

func TestSumsAndTranspose(t *testing.T) { onEveryTarget(t, sums[float32], sums[float64]) }

func sums[T matrix.Float](r *rig[T]) {
	n := 3 * r.Width
	var rows [][]T
	var from, to []*T
	for range max(r.Width, CombinedRows) {
		rows = append(rows, r.values(n))
		from, to = append(from, &rows[len(rows)-1][0]), append(to, &r.values(n)[0])
	}
	weights, out := (*[CombinedRows]T)(r.values(CombinedRows)), make([]float64, n)
	r.Widen(&out[0], from[0], n)
	r.Combine(&out[0], (*[CombinedRows]*T)(from), weights, n)
	for i, got := range out {
		want := float64(rows[0][i])
		for j, weight := range weights {
			want += float64(weight) * float64(rows[j][i])
		}
		r.near(want, T(got), 20)
	}
	x, dots := r.values(n), r.values(CombinedRows*r.Width)
	before := slices.Clone(dots)
	r.Dots(&dots[0], (*[CombinedRows]*T)(from), &x[0], n)
	for j := range CombinedRows {
		var want, got float64
		for i := range n {
			want += float64(rows[j][i]) * float64(x[i])
		}
		for k := j * r.Width; k < (j+1)*r.Width; k++ {
			got += float64(dots[k]) - float64(before[k])
		}
		r.near(want, T(got), 100)
	}
	r.Transpose(&to[0], &from[0], 3, 2*r.Width)
	for k := range r.Width * r.Width {
		i, j := k/r.Width, k%r.Width
		require.Equal(r, rows[j][2*r.Width+i], *at(to[i], 3+j))
	}
}

func TestPairSearches(t *testing.T) { onEveryTarget(t, pairs[float32], pairs[float64]) }

func pairs[T matrix.Float](r *rig[T]) {
	for trial := range 200 {
		n := 2 * r.Width * (1 + trial%5)
		gradient, shifts, rowI, rowJ, diagonal := r.values(n), r.values(n), r.values(n), r.values(n), r.values(n)
		for j := range shifts {
			diagonal[j] += 12
			if trial < 5 || r.random.IntN(3) > 0 {
				shifts[j] = T(math.Inf(-1))
			}
		}
		expected := slices.Clone(gradient)
		wantTop, wantPlace := step(&expected[0], &shifts[0], &rowI[0], &rowJ[0], 0.5, n)
		top, place := r.Step(&gradient[0], &shifts[0], &rowI[0], &rowJ[0], 0.5, n)
		require.Equal(r, wantPlace, place)
		r.near(float64(wantTop), top, 10)
		require.InDeltaSlice(r, expected, gradient, 10*r.epsilon)

		wantGap, wantPlace := partner(&gradient[0], &shifts[0], &rowI[0], &diagonal[0], 1, 2, n)
		gap, place := r.Partner(&gradient[0], &shifts[0], &rowI[0], &diagonal[0], 1, 2, n)
		require.Equal(r, wantGap, gap)
		if place != wantPlace { // Its quotients are rough.
			gain := func(j int) T {
				return (1 + shifts[j] - gradient[j]) * (1 + shifts[j] - gradient[j]) / (2 + diagonal[j] - 2*rowI[j])
			}
			require.InEpsilon(r, gain(wantPlace), gain(place), 1e-3)
		}
	}
}

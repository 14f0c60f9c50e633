package duplicates

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gputrain/internal/parallel"
	"gputrain/internal/proptest"
	"gputrain/matrix"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestFirstCopies(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		count, columns := rapid.SampledFrom([]int{1, 2, 50, 50, 50, 50, 50, 9000}).Draw(t, "rows"), rapid.IntRange(0, 4).Draw(t, "columns")
		values, targets, sparse := []float32{}, []float64{}, matrix.CSR{Start: []int{0}}
		var want []int32
		seen := map[[5]int]int32{}
		for row := range int32(count) {
			key := [5]int{4: random.IntN(2)}
			for column := range columns {
				key[column] = random.IntN(3)
				if values = append(values, float32(key[column])); key[column] != 0 {
					sparse.Index, sparse.Values = append(sparse.Index, int32(column)), append(sparse.Values, float64(key[column]))
				}
			}
			if _, found := seen[key]; !found {
				seen[key] = row
			}
			want, targets, sparse.Start = append(want, seen[key]), append(targets, float64(key[4])), append(sparse.Start, len(sparse.Index))
		}
		for _, m := range []*matrix.Matrix{must(matrix.FromValues(count, columns, values)), must(matrix.NewSparse(columns, sparse))} {
			require.Equal(t, want, must(FirstCopies(t.Context(), parallel.NewPool(3), m, targets)))
		}
	})
}

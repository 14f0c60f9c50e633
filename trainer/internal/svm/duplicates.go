package svm

import (
	"context"
	"math"
	"math/bits"
	"math/rand/v2"

	"gputrain/internal/branchless"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// valuesPerTask is about how many values a thread takes at a time in a pass over the data.
const valuesPerTask = 1 << 15

func rowsPerTask(m *matrix.Matrix) int {
	return max(1, valuesPerTask/(4+m.Stored()/max(1, m.Rows())))
}

// firstCopies returns, for each row, the first row with the same features and the same target.
// Hashes only propose candidates: a collision, which the random seed keeps rare, costs one merger.
func firstCopies(ctx context.Context, pool *parallel.Pool, m *matrix.Matrix, targets []float64) ([]int32, error) {
	hashes, seed := make([]uint64, m.Rows()), rand.Uint64()
	err := pool.For(ctx, m.Rows(), rowsPerTask(m), func(from, to int) {
		var scratch []float64
		for row := from; row < to; row++ {
			columns, values := m.Row(row, &scratch)
			hash := hashEntry(seed, -1, targets[row])
			for k, value := range values[:len(columns)] {
				hash += hashEntry(seed, columns[k], value)
			}
			hashes[row] = fold(hash, golden)
		}
	})
	if err != nil {
		return nil, err
	}

	// Each thread keeps the rows of its own share of the hashes, so that none takes a lock.
	first := make([]int32, m.Rows())
	shares := min(pool.Threads(), 1+m.Rows()/8192)
	err = pool.For(ctx, shares, 1, func(share, _ int) {
		rows := rowsInShare(hashes, share, shares)
		table := make([]int32, 1<<bits.Len(uint(len(rows)*3/2))) // row + 1, or 0; at most two thirds full
		mask := uint64(len(table) - 1)
		for _, row := range rows {
			slot := hashes[row] & mask
			for table[slot] != 0 && hashes[table[slot]-1] != hashes[row] {
				slot = (slot + 1) & mask
			}
			if table[slot] == 0 {
				table[slot] = row + 1
			}
			first[row] = table[slot] - 1
		}
	})
	if err != nil {
		return nil, err
	}

	// In a pass of their own, the comparisons wait for memory together.
	return first, pool.For(ctx, m.Rows(), rowsPerTask(m), func(from, to int) {
		for row := from; row < to; row++ {
			if other := int(first[row]); other != row && (targets[row] != targets[other] || !m.EqualRows(row, other)) {
				first[row] = int32(row)
			}
		}
	})
}

func rowsInShare(hashes []uint64, share, shares int) []int32 {
	rows, count := make([]int32, len(hashes)/shares+len(hashes)/16+1), 0
	for row, hash := range hashes {
		if count == len(rows) {
			rows = append(rows, rows...)
		}
		rows[count] = int32(row) // Written always and kept sometimes, so that there is no branch to mispredict.
		owner := (hash >> 32) * uint64(shares) >> 32
		count += branchless.Count(owner == uint64(share))
	}
	return rows[:count]
}

const golden = 0x9e3779b97f4a7c15 // 2⁶⁴ over the golden ratio: a multiplier with well-mixed bits

func hashEntry(seed uint64, column int32, value float64) uint64 {
	return fold(math.Float64bits(value)^seed, uint64(column)*golden+seed)
}

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

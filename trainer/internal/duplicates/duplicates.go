// Package duplicates finds the rows that are copies of others.
package duplicates

import (
	"context"
	"hash/maphash"
	"math"
	"math/bits"

	"gputrain/internal/branchless"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// valuesPerTask is about how many values a thread takes at a time in a pass over the data.
const valuesPerTask = 1 << 15

func rowsPerTask(m *matrix.Matrix) int {
	return max(1, valuesPerTask/(4+m.Stored()/max(1, m.Rows())))
}

// FirstCopies returns, for each row, the first row with the same features and the same target.
// Hashes only propose candidates: a collision, which the random seed keeps rare, costs one merger.
func FirstCopies(ctx context.Context, pool *parallel.Pool, m *matrix.Matrix, targets []float64) ([]int32, error) {
	hashes, seed := make([]uint64, m.Rows()), maphash.MakeSeed()
	err := pool.For(ctx, m.Rows(), rowsPerTask(m), func(from, to int) {
		for row := from; row < to; row++ {
			// The factor keeps a target's hash from cancelling that of a single feature.
			hashes[row] = m.HashRow(seed, row) + 3*maphash.Comparable(seed, math.Float64bits(targets[row]))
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
		clear(table)                                             // A fresh page that is read before it is written costs two faults, and the second stops all threads.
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

package cpu

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/internal/memory"
	"gputrain/internal/parallel"
)

func TestRearrangedLinesKeepTheirValuesWithinTheLimit(t *testing.T) {
	const limit, longest = 20_000, 200
	random, pool := rand.New(rand.NewPCG(1, 2)), parallel.NewPool(3)
	store := newLineStore[float64](limit, longest)
	store.rearrange(pool, nil, nil, longest)

	var want [][]float64 // by line
	wasShortOfRoom := false
	for range 200 {
		for count := store.capacity(store.length); len(want) < count; {
			store.reserve(len(want) + 1)
			line := store.at(len(want))
			for i := range line {
				line[i] = random.Float64()
			}
			want = append(want, append([]float64(nil), line...))
		}

		var lines []int32
		for line := range int32(len(want)) {
			if random.IntN(4) > 0 {
				lines = append(lines, line)
			}
		}
		places := make([]int32, 20+random.IntN(longest-20))
		for i := range places {
			places[i] = int32(random.IntN(store.length))
		}
		kept := store.rearrange(pool, lines, places, len(places))

		require.NotEmpty(t, kept)
		require.Equal(t, lines[:len(kept)], kept)
		require.LessOrEqual(t, (len(store.shelves)+len(store.spare))*store.shelfLength, limit)
		wasShortOfRoom = wasShortOfRoom || len(kept) < len(lines)
		want = pick(nil, want, kept)
		for line := range want {
			want[line] = pick(nil, want[line], places)
			require.Equal(t, want[line], store.at(line))
		}
	}
	require.True(t, wasShortOfRoom)
}

func TestASmallStoreTakesLittleMoreThanItsLimit(t *testing.T) {
	const limitBytes, rows = 16 << 20, 10_000
	store := newLineStore[float32](limitBytes/4, rows)
	store.rearrange(parallel.NewPool(1), nil, nil, rows)
	before := memory.Metric("/gc/heap/allocs:bytes")
	store.reserve(store.capacity(rows))
	require.Less(t, memory.Metric("/gc/heap/allocs:bytes")-before, int64(limitBytes*3/2))
}

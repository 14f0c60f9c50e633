package tfidf

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFullShardForgetsItsRarestTerms(t *testing.T) {
	const common = 0 // the hash of a term that every text has
	batch := []part{{splitter: splitter{text: []byte("common")}}}
	for text := uint32(1); text <= 2*MaxCounted/shards; text++ {
		batch[0].found[0] = append(batch[0].found[0], occurrence{term{common, 0, 6}, text}, occurrence{term{hash: uint64(text)}, text})
	}
	var c Counter
	c.shards[0].add(batch, 0)
	require.LessOrEqual(t, len(c.shards[0].counts), MaxCounted/shards)
	require.Equal(t, []string{"common"}, c.Vocabulary().Terms)
	require.Equal(t, []int{2 * MaxCounted / shards}, c.Vocabulary().Counts)
}

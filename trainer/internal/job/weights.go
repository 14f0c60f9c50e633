package job

import (
	"hash/maphash"
	"sync"

	"gputrain/dataset"
)

// mostKeptWeights bounds the weights that a WeightCache keeps, over all its entries.
const mostKeptWeights = 1 << 22

// WeightCache keeps the feature weights that a job has learned, by a fingerprint of the rows. All candidates
// and rounds of a search so share those of a fold. It is safe for concurrent use.
type WeightCache struct {
	Seed maphash.Seed // of the fingerprints

	lock    sync.Mutex
	entries map[uint64]func() (dataset.Weights, error)
	kept    int
}

// NewWeightCache returns an empty cache.
func NewWeightCache() *WeightCache {
	return &WeightCache{Seed: maphash.MakeSeed(), entries: map[uint64]func() (dataset.Weights, error){}}
}

// Get returns the weights of a fingerprint. It calls learn unless they are known, or being learned.
func (c *WeightCache) Get(fingerprint uint64, learn func() (dataset.Weights, error)) (dataset.Weights, error) {
	c.lock.Lock()
	entry, known := c.entries[fingerprint]
	if !known {
		entry = sync.OnceValues(learn)
		c.entries[fingerprint] = entry
	}
	c.lock.Unlock()

	weights, err := entry()
	if known {
		return weights, err
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	if err != nil || c.kept+len(weights.Values) > mostKeptWeights {
		delete(c.entries, fingerprint)
	} else {
		c.kept += len(weights.Values)
	}
	return weights, err
}

package tfidf

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"gputrain/internal/parallel"
)

const (
	// MaxTerms is the size of the largest Vocabulary.
	MaxTerms = 1 << 18
	// LeastTexts is the number of training texts that a term must occur in.
	LeastTexts = 2
	// MaxCounted is how many terms a Counter holds. Beyond that it forgets the rarest.
	MaxCounted = 1 << 23

	shards     = 64       // The terms are counted in so many parts, by their hashes, each on one thread.
	batchBytes = 2 << 20  // of text is split into terms before those are counted,
	partBytes  = 64 << 10 // in tasks of this size
)

// Counter counts the training texts that each term occurs in. Its result does not depend on the threads, or on how
// the texts are spread over the calls of Add. The zero value is ready for use.
type Counter struct {
	texts  int
	shards [shards]shard
}

type shard struct {
	counts map[uint64]count
	names  map[uint64]string // of the terms that have reached LeastTexts
}

type count struct {
	texts uint32
	last  uint32 // the number of the last of them, from 1
}

// occurrence is a term in the text of some number.
type occurrence struct {
	term
	text uint32
}

// part is a run of texts, with their terms by shard.
type part struct {
	texts []string
	first int // the number of the first text
	splitter
	found [shards][]occurrence
}

// Add counts more texts.
func (c *Counter) Add(ctx context.Context, pool *parallel.Pool, texts []string) error {
	parts := make([]part, batchBytes/partBytes)
	for len(texts) > 0 {
		batch := parts[:0]
		for len(texts) > 0 && len(batch) < len(parts) {
			taken := textsIn(partBytes, texts)
			batch = batch[:len(batch)+1]
			p := &batch[len(batch)-1]
			p.texts, p.first = texts[:taken], c.texts+1
			texts, c.texts = texts[taken:], c.texts+taken
		}
		if err := pool.For(ctx, len(batch), 1, func(k, _ int) { batch[k].findTerms() }); err != nil {
			return err
		}
		if err := pool.For(ctx, shards, 1, func(k, _ int) { c.shards[k].add(batch, k) }); err != nil {
			return err
		}
	}
	return nil
}

// textsIn returns how many of the first texts it takes to fill so many bytes.
func textsIn(bytes int, texts []string) int {
	for i, text := range texts {
		bytes -= len(text) + 1
		if bytes <= 0 {
			return i + 1
		}
	}
	return len(texts)
}

func (p *part) findTerms() {
	p.text = p.text[:0]
	for k := range p.found {
		p.found[k] = p.found[k][:0]
	}
	for i, text := range p.texts {
		p.split(text)
		for _, t := range p.terms {
			k := t.hash % shards
			p.found[k] = append(p.found[k], occurrence{t, uint32(p.first + i)})
		}
	}
}

// add counts the terms that a batch has for the shard of some number.
func (s *shard) add(batch []part, number int) {
	if s.counts == nil {
		s.counts, s.names = map[uint64]count{}, map[uint64]string{}
	}
	for k := range batch {
		for _, found := range batch[k].found[number] {
			known := s.counts[found.hash]
			if known.last == found.text {
				continue
			}
			s.counts[found.hash] = count{known.texts + 1, found.text}
			if known.texts+1 == LeastTexts {
				s.names[found.hash] = string(batch[k].text[found.from:found.to])
			}
			if len(s.counts) > MaxCounted/shards {
				s.forgetRarest()
			}
		}
	}
}

// forgetRarest drops at least half of the terms.
func (s *shard) forgetRarest() {
	for rare := uint32(1); len(s.counts) > MaxCounted/shards/2; rare *= 2 {
		maps.DeleteFunc(s.counts, func(_ uint64, known count) bool { return known.texts <= rare })
	}
	maps.DeleteFunc(s.names, func(hash uint64, _ string) bool { return s.counts[hash].texts == 0 })
}

// Vocabulary returns the MaxTerms terms that occur in the most texts, or all that occur in LeastTexts.
func (c *Counter) Vocabulary() *Vocabulary {
	type candidate struct {
		name  string
		texts int
	}
	var candidates []candidate
	for _, s := range c.shards {
		for hash, name := range s.names {
			candidates = append(candidates, candidate{name, int(s.counts[hash].texts)})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		if a.texts != b.texts {
			return cmp.Compare(b.texts, a.texts)
		}
		return strings.Compare(a.name, b.name)
	})
	v := &Vocabulary{Texts: c.texts}
	for _, kept := range candidates[:min(len(candidates), MaxTerms)] {
		v.Terms, v.Counts = append(v.Terms, kept.name), append(v.Counts, kept.texts)
	}
	return v
}

package tfidf_test

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gputrain/dataset/internal/tfidf"
	"gputrain/internal/parallel"
	"gputrain/internal/proptest"
)

func vocabularyOf(t testing.TB, threads int, chunks ...[]string) *tfidf.Vocabulary {
	var counter tfidf.Counter
	for _, texts := range chunks {
		require.NoError(t, counter.Add(t.Context(), parallel.NewPool(threads), texts))
	}
	return counter.Vocabulary()
}

func encode(t testing.TB, v *tfidf.Vocabulary, text string) map[string]float64 {
	encoder, err := tfidf.NewEncoder(v)
	require.NoError(t, err)
	columns, values := encoder.Encode(text, &tfidf.Buffer{})
	require.True(t, slices.IsSorted(columns))
	row := map[string]float64{}
	for k, column := range columns {
		row[v.Terms[column]] = values[k]
	}
	return row
}

var plainWord = regexp.MustCompile(`[\pL\pN]+`)

// plainTerms counts the words and pairs of a text in the plainest way.
func plainTerms(text string) map[string]float64 {
	counts, words := map[string]float64{}, plainWord.FindAllString(strings.ToLower(text), -1)
	for k, word := range words {
		counts[word]++
		if k > 0 {
			counts[words[k-1]+" "+word]++
		}
	}
	return counts
}

func TestRowsFollowTheFormula(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("aAbéÉ7  ,'\n")), 0, 30, -1)
	proptest.Check(t, func(r *rapid.T) {
		training, other := rapid.SliceOfN(text, 1, 20).Draw(r, "training"), text.Draw(r, "other")
		cut := rapid.IntRange(0, len(training)).Draw(r, "cut")
		v := vocabularyOf(t, 3, training[:cut], training[cut:])

		texts := map[string]float64{}
		for _, text := range training {
			for term := range plainTerms(text) {
				texts[term]++
			}
		}
		want, length := map[string]float64{}, 0.0
		for term, count := range plainTerms(other) {
			if texts[term] >= 2 {
				want[term] = (1 + math.Log(count)) * (1 + math.Log(float64(1+len(training))/(1+texts[term])))
				length = math.Hypot(length, want[term])
			}
		}
		for term := range want {
			want[term] /= length
		}
		require.InDeltaMapValues(r, want, encode(t, v, other), 1e-12)
	})
}

func TestWhatAWordIs(t *testing.T) {
	for text, want := range map[string][]string{
		"Don’t":         {"don", "don t", "t"},
		"CAFE\u0301 ﬁn": {"café", "café fin", "fin"},
		"好吃ok":          {"ok", "吃", "吃 ok", "好", "好 吃"},
		"नमस्ते!":       {"नमस्ते"},
		"a " + strings.Repeat("x", tfidf.MaxWordBytes+1) + " b": {"a", "b"},
	} {
		require.Equal(t, want, vocabularyOf(t, 1, []string{text, text}).Terms)
	}
}

func TestTheCommonestTermsAreKept(t *testing.T) {
	var rare strings.Builder
	for k := range tfidf.MaxTerms/2 + 100 {
		fmt.Fprint(&rare, k, " ")
	}
	v := vocabularyOf(t, 2, []string{rare.String(), "zebra", rare.String(), "zebra", "zebra"})
	require.Len(t, v.Terms, tfidf.MaxTerms)
	require.Equal(t, []string{"zebra", "0"}, v.Terms[:2])
	require.Equal(t, []int{3, 2}, v.Counts[:2])
}

func TestAFaultyVocabularyIsRefused(t *testing.T) {
	for _, v := range []*tfidf.Vocabulary{nil, {Texts: 2, Terms: []string{"a"}}, {Texts: 2, Terms: []string{"a"}, Counts: []int{-1}}} {
		_, err := tfidf.NewEncoder(v)
		require.Error(t, err)
	}
}

func BenchmarkCountAndEncode(b *testing.B) {
	texts, bytes := make([]string, 2000), 0
	for i := range texts {
		var text strings.Builder
		for k := range 200 {
			fmt.Fprintf(&text, "w%d ", (i*7919+k*k*31)%(1+k*50))
		}
		texts[i], bytes = text.String(), bytes+text.Len()
	}
	b.SetBytes(int64(bytes))
	for b.Loop() {
		encoder, err := tfidf.NewEncoder(vocabularyOf(b, 1, texts))
		require.NoError(b, err)
		var buffer tfidf.Buffer
		for _, text := range texts {
			encoder.Encode(text, &buffer)
		}
	}
}

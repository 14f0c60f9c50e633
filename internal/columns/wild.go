package columns

import (
	"cmp"
	"math"
	"slices"
)

// The rule for wild values. The figures are chosen so that the largest of some thousand log-normal values
// (σ = 2) is rarely wild, and 999 among ages always is.
const (
	wildShare = 50 // at most one value in so many is wild,
	fewWild   = 3  // or so many of a small sample,
	leastTame = 10 // with so many values for each
	codeShare = 10 // One in so many may be a code such as -999, besides.

	leastGap, mostGap = 2, 30 // in ranges of the tame values: for a light tail, and for a heavy one
	lightTail         = 20    // the squared range, in variances, that adds one range to the gap
	smallSample       = 100   // values whose range says so little that the gap is doubled
)

// mostWild returns how many of so many values can be wild.
func mostWild(count int) int { return max(count/wildShare, min(fewWild, count/leastTame)) }

// isCode reports whether a value is three nines or more, which often stand for a missing value.
func isCode(value float64) bool {
	return slices.Contains([]float64{999, 9999, 99999, 999999, 9999999, 99999999, 999999999}, math.Abs(value))
}

// MayBeWild reports whether an extreme is far enough from the mean for a Histogram to find wild values.
func (m Moments) MayBeWild() bool {
	if mostWild(m.Count) == 0 {
		return false
	}
	// A share p of the values, far from the rest, lies about 1/√p deviations from the mean.
	mean, deviation := m.Summary()
	far := 0.8 * math.Sqrt(float64(m.Count)/float64(mostWild(m.Count)))
	return max(m.High-mean, mean-m.Low) > far*deviation || !finite(m.squares) || isCode(m.Low) || isCode(m.High)
}

// Constant reports whether the values differ by no more than rounding, in float64 or in float32.
func (m Moments) Constant() bool {
	span, size := m.High-m.Low, max(-m.Low, m.High)
	// Large numbers that are close together, such as times, can be exact in float32 by chance.
	singleRounding := span <= min(0x1p-22*size, 1e-3) && (isSingle(m.Low) || isSingle(m.High))
	return span <= 0x1p-48*size || singleRounding
}

// Histogram sums up values by their distance from a pivot, in bins that double in width. That is fine
// enough to show a gap before wild values, in memory that does not grow with the rows. The zero value
// is ready for use.
type Histogram struct {
	pivot   float64
	waiting []cell // the first values, until there are enough to choose the pivot
	bins    []bin
	hints   [128]uint8 // where a bin was last found, by some bits of its key
}

type bin struct {
	key    uint16 // the sign and the exponent of the distance
	values Moments
	labels labelSummary
}

type cell struct {
	value float64
	label Label
}

// Add counts a value, and the label of its row.
func (h *Histogram) Add(value float64, label Label) {
	if h.bins != nil {
		b := h.binOf(value)
		b.values.Add(value)
		b.labels.add(label)
		return
	}
	h.waiting = append(h.waiting, cell{value, label})
	if len(h.waiting) == 3*fewWild {
		h.choosePivot()
	}
}

// Blank returns a Histogram with the same pivot and no values.
func (h *Histogram) Blank() *Histogram {
	if len(h.waiting) > 0 {
		h.choosePivot()
	}
	return &Histogram{pivot: h.pivot, bins: []bin{}}
}

// Merge counts the values of other too. Both must come from Blank, with one pivot.
func (h *Histogram) Merge(other *Histogram) {
	for i := range other.bins {
		b := h.binOf(other.bins[i].values.Low)
		b.values.Merge(other.bins[i].values)
		b.labels.merge(&other.bins[i].labels)
	}
}

func (h *Histogram) choosePivot() {
	slices.SortFunc(h.waiting, func(a, b cell) int { return cmp.Compare(a.value, b.value) })
	h.pivot, h.bins = h.waiting[len(h.waiting)/2].value, []bin{}
	if isCode(h.pivot) { // Seen from there, the real values and another code could share a bin.
		h.pivot = 0
	}
	for _, c := range h.waiting {
		h.Add(c.value, c.label)
	}
	h.waiting = nil
}

func (h *Histogram) binOf(value float64) *bin {
	key := uint16(math.Float64bits(value-h.pivot) >> 52)
	hint := &h.hints[key&63|key>>11<<6]
	if int(*hint) < len(h.bins) && h.bins[*hint].key == key {
		return &h.bins[*hint]
	}
	place := slices.IndexFunc(h.bins, func(b bin) bool { return b.key == key })
	if place < 0 {
		place, h.bins = len(h.bins), append(h.bins, bin{key: key})
	}
	*hint = uint8(place)
	return &h.bins[place]
}

// Split is some values, divided into the tame and the wild.
type Split struct {
	Tame      Moments
	Low, High Moments // the wild values on either side
	Gap       float64 // A value is wild if it is further than this from all tame ones.
	// Explained says that the targets of the wild values' rows are far out too, so that the values are real.
	Explained bool
	// Shifted says that those targets differ from the others on average, by more than chance.
	Shifted bool
	// MarkedShare is the share of a class that has wild values, if that cannot be chance, and otherwise 0.
	MarkedShare float64
}

// Wild returns the moments of the wild values.
func (s Split) Wild() Moments {
	s.Low.Merge(s.High)
	return s.Low
}

// Varied reports whether the wild values are more than one code on either side.
func (s Split) Varied() bool { return !s.Low.Constant() || !s.High.Constant() }

// Split finds the wild values among those that were added and so many zeros. Values are wild if they are
// few, and a gap parts them from the others that is wide for those others' range and tail. Zeros that are
// the majority are tame, and the wild values must be few among the rest.
func (h *Histogram) Split(zeros int) (split Split, found bool) {
	bins := slices.Clone(h.bins)
	var all Moments
	for _, b := range bins {
		all.Merge(b.values)
	}
	mostlyZero := zeros > all.Count
	if !mostlyZero && zeros > 0 {
		all.Merge(Repeated(0, zeros))
		bins = append(bins, bin{values: Repeated(0, zeros)})
	}
	if !all.MayBeWild() {
		return split, false
	}
	slices.SortFunc(bins, func(a, b bin) int { return cmp.Compare(a.values.Low, b.values.Low) })

	// The tame bins grow from the median's, by the nearer neighbour, until a gap stops them.
	from := 0
	for below := bins[0].values.Count; 2*below < all.Count; below += bins[from].values.Count {
		from++
	}
	to, tame, labels := from+1, bins[from].values, bins[from].labels
	needed := all.Count - mostWild(all.Count)
	for _, end := range []Moments{bins[0].values, bins[len(bins)-1].values} {
		if end.Low == end.High && isCode(end.Low) && end.Count <= all.Count/codeShare {
			needed -= end.Count
		}
	}
	if mostlyZero {
		tame.Merge(Repeated(0, zeros))
		needed += zeros
	}
	for from > 0 || to < len(bins) {
		next, distance := to, math.Inf(1)
		if to < len(bins) {
			distance = bins[to].values.Low - tame.High
		}
		if from > 0 && tame.Low-bins[from-1].values.High <= distance {
			next, distance = from-1, tame.Low-bins[from-1].values.High
		}
		gap := gapBeyond(tame, all.Count)
		if tame.Count >= needed && !tame.Constant() && distance > gap {
			return newSplit(bin{values: tame, labels: labels}, bins[:from], bins[to:], gap), true
		}
		tame.Merge(bins[next].values)
		labels.merge(&bins[next].labels)
		from, to = min(from, next), max(to, next+1)
	}
	return split, false
}

// gapBeyond returns how far from some tame values a wild one lies, in a sample of so many.
func gapBeyond(tame Moments, count int) float64 {
	_, deviation := tame.Summary()
	span := tame.High - tame.Low
	tail := (span / deviation) * (span / deviation) / lightTail
	return span * min(max(tail, leastGap), mostGap) * (1 + smallSample/float64(count))
}

func newSplit(tame bin, low, high []bin, gap float64) Split {
	split := Split{Tame: tame.values, Gap: gap}
	for _, b := range low {
		split.Low.Merge(b.values)
	}
	for _, b := range high {
		split.High.Merge(b.values)
	}
	var wild labelSummary
	usual := tame.labels.targets
	for _, b := range slices.Concat(low, high) {
		wild.merge(&b.labels)
		target, _ := b.labels.targets.Summary()
		farOut := max(target-usual.High, usual.Low-target) > usual.High-usual.Low
		sameCode := target == b.values.Low // as in a row of 9999s
		split.Explained = split.Explained || b.labels.targets.Count > 0 && farOut && !sameCode
	}
	split.Shifted, split.MarkedShare = wild.shiftedFrom(&tame.labels), wild.markedShare(&tame.labels)
	return split
}

package learned

import (
	"cmp"
	"container/heap"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"gputrain/dataset"
	"gputrain/internal/columns"
	"gputrain/internal/parallel"
	"gputrain/matrix"
	"gputrain/trainer/internal/prepare"
)

const (
	// A fit takes up to mostFitRows rows. If they are long it takes fewer, to stay within fitValues values.
	leastFitRows, fitValues = 200, 1 << 18
	// One row in heldOutShare is held out, up to as many as a fit takes.
	heldOutShare = 4
	// More classes than mostOutputs are mapped to that many random outputs. The slopes take each value of a
	// fit once for each output, so long rows get fewer, to stay within slopeValues.
	leastOutputs, mostOutputs, slopeValues = 4, 16, 1 << 20
	// The slopes take a sum for each column and output at each of up to mostSlopeRows rows. Wide data gets
	// fewer rows, to stay within slopeSums.
	leastSlopeRows, slopeSums = 32, 1 << 21
	// leastRowWeight bounds a row's weight from below, as a share of the heaviest.
	leastRowWeight = 1e-12
)

// usedColumns describes the columns of a matrix that are not constant.
type usedColumns struct {
	numbers   []int32 // rising
	variances []float64
	rowLength float64 // the mean number of non-zeros
}

func describeColumns(ctx context.Context, pool *parallel.Pool, x *matrix.Matrix) (*usedColumns, error) {
	var statistics columns.Statistics
	if err := statistics.Add(ctx, pool, x); err != nil {
		return nil, err
	}
	used := &usedColumns{}
	for column, nonZeros := range statistics.Used {
		if _, deviation := nonZeros.Padded(x.Rows()).Summary(); deviation > 0 {
			used.numbers, used.variances = append(used.numbers, column), append(used.variances, deviation*deviation)
			used.rowLength += float64(nonZeros.Count) / float64(x.Rows())
		}
	}
	return used, nil
}

// examples is some rows, with all that a fit needs of them.
type examples struct {
	x       matrix.CSR
	columns int
	targets [][]float64 // by row, then by output
	weights []float64   // by row
}

func (e *examples) rows() int { return len(e.weights) }

func (e *examples) matrix() (*matrix.Matrix, error) { return matrix.NewSparse(e.columns, e.x) }

// first returns the first rows, or all if there are fewer.
func (e *examples) first(rows int) *examples {
	rows = min(rows, e.rows())
	end := e.x.Start[rows]
	x := matrix.CSR{Start: e.x.Start[:rows+1], Index: e.x.Index[:end], Values: e.x.Values[:end]}
	return &examples{x, e.columns, e.targets[:rows], e.weights[:rows]}
}

// nonZeros counts the rows that use each column.
func (e *examples) nonZeros() []float64 {
	counts := make([]float64, e.columns)
	for _, column := range e.x.Index {
		counts[column]++
	}
	return counts
}

// sample is the rows that weights are learned from, in random order, with the held-out ones first. Its
// columns are those that its rows use.
type sample struct {
	examples
	regression           bool
	heldOutRows, fitRows int
	places               []int     // by column: its place among the usedColumns
	variances            []float64 // by column, over all rows of the data
}

// draw draws enough rows for each usual round to fit others, if the data has so many.
func draw(data *prepare.Data, used *usedColumns, random *rand.Rand) *sample {
	fitRows := int(min(mostFitRows, max(leastFitRows, fitValues/used.rowLength)))
	rows, weights := drawRows(importances(data), (1+usualRounds)*fitRows, random)

	s := &sample{heldOutRows: min(fitRows, len(rows)/heldOutShare)}
	s.fitRows = min(fitRows, len(rows)-s.heldOutRows)
	s.weights = weights
	s.copyRows(data.X, rows, used)
	if data.Task == dataset.Regress {
		s.regression, s.targets = true, standardised(data.Targets, rows)
		return s
	}
	values := max(float64(s.fitRows)*used.rowLength, float64(leastSlopeRows*s.columns))
	outputs := int(min(mostOutputs, max(leastOutputs, slopeValues/values)))
	codes := classCodes(data.Classes.Len(), outputs, random)
	for _, row := range rows {
		s.targets = append(s.targets, codes[data.Class(row)])
	}
	return s
}

// importances returns how much each row counts: by its weight, and more if its class is rare. A fair sample
// would have too few rows of a rare class to show what sets it apart.
func importances(data *prepare.Data) []float64 {
	importances := slices.Repeat([]float64{1}, data.X.Rows())
	if data.Weights != nil {
		heaviest := floats.Max(data.Weights)
		for row, weight := range data.Weights {
			importances[row] = max(leastRowWeight, weight/heaviest)
		}
	}
	if data.Task != dataset.Classify {
		return importances
	}
	counts := make([]float64, data.Classes.Len())
	for _, class := range data.Targets {
		counts[int(class)]++
	}
	for row, class := range data.Targets {
		importances[row] /= math.Sqrt(counts[int(class)])
	}
	return importances
}

// drawRows draws up to so many rows, in random order, with weights under which they stand for all rows. It
// is priority sampling (Duffield, Lund and Thorup, 2007).
func drawRows(importances []float64, count int, random *rand.Rand) (rows []int32, weights []float64) {
	var highest priorities
	for row, importance := range importances {
		switch drawn := (priority{int32(row), importance / (1 - random.Float64())}); {
		case len(highest) <= count:
			heap.Push(&highest, drawn)
		case drawn.value > highest[0].value:
			highest[0] = drawn
			heap.Fix(&highest, 0)
		}
	}
	threshold := 0.0
	if len(highest) > count {
		threshold = heap.Pop(&highest).(priority).value
	}
	slices.SortFunc(highest, func(a, b priority) int { return cmp.Compare(a.row, b.row) })
	for _, i := range random.Perm(len(highest)) {
		row := highest[i].row
		rows, weights = append(rows, row), append(weights, max(importances[row], threshold))
	}
	floats.Scale(1/stat.Mean(weights, nil), weights)
	return rows, weights
}

type priority struct {
	row   int32
	value float64
}

// priorities is a heap with the lowest on top.
type priorities []priority

func (p priorities) Len() int           { return len(p) }
func (p priorities) Less(i, j int) bool { return p[i].value < p[j].value }
func (p priorities) Swap(i, j int)      { p[i], p[j] = p[j], p[i] }
func (p *priorities) Push(x any)        { *p = append(*p, x.(priority)) }

func (p *priorities) Pop() any {
	last := (*p)[len(*p)-1]
	*p = (*p)[:len(*p)-1]
	return last
}

// copyRows copies the non-zeros of some rows, and numbers the columns that they use.
func (s *sample) copyRows(x *matrix.Matrix, rows []int32, used *usedColumns) {
	var places columns.Table[int32] // plus 1
	places.Cover(x.Columns(), len(used.numbers))
	for place, column := range used.numbers {
		*places.At(column) = int32(place) + 1
	}
	inSample := make([]bool, len(used.numbers))
	s.x.Start = []int{0}
	var scratch []float64
	for _, row := range rows {
		columns, values := x.Row(int(row), &scratch)
		for k, value := range values {
			if place := places.Get(columns[k]) - 1; value != 0 && place >= 0 {
				s.x.Index, s.x.Values = append(s.x.Index, place), append(s.x.Values, value)
				inSample[place] = true
			}
		}
		s.x.Start = append(s.x.Start, len(s.x.Index))
	}

	columnAt := make([]int32, len(used.numbers))
	for place, present := range inSample {
		if present {
			columnAt[place] = int32(len(s.places))
			s.places, s.variances = append(s.places, place), append(s.variances, used.variances[place])
		}
	}
	for k, place := range s.x.Index {
		s.x.Index[k] = columnAt[place]
	}
	s.columns = len(s.places)
}

// standardised returns the targets of some rows, with mean 0 and variance 1.
func standardised(all []float64, rows []int32) (targets [][]float64) {
	var moments columns.Moments
	for _, row := range rows {
		moments.Add(all[row])
	}
	mean, deviation := moments.Summary()
	for _, row := range rows {
		targets = append(targets, []float64{(all[row] - mean) / cmp.Or(deviation, 1)})
	}
	return targets
}

// classCodes returns the targets of each class: its indicator, or a random vector where the classes are
// more than the outputs. Sums of squares over random outputs estimate those over the indicators.
func classCodes(classes, outputs int, random *rand.Rand) [][]float64 {
	if classes == 2 {
		return [][]float64{{-1}, {1}}
	}
	codes := make([][]float64, classes)
	for class := range codes {
		codes[class] = make([]float64, min(classes, outputs))
		if classes <= outputs {
			codes[class][class] = 1
			continue
		}
		for output := range codes[class] {
			codes[class][output] = random.NormFloat64()
		}
	}
	return codes
}

// slopeRows returns how many held-out rows the slopes are taken at.
func (s *sample) slopeRows() int {
	return min(mostSlopeRows, max(leastSlopeRows, slopeSums/(s.columns*len(s.targets[0]))))
}

// heldOut returns the rows that no round fits, under some weights of the columns.
func (s *sample) heldOut(weights []float64) *examples {
	return s.weighted(s.heldOutRows, weights, func(i int) int { return i })
}

// forRound returns the rows that a round fits. Each round takes the next ones, so that it does not confirm
// the chance patterns of the last.
func (s *sample) forRound(round int, weights []float64) *examples {
	others := s.rows() - s.heldOutRows
	return s.weighted(s.fitRows, weights, func(i int) int { return s.heldOutRows + (round*s.fitRows+i)%others })
}

// weighted returns so many rows, under weights that keep the total variance. It counts them in the unit
// that the ridge's kernel expects.
func (s *sample) weighted(count int, weights []float64, rowAt func(i int) int) *examples {
	factor := meanDistance / math.Sqrt(2*floats.Sum(s.variances))
	e := &examples{x: matrix.CSR{Start: make([]int, count+1)}, columns: s.columns}
	for i := range count {
		row := rowAt(i)
		e.x.Start[i+1] = e.x.Start[i] + s.x.Start[row+1] - s.x.Start[row]
		e.targets, e.weights = append(e.targets, s.targets[row]), append(e.weights, s.weights[row])
	}
	e.x.Index, e.x.Values = make([]int32, 0, e.x.Start[count]), make([]float64, 0, e.x.Start[count])
	for i := range count {
		columns, values := s.x.Row(rowAt(i))
		e.x.Index = append(e.x.Index, columns...)
		for k, value := range values {
			e.x.Values = append(e.x.Values, factor*weights[columns[k]]*value)
		}
	}
	return e
}

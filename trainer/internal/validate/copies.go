package validate

import (
	"context"
	"math"
	"slices"

	"gputrain/internal/buffer"
	"gputrain/matrix"
	"gputrain/trainer/internal/duplicates"
	"gputrain/trainer/internal/job"
)

const (
	// Up to fewDistinct rows that each come manyCopies times are a list of cases, which new rows repeat too.
	fewDistinct, manyCopies = 50, 10
	// Copies of a row cannot be chance if fewer than so many are to be expected.
	expectedByChance = 0.01
	// The frequencies of values come from up to sampleRows distinct rows, with up to sampleValues values.
	sampleRows, sampleValues = 2048, 1 << 17
	// Columns depend on each other. A row's rarest values count in full, and its others for half.
	independentValues = 3
)

// GroupCopies gives each row the first row with the same features, where that cannot be chance, and
// otherwise itself. It returns nil if there are no such copies. They come from joins, repeated exports and
// oversampling, and a model that trained on one would be scored on what it has already seen.
func GroupCopies(ctx context.Context, j *job.Job, x *matrix.Matrix) ([]int32, error) {
	first, err := duplicates.FirstCopies(ctx, j.Pool, x, make([]float64, x.Rows()))
	if err != nil {
		return nil, err
	}
	distinct := slices.DeleteFunc(buffer.Sequence(x.Rows()), func(row int32) bool { return first[row] != row })
	listOfCases := len(distinct) <= fewDistinct && x.Rows() >= manyCopies*len(distinct)
	if len(distinct) == x.Rows() || len(distinct) < j.FoldCount() || listOfCases {
		return nil, nil
	}

	frequencies := countValues(x, distinct)
	byChance := map[int32]bool{} // by first row
	grouped := 0
	for row, original := range first {
		if int(original) == row {
			continue
		}
		if _, known := byChance[original]; !known {
			byChance[original] = float64(x.Rows())*frequencies.chanceOf(x, original) >= expectedByChance
		}
		if byChance[original] {
			first[row] = int32(row)
		} else {
			grouped++
		}
	}
	if grouped == 0 {
		return nil, nil
	}
	j.Noticef("%d rows are copies of others, and share their folds", grouped)
	return first, nil
}

// valueCounts says how often each value occurs in each column, in a sample of the distinct rows.
type valueCounts struct {
	rows     float64
	counts   map[cell]float64
	nonZeros map[int32]float64 // by column
	allZeros float64           // the surprise of a row of zeros
}

type cell struct {
	column int32
	value  float64
}

func countValues(x *matrix.Matrix, distinct []int32) *valueCounts {
	const leastRows = 64
	size := min(len(distinct), sampleRows, max(leastRows, sampleValues*x.Rows()/max(1, x.Stored())))
	v := &valueCounts{rows: float64(size), counts: map[cell]float64{}, nonZeros: map[int32]float64{}}
	var scratch []float64
	for i := range size {
		columns, values := x.Row(int(distinct[i*len(distinct)/size]), &scratch)
		for k, value := range values {
			if value != 0 {
				v.allZeros -= v.zeroSurprise(columns[k])
				v.counts[cell{columns[k], value}]++
				v.nonZeros[columns[k]]++
				v.allZeros += v.zeroSurprise(columns[k])
			}
		}
	}
	return v
}

// surprise returns −ln of the frequency of a value that occurs so often in the sample.
func (v *valueCounts) surprise(count float64) float64 { return math.Log(v.rows / max(1, count)) }

func (v *valueCounts) zeroSurprise(column int32) float64 {
	return v.surprise(v.rows - v.nonZeros[column])
}

// chanceOf estimates how likely a new row is to equal the given one.
func (v *valueCounts) chanceOf(x *matrix.Matrix, row int32) float64 {
	var surprises []float64
	total := v.allZeros
	columns, values := x.Row(int(row), new([]float64))
	for k, value := range values {
		if value != 0 {
			surprise := v.surprise(v.counts[cell{columns[k], value}])
			surprises = append(surprises, surprise)
			total += surprise - v.zeroSurprise(columns[k])
		}
	}
	slices.Sort(surprises)
	rarest := 0.0
	for _, surprise := range surprises[max(0, len(surprises)-independentValues):] {
		rarest += surprise
	}
	return math.Exp(-rarest - (total-rarest)/2)
}

package descent

import (
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/secondorder"
)

const (
	// The solver and the CPU keep several arrays with a value for each weight. How many depends on the method.
	leastWeightBytes, mostWeightBytes = 40, 96
	// pathBytes bounds the weights of one path, unless the rows take more. Models gain from sharing their
	// passes over the rows only while those outweigh the weights.
	pathBytes = 64 << 20
	// fewWeights are not worth a pass over the rows to count exactly.
	fewWeights = 1 << 21
)

func (p *plan) Footprint() family.Footprint {
	x := p.allRows.X
	if p.allRows.Stream != nil { // Its chunks are bounded, and its columns are not known yet.
		return family.Footprint{LongestPath: 1}
	}
	outputs, rows := int64(1), int64(x.Rows())
	if classes := p.allRows.Classes.Len(); classes > 2 {
		outputs = int64(classes)
	}
	features, packed := int64(min(x.Columns(), x.Stored())), family.PackedBytes(x)
	if x.Sparse() != nil && features*outputs > fewWeights {
		features = usedColumns(x)
	}
	leastFeatures, mostPacked := features, packed
	if p.job.Degree != nil { // Its terms are held twice: as a matrix, and packed. Constant columns have none.
		polynomial := model.Polynomial{Degree: *p.job.Degree, Columns: make([]int32, min(features, model.MaxTerms))}
		leastFeatures, features = 0, int64(polynomial.Terms())
		packed, mostPacked = 0, 2*4*rows*features
	}

	// A fit packs its own rows, which for a fold it first copies. An anchor is a float32 for each score.
	each := features*outputs*mostWeightBytes + 4*rows*outputs
	if finish := secondorder.Bytes(int(outputs), int(features)); finish <= secondorder.MaxBytes {
		each += int64(finish)
	}
	return family.Footprint{
		LeastFit:    packed + leastFeatures*outputs*leastWeightBytes,
		MostFit:     mostPacked + family.MatrixBytes(x) + each,
		LongestPath: int(max(1, max(pathBytes, mostPacked)/max(1, features*outputs*mostWeightBytes))),
	}
}

// usedColumns counts the columns of a sparse matrix that have an entry. If the matrix is very wide, some
// columns share a mark, and the count is a little low.
func usedColumns(x *matrix.Matrix) (count int64) {
	const marks = 1 << 25
	seen := make([]bool, min(marks, x.Columns()))
	for _, column := range x.Sparse().Index {
		if !seen[column%marks] {
			seen[column%marks] = true
			count++
		}
	}
	return count
}

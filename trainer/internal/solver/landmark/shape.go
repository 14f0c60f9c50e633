package landmark

import (
	"cmp"
	"math"
)

// What a fit takes as a rule, counted at its last number of landmarks.
const usualSampleEpochs, usualEpochs, usualHessians = 12, 3, 2

// Shape is the size of a fit, from which its time and memory are estimated.
type Shape struct {
	Rows, Outputs int
	RowValues     float64 // the mean number that a row stores
	Landmarks     int     // 0 if their number is left to the data
}

// mostLandmarks returns the number up to which landmarks are added by default. Beyond it, the Hessians would
// take much longer than the passes over so many rows.
func mostLandmarks(rows int) int {
	if rows < 1<<16 {
		return 2048
	}
	return 4096
}

// Bytes returns the least and the most memory that a fit takes, besides the rows and their packed copy.
func (s Shape) Bytes() (least, most int64) {
	const valueBytes, rowBytes, scoreBytes, vectors = 12 + 8, 64, 32, 64
	sampled := int64(SampleRows(s.Rows, s.RowValues, s.Landmarks))
	ofSample := sampled * (int64(valueBytes*s.RowValues) + rowBytes + scoreBytes*int64(s.Outputs))
	with := func(landmarks int) int64 {
		landmarks = min(landmarks, s.Rows)
		matrices := 1 + factorCount(s.Outputs, landmarks) // the penalty and the factors
		return ofSample + 8*int64(landmarks)*int64(matrices*landmarks+vectors*s.Outputs)
	}
	// Mini-batch steps copy the matrices, and so does a fit that outgrows them.
	return with(cmp.Or(s.Landmarks, firstLandmarks)), 2 * with(cmp.Or(s.Landmarks, mostLandmarks(s.Rows)))
}

// Work estimates the multiply-adds of a fit, in float32, if a kernel value takes so many. With 0 epochs, the
// fit goes on until it converges.
func (s Shape) Work(valueWork float64, epochs int) float64 {
	landmarks := min(s.Rows, cmp.Or(s.Landmarks, mostLandmarks(s.Rows)/2))
	sampled := SampleRows(s.Rows, s.RowValues, s.Landmarks)
	rows := float64(usualSampleEpochs*sampled) + float64(cmp.Or(epochs, usualEpochs))*float64(s.Rows)
	return passWork(rows, landmarks, s.Outputs, valueWork) +
		usualHessians*hessianWork(min(sampled, leastHessianRows*landmarks), landmarks, s.Outputs)
}

// passWork returns the work of a pass over so many rows, in multiply-adds of float32.
func passWork(rows float64, landmarks, outputs int, valueWork float64) float64 {
	const hostWork = 32 // of a value in the penalty and in a factor
	m, k := float64(landmarks), float64(outputs)
	return rows*m*(valueWork+2*k) + hostWork*k*m*m
}

// hessianWork returns the work of a preconditioner that is allowed so many rows, in the same unit.
func hessianWork(rows, landmarks, outputs int) float64 {
	m, factors := float64(landmarks), float64(factorCount(outputs, landmarks))
	return m * m * (float64(rows)*math.Sqrt(factors) + factors*m/2)
}

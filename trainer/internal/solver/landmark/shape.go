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
	MatrixBytes   int64   // that of Settings
}

// LeastMatrixBytes returns the Settings.MatrixBytes that so many landmarks need.
func LeastMatrixBytes(landmarks int) int64 { return matrixBytes(landmarks, 1) }

// matrixBytes returns the most that the penalty's matrix and so many factors take. Mini-batch steps copy them, and
// so does a fit that outgrows them.
func matrixBytes(landmarks, factors int) int64 {
	const copies, valueBytes = 2, 8
	return copies * valueBytes * int64(1+factors) * int64(landmarks) * int64(landmarks)
}

// factorCount returns how many factors a preconditioner has: one for each output if those fit, and otherwise one.
func (s Shape) factorCount(landmarks int) int {
	const factorBytes = 256 << 20
	if 8*s.Outputs*landmarks*landmarks > factorBytes || s.MatrixBytes > 0 && matrixBytes(landmarks, s.Outputs) > s.MatrixBytes {
		return 1
	}
	return s.Outputs
}

// MostLandmarks returns the number up to which landmarks are added by default. Beyond it, the Hessians would
// take much longer than the passes over the rows, or the matrices would not fit.
func (s Shape) MostLandmarks() int {
	most := 4096
	if s.Rows < 1<<16 {
		most = 2048
	}
	for s.MatrixBytes > 0 && most > firstLandmarks && LeastMatrixBytes(most) > s.MatrixBytes {
		most -= firstLandmarks
	}
	return most
}

// Bytes returns the least and the most memory that a fit takes, besides the rows and their packed copy.
func (s Shape) Bytes() (least, most int64) {
	const valueBytes, rowBytes, scoreBytes, vectors = 12 + 8, 64, 32, 64
	sampled := int64(SampleRows(s.Rows, s.RowValues, s.Landmarks))
	ofSample := sampled * (int64(valueBytes*s.RowValues) + rowBytes + scoreBytes*int64(s.Outputs))
	with := func(landmarks int) int64 {
		landmarks = min(landmarks, s.Rows)
		return 2*(ofSample+8*vectors*int64(landmarks*s.Outputs)) + matrixBytes(landmarks, s.factorCount(landmarks))
	}
	// At the least, nothing is held twice.
	return with(cmp.Or(s.Landmarks, firstLandmarks)) / 2, with(cmp.Or(s.Landmarks, s.MostLandmarks()))
}

// Work estimates the multiply-adds of a fit, in float32, if a kernel value takes so many. With 0 epochs, the
// fit goes on until it converges.
func (s Shape) Work(valueWork float64, epochs int) float64 {
	landmarks := min(s.Rows, cmp.Or(s.Landmarks, s.MostLandmarks()/2))
	sampled := SampleRows(s.Rows, s.RowValues, s.Landmarks)
	rows := float64(usualSampleEpochs*sampled) + float64(cmp.Or(epochs, usualEpochs))*float64(s.Rows)
	return passWork(rows, landmarks, s.Outputs, valueWork) +
		usualHessians*hessianWork(min(sampled, leastHessianRows*landmarks), landmarks, s.factorCount(landmarks))
}

// passWork returns the work of a pass over so many rows, in multiply-adds of float32.
func passWork(rows float64, landmarks, outputs int, valueWork float64) float64 {
	const hostWork = 32 // of a value in the penalty and in a factor
	m, k := float64(landmarks), float64(outputs)
	return rows*m*(valueWork+2*k) + hostWork*k*m*m
}

// hessianWork returns the work of a preconditioner that is allowed so many rows, in the same unit.
func hessianWork(rows, landmarks, factorCount int) float64 {
	m, factors := float64(landmarks), float64(factorCount)
	return m * m * (float64(rows)*math.Sqrt(factors) + factors*m/2)
}

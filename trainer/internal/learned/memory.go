package learned

import (
	"hash/maphash"

	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
)

// fingerprint identifies all that weights depend on, so that a search learns them once for each fold.
func fingerprint(j *job.Job, data *prepare.Data) uint64 {
	seed := j.FeatureWeights.Seed
	var hash maphash.Hash
	hash.SetSeed(seed)
	maphash.WriteComparable(&hash, j.Seed)
	for row := range int32(data.X.Rows()) {
		maphash.WriteComparable(&hash, data.X.HashRow(seed, int(row)))
		maphash.WriteComparable(&hash, [2]float64{data.Targets[row], data.Weight(row)})
	}
	return hash.Sum64()
}

// learningBytes bounds the memory that learning takes.
func learningBytes(data *prepare.Data) int64 {
	const (
		valueBytes  = 12  // with its index
		columnBytes = 256 // moments, weights and scaling
	)
	rows, stored := int64(data.X.Rows()), int64(data.X.Stored())
	columns := min(int64(data.X.Columns()), stored)
	fitRows := min(rows, int64(mostFitRows))
	rowLength := 1 + stored/rows
	ofFit := min(fitRows*rowLength, max(fitValues, leastFitRows*rowLength))
	outputs := min(mostOutputs, int64(max(1, data.Classes.Len())))

	// The sample, a round's copies of it, and the terms of the slopes on the host and on the device.
	values := ofFit*int64(rounds+5) + 2*min(outputs*ofFit, max(slopeValues, leastOutputs*ofFit))
	sums := min(batchSums, int64(slopeRows)*outputs*(columns+1))
	return valueBytes*values + 8*(fitRows*fitRows+2*sums+rows) + columnBytes*columns
}

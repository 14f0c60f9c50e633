package learned

import "gputrain/trainer/internal/prepare"

// learningBytes bounds the memory that learning takes.
func learningBytes(data *prepare.Data) int64 {
	const (
		valueBytes  = 12  // with its index
		columnBytes = 256 // moments, weights and scaling
		roundCopies = 4   // of fitted and held-out rows, on the host and packed
	)
	rows, stored := int64(data.X.Rows()), int64(data.X.Stored())
	columns := min(int64(data.X.Columns()), stored)
	fitRows := min(rows, mostFitRows)
	rowLength := 1 + stored/rows
	ofFit := min(fitRows*rowLength, max(fitValues, leastFitRows*rowLength))
	outputs := min(mostOutputs, int64(max(1, data.Classes.Len())))

	// The sample, a round's copies of it, and the terms of the slopes on the host and on the device.
	values := ofFit*(1+usualRounds+roundCopies) + 2*min(outputs*ofFit, max(slopeValues, leastOutputs*ofFit))
	sums := min(batchSums, mostSlopeRows*outputs*(columns+1))
	return valueBytes*values + 8*(fitRows*fitRows+2*sums+rows) + columnBytes*columns
}

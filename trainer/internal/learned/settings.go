package learned

// These were chosen by the held-out error on a dozen public tables, within a few tenths of a second.
const (
	// rounds is the number of fits. The first has equal weights.
	rounds = 5
	// mostFitRows bounds the rows of a fit, and slopeRows those at which its slopes are taken.
	mostFitRows, slopeRows = 1200, 384
	// penalty is the ridge's, for a kernel that is at most 1.
	penalty = 0.1
	// meanDistance is the root of the mean squared distance between rows, in the kernel's unit.
	meanDistance = 1
	// A new weight is its slope to the power stepSize, times the old weight to the power keep.
	stepSize, keep = 1, 0
	// commonShare is the part of the total variance that all columns share equally, so that none is lost.
	commonShare = 0.001
	// A column that priorRows rows use is weighted half by its slopes, and half as any column.
	priorRows = 1
	// standardErrors is by how many of them weights must beat equal ones on the held-out rows.
	standardErrors = 1
)

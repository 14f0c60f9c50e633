package learned

// These were chosen by an SVM's held-out error on nine data sets, within a few tenths of a second.
const (
	// leastRows is the fewest rows that weights are learned from.
	leastRows = 40
	// Each round is one fit, and the first has equal weights. After usualRounds, they go on only while each
	// is the best so far.
	usualRounds, mostRounds = 5, 8
	// mostFitRows bounds the rows of a fit, and mostSlopeRows those at which its slopes are taken.
	mostFitRows, mostSlopeRows = 1200, 384
	// penalty is the ridge's, for a kernel that is at most 1.
	penalty = 0.05
	// meanDistance is the root of the mean squared distance between rows, in the kernel's unit.
	meanDistance = 0.7
	// A new weight is slope^slopePower · weight^weightPower. The slope alone would soon drop features that
	// matter a little, which a model of all rows can still use.
	slopePower, weightPower = 0.6, 0.3
	// commonShare is the part of the total variance that all columns share equally, so that none is lost.
	commonShare = 0.01
	// A column that priorRows rows use is weighted half by its slopes, and half as any column.
	priorRows = 1
	// standardErrors is by how many of them weights must beat equal ones on the held-out rows.
	standardErrors = 0.5
)

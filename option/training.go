package option

// The fields of trainer.Options.
const (
	Task         Field = "Task"
	Solver       Field = "Solver"
	Scale        Field = "Scale"
	Kernel       Field = "Kernel"
	OwnKernel    Field = "OwnKernel"
	Gamma        Field = "Gamma"
	Degree       Field = "Degree"
	Coef0        Field = "Coef0"
	Cost         Field = "Cost"
	Nu           Field = "Nu"
	Epsilon      Field = "Epsilon"
	Tolerance    Field = "Tolerance"
	WorkingSet   Field = "WorkingSet"
	MaxSteps     Field = "MaxSteps"
	Classes      Field = "Classes"
	ClassWeights Field = "ClassWeights"
	Balanced     Field = "Balanced"
	Probability  Field = "Probability"
	Folds        Field = "Folds"
	Validation   Field = "Validation"
	Device       Field = "Device"
	Threads      Field = "Threads"
	Memory       Field = "Memory"
	TimeLimit    Field = "TimeLimit"
)

// The fields of trainer.Descent.
const (
	Landmarks Field = "Landmarks"
	Loss      Field = "Loss"
	Penalty   Field = "Penalty"
	Lambda    Field = "Lambda"
	L1Ratio   Field = "L1Ratio"
	Batch     Field = "Batch"
	Sampling  Field = "Sampling"
	Schedule  Field = "Schedule"
	Rate      Field = "Rate"
	Decay     Field = "Decay"
	Power     Field = "Power"
	Epochs    Field = "Epochs"
	Plain     Field = "Plain"
	History   Field = "History"
	Resume    Field = "Resume"

	MaxEpochs   Field = "MaxEpochs"
	Patience    Field = "Patience"
	NoIntercept Field = "NoIntercept"
	Online      Field = "Online"
)

// The other choices of a training.
const (
	Metric    Field = "Metric"    // of trainer.CrossValidate and trainer.Search
	Threshold Field = "Threshold" // of model.PredictOptions
	Values    Field = "Values"    // of trainer.Search
	Results   Field = "Results"   // of trainer.Search
	Plot      Field = "Plot"      // the file that a front end draws in
	Stream    Field = "Stream"    // the use of trainer.TrainStream
)

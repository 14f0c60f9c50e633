package cost

import "math"

const (
	storedWork  = 500       // to scan, hash and pack a value of the data
	rowWork     = 5000      // to state, review and interpret a row of a problem
	problemWork = 2_000_000 // to set a problem up
	// A pair update scans the working set, which has up to mostWorkingRows rows.
	stepWork, stepWorkPerRow, mostWorkingRows = 6000, 25, 1024

	// threadWork is the least work that another thread speeds up.
	threadWork = threadRate / 1000

	// Up to oneBlockRows, a problem computes its kernel matrix once. From dearWork a value, it computes
	// no more than the half that symmetry leaves, up to dearBlockRows.
	oneBlockRows, dearBlockRows, dearWork = 512, 4096, 130
	// Any other computes leastRevisits kernel rows for each support vector, and one more for so many steps
	// that a free one takes.
	leastRevisits, stepsPerRevisit = 2, 5
)

// SVM is the size of a fit, summed over its problems: a pair of classes each, or one for another task.
type SVM struct {
	Problems, Rows float64
	Stored         float64 // values in the data
	ValueWork      float64

	// What solving it shows:
	Vectors, Free float64 // support vectors, and those of them between their bounds
	Floor         float64 // distinct rows times distinct support vectors
	Steps         float64
	Values        float64 // of the kernel; 0 for a solver that needs none
}

// Pilot is a fit to a sample, and the time that one thread took for it.
type Pilot struct {
	SVM
	Seconds float64
}

// PilotRows returns how many rows each problem of a pilot gets: as many as a tenth of a second allows, but
// no more than a quarter of the fit's own, unless those are few.
func (s SVM) PilotRows() float64 {
	const pilotWork, least, most = threadRate / 10, 300, 4096
	affordable := math.Sqrt(pilotWork / (s.Problems * s.ValueWork))
	return min(s.rowsEach(), max(least, min(affordable, s.rowsEach()/4, most)))
}

// Rough fills in cautious counts that need no pilot. It takes every row for a free support vector.
func (s SVM) Rough() SVM {
	const stepsPerRow = 30
	s.Vectors, s.Free, s.Floor, s.Steps = s.Rows, s.Rows, s.Rows*s.rowsEach(), stepsPerRow*s.Rows
	s.Values = s.valuesFromSteps()
	return s
}

// RoughSeconds is the time of the Rough counts.
func (s SVM) RoughSeconds(threads int) float64 { return s.Rough().work(float64(threads)) / threadRate }

// Seconds estimates the time of a fit from two pilots. How their counts grow from the small to the large one
// gives the fit's own, and the large one's time gives the speed of the machine.
func (s SVM) Seconds(small, large Pilot, threads int) float64 {
	if large.Values == 0 { // The linear path passes over the rows, and is bound by memory.
		return large.Seconds * s.Rows / large.Rows / math.Sqrt(float64(threads))
	}
	s = s.grown(small.SVM, large.SVM, 2)
	useful := min(float64(threads), max(1, s.work(1)/threadWork))
	return large.Seconds * s.work(useful) / large.work(1)
}

// Extrapolate fills in a fit's counts from those of two pilots that were solved as it is. Where the large one
// computed more kernel values than its steps account for, so does the fit.
func (s SVM) Extrapolate(small, large SVM) SVM {
	// Steps jump where a pilot outgrows one block. Beyond that, they grew as powers of 1.0 to 1.8 on eight problems.
	const mostStepPower = 1.5
	s = s.grown(small, large, mostStepPower)
	s.Values *= max(1, large.Values/large.valuesFromSteps())
	return s
}

// SolvingWork returns the work of the kernel values and the steps alone, for the busiest of so many threads.
func (s SVM) SolvingWork(threads int) float64 {
	return s.Values*s.ValueWork/float64(threads) + s.Steps*s.stepWork()/min(float64(threads), s.Problems)
}

func (s SVM) grown(small, large SVM, mostStepPower float64) SVM {
	// grow carries a count from the pilots to the fit, as a power of the rows within the given bounds.
	grow := func(inSmall, inLarge, leastPower, mostPower float64) float64 {
		power := math.Log(max(1, inLarge)/max(1, inSmall)) / max(0.1, math.Log(large.Rows/small.Rows))
		power = min(max(power, leastPower), mostPower)
		return max(1, inLarge) * s.Problems / large.Problems * math.Pow(s.rowsEach()/large.rowsEach(), power)
	}
	s.Floor = grow(small.Floor, large.Floor, 0, 2)
	s.Steps = grow(small.Steps, large.Steps, 0.7, mostStepPower)
	s.Vectors = grow(small.Vectors, large.Vectors, 0, 1)
	s.Free = min(s.Vectors, grow(small.Free, large.Free, 0, 1))
	s.Values = s.valuesFromSteps()
	return s
}

func (s SVM) stepWork() float64 { return stepWork + stepWorkPerRow*min(s.rowsEach(), mostWorkingRows) }

func (s SVM) rowsEach() float64 { return s.Rows / s.Problems }

func (s SVM) valuesFromSteps() float64 {
	if s.rowsEach() <= oneBlockRows {
		return s.Rows * s.rowsEach()
	}
	values := s.Floor * (leastRevisits + s.Steps/s.Vectors*s.Free/s.Vectors/stepsPerRevisit)
	if s.rowsEach() <= dearBlockRows && s.ValueWork >= dearWork {
		return min(values, s.Rows*s.rowsEach()/2)
	}
	return values
}

// work returns the work of the busiest thread. Threads share all kernel values, but a problem's other work
// is one thread's.
func (s SVM) work(threads float64) float64 {
	ofProblems := s.Steps*s.stepWork() + s.Rows*rowWork + s.Problems*problemWork
	return (s.Values*s.ValueWork+s.Stored*storedWork)/threads + ofProblems/min(threads, s.Problems)
}

package svm

import (
	"slices"
	"unsafe"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/prepare"
)

const (
	// problemBytes is what a fit holds for each of its problems, apart from their coefficients.
	problemBytes = int64(unsafe.Sizeof(expansion{}) + unsafe.Sizeof(task{}))
	// coefficientBytes is a coefficient in an expansion, and again in the model.
	coefficientBytes = 16 + 12
	// groupedRowBytes is a row's place, and its entry in a sample.
	groupedRowBytes = 48
	// variableBytes is what a solver holds for each variable of a problem in progress.
	variableBytes = 100
	// pathBytes bounds the fits of one path, unless the rows are so many that pathRowBytes for each is more.
	pathBytes, pathRowBytes = 256 << 20, 1024

	// On the CPU, a problem of up to wholeBlockRows may be one block of kernel values. A larger one takes
	// blocks of up to roundBlockRows. Blocks are never cut below leastBlockRows.
	wholeBlockRows, roundBlockRows, leastBlockRows = 4096, 2048, 256
)

func (p *plan) Footprint() family.Footprint {
	data := p.allRows
	rows, problems := int64(data.X.Rows()), int64(problemCount(data))
	f := family.Footprint{Fitter: family.PackedBytes(data.X), Problem: p.bytesInProgress(largestProblem(data), wholeBlockRows)}

	// At the least, each problem has two support vectors. At the most, every row is one in all its problems.
	f.LeastFit = rows*groupedRowBytes + problems*(problemBytes+2*coefficientBytes)
	coefficients := rows * int64(max(1, data.Classes.Len()-1))
	fit := f.LeastFit + coefficients*coefficientBytes
	f.MostFit = fit + family.MatrixBytes(data.X)
	f.LongestPath = int(max(1, max(pathBytes, pathRowBytes*rows)/fit))
	return f
}

// largestProblem returns the most rows that one quadratic program has.
func largestProblem(data *prepare.Data) int {
	if data.Task != dataset.Classify || data.Classes.Len() <= 2 {
		return data.X.Rows()
	}
	sizes := make([]int, data.Classes.Len())
	for _, class := range data.Targets {
		sizes[int(class)]++
	}
	slices.Sort(sizes)
	return sizes[len(sizes)-1] + sizes[len(sizes)-2]
}

// bytesInProgress returns what the CPU holds while it solves a problem of so many rows, apart from a cache.
func (p *plan) bytesInProgress(rows, workingSet int) int64 {
	variables := int64(rows)
	if p.allRows.Task == dataset.Regress {
		variables *= 2
	}
	block := int64(rows)
	if rows > workingSet {
		block = int64(min(workingSet, roundBlockRows))
	}
	if p.solver.linearOnHost && p.base.kernel.Kind == kernels.Linear {
		block = 0
	}
	return variables*variableBytes + 4*block*block
}

// boundedGram is a Gram that plans for no more problems at once, and no larger blocks, than fit in memory.
type boundedGram struct {
	backend.Gram
	lanes, workingSet int
}

func (g boundedGram) Plan(problems, rows int) backend.Plan {
	plan := g.Gram.Plan(problems, rows)
	plan.Lanes, plan.WorkingSet = min(plan.Lanes, g.lanes), min(plan.WorkingSet, g.workingSet)
	return plan
}

// divideWorkBytes divides the memory of a call of Fit on the CPU between the problems in progress and their
// caches. Fewer problems at once cost less than smaller blocks, so blocks shrink only if even one does not fit.
func (r *fitter) divideWorkBytes(use family.Use) (bounds boundedGram, cacheBytes int64) {
	rows := largestProblem(r.data)
	bounds.workingSet = wholeBlockRows
	for bounds.workingSet > leastBlockRows && r.bytesInProgress(rows, bounds.workingSet) > use.WorkBytes {
		bounds.workingSet /= 2
	}
	each := r.bytesInProgress(rows, bounds.workingSet)
	useful := min(r.job.Pool.Threads(), problemCount(r.data))
	bounds.lanes = int(max(1, use.WorkBytes/2/each))

	cacheBytes = use.CacheBytes
	if cacheBytes == 0 {
		cacheBytes = cpu.DefaultCacheBytes(r.space)
	}
	return bounds, max(1, min(cacheBytes, use.WorkBytes-int64(min(useful, bounds.lanes))*each))
}

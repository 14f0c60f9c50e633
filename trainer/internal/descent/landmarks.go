package descent

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/internal/cost"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/kerneldefault"
	"gputrain/trainer/internal/partition"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/solver/landmark"
	"gputrain/trainer/internal/solver/sgd"
	"gputrain/trainer/search"
)

// maxLandmarks bounds the option Landmarks. So many take 2 GB for each of their matrices.
const maxLandmarks = 1 << 14

// checkLandmarks is Check for a kernel model.
func (s solver) checkLandmarks(j *job.Job, task dataset.Task, settings sgd.Settings) error {
	kernel := kerneldefault.Given(j)
	if err := kernel.Validate(); err != nil {
		return err
	}
	switch {
	case kernel.Kind == kernels.Precomputed:
		return option.Invalid(option.Kernel, "%s needs the features, and not a precomputed kernel: use %s", option.Solver.Is(s), option.Solver.Is("smo"))
	case j.OwnPenalty != nil || settings.Penalty.Name != "l2" && settings.Penalty.Name != "none":
		return option.Invalid(option.Penalty, "a kernel model takes %s, which is the kernel's own norm, or %s", option.Penalty.Is("l2"), option.Penalty.Is("none"))
	case j.Landmarks > maxLandmarks:
		return option.Invalid(option.Landmarks, "%s must be at most %d, not %d", option.Landmarks, maxLandmarks, j.Landmarks)
	}
	loss := settings.Loss
	described := option.Textf("%s with %s and the %s kernel", option.Solver.Is(s), option.Loss.Is(loss.Name), kernel.Kind)
	applies := s.commonOptions(j, task, settings)
	applies[option.Kernel], applies[option.OwnKernel], applies[option.Landmarks] = true, true, true
	applies[option.Gamma], applies[option.Coef0] = kernel.Kind.UsesGamma(), kernel.Kind.UsesCoef0()
	applies[option.Degree] = kernel.Kind == kernels.Polynomial
	return j.RefuseIgnored(described, applies)
}

// inheritKernel gives a job the kernel of the model that it resumes, which is on landmarks.
func inheritKernel(j *job.Job) error {
	old, landmarks := j.Resume.Kernel, j.Resume.Vectors.Rows()
	given := kernels.Kernel{
		Kind: cmp.Or(j.Kernel, old.Kind), Gamma: cmp.Or(j.Gamma, old.Gamma), Own: cmp.Or(j.LoweredKernel, old.Own),
		Coef0: job.ValueOr(j.Coef0, old.Coef0), Degree: job.ValueOr(j.Degree, old.Degree),
	}
	switch {
	case !reflect.DeepEqual(given, old):
		return option.Invalid(option.Resume, "%s cannot change the model's kernel or its parameters", option.Resume)
	case j.Landmarks != 0 && j.Landmarks < landmarks:
		return option.Invalid(option.Landmarks, "%s can add to the model's %d landmarks, but not drop any", option.Resume, landmarks)
	}
	j.Kernel, j.LoweredKernel = old.Kind, old.Own
	return nil
}

// landmarkPlan is the family.Plan of a kernel model.
type landmarkPlan struct {
	*plan
	kernel kernels.Kernel
	// typical is all rows, or a chunk of a stream.
	typical     *matrix.Matrix
	matrixBytes int64 // that of landmark.Settings
}

func newLandmarkPlan(ctx context.Context, p *plan) (_ *landmarkPlan, err error) {
	j, data := p.job, p.allRows
	typical, err := data.SomeRows(ctx, j.Seed)
	if err != nil {
		return nil, err
	}
	l := &landmarkPlan{plan: p, typical: typical.X}
	if err := l.planMemory(); err != nil {
		return nil, err
	}
	if p.settings.Penalty.Inner == nil {
		p.lambda = 0
	}
	if j.Resume != nil {
		l.kernel = j.Resume.Kernel
		return l, nil
	}
	l.kernel, err = kerneldefault.Choose(ctx, j, data.Transform, l.typical)
	return l, err
}

// planMemory bounds the landmarks' matrices by the memory at hand and by the option Memory. It refuses a number of
// landmarks that the option cannot hold.
func (p *landmarkPlan) planMemory() error {
	j, parts := p.job, int64(1)
	if p.allRows.Stream != nil { // They leave half of the option to the chunks.
		parts = 2
	}
	p.matrixBytes = 1
	room, _ := p.Footprint().Room(0) // beside the smallest fit. If even that is too large, it is refused when it is opened.
	p.matrixBytes = max(1, room)
	if j.Memory == 0 {
		return nil
	}
	p.matrixBytes = max(1, min(room, j.Memory/parts))
	shape := p.shape()
	landmarks := min(shape.Landmarks, shape.Rows)
	if need := parts * landmark.LeastMatrixBytes(landmarks); need > j.Memory {
		const megabyte = 1_000_000
		return option.Invalid(option.Memory, "%d landmarks need %d MB, which is more than %s: raise that, or train with fewer %s",
			landmarks, (need+megabyte-1)/megabyte, option.Memory, option.Landmarks)
	}
	return nil
}

// shape returns the size of a fit to all rows.
func (p *landmarkPlan) shape() landmark.Shape {
	problem := landmark.Problem{Loss: p.settings.Loss, Classes: p.allRows.Classes.Len()}
	shape := landmark.Shape{Rows: p.allRows.Training.Rows, Outputs: max(1, problem.Outputs()), Landmarks: p.job.Landmarks, MatrixBytes: p.matrixBytes}
	shape.RowValues = float64(p.typical.Stored()) / float64(p.typical.Rows())
	if m := p.job.Resume; m != nil {
		if old, err := savedIn(m); err == nil && old.Growing != nil {
			shape.Landmarks = cmp.Or(shape.Landmarks, old.Growing.Landmarks)
		}
		shape.Landmarks = max(shape.Landmarks, m.Vectors.Rows())
	}
	return shape
}

func (p *landmarkPlan) Traits() family.Traits { return family.Traits{Problems: 1} }

func (p *landmarkPlan) Footprint() family.Footprint {
	least, most := p.shape().Bytes()
	if p.allRows.Stream == nil { // A fit packs its own rows, which for a fold it first copies.
		packed := family.PackedBytes(p.typical)
		least, most = least+packed, most+packed+family.MatrixBytes(p.typical)
	}
	return family.Footprint{LeastFit: least, MostFit: most, LongestPath: 1}
}

func (p *landmarkPlan) Seconds(ctx context.Context, _ float64) (float64, error) {
	valueWork, err := cost.ValueWork(ctx, p.typical, p.kernel)
	work := p.shape().Work(valueWork, p.settings.Epochs)
	return cost.Seconds(work) / float64(p.job.Pool.Threads()), err
}

func (p *landmarkPlan) Axes() (axes []search.Axis) {
	if p.lambda > 0 {
		axes = append(axes, search.Around(search.Lambda, p.lambda, 8, -2, 0, 2))
	}
	return append(axes, kerneldefault.Axes(p.kernel, p.job.Lambda == nil)...)
}

// landmarkFitter is a family.Fitter. Each of its fits chooses its own landmarks.
type landmarkFitter struct {
	*fitter
	kernel kernels.Kernel
	shape  landmark.Shape
	device backend.LandmarkDevice
}

func (p *landmarkPlan) Open(_ context.Context, openDevice family.Device, data *prepare.Data, _ family.Use) (family.Fitter, error) {
	device, err := openDevice()
	if err != nil {
		return nil, err
	}
	able, can := device.(backend.LandmarkDevice)
	if !can {
		return nil, fmt.Errorf("%s cannot train on landmarks", device.Name())
	}
	return &landmarkFitter{&fitter{plan: p.plan, data: data}, p.kernel, p.shape(), able}, nil
}

func (f *landmarkFitter) Fit(ctx context.Context, rows []int32, path []search.Point) (fits []family.Fit, err error) {
	data, present := f.solverData(rows)
	for _, point := range path {
		fit, err := f.fitPoint(ctx, data, present, point)
		if err != nil {
			return nil, err
		}
		fits = append(fits, fit)
	}
	return fits, nil
}

func (f *landmarkFitter) fitPoint(ctx context.Context, data sgd.Data, present []float64, point search.Point) (family.Fit, error) {
	settings, err := f.settingsAt(point, data.Classes)
	if err != nil {
		return family.Fit{}, err
	}
	if data.Classes == 1 { // There is nothing to tell apart, and a linear model says so.
		return f.fitOneClass(ctx, data, present, settings.Lambda)
	}
	report := f.job.Progress.Track(1, 1)
	if report != nil {
		settings.Progress = func(done float64) { report(0, done) }
	}
	result, err := f.solveOnLandmarks(ctx, data, settings)
	if err != nil {
		return family.Fit{}, err
	}
	if report != nil && result.Unfinished == nil {
		report(0, 1)
	}
	if landmarks := result.Landmarks.Rows(); settings.Landmarks == 0 && f.endedByMemory(landmarks) {
		f.job.Noticef("the memory holds no more than %d landmarks, and more might fit the rows better", landmarks)
	}
	return f.fitOf(ctx, result, settings, present)
}

// endedByMemory reports whether so many landmarks are the most that fit, and fewer than a default could take.
func (f *landmarkFitter) endedByMemory(landmarks int) bool {
	unbounded := f.shape
	unbounded.MatrixBytes = 0
	return landmarks == f.shape.MostLandmarks() && landmarks < unbounded.MostLandmarks()
}

func (f *landmarkFitter) solveOnLandmarks(ctx context.Context, data sgd.Data, settings landmark.Settings) (*landmark.Result, error) {
	if f.data.Ask != nil {
		return partition.SolveOnLandmarks(ctx, f.device, f.job.Pool, f.data, settings)
	}
	rows := f.data.Training.Rows
	if data.Stream == nil {
		rows = data.X.Rows()
	}
	sample, err := landmark.Draw(ctx, data, rows, settings.Landmarks, settings.Seed)
	if err != nil {
		return nil, err
	}
	return landmark.Solve(ctx, f.device, f.job.Pool, data, sample, settings)
}

// settingsAt returns the solver's settings at a point, for so many classes.
func (f *landmarkFitter) settingsAt(point search.Point, classes int) (landmark.Settings, error) {
	s := f.settings
	settings := landmark.Settings{
		Problem: landmark.Problem{Kernel: f.kernel, Loss: s.Loss, Epsilon: s.Epsilon, Classes: classes},
		Lambda:  cmp.Or(point[search.Lambda], f.lambda), Landmarks: f.job.Landmarks, MatrixBytes: f.shape.MatrixBytes,
		ChooseLambda: f.lambda > 0 && f.lambdaFrom == byDefault && point[search.Lambda] == 0,
		FullBatch:    s.FullBatch, Batch: s.Batch, Sampling: s.Sampling, Seed: s.Seed,
		Epochs: s.Epochs, MaxEpochs: s.MaxEpochs, Tolerance: s.Tolerance, Deadline: s.Deadline, History: s.History,
	}
	settings.Kernel.Gamma = cmp.Or(point[search.Gamma], f.kernel.Gamma)
	m := f.job.Resume
	if m == nil {
		return settings, nil
	}
	old, err := savedIn(m)
	settings.Resume = &landmark.Model{
		Landmarks: m.Vectors, Weights: m.Weights, Bias: m.Bias,
		Epochs: old.Epochs, Growing: old.Growing != nil, Stage: old.ForResume.Stage,
	}
	if old.Loss == s.Loss.Name {
		settings.Resume.Lambda = job.ValueOr(old.Lambda, 0)
	}
	if old.Growing != nil {
		settings.Landmarks = cmp.Or(settings.Landmarks, old.Growing.Landmarks)
	}
	return settings, err
}

// fitOf turns the end of a descent into a model.
func (f *landmarkFitter) fitOf(ctx context.Context, result *landmark.Result, settings landmark.Settings, present []float64) (family.Fit, error) {
	descended := &sgd.Result{Settings: f.settings, History: result.History, Unfinished: result.Unfinished}
	descended.Models = []sgd.Model{{Weights: result.Weights, Bias: result.Bias, Objective: result.Objective}}
	descended.Epochs, descended.Settings.Lambdas = result.Epochs, []float64{result.Lambda}
	fits, err := f.fitsOf(ctx, descended, present, settings.ChooseLambda, func(m *model.Model, weights sgd.Model) error {
		m.Kernel, m.Vectors = settings.Kernel, result.Landmarks
		return linear{}.setWeights(m, weights)
	})
	if err != nil {
		return family.Fit{}, err
	}
	record, err := recode[saved](fits[0].Model.Training.Settings)
	if err != nil {
		return family.Fit{}, err
	}
	record.Degree, record.Conditioned = nil, false
	record.ForResume.Stage = result.Stage
	if result.Growing {
		record.Growing = &growth{settings.Landmarks, settings.ChooseLambda}
	}
	fits[0].Model.Training.Settings, err = recode[map[string]any](record)
	return fits[0], err
}

func (f *landmarkFitter) fitOneClass(ctx context.Context, data sgd.Data, present []float64, lambda float64) (family.Fit, error) {
	settings := f.settings
	settings.Lambdas = []float64{lambda}
	result, err := f.solve(ctx, linear{}, data, settings)
	if err != nil {
		return family.Fit{}, err
	}
	fits, err := f.fitsOf(ctx, result, present, false, linear{}.setWeights)
	if err != nil {
		return family.Fit{}, err
	}
	return fits[0], nil
}

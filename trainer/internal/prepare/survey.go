package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/internal/columns"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/job"
)

// survey is the first pass over the rows, which may come in many chunks.
type survey struct {
	job      *job.Job
	training model.Training
	tally    dataset.Tally
	fitter   *dataset.Fitter
	targets  columns.Histogram // of the labels that are numbers other than 0
	zeros    int               // the labels that are 0
	oneChunk bool

	weightless     int                // rows that are left out
	droppedClasses map[string]string  // as the data spells them, by their name in the class weights
	totals         map[string]float64 // of the row weights, by class; only for balanced classes
	firstLabels    *dataset.Labels    // of the first chunk, for LIBSVM's order of classes
}

func newSurvey(j *job.Job, oneChunk bool) *survey {
	return &survey{
		job: j, fitter: dataset.NewFitter(scalingRule(j), j.Pool.Threads()), oneChunk: oneChunk,
		droppedClasses: map[string]string{}, totals: map[string]float64{},
	}
}

// scalingRule returns the scaling that suits a job's model.
func scalingRule(j *job.Job) dataset.Rule {
	switch {
	case j.Kernel == kernels.Precomputed:
		return dataset.Rule{Scale: dataset.ScaleNone}
	case j.Resume != nil && j.Resume.Formulation == "":
		return dataset.Rule{Scale: j.Resume.Transform.Scale()}
	}
	scale := j.Scale
	if j.Resume != nil {
		scale = j.Resume.Transform.Scale()
	}
	oneClass := j.Task == dataset.OneClass
	radial := j.LoweredKernel == nil && cmp.Or(j.Kernel, kernels.RBF).Radial()
	descent := (j.Solver == "sgd" || j.Solver == "gd") && j.Kernel == "" && j.LoweredKernel == nil
	linearDescent := descent && (j.Degree == nil || *j.Degree == 1)
	return dataset.Rule{
		Scale:        scale,
		KeepUnits:    j.Gamma != 0 || j.GammaGrid,
		KeepOrigin:   j.Kernel == kernels.Tanimoto || oneClass && !radial,
		KeepOutliers: oneClass,
		ExtendTrend:  j.Kernel == kernels.Linear || linearDescent,
		Local:        radial && !descent,
	}
}

// add counts a chunk. It returns the rows that have weight, with their numbers unless that is all of them.
func (s *survey) add(ctx context.Context, chunk *dataset.Dataset) (rows *dataset.Dataset, kept []int32, err error) {
	if s.job.Kernel != kernels.Precomputed && !s.job.LIBSVMRules {
		if err := chunk.RefuseKernelMatrix(); err != nil {
			return nil, nil, err
		}
	}
	if rows, kept, err = withWeight(s.job, chunk, s.droppedClasses); err != nil {
		return nil, nil, err
	}
	s.weightless += chunk.Rows() - rows.Rows()
	s.training.Rows += rows.Rows()
	s.training.Format, s.training.Features = chunk.Format, max(s.training.Features, chunk.Features())
	if rows.Rows() == 0 {
		return rows, kept, nil
	}
	if s.job.Task != dataset.OneClass {
		s.tally.Add(rows.Labels)
		s.addTargets(rows.Labels)
		s.firstLabels = cmp.Or(s.firstLabels, rows.Labels)
	}
	if s.job.Balanced {
		s.addTotals(rows)
	}
	if s.oneChunk {
		return rows, kept, s.fitter.AddAll(ctx, rows)
	}
	return rows, kept, s.fitter.Add(ctx, rows)
}

func (s *survey) addTotals(rows *dataset.Dataset) {
	classes, err := rows.Labels.Classes()
	if err != nil || len(s.totals) > dataset.MaxClasses {
		return // There are too many classes, which finish reports.
	}
	totals := make([]float64, classes.Len())
	for row, class := range classes.Index(rows.Labels) {
		totals[class] += weightOf(rows.Weights, row)
	}
	for class, total := range totals {
		s.totals[classes.Names[class]] += total
	}
}

// withWeight returns the rows of a chunk whose own weight and whose class's weight are not 0, with their
// numbers unless that is all of them. It adds the classes that it leaves out to dropped.
func withWeight(j *job.Job, chunk *dataset.Dataset, dropped map[string]string) (*dataset.Dataset, []int32, error) {
	if err := chunk.Validate(); err != nil {
		return nil, nil, err
	}
	if chunk.Labels == nil && j.Task != dataset.OneClass {
		return nil, nil, option.Errorf("the rows have no labels: name them with %s or %s, or use %s",
			option.Label, option.LabelFile, option.Task.Is(dataset.OneClass))
	}
	weights := slices.Clone(chunk.Weights)
	for name, weight := range j.ClassWeights {
		if weight != 0 {
			continue
		}
		classes, err := chunk.Labels.Classes()
		if err != nil {
			return nil, nil, err
		}
		unwanted := classes.Find(name)
		if unwanted < 0 {
			continue
		}
		dropped[name] = classes.Names[unwanted]
		if weights == nil {
			weights = slices.Repeat([]float64{1}, chunk.Rows())
		}
		for row, class := range classes.Index(chunk.Labels) {
			if int(class) == unwanted {
				weights[row] = 0
			}
		}
	}
	if !slices.Contains(weights, 0) {
		return chunk, nil, nil
	}
	kept := slices.DeleteFunc(buffer.Sequence(chunk.Rows()), func(row int32) bool { return weights[row] == 0 })
	return chunk.Take(kept), kept, nil
}

// finish returns all that the survey settles, without rows. A resumed model keeps its own task, classes
// and transform.
func (s *survey) finish(ctx context.Context, check CheckTask, rows eachChunk) (d *Data, err error) {
	j := s.job
	for _, class := range slices.Sorted(maps.Values(s.droppedClasses)) {
		j.Noticef("class %s has weight 0 and is left out", class)
	}
	switch {
	case s.training.Rows+s.weightless == 0:
		return nil, dataset.ErrEmpty
	case s.training.Rows == 0:
		return nil, errors.New("every row has weight 0")
	case s.weightless > 0:
		j.Noticef("%d of %d rows have weight 0 and are left out", s.weightless, s.weightless+s.training.Rows)
	}

	d = &Data{Task: j.Task, Training: s.training}
	d.Training.Solver = j.Solver
	if m := j.Resume; m != nil {
		d.Task, d.Classes = m.Task, m.Classes
		if d.Transform, err = s.fitter.Extend(m.Transform); err != nil {
			return nil, err
		}
		isSVM := m.Formulation != ""
		if !isSVM && !slices.Equal(d.Transform.Scaling().Clips, m.Transform.Scaling().Clips) {
			j.Notices(d.Transform.Describe())
		}
		if err := s.measureTargets(ctx, d, rows); err != nil {
			return nil, err
		}
		if isSVM { // It goes on with the same rows, which must come out the same to the last bit.
			d.Transform = m.Transform
		}
		return d, s.weighClasses(d)
	}
	if err := s.settleTask(d, check); err != nil {
		return nil, err
	}
	if err := s.weighClasses(d); err != nil {
		return nil, err
	}
	if d.Transform, err = s.fitter.Transform(); err != nil {
		return nil, err
	}
	if err := d.CheckGammaUnits(j); err != nil && j.Gamma != 0 {
		return nil, err
	}
	if j.Kernel != kernels.Precomputed {
		j.Notices(d.Transform.Describe())
	}
	return d, s.measureTargets(ctx, d, rows)
}

// settleTask sets the task and the classes.
func (s *survey) settleTask(d *Data, check CheckTask) (err error) {
	j, reason := s.job, "as given"
	if d.Task == dataset.OneClass {
		j.Noticef("task: %s", d.Task)
		d.Classes = model.OneClassLabels()
		return nil
	}
	if d.Task == "" {
		if d.Task, reason, err = s.tally.Task(); err != nil {
			return err
		}
		if err := check(j, d.Task); err != nil {
			return option.Errorf("%v (the task is %s, since %s; %s chooses another)", err, d.Task, reason, option.Task)
		}
	}
	j.Noticef("task: %s (%s)", d.Task, reason)
	if d.Task != dataset.Classify {
		return nil
	}
	if j.Classes != nil {
		d.Classes = *j.Classes
		return nil
	}
	if d.Classes, err = s.tally.Classes(); err != nil {
		return err
	}
	if d.Classes.Len() == 1 {
		return option.Errorf("every row is of class %s, and classification needs two: %s learns from one, and in a table %s names another column",
			d.Classes.Names[0], option.Task.Is(dataset.OneClass), option.Label)
	}
	j.Notices(s.tally.Describe())
	if j.LIBSVMRules {
		d.Classes = inLIBSVMOrder(d.Classes, s.firstLabels)
	}
	return nil
}

// inLIBSVMOrder orders classes by their first rows, except that +1 always comes before −1.
func inLIBSVMOrder(classes dataset.Classes, labels *dataset.Labels) dataset.Classes {
	order := append(classes.Index(labels), buffer.Sequence(classes.Len())...)
	if slices.Equal(classes.Values, []float64{-1, 1}) {
		order = []int32{1, 0}
	}
	var ordered dataset.Classes
	seen := make([]bool, classes.Len())
	for _, class := range order {
		if !seen[class] {
			seen[class], ordered.Names = true, append(ordered.Names, classes.Names[class])
			if classes.Values != nil {
				ordered.Values = append(ordered.Values, classes.Values[class])
			}
		}
	}
	return ordered
}

// weighClasses sets the class weights.
func (s *survey) weighClasses(d *Data) error {
	j := s.job
	if !j.Balanced && len(j.ClassWeights) == 0 {
		return nil
	}
	d.ClassWeights = slices.Repeat([]float64{1}, d.Classes.Len())
	if j.Balanced {
		totals := make([]float64, d.Classes.Len())
		for _, name := range slices.Sorted(maps.Keys(s.totals)) {
			if class := d.Classes.Find(name); class >= 0 {
				totals[class] += s.totals[name]
			}
		}
		if slices.Contains(totals, 0) {
			return option.Invalid(option.Balanced, "%s needs rows of every class of the model", option.Balanced)
		}
		sum := floats.Sum(totals)
		for class, total := range totals {
			d.ClassWeights[class] = sum / (float64(len(totals)) * total)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.ClassWeights)) {
		_, dropped := s.droppedClasses[name]
		if class := d.Classes.Find(name); class >= 0 {
			d.ClassWeights[class] *= j.ClassWeights[name]
		} else if !dropped && !j.InheritedWeights {
			return option.Invalid(option.ClassWeights, "%s names %q, which is none of the classes: %s", option.ClassWeights, name, Abridged(d.Classes.Names))
		}
	}
	return nil
}

// Abridged lists the first few items, and counts the rest.
func Abridged(items []string) string {
	const shown = 12
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}

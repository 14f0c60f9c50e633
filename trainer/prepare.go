package trainer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/model"
)

// prepared is training data as a solver takes it: transformed, and without the rows of weight 0.
type prepared struct {
	task      dataset.Task
	source    *dataset.Dataset // the same rows, as they were read
	transform *dataset.Transform
	x         *matrix.Matrix
	// targets holds each row's target, or the number of its class; for one-class data, zeros.
	targets []float64
	weights []float64 // by row; nil for all ones

	classes      dataset.Classes
	classWeights []float64 // by class; nil for all ones
	deviation    float64   // of a regression's targets; 1 if they are all the same

	// kernelColumns is, under a precomputed kernel, the column of a query that goes with each row.
	kernelColumns []int32
}

// rowWeight returns how many examples a row counts for.
func (p *prepared) rowWeight(row int32) float64 {
	if p.weights == nil {
		return 1
	}
	return p.weights[row]
}

// weight returns the factor on a row's loss.
func (p *prepared) weight(row int32) float64 {
	if p.classWeights == nil {
		return p.rowWeight(row)
	}
	return p.rowWeight(row) * p.classWeights[int(p.targets[row])]
}

func prepare(ctx context.Context, data *dataset.Dataset, o *Options, s solver) (*prepared, error) {
	if err := data.Validate(); err != nil {
		return nil, err
	}
	if data.Rows() == 0 {
		return nil, dataset.ErrEmpty
	}
	if o.Notice != nil {
		o.notices(data.Describe())
	}
	if o.Resume != nil {
		return prepareResumed(ctx, data, o)
	}
	p, source := &prepared{task: o.Task}, data
	if data.Labels == nil && p.task != dataset.OneClass {
		return nil, errors.New("the rows have no labels: name them with --label or --labels, or use --task one-class")
	}
	kept, err := keptRows(data, o)
	if err != nil {
		return nil, err
	}
	if kept != nil {
		data = data.Take(kept)
	}
	p.source, p.weights = data, data.Weights
	if err := p.readLabels(data, o, s); err != nil {
		return nil, err
	}
	if o.Kernel == kernels.Precomputed {
		return p, p.takeKernel(ctx, source, kept, o)
	}

	if p.transform, err = dataset.Fit(ctx, data, o.Scale, o.Threads); err != nil {
		return nil, err
	}
	if err := p.checkGammaUnits(o); err != nil && o.Gamma != 0 {
		return nil, err
	}
	o.notices(p.transform.Describe())
	p.x, _, err = p.transform.Apply(ctx, data, o.Threads)
	return p, err
}

// checkGammaUnits refuses a given γ where the default scaling would change what it means.
func (p *prepared) checkGammaUnits(o *Options) error {
	if o.Scale != "" || !p.transform.Rescales() {
		return nil
	}
	return optionError("--gamma depends on the units of the features, which would be rescaled by default: " +
		"add --scale none to keep them, or --scale auto if gamma is meant for scaled features")
}

// keptRows returns the rows that have weight, or nil if all do.
func keptRows(data *dataset.Dataset, o *Options) ([]int32, error) {
	var dropped []string
	for _, name := range slices.Sorted(maps.Keys(o.ClassWeights)) {
		if o.ClassWeights[name] == 0 {
			classes, err := data.Labels.Classes()
			if err != nil {
				return nil, err
			}
			class, err := findClass(classes, name)
			if err != nil {
				return nil, err
			}
			dropped = append(dropped, classes.Names[class])
			o.notice("class %s has weight 0 and is left out", classes.Names[class])
		}
	}
	kept := rowsWithWeight(data, dropped)
	if kept == nil {
		return nil, nil
	}
	if len(kept) == 0 {
		return nil, errors.New("every row has weight 0")
	}
	o.notice("%d of %d rows have weight 0 and are left out", data.Rows()-len(kept), data.Rows())
	return kept, nil
}

// rowsWithWeight returns the rows that have weight and none of the dropped labels, or nil if all are such.
func rowsWithWeight(data *dataset.Dataset, dropped []string) []int32 {
	if dropped == nil && !slices.Contains(data.Weights, 0) {
		return nil
	}
	var among []int32 // each row's place among the dropped labels, or −1
	if dropped != nil {
		classes, _ := data.Labels.Classes() // The dropped labels were found among them.
		among = classes.Index(data.Labels)
		for row, class := range among {
			among[row] = int32(slices.Index(dropped, classes.Names[class]))
		}
	}
	return slices.DeleteFunc(buffer.Sequence(data.Rows()), func(row int32) bool {
		return data.Weights != nil && data.Weights[row] == 0 || among != nil && among[row] >= 0
	})
}

func findClass(classes dataset.Classes, name string) (int, error) {
	class := classes.Find(name)
	if class < 0 {
		return 0, optionError("--class-weight names %q, which is none of the classes: %s", name, abridged(classes.Names))
	}
	return class, nil
}

func abridged(items []string) string {
	const shown = 12
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}

// readLabels settles the task, and sets what depends on the labels.
func (p *prepared) readLabels(data *dataset.Dataset, o *Options, s solver) (err error) {
	if p.task == dataset.OneClass {
		o.notice("task: %s", p.task)
		p.targets, p.classes = make([]float64, data.Rows()), model.OneClassLabels()
		return nil
	}
	var tally dataset.Tally
	tally.Add(data.Labels)
	if err := p.readTally(&tally, o, s); err != nil {
		return err
	}
	if p.task == dataset.Classify {
		return p.numberClasses(data.Labels, o)
	}
	p.targets, err = data.Labels.Targets()
	return err
}

// deviationOf returns the standard deviation of the targets, or 1 if they are all the same.
func deviationOf(tally *dataset.Tally) float64 {
	if _, deviation := tally.Moments(); deviation > 0 {
		return deviation
	}
	return 1
}

// readTally settles the task, and the classes or the deviation.
func (p *prepared) readTally(tally *dataset.Tally, o *Options, s solver) (err error) {
	reason := "as given"
	if p.task == "" {
		if p.task, reason, err = tally.Task(); err != nil {
			return err
		}
		if err := s.check(o, p.task); err != nil {
			return fmt.Errorf("%w (the task is %s, since %s; --task chooses another)", err, p.task, reason)
		}
	}
	o.notice("task: %s (%s)", p.task, reason)
	if p.task != dataset.Classify {
		p.deviation = deviationOf(tally)
		return nil
	}
	if p.classes, err = tally.Classes(); err != nil {
		return err
	}
	if p.classes.Len() == 1 {
		return fmt.Errorf("every row is of class %s, and classification needs two: "+
			"--task one-class learns from one, and in a table --label names another column", p.classes.Names[0])
	}
	o.notices(tally.Describe())
	return nil
}

// numberClasses sets the targets and the class weights.
func (p *prepared) numberClasses(labels *dataset.Labels, o *Options) error {
	if o.LIBSVMRules {
		p.classes = inLIBSVMOrder(p.classes, labels)
	}
	p.targets = make([]float64, labels.Len())
	for row, class := range p.classes.Index(labels) {
		p.targets[row] = float64(class)
	}
	return p.weighClasses(o)
}

func (p *prepared) weighClasses(o *Options) error {
	if !o.Balanced && len(o.ClassWeights) == 0 {
		return nil
	}
	weights := slices.Repeat([]float64{1}, p.classes.Len())
	if o.Balanced {
		totals, sum := p.classTotals()
		for class, total := range totals {
			weights[class] = sum / (float64(len(totals)) * total)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.ClassWeights)) {
		if weight := o.ClassWeights[name]; weight > 0 {
			class, err := findClass(p.classes, name)
			if err != nil {
				return err
			}
			weights[class] *= weight
		}
	}
	p.classWeights = weights
	return nil
}

// classTotals returns the weight of each class, and of all together.
func (p *prepared) classTotals() (totals []float64, sum float64) {
	totals = make([]float64, p.classes.Len())
	for row, class := range p.targets {
		totals[int(class)] += p.weight(int32(row))
		sum += p.weight(int32(row))
	}
	return totals, sum
}

// byClass splits rows by their class, and keeps their order.
func (p *prepared) byClass(rows []int32) [][]int32 {
	groups := make([][]int32, p.classes.Len())
	for _, row := range rows {
		groups[int(p.targets[row])] = append(groups[int(p.targets[row])], row)
	}
	return groups
}

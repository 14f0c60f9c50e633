package profile

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"gputrain/backend"
	"gputrain/bench/internal/harness"
	"gputrain/dataset"
	"gputrain/gpu"
	"gputrain/internal/parallel"
	"gputrain/internal/svmflags"
	"gputrain/trainer"
)

// Variant is a training with one size changed.
type Variant struct {
	Setting      string  `json:"setting"` // such as WorkingSet=256
	TrainSeconds float64 `json:"train_seconds"`
}

// setting is a field of gpu.Tuning, and a size for it.
type setting struct {
	field string
	size  int
}

func (s setting) String() string { return fmt.Sprint(s.field, "=", s.size) }

// work is what decides which sizes matter to a training.
type work struct {
	problems, rows int // the class pairs, and the rows of all classes
	threads        int
	denseColumns   int // 0 for sparse rows
	entryCost      int // multiply-adds for a kernel value, as gpu.Tuning.CacheCost counts them
	deviceBytes    int
}

func describeWork(ctx context.Context, env *harness.Env, data *dataset.Dataset, trained *trainer.Result, device gpu.Info) (work, error) {
	const sparseCost = 4 // of a sparse multiply-add, in dense ones
	w := work{problems: len(trained.Problems), rows: data.Rows(), threads: env.Threads, deviceBytes: int(device.Memory)}
	space, err := backend.NewSpace(ctx, parallel.NewPool(env.Threads), data.X, trained.Model.Kernel)
	if err != nil {
		return w, err
	}
	if space.Dense {
		w.denseColumns, w.entryCost = space.Columns, space.Columns
	} else {
		w.entryCost = int(sparseCost * space.EntryCost())
	}
	return w, nil
}

// settings returns each size at a quarter and at four times its default, where that changes something.
func (w work) settings() (settings []setting) {
	for field, value := range reflect.ValueOf(gpu.DefaultTuning()).Fields() {
		usual := int(value.Int())
		sizes := []int{usual / 4, usual * 4}
		if field.Name == "WorkingSet" { // The default is the most that the solver takes.
			sizes = []int{usual / 4, usual / 2}
		}
		for _, size := range sizes {
			if w.effect(field.Name, size) != w.effect(field.Name, usual) {
				settings = append(settings, setting{field.Name, size})
			}
		}
	}
	return settings
}

// effect returns the size that takes effect, or for a threshold whether the work reaches it. It is nil
// where the size plays no part.
func (w work) effect(field string, size int) any {
	usual := gpu.DefaultTuning()
	lanes := min(w.problems, w.threads)
	switch {
	case field == "WorkingSet":
		return min(size, w.rows)
	case field == "Lanes":
		return min(size, lanes)
	case field == "WideColumns":
		return w.denseColumns >= size
	case field == "CacheCost":
		return w.entryCost >= size
	case field == "KeptBytes":
		return min(size, w.deviceBytes/16)
	case field == "LaneRows" && w.problems <= min(usual.Lanes, lanes),
		field == "BlockBytes" && w.problems == 1,
		field == "WideWork" && w.denseColumns < usual.WideColumns,
		field == "CacheLines" && w.entryCost < usual.CacheCost:
		return nil
	}
	return size
}

// sweep trains with each setting in turn. It begins no training after the time limit of one run.
func (p *Profile) sweep(ctx context.Context, env *harness.Env, data *dataset.Dataset, problem svmflags.Problem, settings []setting) error {
	began := time.Now()
	for _, s := range settings {
		if time.Since(began) >= env.Limit {
			env.Notef("The sweep of %s ended at the time limit, before %s.", p.Case, s)
			break
		}
		var tuning gpu.Tuning
		reflect.ValueOf(&tuning).Elem().FieldByName(s.field).SetInt(int64(s.size))
		result, _, err := trainOnGPU(ctx, env, data, problem, gpu.Options{Tuning: tuning})
		if errors.Is(err, trainer.ErrTimeLimit) {
			env.Notef("With %s, %s ended at the time limit.", s, p.Case)
			continue
		}
		if err == nil {
			err = checkObjective(result, p.Objective)
		}
		if err != nil {
			return fmt.Errorf("with %s: %w", s, err)
		}
		p.Sweep = append(p.Sweep, Variant{s.String(), result.Elapsed.Seconds()})
		env.Logf("%s: %s: %s s", p.Case, s, harness.Figure(result.Elapsed.Seconds()))
	}
	return nil
}

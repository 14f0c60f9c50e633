package trainer

import (
	"encoding/json"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/option"
)

// everyOption has a value of its own in each field that is a setting.
func everyOption() Options {
	return Options{
		Task: dataset.Regress, Solver: "gd", Scale: dataset.ScaleMinMax, Kernel: "poly", Gamma: 0.1, Degree: new(0), Coef0: new(0.0),
		Cost: 2, Nu: 0.3, Epsilon: new(0.4), Tolerance: 0.5, WorkingSet: 6, ClassWeights: map[string]float64{"a": 7}, Balanced: true,
		Probability: true, Folds: 8, Seed: math.MaxUint64, Device: "cpu", Threads: 9, Memory: 10, TimeLimit: time.Hour, LIBSVMRules: true,
		MaxSteps: 18, Classes: &dataset.Classes{Names: []string{"a", "b"}},
		Descent: Descent{
			MaxEpochs: 19, Patience: 20, Landmarks: 21, NoIntercept: true, Online: true,
			Loss: "huber", Penalty: "l1", Lambda: new(11.0), L1Ratio: new(0.12), Batch: 13, Sampling: "random", Schedule: "power",
			Rate: 14, Decay: 15, Power: 0.16, Epochs: 17, Plain: true, History: true,
		},
	}
}

func TestOptionsSurviveJSON(t *testing.T) {
	var decoded Options
	require.NoError(t, json.Unmarshal(must(json.Marshal(everyOption())), &decoded))
	require.Equal(t, everyOption(), decoded)
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Options]()) {
		require.Equal(t, field.Tag.Get("json") == "-", reflect.ValueOf(decoded).FieldByIndex(field.Index).IsZero(), field.Name)
	}
}

func TestEverySettingOfAJobIsTheOptionOfItsName(t *testing.T) {
	options := everyOption()
	settings := reflect.ValueOf(options.job().Settings)
	for _, field := range reflect.VisibleFields(settings.Type()) {
		if field.Name == "LoweredKernel" { // It is made from OwnKernel.
			continue
		}
		require.Equal(t, reflect.ValueOf(options).FieldByName(field.Name).Interface(), settings.FieldByIndex(field.Index).Interface(), field.Name)
	}
}

func TestAnOptionErrorCarriesItsField(t *testing.T) {
	for field, options := range map[option.Field]Options{
		option.Nu: {Nu: 2}, option.Kernel: {Kernel: "cubic"}, option.Batch: {Descent: Descent{Batch: 4}}, option.Device: {Device: "tpu"},
		option.Epsilon: {Epsilon: new(0.1)}, option.Gamma: {Gamma: 1}, option.ClassWeights: {ClassWeights: map[string]float64{"typo": 0}},
		option.Rate: {Solver: "sgd", Descent: Descent{Rate: 1, Schedule: "adaptive"}},
	} {
		_, err := Train(t.Context(), table(blobs(1, 40, 2)), options)
		var found *OptionError
		require.ErrorAs(t, err, &found)
		require.Equal(t, field, found.Field)
		require.NotContains(t, err.Error(), "--")
	}
}

func TestAPanicInAWorkerIsAnError(t *testing.T) {
	data := table(blobs(1, 900, 3))
	for _, solver := range []string{"smo", "sgd"} {
		options := Options{Solver: solver, Threads: 3, Progress: func(float64) { panic("in a callback") }}
		var found *parallel.PanicError
		_, err := Train(t.Context(), data, options)
		require.ErrorAs(t, err, &found)
		_, err = CrossValidate(t.Context(), data, options, "")
		require.ErrorAs(t, err, &found)
	}
}

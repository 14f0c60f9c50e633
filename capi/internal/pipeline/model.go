package pipeline

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"gputrain/capi/internal/call"
	"gputrain/dataset"
	"gputrain/internal/frontend/output"
	"gputrain/internal/frontend/report"
	"gputrain/model"
)

// Load reads a model file, ours or LIBSVM's.
func Load(_ context.Context, c *call.Call, request struct{ Path string }) (call.Handle, error) {
	m, err := model.Load(request.Path)
	if err != nil {
		return 0, err
	}
	return c.Keep(m), nil
}

// SaveRequest is the request of Save.
type SaveRequest struct {
	Model call.Handle
	Path  string
}

// Save writes a model file. As with the command, that replaces only another model.
func Save(_ context.Context, c *call.Call, request SaveRequest) (none struct{}, _ error) {
	m, err := call.Find[*model.Model](c.Handles, request.Model)
	if err := cmp.Or(err, output.CheckName(request.Path, "a model")); err != nil {
		return none, err
	}
	return none, m.Save(request.Path)
}

// Description is what a caller needs in order to use a model.
type Description struct {
	Result
	Task       dataset.Task
	Classes    []string
	LabelType  labelType
	ScoreNames []string
	Columns    []string // the features; nil if they are known by number alone
}

// Inspect is the command inspect.
func Inspect(_ context.Context, c *call.Call, request struct{ Model call.Handle }) (*Description, error) {
	m, err := call.Find[*model.Model](c.Handles, request.Model)
	if err != nil {
		return nil, err
	}
	r := report.Model(m)
	delete(r.Keys, "transform") // It can be as large as the model.
	d := &Description{Result: Result{Report: r.Keys, Lines: r.Lines}, Task: m.Task}
	d.Classes, d.LabelType, d.ScoreNames = m.Classes.Names, labelTypeOf(m), m.ScoreNames()
	if schema := m.Transform.Schema(); schema != nil && schema.Named {
		d.Columns = dataset.Names(schema.Features())
	}
	return d, nil
}

// labelType is the type in which a caller should get a model's labels.
type labelType string

const (
	textLabels    labelType = "text"
	booleanLabels labelType = "boolean"
	integerLabels labelType = "integer"
	numberLabels  labelType = "number"
)

func labelTypeOf(m *model.Model) labelType {
	names, values := m.Classes.Names, m.Classes.Values
	isNoBoolean := func(name string) bool { return !strings.EqualFold(name, "true") && !strings.EqualFold(name, "false") }
	isNoInteger := func(value float64) bool { return value != math.Trunc(value) }
	switch {
	case m.Training.TextLabels:
		return textLabels
	case m.Task == dataset.Regress:
		return numberLabels
	case !slices.ContainsFunc(names, isNoBoolean):
		return booleanLabels
	case values == nil || hasCodes(m):
		return textLabels
	case slices.ContainsFunc(values, isNoInteger):
		return numberLabels
	}
	return integerLabels
}

// hasCodes reports whether the labels are kept as written, and a number would not give one back, as with 02134.
func hasCodes(m *model.Model) bool {
	if place := labelPlace(m); place < 0 || !m.Transform.Schema().Columns[place].Verbatim {
		return false
	}
	return slices.ContainsFunc(m.Classes.Names, func(name string) bool {
		if whole, err := strconv.ParseInt(name, 10, 64); err == nil {
			return name != strconv.FormatInt(whole, 10)
		}
		value, _ := strconv.ParseFloat(name, 64) // Every name is a number.
		return name != strconv.FormatFloat(value, 'g', -1, 64)
	})
}

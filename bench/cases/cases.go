// Package cases reads and selects the training problems that are measured, with their reference answers.
package cases

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"gputrain/bench/internal/generate"
	"gputrain/internal/finite"
	"gputrain/internal/svmflags"
	"gputrain/kernels"
)

// Case is one training problem.
type Case struct {
	Name string `json:"case"`
	// Use groups cases for selection. A ν formulation whose use is "answer" is solved to 1e-6, unless
	// its flags give a tolerance: its objective is far more sensitive to the gap than the others'.
	Use string `json:"use"`
	// Data is NAME for the files NAME.train and, if it exists, NAME.test; a generated shape;
	// or a file in any format, which is encoded and scaled as `gputrain train` would.
	Data string `json:"data"`
	// Flags are the parameters, as svm-train takes them.
	Flags     string `json:"libsvm_flags"`
	Reference Answer `json:"reference,omitzero"`

	// Problem is Flags with svm-train's defaults filled in.
	Problem svmflags.Problem `json:"-"`
	// OwnDefaults says that Problem and Flags are still to be taken from the defaults of `gputrain train`.
	OwnDefaults bool `json:"-"`
}

// Answer is what a training run is judged by. Each part may be missing.
type Answer struct {
	Objective *float64 `json:"objective,omitempty"` // the dual, summed over class pairs
	Accuracy  *float64 `json:"accuracy,omitempty"`
	RMSE      *float64 `json:"rmse,omitempty"`
}

// How far an answer may lie from the reference.
const (
	objectiveTolerance = 1e-4 // relative
	accuracyTolerance  = 0.002
	rmseTolerance      = 1e-3 // relative
)

// Compare reports whether two answers have any part in common, and whether all such parts agree.
func (a Answer) Compare(reference Answer) (compared, agrees bool) {
	agrees = true
	part := func(got, want *float64, absolute, relative float64) {
		if got != nil && want != nil {
			compared = true
			agrees = agrees && math.Abs(*got-*want) <= absolute+relative*math.Abs(*want)
		}
	}
	part(a.Objective, reference.Objective, 0, objectiveTolerance)
	part(a.Accuracy, reference.Accuracy, accuracyTolerance, 0)
	part(a.RMSE, reference.RMSE, 0, rmseTolerance)
	return compared, agrees
}

//go:embed cases.tsv
var generatedCases []byte

// Generated returns a list of cases that need no files.
func Generated() ([]Case, error) { return Read(bytes.NewReader(generatedCases)) }

// Read reads a tab-separated list. Its header names the columns case, data and libsvm_flags,
// and may name use, and objective, metric (accuracy, rmse or none) and value for the reference.
func Read(r io.Reader) ([]Case, error) {
	reader := csv.NewReader(r)
	reader.Comma, reader.Comment = '\t', '#'
	header, err := reader.Read()
	if err != nil {
		return nil, fmt.Errorf("the case list has no header: %w", err)
	}
	header[0] = strings.TrimPrefix(header[0], "\ufeff")
	for _, column := range []string{"case", "data", "libsvm_flags"} {
		if !slices.Contains(header, column) {
			return nil, fmt.Errorf("the case list has no column %q", column)
		}
	}
	var cases []Case
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return cases, nil
		} else if err != nil {
			return nil, err
		}
		fields := map[string]string{}
		for i, column := range header {
			fields[column] = strings.TrimSpace(record[i])
		}
		c, err := parseCase(fields)
		if err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("line %d of the case list: %w", line, err)
		}
		cases = append(cases, c)
	}
}

func parseCase(fields map[string]string) (c Case, err error) {
	c = Case{Name: fields["case"], Use: fields["use"], Data: fields["data"], Flags: fields["libsvm_flags"]}
	if generate.IsShape(c.Data) {
		if _, err := generate.Parse(c.Data); err != nil {
			return c, err
		}
	}
	if c.Reference.Objective, err = optionalNumber(fields["objective"]); err != nil {
		return c, err
	}
	switch metric := fields["metric"]; metric {
	case "accuracy":
		c.Reference.Accuracy, err = optionalNumber(fields["value"])
	case "rmse":
		c.Reference.RMSE, err = optionalNumber(fields["value"])
	case "none", "":
	default:
		err = fmt.Errorf("unknown metric %q: choose from accuracy, rmse, none", metric)
	}
	if err != nil {
		return c, err
	}
	return c, c.parseFlags()
}

func optionalNumber(text string) (*float64, error) {
	if text == "" {
		return nil, nil
	}
	value, err := finite.Parse(strings.TrimSpace(text))
	return &value, err
}

// FromShape makes a case from a shape that may be followed by svm-train flags, such as
// "gauss(1e6,20,2) -t 0 -c 100".
func FromShape(text string) (Case, error) {
	end := strings.IndexByte(text, ')') + 1
	if end == 0 {
		end = len(text)
	}
	shape, err := generate.Parse(text[:end])
	if err != nil {
		return Case{}, err
	}
	c := Case{Name: text, Use: "speed", Data: text[:end], Flags: shape.Flags() + text[end:]}
	return c, c.parseFlags()
}

// FromFile makes a case of the problem that `gputrain train` solves on a file.
func FromFile(path string) (Case, error) {
	absolute, err := filepath.Abs(path)
	return Case{Name: filepath.Base(path), Use: "speed", Data: absolute, OwnDefaults: true}, err
}

// Select keeps the cases whose name or use is among the words; no words keep all.
func Select(cases []Case, words []string) ([]Case, error) {
	if len(words) == 0 {
		return cases, nil
	}
	for _, word := range words {
		if !slices.ContainsFunc(cases, func(c Case) bool { return c.Name == word || c.Use == word }) {
			return nil, fmt.Errorf("no case has the name or the use %q", word)
		}
	}
	return slices.DeleteFunc(slices.Clone(cases), func(c Case) bool {
		return !slices.Contains(words, c.Name) && !slices.Contains(words, c.Use)
	}), nil
}

func (c *Case) parseFlags() error {
	const answerTolerance = 1e-6
	c.Problem = svmflags.Defaults()
	c.Problem.Tolerance = 0 // Its default depends on the other flags.
	if err := c.Problem.Parse(strings.Fields(c.Flags)); err != nil {
		return err
	}
	p := &c.Problem
	if p.Formulation.UsesNu() && c.Use == "answer" {
		p.Tolerance = cmp.Or(p.Tolerance, answerTolerance)
	}
	p.Tolerance = cmp.Or(p.Tolerance, svmflags.Defaults().Tolerance)
	if p.Kernel.Kind == kernels.Precomputed {
		return errors.New("-t must be from 0 to 3")
	}
	if p.Kernel.Kind.UsesGamma() && p.Kernel.Gamma == 0 {
		return errors.New("-g is needed, since the contenders' defaults differ")
	}
	return errors.Join(p.Validate(), p.Kernel.Validate())
}

// Describe prints the parts that are there.
func (a Answer) Describe() string {
	var parts []string
	add := func(format string, value *float64) {
		if value != nil {
			parts = append(parts, fmt.Sprintf(format, *value))
		}
	}
	add("objective %.8g", a.Objective)
	add("accuracy %.5g", a.Accuracy)
	add("RMSE %.6g", a.RMSE)
	return strings.Join(parts, ", ")
}

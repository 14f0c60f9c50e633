package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/output"
	"gputrain/internal/frontend/plots"
	"gputrain/internal/frontend/report"
	"gputrain/trainer"
	"gputrain/trainer/search"
)

const resultsSuffix = ".results.csv"

type tuneJob struct {
	trainingJob
	search trainer.Search
	grid   string
	values [search.Parameters][]float64
	plot   string
}

func tuneCommand() *cobra.Command {
	var j tuneJob
	command := &cobra.Command{
		Use:   "tune [flags] DATA MODEL",
		Short: "Search for the best model and hyper-parameters, and train with them",
		Example: "  gputrain tune data.csv model\n  gputrain tune --grid libsvm --plot scores.png data.txt model\n" +
			"  gputrain tune --scale standard --costs 1,10,100 --gammas 0.001:1:7 data.csv model",
		Args: console.Operands("DATA", "MODEL"),
		RunE: func(command *cobra.Command, paths []string) error {
			j.settleSearch()
			if err := j.settleFolds(); err != nil {
				return err
			}
			return j.tune(command.Context(), paths[0], paths[1])
		},
	}
	flags := command.Flags()
	addMetricFlag(command, &j.search.Metric)
	addChoice(command, &j.grid, "grid", "the points to try", "auto", "libsvm")
	for p := range search.Parameters {
		flags.Var(parsed[[]float64]{&j.values[p], "values", parseValues}, p.String()+"s",
			fmt.Sprintf("values of --%s to try: a list, or LOW:HIGH:COUNT in equal ratios", p))
	}
	flags.StringVar(&j.search.Results, "results", "", "the `file` of scores, from which an interrupted search resumes (default MODEL"+resultsSuffix+")")
	flags.StringVar(&j.plot, "plot", "", "draw the scores as a heat map, in a PNG or SVG `file`")
	j.addTrainingFlags(command)
	for _, name := range []string{"solver", "scale", "kernel"} { // Here they have no default.
		flag := flags.Lookup(name)
		flag.Usage = strings.Replace(flag.Usage, " (default)", "", 1) + " (default: chosen by the search)"
	}
	return command
}

// parseValues reads "1,10,100" or "1:100:3".
func parseValues(text string) (values []float64, err error) {
	number := aboveZero(parseNumber)
	for item := range strings.SplitSeq(text, ",") {
		parts := strings.Split(strings.TrimSpace(item), ":")
		low, err := number(parts[0])
		if len(parts) == 1 && err == nil {
			values = append(values, low)
			continue
		}
		if len(parts) != 3 {
			return nil, cmp.Or(err, errors.New("a range is LOW:HIGH:COUNT"))
		}
		high, highErr := number(parts[1])
		count, countErr := parseInteger(parts[2])
		if err := cmp.Or(err, highErr, countErr); err != nil || count < 2 || count > search.MaxPoints {
			return nil, cmp.Or(err, fmt.Errorf("a range has from 2 to %d values", search.MaxPoints))
		}
		for i := range count { // Twelve digits make 1:100:3 pass through 10, not just beside it.
			value, _ := parseNumber(fmt.Sprintf("%.12g", low*math.Pow(high/low, float64(i)/float64(count-1))))
			values = append(values, value)
		}
	}
	return values, nil
}

// settleSearch completes the search, and the options that it implies.
func (j *tuneJob) settleSearch() {
	s := &j.search
	s.LIBSVMGrid, s.Values = j.grid == "libsvm", map[search.Parameter][]float64{}
	for p, values := range j.values {
		if values != nil {
			s.Values[search.Parameter(p)] = values
		}
	}
	j.Options = s.Imply(j.Options)
}

func (j *tuneJob) tune(ctx context.Context, dataPath, modelPath string) error {
	s := &j.search
	if err := j.settleOutputs(dataPath, modelPath); err != nil {
		return err
	}
	data, reading, err := j.ReadTraining(ctx, dataPath)
	if err != nil {
		return err
	}
	j.Options.Progress = j.Progress("searching")
	tuning, err := trainer.Tune(ctx, data, j.Options, *s)
	j.EndProgress()
	if errors.Is(err, trainer.ErrStopped) && !output.IsStream(s.Results) {
		err = fmt.Errorf("%w; the same command resumes from %s", err, s.Results)
	}
	if tuning == nil {
		return err
	}
	r, best := report.Training(tuning.Final), tuning.Best
	r.Set("read_seconds", reading.Seconds())
	r.Set("candidates", len(tuning.Candidates))
	r.Set("results", s.Results)
	r.Set("scale", best.Model.Scale)
	r.Linef("\nbest of %d candidates: %s", len(tuning.Candidates), best.Describe())
	if tuning.FoldScores != nil {
		r.AddValidation(&tuning.Validation)
	}
	return j.finishTraining(tuning.Final.Model, err, modelPath, r, plots.HeatMap(j.plot, tuning))
}

// settleOutputs names the results file, and checks every output before any work is done.
func (j *tuneJob) settleOutputs(dataPath, modelPath string) error {
	results := cmp.Or(j.search.Results, modelPath+resultsSuffix)
	if j.search.Results == "" && output.IsStream(modelPath) {
		results = os.DevNull
	}
	if results != os.DevNull && output.IsStream(results) {
		return console.Usagef("--results is read again to resume a search, so it must be a file")
	}
	j.search.Results = results
	inputs := []string{dataPath, j.Reading.LabelFile, j.ValidationFile}
	return cmp.Or(
		output.ClaimWithModel(&j.Console, modelPath, results, j.plot),
		j.checkModel(modelPath, dataPath),
		plots.Check(j.plot, inputs...),
		output.RefuseInputs(results, inputs...),
		output.CheckName(results, "the results", ".csv"),
	)
}

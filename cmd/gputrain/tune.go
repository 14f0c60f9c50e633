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
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/output"
	"gputrain/trainer"
	"gputrain/trainer/search"
)

const resultsSuffix = ".results.csv"

type tuneJob struct {
	trainingJob
	search trainer.Search
	grid   string
	values [search.Parameters][]float64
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
			return j.tune(command.Context(), job.Path(paths[0]), paths[1])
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
	flags.StringVar(&j.PlotFile, "plot", "", "draw the scores as a heat map, in a PNG or SVG `file`")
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

// completeSearch adds to the search what the flags say, and names its results file.
func (j *tuneJob) completeSearch(modelPath string) {
	s := &j.search
	s.LIBSVMGrid, s.Values = j.grid == "libsvm", map[search.Parameter][]float64{}
	for p, values := range j.values {
		if values != nil {
			s.Values[search.Parameter(p)] = values
		}
	}
	if output.IsStream(modelPath) {
		s.Results = cmp.Or(s.Results, os.DevNull)
	}
	s.Results = cmp.Or(s.Results, modelPath+resultsSuffix)
}

func (j *tuneJob) tune(ctx context.Context, data job.Path, modelPath string) error {
	j.completeSearch(modelPath)
	err := cmp.Or(
		j.parseClassWeights(),
		j.SettleSearch(data, j.search),
		output.ClaimWithModel(&j.Console, modelPath, j.search.Results, j.PlotFile),
		j.checkModel(modelPath, data),
	)
	if err != nil {
		return err
	}
	outcome, err := j.Tune(ctx, data, j.search)
	return j.save(outcome, err, modelPath)
}

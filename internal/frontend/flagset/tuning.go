package flagset

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"gputrain/trainer"
	"gputrain/trainer/search"
)

// ResultsSuffix follows the model's name in the default name of a search's results.
const ResultsSuffix = ".results.csv"

// valuesType is the type of the flags that list values to try.
const valuesType = "values"

// Tuning is the job of tune, with its flags.
type Tuning struct {
	Training
	Search trainer.Search
	grid   string
	values [search.Parameters][]float64
}

// AddTo adds every flag of tune.
func (j *Tuning) AddTo(command *cobra.Command) {
	flags := command.Flags()
	AddMetric(command, &j.Search.Metric)
	AddChoice(command, &j.grid, "grid", "the points to try", "auto", "libsvm")
	for p := range search.Parameters {
		flags.Var(parsed[[]float64]{&j.values[p], valuesType, parseValues}, p.String()+"s",
			fmt.Sprintf("values of --%s to try: a list, or LOW:HIGH:COUNT in equal ratios", p))
	}
	flags.StringVar(&j.Search.Results, "results", "", "the `file` of scores, from which an interrupted search resumes (default MODEL"+ResultsSuffix+")")
	flags.StringVar(&j.PlotFile, "plot", "", "draw the scores as a heat map, in a PNG or SVG `file`")
	j.Training.AddTo(command)
	for _, name := range []string{"solver", "scale", "kernel"} { // Here they have no default.
		flag := flags.Lookup(name)
		flag.Usage = strings.Replace(flag.Usage, " (default)", "", 1) + " (default: chosen by the search)"
	}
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

// Complete completes the options and the search once the flags are parsed.
func (j *Tuning) Complete() error {
	s := &j.Search
	s.LIBSVMGrid, s.Values = j.grid == "libsvm", map[search.Parameter][]float64{}
	for p, values := range j.values {
		if values != nil {
			s.Values[search.Parameter(p)] = values
		}
	}
	return j.Training.Complete()
}

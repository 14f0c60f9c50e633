package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gputrain/bench"
	"gputrain/bench/cases"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/flagset"
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/output"
	"gputrain/internal/frontend/report"
	"gputrain/internal/parallel"
	"gputrain/trainer"
)

// benchJob holds the flags of `gputrain bench`.
type benchJob struct {
	console.Console
	config          bench.Config
	lists           []string
	table           job.Job // how to read DATA, and its task
	only, generated []string
	noPeers         bool
	save, chart     string
}

func benchCommand() *cobra.Command {
	b := benchJob{config: bench.Config{Limit: 2 * time.Minute, Repeats: 1, PeerCacheMB: 8192}}
	command := &cobra.Command{
		Use:   "bench [flags] [DATA]",
		Short: "Time the CPU, the GPU and other programs on the same problems",
		Example: "  gputrain bench\n  gputrain bench --label price houses.csv\n" +
			"  gputrain bench --cases data/cases.tsv --only speed --peer thunder=bin/thundersvm-train\n" +
			"  gputrain bench --generate 'gauss(1e5,54,1.1)' --solver smo,svmlight --no-peers",
		Args: console.Operands("[DATA]"),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := b.settle(paths); err != nil {
				return err
			}
			return b.run(command.Context())
		},
	}
	flags, c := command.Flags(), &b.config
	flags.StringSliceVar(&c.Suites, "suite", nil, "`names` of what to measure, the first by default: "+strings.Join(bench.SuiteNames(), ", "))
	flagset.CompleteWith(command, "suite", bench.SuiteNames()...)
	flags.StringArrayVar(&b.lists, "cases", nil, "a tab-separated `file` of cases; may repeat (default: a list of generated ones)")
	flags.StringVar(&c.DataDir, "data", "", "the `folder` of the cases' files (default: that of the first list)")
	flags.StringSliceVar(&b.only, "only", nil, "run only the cases with these `names` or uses")
	flags.StringArrayVar(&b.generated, "generate", nil, "a generated `case`, such as 'gauss(1e6,20,2)' or 'wave(1e4,8,0.1) -c 10'; may repeat")
	flags.StringSliceVar(&c.Devices, "device", nil, "`names` of the devices (default: cpu, and gpu if there is one)")
	flags.StringSliceVar(&c.Levels, "simd", nil, "`names` of the CPU's instruction sets, such as avx512,avx2 (default: the widest)")
	flags.StringSliceVar(&c.Solvers, "solver", nil, "`names` of the solvers (default smo)")
	flagset.CompleteWith(command, "solver", trainer.Solvers()...)
	flags.StringArrayVar(&c.Peers, "peer", nil, "a program like svm-train, as `[NAME=]PATH`; may repeat (default: svm-train, if it is on the path)")
	flags.StringVar(&c.Python, "python", "", "the `interpreter` that has the Python peers (default: python3, if it is on the path)")
	flags.StringVar(&c.LPDSVM, "lpd-svm", "", "the `path` of LPD-SVM's cpu-svm, a peer in the large suite")
	flags.BoolVar(&b.noPeers, "no-peers", false, "look for no peers but those named")
	flags.Var(flagset.Count(&c.PeerCacheMB), "peer-cache", "megabytes of kernel cache for a peer (default 8192)")
	flags.Var(flagset.Count(&c.Threads), "threads", "CPU threads for every contender (default: one for each processor)")
	flags.Var(flagset.Duration(&c.Limit), "time-limit", "stop any one run after so long (default 2m)")
	flags.Var(flagset.Count(&c.Repeats), "repeats", "runs of which the fastest counts (default 1)")
	flags.IntSliceVar(&c.ReadMegabytes, "read-sizes", nil, "`megabytes` in the files of the read suite (default 50,500)")
	flags.Var(flagset.Count(&c.Shrink), "shrink", "divide the sizes of the suites large and dask by this, for a quick trial")
	flags.StringVar(&b.save, "save", "", "also write the results to a `file`, as JSON")
	flags.StringVar(&b.chart, "chart", "", "draw the training times in an SVG `file`")
	b.AddFlags(command)
	flags.AddFlagSet(b.tableFlags())
	flags.SortFlags = false
	return command
}

// tableFlags returns the flags of `gputrain train` that apply to a user's own file.
func (b *benchJob) tableFlags() *pflag.FlagSet {
	holder := &cobra.Command{}
	flagset.AddReading(holder, &b.table)
	flagset.AddColumns(holder, &b.table.Reading)
	holder.Flag("weight-column").Hidden = true
	flagset.AddChoice(holder, &b.table.Options.Task, "task", "what to predict in DATA", "auto", dataset.Classify, dataset.Regress, dataset.OneClass)
	flags := holder.Flags()
	flags.SortFlags = false
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Value, flag.DefValue = passedOn{flag.Value, flag.Name, &b.config.TrainFlags}, ""
	})
	return flags
}

// passedOn is a flag's value that is also kept as an argument for another command.
type passedOn struct {
	pflag.Value
	name      string
	arguments *[]string
}

func (p passedOn) Set(text string) error {
	*p.arguments = append(*p.arguments, "--"+p.name+"="+text)
	return p.Value.Set(text)
}

// settle completes the configuration, and finds its faults before any long run.
func (b *benchJob) settle(paths []string) (err error) {
	c := &b.config
	if err := bench.Validate(*c); err != nil {
		return console.UsageError{Err: err}
	}
	for _, device := range c.Devices {
		if _, err := trainer.ParseDevices(device); err != nil {
			return err
		}
	}
	for _, solver := range c.Solvers {
		if err := (&trainer.Options{Solver: solver}).Validate(); err != nil {
			return err
		}
	}
	c.Reading = b.table.Reading
	if c.Reading.Weight != "" {
		return console.Usagef("--weight-column does not apply, since the peers take no row weights")
	}
	if c.TrainFlags != nil && len(paths)+len(b.lists) == 0 {
		return console.Usagef("%s needs DATA or --cases", c.TrainFlags[0])
	}
	if info, err := os.Stat(c.DataDir); err == nil && !info.IsDir() {
		return console.Usagef("--data takes a folder: give %s as DATA, without the flag", c.DataDir)
	}
	inputs := slices.Concat(paths, b.lists, []string{c.Reading.LabelFile})
	err = cmp.Or(
		output.Claim(&b.Console, b.save, b.chart),
		output.Check(b.save, inputs...), output.CheckName(b.save, "the results", ".json"),
		output.Check(b.chart, inputs...), output.CheckName(b.chart, "the chart", ".svg"),
	)
	if err != nil {
		return err
	}
	if c.Program, err = os.Executable(); err != nil {
		return err
	}
	if !b.noPeers {
		b.findPeers()
	}
	c.Progress = b.Notice
	return b.readCases(paths)
}

func (b *benchJob) findPeers() {
	c := &b.config
	// svm-train may be another name for this program.
	if path, err := exec.LookPath("svm-train"); err == nil && c.Peers == nil && output.RefuseInputs(path, c.Program) == nil {
		c.Peers = []string{"LIBSVM=" + path}
	}
	if path, err := exec.LookPath("python3"); err == nil && c.Python == "" {
		c.Python = path
	}
}

func (b *benchJob) readList(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	list, err := cases.Read(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	c := &b.config
	c.Cases, c.DataDir = append(c.Cases, list...), cmp.Or(c.DataDir, filepath.Dir(path))
	return nil
}

func (b *benchJob) readCases(paths []string) (err error) {
	c := &b.config
	for _, path := range b.lists {
		if err := b.readList(path); err != nil {
			return err
		}
	}
	if b.lists == nil && (len(b.generated)+len(paths) == 0 || b.only != nil) {
		if c.Cases, err = cases.Generated(); err != nil {
			return err
		}
	}
	c.Only = b.only
	if len(c.Suites) == 1 && slices.Contains([]string{"sgd", "tables", "large", "dask"}, c.Suites[0]) { // These have sets of their own.
		return nil
	}
	if c.Cases, err = cases.Select(c.Cases, b.only); err != nil {
		return console.UsageError{Err: err}
	}
	for _, text := range b.generated {
		generated, err := cases.FromShape(text)
		if err != nil {
			return console.Usagef("--generate: %w", err)
		}
		c.Cases = append(c.Cases, generated)
	}
	for _, path := range paths {
		own, err := cases.FromFile(path)
		if err != nil {
			return err
		}
		c.Cases = append(c.Cases, own)
	}
	return nil
}

// run reports whatever was measured, even after an interruption.
func (b *benchJob) run(ctx context.Context) error {
	b.config.PeakFlops = func(device string) (rate float64) {
		if device == "cpu" { // The suite "gpu" has a GPU's rate. An interrupted measurement leaves 0.
			rate, _ = cpu.PeakFlops(ctx, parallel.NewPool(b.config.Threads))
		}
		return rate
	}
	results, err := bench.Run(ctx, b.config)
	if results == nil || len(results.Suites) == 0 {
		return err
	}
	writeJSON := func(w io.Writer) error { return json.NewEncoder(w).Encode(results) }
	faults := []error{err}
	if b.JSON {
		faults = append(faults, writeJSON(os.Stdout))
	} else {
		faults = append(faults, b.Print(&report.Report{Lines: []string{results.String()}}))
	}
	saved, chart := output.File{Path: b.save, Write: writeJSON}, output.File{Path: b.chart, Write: results.WriteChart}
	faults = append(faults, output.Save(nil, saved, chart))
	for _, fault := range results.Faults() {
		faults = append(faults, errors.New(fault))
	}
	return errors.Join(faults...)
}

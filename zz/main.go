package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"strings"
	"time"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/graph"
	"gputrain/internal/parallel"
	"gputrain/trainer/sgd"
)

func must[T any](v T, e error) T { if e != nil { panic(e) }; return v }
func main() {
	sets := flag.String("d", "a9a,w8a,ijcnn1", "")
	losses := flag.String("l", "logistic,hinge", "")
	pen := flag.String("p", "l2", "")
	lam := flag.Float64("lam", 5e-5, "")
	epochs := flag.Int("e", 0, "")
	gd := flag.Bool("gd", false, "")
	sched := flag.String("s", "", "")
	scale := flag.String("scale", "none", "")
	envs := flag.String("k", "", "")
	prof := flag.String("prof", "", "")
	rep := flag.Int("r", 1, "")
	flag.Parse()
	ctx := context.Background()
	pool := parallel.NewPool(0)
	var ds []sgd.Data
	for _, name := range strings.Split(*sets, ",") {
		d := must(formats.Read(ctx, "/tmp/data/"+name+".train", dataset.Options{}))
		x, _, _ := must(dataset.Fit(ctx, d, dataset.Scale(*scale), 0)).Apply(ctx, d, 0)
		data := sgd.Data{Chunk: sgd.Chunk{X: x, Targets: d.Labels.Values}}
		if c, err := d.Labels.Classes(); err == nil && c.Len() < 30 {
			data.Classes, data.Targets = c.Len(), nil
			for _, k := range c.Index(d.Labels) { data.Targets = append(data.Targets, float64(k)) }
		}
		ds = append(ds, data)
	}
	if *prof != "" { pprof.StartCPUProfile(must(os.Create(*prof))); defer pprof.StopCPUProfile() }
	for _, env := range strings.Split(*envs, " ") {
		os.Unsetenv("X")
		for _, kv := range strings.Split(env, ",") { k, v, _ := strings.Cut(kv, "="); os.Setenv(k, v) }
		fmt.Printf("%-32s", env)
		for _, l := range strings.Split(*losses, ",") {
			for _, data := range ds {
				la := *lam
				if la < 0 { la = 0.5/float64(data.X.Rows()) }
				best := time.Hour
				var r *sgd.Result
				for range *rep {
				t := time.Now()
				r = must(sgd.Solve(ctx, cpu.New(pool).(backend.Descender), pool, data, sgd.Settings{Loss: must(graph.LossNamed(l)), Epsilon: 0.03, Penalty: must(graph.PenaltyNamed(*pen, .5)), Lambdas: []float64{la}, Epochs: *epochs, FullBatch: *gd, Schedule: sgd.Schedule(*sched)}))
				best = min(best, time.Since(t))
				}
				fmt.Printf(" | %.7g %3d %4.0fms", r.Models[0].Objective, r.Epochs, best.Seconds()*1000)
			}
		}
		fmt.Println()
		for _, kv := range strings.Split(env, ",") { k, _, _ := strings.Cut(kv, "="); os.Unsetenv(k) }
	}
}

package bench

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/trainer"
)

// svmType is the value of svm-train's -s.
type svmType int

const (
	cSVC svmType = iota
	nuSVC
	oneClass
	epsilonSVR
	nuSVR
)

func (t svmType) regresses() bool { return t == epsilonSVR || t == nuSVR }
func (t svmType) usesCost() bool  { return t != nuSVC && t != oneClass }
func (t svmType) usesNu() bool    { return t == nuSVC || t == oneClass || t == nuSVR }

// params are a case's flags with svm-train's defaults filled in.
type params struct {
	Type      svmType            `json:"type"`
	Kernel    kernels.Kernel     `json:"kernel"`
	Cost      float64            `json:"cost"`
	Nu        float64            `json:"nu"`
	Epsilon   float64            `json:"epsilon"`
	Tolerance float64            `json:"tolerance"`
	Weights   map[string]float64 `json:"weights"` // by class label
}

func (c *Case) parseFlags() error {
	values := map[string]float64{"-s": 0, "-t": 2, "-d": 3, "-g": 0, "-r": 0, "-c": 1, "-n": 0.5, "-p": 0.1, "-e": 0}
	weights := map[string]float64{}
	for pair := range slices.Chunk(strings.Fields(c.Flags), 2) {
		if len(pair) < 2 {
			return fmt.Errorf("flag %s has no value", pair[0])
		}
		value, err := finiteNumber(pair[1])
		if err != nil {
			return fmt.Errorf("flag %s: %w", pair[0], err)
		}
		if label, weighted := strings.CutPrefix(pair[0], "-w"); weighted && label != "" {
			weights[label] = value
		} else if _, known := values[pair[0]]; known {
			values[pair[0]] = value
		} else {
			return fmt.Errorf("flag %s is not one of -s -t -d -g -r -c -n -p -e -wLABEL", pair[0])
		}
	}
	kinds := map[float64]kernels.Kind{0: kernels.Linear, 1: kernels.Polynomial, 2: kernels.RBF, 3: kernels.Sigmoid}
	p := params{
		Type:   svmType(values["-s"]),
		Kernel: kernels.Kernel{Kind: kinds[values["-t"]], Gamma: values["-g"], Coef0: values["-r"], Degree: int(values["-d"])},
		Cost:   values["-c"], Nu: values["-n"], Epsilon: values["-p"], Tolerance: values["-e"], Weights: weights,
	}
	switch {
	case p.Type < cSVC || p.Type > nuSVR:
		return errors.New("flag -s must be from 0 to 4")
	case p.Kernel.Kind == "":
		return errors.New("flag -t must be from 0 to 3")
	case p.Kernel.Kind.UsesGamma() && p.Kernel.Gamma == 0:
		return errors.New("flag -g is needed, since the contenders' defaults differ")
	case p.Tolerance == 0 && p.Type.usesNu() && c.Use == "answer":
		p.Tolerance = 1e-6
	case p.Tolerance == 0:
		p.Tolerance = 1e-3
	}
	c.params = p
	return p.Kernel.Validate()
}

func number(value float64) string { return strconv.FormatFloat(value, 'g', -1, 64) }

// options returns the options that pose the same problem, and none that would be ignored.
func (p params) options() trainer.Options {
	o := trainer.Options{Task: dataset.Classify, Scale: dataset.ScaleNone, Kernel: p.Kernel.Kind, Tolerance: p.Tolerance}
	if p.Type.regresses() {
		o.Task = dataset.Regress
	} else if p.Type == oneClass {
		o.Task = dataset.OneClass
	}
	if p.Kernel.Kind.UsesGamma() {
		o.Gamma = p.Kernel.Gamma
	}
	if p.Kernel.Kind.UsesCoef0() {
		o.Coef0 = &p.Kernel.Coef0
	}
	if p.Kernel.Kind == kernels.Polynomial {
		o.Degree = &p.Kernel.Degree
	}
	if p.Type.usesCost() {
		o.Cost = p.Cost
	}
	if p.Type.usesNu() {
		o.Nu = p.Nu
	}
	if p.Type == epsilonSVR {
		o.Epsilon = &p.Epsilon
	}
	if p.Type == cSVC && len(p.Weights) > 0 {
		o.ClassWeights = p.Weights
	}
	return o
}

// trainFlags spells the options as flags of `gputrain train`.
func (p params) trainFlags() []string {
	o := p.options()
	flags := []string{"--scale=" + string(o.Scale), "--task=" + string(o.Task), "--kernel=" + string(o.Kernel)}
	add := func(applies bool, name string, value float64) {
		if applies {
			flags = append(flags, "--"+name+"="+number(value))
		}
	}
	add(true, "tol", o.Tolerance)
	add(p.Kernel.Kind.UsesGamma(), "gamma", o.Gamma)
	add(o.Coef0 != nil, "coef0", p.Kernel.Coef0)
	add(o.Degree != nil, "degree", float64(p.Kernel.Degree))
	add(p.Type.usesCost(), "cost", o.Cost)
	add(p.Type.usesNu(), "nu", o.Nu)
	add(o.Epsilon != nil, "epsilon", p.Epsilon)
	for _, label := range slices.Sorted(maps.Keys(o.ClassWeights)) {
		add(true, "class-weight="+label, o.ClassWeights[label])
	}
	return flags
}

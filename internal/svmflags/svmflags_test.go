package svmflags

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/option"
	"gputrain/trainer"
)

func parse(t *testing.T, line string) Problem {
	p := Defaults()
	require.NoError(t, p.Parse(strings.Fields(line)))
	return p
}

func TestFlagsAreWrittenBackWithTheDefaultsThatApply(t *testing.T) {
	for line, want := range map[string]string{
		"":                                "-s 0 -t 2 -c 1 -e 0.001",
		"-g 0.5 -w+1 5 -w-1 2 -w1.0 2":    "-s 0 -t 2 -g 0.5 -c 1 -e 0.001 -w-1 2 -w1 10",
		"-t 0 -g 3 -n 0.1 -e 1e-6":        "-s 0 -t 0 -c 1 -e 1e-06",
		"-s 1 -t 1 -g 2 -r -1 -c 9 -w1 2": "-s 1 -t 1 -d 3 -g 2 -r -1 -n 0.5 -e 0.001",
		"-w10 2 -w7 3":                    "-s 0 -t 2 -c 1 -e 0.001 -w7 3 -w10 2",
		"-s 3 -t 4":                       "-s 3 -t 4 -c 1 -p 0.1 -e 0.001",
		"-s 4 -t 3 -c 3":                  "-s 4 -t 3 -r 0 -c 3 -n 0.5 -e 0.001",
	} {
		p := parse(t, line)
		assert.Equal(t, want, strings.Join(p.Flags(), " "))
		options := p.Options()
		assert.Equal(t, options, parse(t, want).Options())
		assert.NoError(t, options.Validate(), line)
	}
}

func TestOptionsPoseTheSameProblem(t *testing.T) {
	assert.Equal(t, trainer.Options{
		Task: dataset.Regress, Scale: dataset.ScaleNone, Kernel: kernels.Polynomial,
		Gamma: 2, Degree: new(4), Coef0: new(1.0), Cost: 8, Epsilon: new(0.0), Tolerance: 0.01,
	}, parse(t, "-s 3 -t 1 -g 2 -d 4 -r 1 -c 8 -p 0 -e 0.01 -n 0.2 -w1 3").Options())
}

func TestMistakesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"-g":        "-g needs a value",
		"-g0.5 1":   "-g0.5 needs a space",
		"-c ten":    `-c takes a number, not "ten"`,
		"-c nan":    "-c takes a number",
		"-s 7":      "from 0 to 4, not 7",
		"-w 2":      "-w needs a class's label",
		"-b 1":      "-b is not one of",
		"-c 1 file": `"file" is not a flag`,
	} {
		p := Defaults()
		assert.ErrorContains(t, p.Parse(strings.Fields(line)), want)
	}
}

func TestSpellerNamesLIBSVMsFlags(t *testing.T) {
	spell := Speller(func(choice option.Choice) string { return "--" + strings.ToLower(choice.String()) })
	advice := option.Textf("%v, %v, %v, %v, %v, %v or %v", option.Nu, option.Cost.Is(10), option.Probability,
		option.Task.Is(dataset.OneClass), option.Kernel.Is("precomputed"), option.Scale.Is("standard"), option.Label)
	assert.Equal(t, "-n, -c 10, -b 1, -s 2, -t 4, svm-scale or `gputrain train --label`", spell.Text(advice))
}

package main

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/internal/peertest"
)

// generate returns LIBSVM text of overlapping classes, whose labels first occur out of order, or with
// no classes of a noisy curve. With extra, the rows have a feature that the others lack.
func generate(seed uint64, rows, classes int, extra bool) (text []byte) {
	random := rand.New(rand.NewPCG(seed, 0))
	for row := range rows {
		class := (row + 1) % max(1, classes)
		x := [4]float64{random.NormFloat64() + math.Cos(2*float64(class)), random.NormFloat64() + math.Sin(2*float64(class)), random.Float64()}
		if random.IntN(3) == 0 {
			x[3] = 1
		}
		switch classes {
		case 0:
			text = fmt.Appendf(text, "%.4f", math.Sin(x[0])+x[1]*x[2]+0.1*random.NormFloat64())
		case 2:
			text = fmt.Appendf(text, "%+d", 1-2*class)
		default:
			text = fmt.Append(text, 3*class-2)
		}
		for j, value := range x {
			if value != 0 {
				text = fmt.Appendf(text, " %d:%.3f", j+1, value)
			}
		}
		if extra {
			text = fmt.Appendf(text, " 9:%.3f", random.Float64())
		}
		text = append(text, '\n')
	}
	return text
}

// precompute returns, for each of the rows, its polynomial kernel values with the training rows.
func precompute(t *testing.T, rows, training []byte) (text []byte) {
	parse := func(line []byte) (label string, x [10]float64) {
		words := strings.Fields(string(line))
		for _, word := range words[1:] {
			x[word[0]-'0'] = number(t, word[2:])
		}
		return words[0], x
	}
	for i, line := range slices.Collect(bytes.Lines(rows)) {
		label, x := parse(line)
		text = fmt.Appendf(text, "%s 0:%d", label, i+1)
		for j, other := range slices.Collect(bytes.Lines(training)) {
			_, z := parse(other)
			dot := 1 + (x[1]*z[1]+x[2]*z[2]+x[3]*z[3]+x[4]*z[4])/4
			text = fmt.Appendf(text, " %d:%.9g", j+1, dot*dot)
		}
		text = append(text, '\n')
	}
	return text
}

func number(t *testing.T, word string) float64 {
	value, err := strconv.ParseFloat(word, 64)
	require.NoError(t, err)
	return value
}

// folder is a temporary folder in which LIBSVM's programs and ours run side by side.
type folder struct {
	*testing.T
	path string
}

func newFolder(t *testing.T, files map[string][]byte) folder {
	t.Parallel()
	f := folder{t, t.TempDir()}
	for name, content := range files {
		f.write(name, string(content))
	}
	return f
}

func (f folder) write(name, content string) {
	require.NoError(f, os.WriteFile(filepath.Join(f.path, name), []byte(content), 0o666))
}

func (f folder) read(name string) string {
	content, err := os.ReadFile(filepath.Join(f.path, name))
	require.NoError(f, err)
	return string(content)
}

func (f folder) run(program string, arguments []string) string {
	var errors strings.Builder
	command := exec.Command(program, arguments...)
	command.Dir, command.Stderr, command.Env = f.path, &errors, append(os.Environ(), "OMP_NUM_THREADS=1")
	output, err := command.Output()
	require.NoError(f, err, "%s %v: %s", program, arguments, &errors)
	return string(output)
}

func (f folder) ours(line string) string { return f.run("gputrain", strings.Fields(line)) }

func (f folder) theirs(line string) string {
	words := strings.Fields(line)
	return f.run(peertest.Program(f, words[0]), words[1:])
}

var numeral = regexp.MustCompile(`-?\d+(\.\d+)?(e[-+]\d+)?`)

// requireAlike checks that two texts have the same words, and numbers within tolerance·max(1, size).
func (f folder) requireAlike(want, got string, tolerance float64) {
	f.Helper()
	require.Equal(f, numeral.ReplaceAllString(want, "#"), numeral.ReplaceAllString(got, "#"))
	numbers := numeral.FindAllString(got, -1)
	for i, word := range numeral.FindAllString(want, -1) {
		value := number(f.T, word)
		require.InDelta(f, value, number(f.T, numbers[i]), tolerance*max(1, math.Abs(value)), "number %d of\n%.2000s\nand\n%.2000s", i, want, got)
	}
}

// results leaves out the lines on the course of the optimisation.
func results(output string) string {
	return regexp.MustCompile(`(?m)^([.*]*|optimization finished.*|.*-h 0 may be faster)\n`).ReplaceAllString(output, "")
}

var libsvmCases = []struct {
	flags   string
	classes int
}{
	{"-s 0", 2},
	{"-s 0 -c 4 -g 0.3 -w1 3 -w4 0.5", 4},
	{"-s 0 -t 0 -c 2", 3},
	{"-s 0 -t 1 -d 2 -r 1", 3},
	{"-s 0 -t 3 -g 0.02 -r -0.1", 2},
	{"-s 0 -t 4", 3},
	{"-s 1", 2},
	{"-s 1 -n 0.6 -g 1", 4},
	{"-s 2 -n 0.3", 2},
	{"-s 3 -c 3 -p 0.2", 0},
	{"-s 3 -t 4", 0},
	{"-s 4 -c 2 -n 0.4", 0},
}

func eachLIBSVMCase(t *testing.T, test func(f folder, flags string)) {
	for _, c := range libsvmCases {
		t.Run(c.flags, func(t *testing.T) {
			train, rest := generate(1, 120, c.classes, false), generate(2, 80, c.classes, true)
			if strings.Contains(c.flags, "-t 4") {
				train, rest = precompute(t, train, train), precompute(t, rest, train)
			}
			test(newFolder(t, map[string][]byte{"train": train, "test": rest}), c.flags+" -e 1e-7")
		})
	}
}

func TestTrainingAgreesWithLIBSVM(t *testing.T) {
	eachLIBSVMCase(t, func(f folder, flags string) {
		f.requireAlike(results(f.theirs("svm-train "+flags+" train theirs")), results(f.ours("svm-train "+flags+" train ours")), 1e-4)
		f.requireAlike(f.read("theirs"), f.read("ours"), 5e-3)
	})
}

func TestCrossValidationAgreesWithLIBSVM(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("LIBSVM draws its folds with the C library's rand")
	}
	eachLIBSVMCase(t, func(f folder, flags string) {
		if !strings.Contains(flags, "-s 2") { // A support vector of a one-class model may fall either way.
			f.requireAlike(f.theirs("svm-train -q -v 4 "+flags+" train"), f.ours("svm-train -q -v 4 "+flags+" train"), 1e-4)
		}
	})
}

func TestModelsCrossBothWays(t *testing.T) {
	eachLIBSVMCase(t, func(f folder, flags string) {
		f.theirs("svm-train -b 1 " + flags + " train theirs")
		f.ours("svm-train -b 1 " + flags + " train ours")
		for _, arguments := range []string{"-b 0 test theirs", "-b 1 test theirs", "-b 0 test ours", "-b 1 test ours"} {
			f.requireAlike(f.theirs("svm-predict "+arguments+" want"), f.ours("svm-predict "+arguments+" got"), 1e-9)
			f.requireAlike(f.read("want"), f.read("got"), 1e-9)
		}
	})
}

// One-class marks take no random folds, so they must be LIBSVM's own.
func TestOneClassMarksAgreeWithLIBSVM(t *testing.T) {
	f := newFolder(t, map[string][]byte{"train": generate(1, 2000, 2, false)})
	marks := regexp.MustCompile(`prob_density_marks.*`)
	f.theirs("svm-train -s 2 -b 1 -g 0.1 train theirs")
	f.ours("svm-train -s 2 -b 1 -g 0.1 train ours")
	f.requireAlike(marks.FindString(f.read("theirs")), marks.FindString(f.read("ours")), 0.1)
}

func TestDuplicateRowsKeepLIBSVMsBounds(t *testing.T) {
	rows := generate(1, 60, 3, false)
	f := newFolder(t, map[string][]byte{"train": slices.Concat(rows, rows, rows), "test": generate(2, 200, 3, false)})
	objectives := regexp.MustCompile(`obj = .*`)
	want, got := f.theirs("svm-train -e 1e-7 train theirs"), f.ours("svm-train -e 1e-7 train ours")
	f.requireAlike(fmt.Sprint(objectives.FindAllString(want, -1)), fmt.Sprint(objectives.FindAllString(got, -1)), 1e-4)
	f.theirs("svm-predict test theirs want")
	f.theirs("svm-predict test ours got")
	require.Equal(t, f.read("want"), f.read("got"))
	_, vectors, _ := strings.Cut(f.read("ours"), "\nSV\n")
	for line := range strings.Lines(vectors) {
		require.LessOrEqual(t, math.Abs(number(t, strings.Fields(line)[0])), 1.0)
	}
}

func TestScalingAgreesWithLIBSVM(t *testing.T) {
	for _, flags := range []string{"", "-l 0", "-l -2 -u 5 -y 0 1"} {
		t.Run(flags, func(t *testing.T) {
			f := newFolder(t, map[string][]byte{"train": generate(1, 50, 0, false), "test": generate(2, 50, 0, true)})
			f.requireAlike(f.theirs("svm-scale "+flags+" -s theirs train"), f.ours("svm-scale "+flags+" -s ours train"), 1e-15)
			require.Equal(t, f.read("theirs"), f.read("ours"))
			f.requireAlike(f.theirs("svm-scale -r ours test"), f.ours("svm-scale -r theirs test"), 1e-15)
		})
	}
}

func TestExportCarriesTheScaling(t *testing.T) {
	for flags, classes := range map[string]int{"--scale auto": 3, "--scale minmax --nu 0.5": 2, "--scale standard": 0, "--scale learned": 0} {
		t.Run(flags, func(t *testing.T) {
			f := newFolder(t, map[string][]byte{"train": generate(1, 120, classes, false), "test": generate(2, 80, classes, false)})
			f.ours("train " + flags + " train model")
			f.ours("export model exported")
			f.write("scaled", f.theirs("svm-scale -r exported.range test"))
			f.theirs("svm-predict scaled exported got")
			f.requireAlike(strings.ReplaceAll(f.ours("predict test model"), "+", ""), f.read("got"), 1e-4) // svm-scale keeps six digits.
		})
	}
}

func TestLIBSVMsModelOfASingleClassPredictsIt(t *testing.T) {
	f := newFolder(t, map[string][]byte{"train": generate(1, 20, 1, false), "test": generate(2, 20, 3, true)})
	for _, flag := range []string{"-b 0", "-b 1"} {
		f.theirs("svm-train " + flag + " train model")
		require.Equal(t, f.theirs("svm-predict "+flag+" test model want"), f.ours("svm-predict "+flag+" test model got"))
		require.Equal(t, f.read("want"), f.read("got"))
		require.Equal(t, strings.Repeat("-2\n", 20), f.ours("predict test model"))
	}
}

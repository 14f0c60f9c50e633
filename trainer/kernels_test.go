package trainer

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/gorgonia"

	"gputrain/backend/backendtest"
	"gputrain/dataset"
	"gputrain/internal/peertest"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/option"
)

// kernelCase is a kernel that LIBSVM lacks, with rows to train on and queries that have further columns.
type kernelCase struct {
	kernel        kernels.Kernel
	rows, queries *matrix.Matrix
}

func eachKernelCase(t *testing.T, test func(t *testing.T, c kernelCase)) {
	for _, kernel := range []kernels.Kernel{
		{Kind: kernels.Laplacian, Gamma: 0.2}, {Kind: kernels.Exponential, Gamma: 0.4}, {Kind: kernels.Tanimoto}, backendtest.OwnKernel(),
	} {
		random := rand.New(rand.NewPCG(1, 2))
		for shape, rows := range map[string]*matrix.Matrix{
			"dense": backendtest.DenseRows(random, 90, 7, 1), "one-hot": backendtest.TableRows(random, 90, 4),
		} {
			queries := backendtest.NearCopies(rand.New(rand.NewPCG(3, 4)), rows, 30, 5)
			t.Run(string(kernel.Kind)+" "+shape, func(t *testing.T) { test(t, kernelCase{kernel, rows, queries}) })
		}
	}
}

// with returns the options with the case's kernel.
func (c kernelCase) with(options Options) Options {
	options.Kernel, options.Gamma, options.Scale = c.kernel.Kind, c.kernel.Gamma, dataset.ScaleNone
	if c.kernel.Kind == kernels.Own {
		options.Kernel, options.OwnKernel = "", backendtest.OwnGraph
	}
	return options
}

// labelled returns rows in LIBSVM's manner, where a query may have any columns. They are in so many classes,
// or with none have a target.
func labelled(rows *matrix.Matrix, classes int) *dataset.Dataset {
	_, labels := blobs(1, rows.Rows(), classes)
	data := must(dataset.New(rows, dataset.Numbers(labels)))
	data.Format = dataset.FormatLIBSVM
	return data
}

// table returns the kernel values of some rows, computed plainly in float64.
func (c kernelCase) table(rows *matrix.Matrix, classes int) *dataset.Dataset {
	return must(dataset.New(backendtest.KernelTable(c.kernel, rows, c.rows), labelled(rows, classes).Labels))
}

func (c kernelCase) requireFitOfItsTable(t *testing.T, options Options, classes int) {
	got := fit(t, labelled(c.rows, classes), c.with(options))
	options.Kernel, options.Gamma = kernels.Precomputed, 0
	requireSameFit(t, fit(t, c.table(c.rows, classes), options), c.table(c.queries, classes), got, labelled(c.queries, classes))
}

func TestKernelsFitAsTheirTablesDo(t *testing.T) {
	eachKernelCase(t, func(t *testing.T, c kernelCase) {
		eachFormulation(t, c.requireFitOfItsTable)
		for _, solver := range []string{"platt", "svmlight", "bsvm", "lsvm"} {
			t.Run(solver, func(t *testing.T) { c.requireFitOfItsTable(t, Options{Solver: solver, Tolerance: 1e-5}, 2) })
		}
	})
}

func TestKernelsFitAsLIBSVMDoesOnTheirTables(t *testing.T) {
	svmTrain := peertest.Program(t, "svm-train")
	eachKernelCase(t, func(t *testing.T, c kernelCase) {
		_, targets := blobs(1, c.rows.Rows(), 0)
		var text bytes.Buffer
		for i, target := range targets {
			fmt.Fprintf(&text, "%v 0:%d", target, i+1)
			for j := range targets {
				fmt.Fprintf(&text, " %d:%v", j+1, backendtest.KernelValue(c.kernel, c.rows, i, c.rows, j))
			}
			text.WriteByte('\n')
		}
		path := filepath.Join(t.TempDir(), "table")
		require.NoError(t, os.WriteFile(path, text.Bytes(), 0o600))
		require.NoError(t, exec.CommandContext(t.Context(), svmTrain, "-s", "3", "-t", "4", "-e", "1e-6", path, path+".model").Run())
		theirs := must(model.Load(path + ".model"))

		ours := fit(t, labelled(c.rows, 0), c.with(Options{Cost: 1, Epsilon: new(0.1), Tolerance: 1e-6})).Model
		for query, got := range scoresOf(t, ours, labelled(c.queries, 0)) {
			want := theirs.Bias[0]
			for vector, serial := range theirs.Vectors.Sparse().Index {
				want += theirs.Weights.At(0, vector) * backendtest.KernelValue(c.kernel, c.queries, query, c.rows, int(serial)-1)
			}
			require.InDelta(t, want, got, 1e-4)
		}
	})
}

func TestKernelsAreSavedButNotExportedToLIBSVM(t *testing.T) {
	eachKernelCase(t, func(t *testing.T, c kernelCase) {
		m, queries := fit(t, labelled(c.rows, 2), c.with(Options{})).Model, labelled(c.queries, 2)
		var file bytes.Buffer
		require.NoError(t, m.Write(&file))
		require.Equal(t, scoresOf(t, m, queries), scoresOf(t, must(model.Read(&file)), queries))
		require.ErrorContains(t, m.WriteLIBSVM(io.Discard), "LIBSVM has no "+string(c.kernel.Kind)+" kernel")
	})
}

func TestKernelsCrossValidateAsTheirTablesDo(t *testing.T) {
	eachKernelCase(t, func(t *testing.T, c kernelCase) {
		want := must(CrossValidate(t.Context(), c.table(c.rows, 0), Options{Kernel: kernels.Precomputed, Tolerance: 1e-6}, ""))
		got := must(CrossValidate(t.Context(), labelled(c.rows, 0), c.with(Options{Tolerance: 1e-6}), ""))
		require.InEpsilon(t, want.Score, got.Score, 1e-4)
	})
}

func TestDefaultGammaIsOneOverATypicalDistance(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, rows := range []*matrix.Matrix{backendtest.DenseRows(random, 100, 9, 50), backendtest.TableRows(random, 100, 4)} {
		for _, kind := range []kernels.Kind{kernels.Laplacian, kernels.Exponential} {
			kernel := fit(t, labelled(rows, 2), Options{Kernel: kind, Scale: dataset.ScaleNone}).Model.Kernel
			mean := 0.0
			for _, value := range backendtest.KernelTable(kernel, rows, rows).Dense().Float64s() {
				mean -= math.Log(value) / (100 * 100)
			}
			require.InDelta(t, 1, mean, 0.05, kind)
		}
	}
}

func TestTanimotoIgnoresTheUnitOfTheFeatures(t *testing.T) {
	rows, labels := blobs(1, 80, 2)
	options := Options{Kernel: kernels.Tanimoto, Scale: dataset.ScaleNone, Tolerance: 1e-6}
	for _, unit := range []float64{1e-60, 1e-22, 1e22} {
		var scaled [][]float64
		for _, row := range rows {
			scaled = append(scaled, []float64{row[0] * unit, row[1] * unit})
		}
		plain, other := table(rows, labels), table(scaled, labels)
		requireSameFit(t, fit(t, plain, options), plain, fit(t, other, options), other)
	}
}

func TestAnOwnKernelIsRefusedWhereItWouldBeIgnored(t *testing.T) {
	for _, options := range []Options{{Kernel: kernels.RBF}, {Solver: "gd", Kernel: kernels.RBF}, {Gamma: 1}} {
		options.OwnKernel = backendtest.OwnGraph
		require.ErrorContains(t, options.Validate(), "does not apply")
	}
	var found *OptionError
	require.ErrorAs(t, (&Options{Kernel: kernels.Own}).Validate(), &found)
	require.Equal(t, option.OwnKernel, found.Field)
}

func TestAnOwnKernelWithoutAValueIsAnError(t *testing.T) {
	root := func(product, _, _ *gorgonia.Node) (*gorgonia.Node, error) { return gorgonia.Sqrt(product) }
	for _, count := range []int{60, 700} {
		rows, labels := blobs(1, count, 2)
		rows[7] = []float64{0, 0}
		for _, solver := range []string{"smo", "platt", "svmlight", "bsvm"} {
			for _, own := range []kernels.Graph{root, backendtest.OwnGraph} {
				_, err := Train(t.Context(), table(rows, labels), Options{Solver: solver, OwnKernel: own, Scale: dataset.ScaleNone})
				require.ErrorContains(t, err, "no finite value", "%s on %d rows", solver, count)
			}
		}
	}
}

func TestDefaultScalingKeepsTheOriginForKernelsThatDependOnIt(t *testing.T) {
	data := labelled(backendtest.DenseRows(rand.New(rand.NewPCG(1, 2)), 60, 3, 20), 2)
	centre := func(options Options) float64 {
		centre, _ := fit(t, data, options).Model.Transform.Scaling().Of(1)
		return centre
	}
	require.Zero(t, centre(Options{Kernel: kernels.Tanimoto}))
	require.Zero(t, centre(Options{Task: dataset.OneClass, OwnKernel: backendtest.OwnGraph}))
	require.InDelta(t, 20, centre(Options{Task: dataset.OneClass, Kernel: kernels.Laplacian}), 1)
}

func BenchmarkKernels(b *testing.B) {
	data := labelled(backendtest.TableRows(rand.New(rand.NewPCG(1, 2)), 20000, 4), 2)
	for _, kind := range []kernels.Kind{kernels.RBF, kernels.Laplacian, kernels.Exponential, kernels.Tanimoto, kernels.Own} {
		b.Run(string(kind), func(b *testing.B) {
			for b.Loop() {
				fit(b, data, kernelCase{kernel: kernels.Kernel{Kind: kind}}.with(Options{}))
			}
		})
	}
}

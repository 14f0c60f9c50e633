package sgd

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
	"gputrain/dataset"
	"gputrain/dataset/libsvm"
	"gputrain/internal/peertest"
	"gputrain/kernels"
	"gputrain/trainer"
)

func TestTheObjectivesOfSoftmaxAndOfAnSVMAreTheirOwn(t *testing.T) {
	const rows = 500
	env := &harness.Env{Dir: t.TempDir()}
	for _, c := range []struct {
		shape, loss string
		options     trainer.Options
		factor      float64 // from the reported objective to H; an SVM reports its dual
	}{
		{"classes(500,4,3)", "softmax", trainer.Options{Solver: "sgd", Scale: dataset.ScaleNone}, 1},
		{"gauss(500,4,1)", "hinge", trainer.Options{Kernel: kernels.Linear, Scale: dataset.ScaleNone}, -1.0 / rows},
	} {
		files, err := env.Files(t.Context(), c.shape, env.Dir)
		require.NoError(t, err)
		data, err := libsvm.ReadFile(t.Context(), files.Train, dataset.Options{})
		require.NoError(t, err)
		result, err := trainer.Train(t.Context(), data, c.options)
		require.NoError(t, err)
		path := filepath.Join(env.Dir, "model")
		require.NoError(t, result.Model.Save(path))
		weights, err := loadOwnWeights(path)
		require.NoError(t, err)
		h, err := objective(t.Context(), weights, files.Train, c.loss, 0.5/rows)
		require.NoError(t, err)
		require.InEpsilon(t, c.factor*result.Model.Training.Objective, h, 1e-4, c.loss)
	}
}

// Both programs solve the same problem, so a misread model or a wrong formula would show as a gap.
func TestObjectivesOfBothProgramsModelsAgree(t *testing.T) {
	program, env := peertest.Program(t, "liblinear-train"), &harness.Env{Dir: t.TempDir()}
	theirs, ours := filepath.Join(env.Dir, "theirs"), filepath.Join(env.Dir, "ours")
	for _, shape := range []string{"gauss(500,4,1)", "classes(500,4,3)"} {
		files, err := env.Files(t.Context(), shape, env.Dir)
		require.NoError(t, err)
		require.NoError(t, exec.CommandContext(t.Context(), program, "-s", "0", "-B", "100", "-e", "1e-8", files.Train, theirs).Run())
		data, err := libsvm.ReadFile(t.Context(), files.Train, dataset.Options{})
		require.NoError(t, err)
		result, err := trainer.Train(t.Context(), data, trainer.Options{Solver: "sgd", Scale: dataset.ScaleNone, Descent: trainer.Descent{Loss: "logistic"}})
		require.NoError(t, err)
		require.NoError(t, result.Model.Save(ours))

		for path, load := range map[string]func(string) (peer.LinearModel, error){theirs: peer.LoadLIBLINEAR, ours: loadOwnWeights} {
			weights, err := load(path)
			require.NoError(t, err)
			h, err := objective(t.Context(), weights, files.Train, "logistic", 0.5/500)
			require.NoError(t, err)
			require.InEpsilon(t, result.Model.Training.Objective, h, 1e-4, "%s, %s", shape, path)
		}
	}
}

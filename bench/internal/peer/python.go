// Package peer runs the programs that gputrain is compared with.
package peer

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"time"

	"gputrain/bench/internal/harness"
)

// pythonAllowance is for a script's work outside its timed part: imports, reading and checking.
const pythonAllowance = 10 * time.Minute

// request is what a script is asked, besides the settings that all of them get.
type request = map[string]any

// execPython runs a script with one argument, the request as JSON, and decodes what it prints into
// reply. The script holds its timed part to a limit with faulthandler.dump_traceback_later(exit=True),
// which works inside native code too.
func execPython(ctx context.Context, env *harness.Env, script []byte, asked request, reply any) error {
	path := filepath.Join(env.Dir, "peer.py")
	all := request{"threads": env.Threads, "cache_mb": env.PeerCacheMB, "repeats": env.Repeats, "limit": env.Limit.Seconds()}
	maps.Copy(all, asked)
	argument, err := json.Marshal(all)
	if err := errors.Join(err, os.WriteFile(path, script, 0o600)); err != nil {
		return err
	}
	process, err := env.ExecJSON(ctx, env.Limit+pythonAllowance, reply, env.Python, path, string(argument))
	if err != nil && bytes.Contains(process.Stderr, []byte("Timeout (")) {
		return harness.ErrOverLimit
	}
	return err
}

//go:embed readers.py
var readersScript []byte

// Reading is the time that the usual Python reader takes for a file.
type Reading struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
}

// ReadFile times the Python reader that goes with the file's extension.
func ReadFile(ctx context.Context, env *harness.Env, path string) (reading Reading, err error) {
	err = execPython(ctx, env, readersScript, request{"path": path}, &reading)
	return reading, err
}

// findInPython asks a script for its package's version, and notes the outcome.
func findInPython(ctx context.Context, env *harness.Env, name, source string, script []byte) bool {
	if env.Python == "" {
		return false
	}
	var version string
	if err := execPython(ctx, env, script, request{"action": "version"}, &version); err != nil {
		env.Notef("%s was not measured: %s: %v", name, env.Python, err)
		return false
	}
	env.Notef("%s is that of %s %s.", name, source, version)
	return true
}

//go:embed onedal.py
var oneDALScript []byte

// FindOneDAL reports whether the interpreter has scikit-learn-intelex.
func FindOneDAL(ctx context.Context, env *harness.Env) bool {
	return findInPython(ctx, env, "oneDAL", "scikit-learn-intelex", oneDALScript)
}

// ConvertForOneDAL prepares a trial's files, and returns the input forms worth trying, the likeliest first.
func ConvertForOneDAL(ctx context.Context, env *harness.Env, t *harness.Trial) (forms []string, err error) {
	err = execPython(ctx, env, oneDALScript, request{"action": "convert", "train": t.Train, "test": t.Test, "folder": t.Dir}, &forms)
	return forms, err
}

// FitOneDAL trains on one of those forms for at most so many seconds, and scores the model.
func FitOneDAL(ctx context.Context, env *harness.Env, t *harness.Trial, form string, limit float64) (run harness.SVMRun, err error) {
	err = execPython(ctx, env, oneDALScript, request{
		"action": "fit", "folder": t.Dir, "form": form, "params": t.Problem, "limit": limit,
	}, &run)
	return run, err
}

//go:embed pytorch.py
var pyTorchScript []byte

// StepTimes has PyTorch's seconds for a mini-batch step at each batch size.
type StepTimes struct {
	Version        string
	Eager, Graphed []float64
}

// TimePyTorch times the steps of a request to pytorch.py, eagerly and replayed from a CUDA graph.
func TimePyTorch(ctx context.Context, env *harness.Env, steps map[string]any) (times StepTimes, err error) {
	err = execPython(ctx, env, pyTorchScript, steps, &times)
	return times, err
}

package peer

import (
	"context"
	_ "embed"

	"gputrain/bench/internal/harness"
)

//go:embed onnx_runs.py
var onnxScript []byte

// ONNXRequest names one classifier's two files, and a file of LIBSVM text whose first rows are predicted.
type ONNXRequest struct {
	ONNX, LIBSVM, Test string
	Rows               int
}

// ONNXRun is what onnxruntime makes of one export.
type ONNXRun struct {
	Seconds, RowSeconds float64 // for all rows at once, and for one
	Labels, Scores      []float64
}

// FindONNXRuntime reports whether the interpreter has onnxruntime and skl2onnx.
func FindONNXRuntime(ctx context.Context, env *harness.Env) bool {
	return findInPython(ctx, env, "The runtime", "onnxruntime", onnxScript)
}

// RunONNX runs our export, and skl2onnx's export of the model in LIBSVM's format.
func RunONNX(ctx context.Context, env *harness.Env, r ONNXRequest) (ours, theirs ONNXRun, err error) {
	var runs [2]ONNXRun
	err = execPython(ctx, env, onnxScript, request{"action": "run", "onnx": r.ONNX, "libsvm": r.LIBSVM, "test": r.Test, "rows": r.Rows}, &runs)
	return runs[0], runs[1], err
}

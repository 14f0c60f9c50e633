package bench

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"gputrain/internal/svmflags"
	"gputrain/model"
)

//go:embed onedal.py
var oneDALScript []byte

// pythonAllowance is for a script's work outside its timed part: imports, reading and checking.
const pythonAllowance = 10 * time.Minute

// ExecPython runs a script with one argument, the request as JSON, and decodes what it prints into
// reply. The script holds its timed part to a limit with faulthandler.dump_traceback_later(exit=True),
// which works inside native code too.
func (e *Env) ExecPython(ctx context.Context, script []byte, request, reply any) (Process, error) {
	path := filepath.Join(e.Dir, "peer.py")
	argument, err := json.Marshal(request)
	if err := errors.Join(err, os.WriteFile(path, script, 0o600)); err != nil {
		return Process{}, err
	}
	process, err := e.ExecJSON(ctx, e.Limit+pythonAllowance, reply, e.Python, path, string(argument))
	if err != nil && bytes.Contains(process.Stderr, []byte("Timeout (")) {
		err = ErrOverLimit
	}
	return process, err
}

// oneDALRequest is the Request of onedal.py.
type oneDALRequest struct {
	Action  string           `json:"action"`
	Train   string           `json:"train"`
	Test    string           `json:"test"`
	Folder  string           `json:"folder"`
	Form    string           `json:"form"`
	Params  svmflags.Problem `json:"params"`
	Threads int              `json:"threads"`
	CacheMB int              `json:"cache_mb"`
	Limit   float64          `json:"limit"`
}

// oneDAL runs scikit-learn-intelex.
type oneDAL struct {
	*Env
	trial *trial
	forms []string // the input forms still worth trying on that trial, the likeliest first
}

func (e *Env) oneDALPeers(ctx context.Context) []contender {
	if e.Python == "" {
		return nil
	}
	var version string
	if _, err := e.ExecPython(ctx, oneDALScript, oneDALRequest{Action: "version"}, &version); err != nil {
		e.Notef("oneDAL was not measured: %s: %v", e.Python, err)
		return nil
	}
	e.Notef("oneDAL is scikit-learn-intelex %s.", version)
	return []contender{{"oneDAL", true, (&oneDAL{Env: e}).run}}
}

// run tries each input form, and returns the fastest that has the answer. Later repeats use that alone.
func (o *oneDAL) run(ctx context.Context, t *trial) (Result, error) {
	if t.params.Formulation == model.OneClass {
		return Result{}, errUnsupported
	}
	request := oneDALRequest{
		Action: "convert", Train: t.Train, Test: t.Test, Folder: t.dir,
		Params: t.params, Threads: o.Threads, CacheMB: o.PeerCacheMB, Limit: o.Limit.Seconds(),
	}
	if o.trial != t {
		if _, err := o.ExecPython(ctx, oneDALScript, request, &o.forms); err != nil {
			return Result{}, err
		}
		o.trial = t
	}
	request.Action = "fit"
	var best Result
	var bestErr error
	for i, form := range o.forms {
		request.Form = form
		result := Result{Detail: form}
		_, err := o.ExecPython(ctx, oneDALScript, request, &result)
		result.judge(t, err, request.Limit)
		if i == 0 || result.betterThan(best) {
			best, bestErr = result, err
		}
		if best.Status == Right || best.Status == Unchecked {
			request.Limit = best.TrainSeconds // A slower form need not finish.
			o.forms = []string{best.Detail}
		}
	}
	return best, bestErr
}

// betterThan ranks a peer's runs: one with the answer, then one that at least finished, then by time.
func (r *Result) betterThan(other Result) bool {
	rank := map[Status]int{Right: 3, Unchecked: 3, Wrong: 2, OverLimit: 1}
	if rank[r.Status] != rank[other.Status] {
		return rank[r.Status] > rank[other.Status]
	}
	return r.TrainSeconds < other.TrainSeconds
}

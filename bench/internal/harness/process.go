package harness

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"gputrain/internal/simd"
)

// ErrOverLimit says that a run was stopped at its time limit.
var ErrOverLimit = errors.New("stopped at the time limit")

// Process is the record of a child process that has ended.
type Process struct {
	Stdout, Stderr []byte
	ExitCode       int
	Seconds        float64
	// PeakBytes is the most resident memory, or 0 where the system does not say. Linux counts a child
	// as at least as large as its parent was, so a suite must stream its data rather than load it.
	PeakBytes int64
}

// Exec runs a program to its end, or for at most limit. The record is filled beside any error, which
// is ErrOverLimit, the context's, or one with the program's last words.
func (e *Env) Exec(ctx context.Context, limit time.Duration, program string, args ...string) (Process, error) {
	limited, cancel := context.WithTimeoutCause(ctx, limit, ErrOverLimit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(limited, program, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	command.Env = e.environment()
	command.WaitDelay = time.Second
	stopWithChildren(command)

	start := time.Now()
	err := command.Run()
	p := Process{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), Seconds: time.Since(start).Seconds()}
	if command.ProcessState != nil {
		p.ExitCode, p.PeakBytes = command.ProcessState.ExitCode(), peakBytes(command.ProcessState)
	}
	switch {
	case err == nil:
		return p, nil
	case limited.Err() != nil:
		return p, context.Cause(limited)
	}
	if words := strings.TrimSpace(stderr.String()); words != "" {
		return p, errors.New(words[strings.LastIndexByte(words, '\n')+1:])
	}
	return p, fmt.Errorf("%s: %w", filepath.Base(program), err)
}

// environment gives a child process the threads and the instruction set of the run.
func (e *Env) environment() []string {
	level := cmp.Or(e.Level, simd.Best())
	variables := append(os.Environ(), "OMP_NUM_THREADS="+strconv.Itoa(e.Threads), simd.Variable+"="+string(level))
	if level == simd.AVX2 {
		variables = append(variables, "MKL_ENABLE_INSTRUCTIONS=AVX2") // for oneDAL's products and exponentials
	}
	return variables
}

// ExecJSON is Exec for a program that prints one JSON value, which it decodes into reply.
func (e *Env) ExecJSON(ctx context.Context, limit time.Duration, reply any, program string, args ...string) (Process, error) {
	p, err := e.Exec(ctx, limit, program, args...)
	if err != nil {
		return p, err
	}
	if err := json.Unmarshal(p.Stdout, reply); err != nil {
		return p, fmt.Errorf("the output of %s: %w", filepath.Base(program), err)
	}
	return p, nil
}

// UnlessOverLimit forgives a run that was stopped at its time limit.
func UnlessOverLimit(err error) error {
	if errors.Is(err, ErrOverLimit) {
		return nil
	}
	return err
}

// Package pipeline offers the commands train, cv, tune and predict through the C interface.
package pipeline

import (
	"sync"

	"github.com/spf13/cobra"

	"gputrain/capi/internal/call"
	"gputrain/capi/internal/source"
	"gputrain/internal/frontend/flagset"
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/report"
)

// Request is what every job takes.
type Request struct {
	Data    source.Request
	Options flagset.Keywords
}

// Result is what every job returns.
type Result struct {
	Report map[string]any // as the command's --json
	Lines  []string       // as the command prints it
	// Warnings is the notices of reading and predicting, which tell of cells and rows that were not taken as
	// they stood. The trainer's notices are passed on as they come.
	Warnings []string
}

// session is one job, and what it has borrowed from its call.
type session struct {
	*call.Call
	job      *job.Job
	data     job.Source
	releases []func()

	lock     sync.Mutex
	warnings []string
}

// start gives a job the request's options, by way of the flags that addFlags defines. Close the session even
// after an error.
func (s *session) start(request *Request, addFlags func(*cobra.Command)) (err error) {
	var command cobra.Command
	addFlags(&command)
	spelling := flagset.AsKeywords
	s.Spelling, s.job.Reading.Spelling, s.job.Options.Spelling = spelling, spelling, spelling
	s.job.Listener = s
	if err := request.Options.Set(command.Flags()); err != nil {
		return err
	}
	s.data, err = s.borrow(&request.Data)
	return err
}

func (s *session) borrow(request *source.Request) (job.Source, error) {
	rows, release, err := request.Borrow(s.Call)
	if err == nil {
		s.releases = append(s.releases, release)
	}
	return rows, err
}

// Notice keeps a notice of the job's own as a warning.
func (s *session) Notice(line string) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.warnings = append(s.warnings, line)
}

// showTraining passes the trainer's notices to the caller. It follows the settling of the job.
func (s *session) showTraining() { s.job.Options.Notice = s.Call.Notice }

func (s *session) close() {
	s.job.Options.Opening.Abandon()
	for _, release := range s.releases {
		release()
	}
}

func (s *session) result(r *report.Report) Result {
	s.lock.Lock()
	defer s.lock.Unlock()
	return Result{Report: r.Keys, Lines: r.Lines, Warnings: s.warnings}
}

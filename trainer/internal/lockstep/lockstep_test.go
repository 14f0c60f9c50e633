package lockstep_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/trainer/internal/lockstep"
)

// brokenGram plans two lanes, which panic at any call but Close.
type brokenGram struct {
	backend.Gram
	slots int
}

type brokenLane struct{ backend.Lane }

func (g brokenGram) Plan(int, int) backend.Plan               { return backend.Plan{Lanes: 2, Slots: g.slots} }
func (brokenGram) NewLane(backend.Plan) (backend.Lane, error) { return brokenLane{}, nil }
func (brokenLane) Close() error                               { return nil }

func TestAPanicInASolverOrADeviceFailsTheJob(t *testing.T) {
	inSolver := func(*lockstep.Slot, *qp.Problem) (*qp.Solution, error) { panic("in the solver") }
	inDevice := func(slot *lockstep.Slot, _ *qp.Problem) (*qp.Solution, error) {
		return new(qp.Solution), slot.Read(new(backend.Read))
	}
	for _, slots := range []int{1, 3} {
		for _, method := range []lockstep.Method{inSolver, inDevice} {
			job := &qp.Job{Gram: brokenGram{slots: slots}, Count: 20, Problem: func(int) *qp.Problem { return nil }}
			require.ErrorAs(t, lockstep.Run(t.Context(), job, method), new(*parallel.PanicError))
		}
	}
}

package descent

import (
	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/simd"
)

// Loss is the loss of an objective, for a descent that computes its scores in another way. It holds the anchors.
type Loss struct{ descent *descent }

// NewLoss prepares the loss of an objective.
func (d *Descender) NewLoss(o *backend.Objective) *Loss {
	s := &descent{Descender: d, Objective: o, routines: simd.For[float32](d.level), width: 1, panels: o.AllOutputs()}
	s.vectorRows = s.routines.Width
	if o.Lowered.BuiltIn(o.Loss.Name) {
		s.fused = s.routines.Descent.Slopes[o.Loss.Name]
	}
	return &Loss{s}
}

// MakeAnchors makes room for the derivatives of so many rows.
func (l *Loss) MakeAnchors(rows int) {
	l.descent.anchors = buffer.Resize(l.descent.anchors, rows*l.descent.panels)
}

// LossTile takes a few rows at a time through a Loss, on one thread.
type LossTile struct {
	stepper *stepper
	rows    held
	count   int
}

// NewTile returns an empty tile.
func (l *Loss) NewTile() *LossTile { return &LossTile{stepper: newStepper(l.descent)} }

// Fill puts the listed rows in the tile. Their scores go by output, then by row. Only the examples' targets and
// weights are read.
func (t *LossTile) Fill(examples *backend.Examples, list []int32, scores []float64, anchored bool) {
	w := t.stepper
	t.rows.Examples, t.count = examples, len(list)
	w.rows, w.anchored = &t.rows, anchored
	w.gatherTargets(list)
	w.resizeTile(t.count)
	for output := range w.panels {
		line := w.scores[output*w.lines:]
		for i, score := range scores[output*t.count:][:t.count] {
			line[i] = float32(score)
		}
	}
	if w.joint != nil {
		w.joint.prepare(w, t.count)
	}
}

// AddLosses adds the rows' losses to each model's sum.
func (t *LossTile) AddLosses(losses []float64) { t.stepper.addLosses(losses, t.count) }

// Differentiate computes the derivatives of the rows' losses, less their anchors if the tile is anchored.
func (t *LossTile) Differentiate() { t.stepper.differentiate(0, t.count) }

// Slopes returns the derivatives in one output's scores.
func (t *LossTile) Slopes(output int) []float32 {
	return t.stepper.slopes[output*t.stepper.lines:][:t.count]
}

// Keep saves the derivatives as the anchors of consecutive rows.
func (t *LossTile) Keep(firstRow int) { t.stepper.keep(firstRow, t.count) }

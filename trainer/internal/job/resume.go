package job

import "gputrain/dataset"

// ChangesScale reports whether the option Scale asks for another scaling than the model to resume has. One that
// repeats the model's is welcome, so that the first command can be given again.
func (j *Job) ChangesScale() bool {
	m := j.Resume
	has, weighted := m.Transform.Scale(), m.Transform.FeatureWeights() != nil
	automatic := !weighted && (has == dataset.ScaleAuto || has == dataset.ScaleNone) // That leaves small features alone if γ is given.
	switch j.Scale {
	case "":
		return false
	case dataset.ScaleAuto:
		return !automatic
	case dataset.ScaleLearned: // One class learns no weights.
		return !weighted && (!automatic || m.Task != dataset.OneClass)
	}
	return has != j.Scale
}

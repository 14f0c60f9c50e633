package model

// Classifier returns a function that gives the class of one row's scores, leaving any calibration aside.
// The function belongs to one goroutine.
func (m *Model) Classifier() func(scores []float64) int {
	d := decider{model: m}
	return func(scores []float64) int {
		class, _ := d.decide(scores, nil, nil)
		return class
	}
}

package symmetric

import "gonum.org/v1/gonum/floats"

// AddProduct adds factor times the product of the matrix and x to out. It reads each value once.
func (m *Matrix) AddProduct(out []float64, factor float64, x []float64) {
	for i := range m.Size {
		row := m.Row(i)
		out[i] += factor * floats.Dot(row[i:], x[i:])
		floats.AddScaled(out[i+1:], factor*x[i], row[i+1:])
	}
}

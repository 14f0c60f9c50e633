package backend

import (
	"slices"

	"gputrain/internal/buffer"
	"gputrain/matrix"
)

// directLayout packs the rows of a dense matrix for a dense space, with no look-up of their columns.
type directLayout struct {
	sources []int32   // by packed column: its column in the matrix, rising
	unused  []int32   // the other columns of the matrix
	centre  []float64 // by packed column
	// singleCentre is the centre of a float32 matrix, which holds it exactly. Otherwise it is nil.
	singleCentre []float32
}

func newDirectLayout(m *matrix.Matrix, sources []int32, leadingCentre []float64) *directLayout {
	d := &directLayout{sources: sources, centre: make([]float64, len(sources))}
	copy(d.centre, leadingCentre)
	d.unused = slices.DeleteFunc(buffer.Sequence(m.Columns()), func(column int32) bool {
		_, used := slices.BinarySearch(sources, column)
		return used
	})
	if m.Singles() != nil {
		for _, value := range d.centre {
			d.singleCentre = append(d.singleCentre, float32(value))
		}
	}
	return d
}

// setDirectly packs point i from a dense row.
func setDirectly[T, S matrix.Float](p *Points[T], s *Space, i int, row []S) {
	d, packed := s.direct, p.Values[i*s.Columns:][:s.Columns]
	singleRow, _ := any(row).([]float32)
	singlePacked, _ := any(packed).([]float32)
	if singleRow != nil && singlePacked != nil && d.singleCentre != nil {
		// A difference of two float32 values is rounded just as it would be by way of float64.
		subtractCentre(singlePacked, singleRow, d.sources, d.singleCentre)
	} else {
		subtractCentre(packed, row, d.sources, d.centre)
	}
	var outside leftOut
	for _, column := range d.unused {
		outside = outside.with(float64(row[column]))
	}
	p.setLengths(s, i, packed, outside)
}

// subtractCentre computes in the centre's type.
func subtractCentre[T, S, C matrix.Float](packed []T, row []S, sources []int32, centre []C) {
	packed, centre = packed[:len(sources)], centre[:len(sources)]
	for j, column := range sources {
		packed[j] = T(C(row[column]) - centre[j])
	}
}

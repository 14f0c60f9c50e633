package columns

import (
	"encoding/binary"
	"errors"
)

// The binary forms let statistics travel between the processes of one job. No file holds them.

// flatMoments is Moments with fields of a fixed size.
type flatMoments [6]float64

func (m Moments) flat() flatMoments {
	return flatMoments{float64(m.Count), m.Low, m.High, m.first, m.sum, m.squares}
}

func (f flatMoments) moments() Moments { return Moments{int(f[0]), f[1], f[2], f[3], f[4], f[5]} }

// MarshalBinary implements encoding.BinaryMarshaler.
func (m Moments) MarshalBinary() ([]byte, error) {
	if m.Count == 0 {
		return nil, nil
	}
	flat := m.flat()
	return binary.Append(nil, binary.LittleEndian, flat[:])
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (m *Moments) UnmarshalBinary(data []byte) (err error) {
	var flat flatMoments
	if len(data) > 0 {
		_, err = binary.Decode(data, binary.LittleEndian, flat[:])
	}
	*m = flat.moments()
	return err
}

type flatBin struct {
	Key             uint16
	Values, Targets flatMoments
	Classes         [classBuckets]uint32
}

// MarshalBinary implements encoding.BinaryMarshaler, for a Histogram that comes from Blank.
func (h *Histogram) MarshalBinary() ([]byte, error) {
	bins := make([]flatBin, len(h.bins))
	for i, b := range h.bins {
		bins[i] = flatBin{b.key, b.values.flat(), b.labels.targets.flat(), b.labels.classes}
	}
	data, pivotErr := binary.Append(nil, binary.LittleEndian, h.pivot)
	data, binsErr := binary.Append(data, binary.LittleEndian, bins)
	return data, errors.Join(pivotErr, binsErr)
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (h *Histogram) UnmarshalBinary(data []byte) error {
	*h = Histogram{bins: []bin{}}
	used, err := binary.Decode(data, binary.LittleEndian, &h.pivot)
	if err != nil {
		return err
	}
	bins := make([]flatBin, len(data[used:])/binary.Size(flatBin{}))
	_, err = binary.Decode(data[used:], binary.LittleEndian, bins)
	for _, b := range bins {
		h.bins = append(h.bins, bin{b.Key, b.Values.moments(), labelSummary{b.Targets.moments(), b.Classes}})
	}
	return err
}

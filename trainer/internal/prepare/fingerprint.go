package prepare

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
)

// Fingerprint identifies rows in memory by their values, targets, weights and order, however they are stored.
func (c *Chunk) Fingerprint() string {
	hash := sha256.New()
	var scratch []float64
	var bytes []byte
	for row := range c.X.Rows() {
		bytes = binary.LittleEndian.AppendUint64(bytes[:0], math.Float64bits(c.Targets[row]))
		bytes = binary.LittleEndian.AppendUint64(bytes, math.Float64bits(weightOf(c.Weights, row)))
		columns, values := c.X.Row(row, &scratch)
		for k, value := range values {
			if value != 0 {
				bytes = binary.LittleEndian.AppendUint32(bytes, uint32(columns[k]))
				bytes = binary.LittleEndian.AppendUint64(bytes, math.Float64bits(value))
			}
		}
		hash.Write(bytes)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

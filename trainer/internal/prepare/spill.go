package prepare

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"

	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/matrix"
)

// spill keeps transformed rows in a temporary file, in pieces. A row is its target, its weight, its
// number of non-zeros, and a column and a value for each of those.
type spill struct {
	file       *os.File
	unlinked   bool
	pieceBytes int
	ends       []int64 // piece i lies between ends[i] and ends[i+1]
	columns    int
	weighted   bool
}

const spillHeadBytes, spillEntryBytes = 20, 12

func newSpill(pieceBytes int) (*spill, error) {
	file, err := os.CreateTemp("", "gputrain-rows-")
	if err != nil {
		return nil, spillError(err)
	}
	// Where the system allows it, the name goes at once, so that no crash can leave the file behind.
	return &spill{file: file, unlinked: os.Remove(file.Name()) == nil, pieceBytes: pieceBytes, ends: []int64{0}}, nil
}

func spillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the temporary copy of the rows (TMPDIR chooses its folder): %w", err)
}

func (s *spill) Len() int { return len(s.ends) - 1 }

func (s *spill) Close() error {
	if s.unlinked {
		return s.file.Close()
	}
	return errors.Join(s.file.Close(), os.Remove(s.file.Name()))
}

func (s *spill) add(c Chunk) error {
	s.columns, s.weighted = max(s.columns, c.X.Columns()), s.weighted || c.Weights != nil
	order := binary.LittleEndian
	var piece []byte
	var scratch []float64
	for row, target := range c.Targets {
		piece = order.AppendUint64(piece, math.Float64bits(target))
		piece = order.AppendUint64(piece, math.Float64bits(weightOf(c.Weights, row)))
		piece = order.AppendUint32(piece, 0) // The count is filled in below.
		first := len(piece)
		columns, values := c.X.Row(row, &scratch)
		for k, v := range values {
			if v != 0 {
				piece = order.AppendUint64(order.AppendUint32(piece, uint32(columns[k])), math.Float64bits(v))
			}
		}
		order.PutUint32(piece[first-4:], uint32((len(piece)-first)/spillEntryBytes))
		if len(piece) >= s.pieceBytes || row == len(c.Targets)-1 {
			if _, err := s.file.Write(piece); err != nil {
				return spillError(err)
			}
			s.ends, piece = append(s.ends, s.ends[s.Len()]+int64(len(piece))), piece[:0]
		}
	}
	return nil
}

func (s *spill) read(ctx context.Context, pieces []int) (c Chunk, err error) {
	size, order := 0, binary.LittleEndian
	for _, i := range pieces {
		size += int(s.ends[i+1] - s.ends[i])
	}
	entries := size / spillEntryBytes
	rows := matrix.CSR{Start: []int{0}, Index: hugepage.Make[int32](entries)[:0], Values: hugepage.Make[float64](entries)[:0]}
	var record []byte
	for _, i := range pieces {
		record = buffer.Resize(record, int(s.ends[i+1]-s.ends[i]))
		if _, err := s.file.ReadAt(record, s.ends[i]); err != nil {
			return c, spillError(err)
		}
		for rest := record; len(rest) > 0; {
			c.Targets = append(c.Targets, math.Float64frombits(order.Uint64(rest)))
			if s.weighted {
				c.Weights = append(c.Weights, math.Float64frombits(order.Uint64(rest[8:])))
			}
			count := order.Uint32(rest[16:])
			for rest = rest[spillHeadBytes:]; count > 0; count, rest = count-1, rest[spillEntryBytes:] {
				rows.Index = append(rows.Index, int32(order.Uint32(rest)))
				rows.Values = append(rows.Values, math.Float64frombits(order.Uint64(rest[4:])))
			}
			rows.Start = append(rows.Start, len(rows.Index))
		}
	}
	c.X, err = matrix.NewSparse(s.columns, rows)
	return c, errors.Join(err, ctx.Err())
}

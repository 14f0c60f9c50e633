//go:build gpu

package gpu

import (
	"math/bits"
	"slices"

	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
)

// panelShape is the size of the panel of one tile of sparse sources. It has a line for each column of
// the space, or where that is less, a line for each of the tile's non-zeros and a table to find them.
type panelShape struct{ lines, tableBits int }

func (g *gram) nonZeros(row int32) int {
	start := g.space.Singles.Start
	return start[row+1] - start[row]
}

func (g *gram) panelShape(tile []int32) panelShape {
	count := 0
	for _, row := range tile {
		count += g.nonZeros(row)
	}
	if count >= g.space.Columns {
		return panelShape{lines: g.space.Columns}
	}
	return panelShape{lines: count, tableBits: bits.Len(uint(count)) + 1}
}

func (s panelShape) tableBytes() int {
	if s.tableBits == 0 {
		return 0
	}
	return cuda.SizeOf[uint64](1 << s.tableBits)
}

func (s panelShape) bytes() int { return s.lines*source.TileBytes + s.tableBytes() }

func (g *gram) panelBytes(p *points, sources []int32) (bytes int) {
	for tile := range slices.Chunk(sources, p.tile) {
		bytes += g.panelShape(tile).bytes()
	}
	return bytes
}

// sourcesThatFit returns how many of the sources have room for their panels: one tile at least.
func (g *gram) sourcesThatFit(p *points, sources []int32) (count int) {
	room := g.scratch
	for tile := range slices.Chunk(sources, p.tile) {
		room -= g.panelShape(tile).bytes()
		if room < 0 && count > 0 {
			break
		}
		count += len(tile)
	}
	return count
}

// placePanels gives the jobs of a group zeroed panels.
func (b *launchBatch) placePanels(g group) {
	s, total := b.stream, 0
	for _, sources := range g.sources {
		total += b.gram.panelBytes(g.points, sources)
	}
	next := s.Scratch.Take(total)
	s.Clear(cuda.Products, next, total)

	var panels []source.Panel
	var firstLines []int32
	for i, sources := range g.sources {
		panels, firstLines = panels[:0], firstLines[:0]
		for tile := range slices.Chunk(sources, g.points.tile) {
			shape := b.gram.panelShape(tile)
			panel := source.Panel{Lines: next + cuda.Pointer(shape.tableBytes()), TableBits: shape.tableBits}
			if shape.tableBits > 0 {
				panel.Table = next
			}
			panels, next = append(panels, panel), next+cuda.Pointer(shape.bytes())
			line := 0
			for _, row := range tile {
				firstLines = append(firstLines, int32(min(line, shape.lines)))
				line += b.gram.nonZeros(row)
			}
		}
		g.jobs[i].Panels, g.jobs[i].FirstLines = cuda.Send(s, panels), cuda.Send(s, firstLines)
	}
}

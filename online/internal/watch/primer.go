package watch

import (
	"math"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// primer collects one span of rows, to tell whether the feed has memory and then
// to teach a new monitor with.
type primer struct {
	Values, Residuals kernel.Matrix
	Gaps, Wild        []block.Cell
}

// add appends rows from to to−1 of a block.
func (p *primer) add(rows *block.Rows, from, to int) {
	channels, at := rows.Values.Cols, int((rows.First+int64(from))%block.Span)
	if known := p.Values.Cols; known < channels {
		p.Values, p.Residuals = p.Values.Resized(block.Span, channels), p.Residuals.Resized(block.Span, channels)
		for i := range at {
			for d := known; d < channels; d++ {
				p.Gaps = append(p.Gaps, block.Cell{Row: int32(i), Channel: int32(d)})
			}
		}
	}
	copyRows(p.Values.Slice(at, at+to-from), rows.Values.Slice(from, to))
	copyRows(p.Residuals.Slice(at, at+to-from), rows.Residuals.Slice(from, to))
	moved := func(dst, cells []block.Cell) []block.Cell {
		for _, cell := range cells[cellsBefore(cells, int32(from)):cellsBefore(cells, int32(to))] {
			dst = append(dst, block.Cell{Row: cell.Row + int32(at-from), Channel: cell.Channel})
		}
		return dst
	}
	p.Gaps, p.Wild = moved(p.Gaps, rows.Gaps), moved(p.Wild, rows.Wild)
}

func copyRows(dst, src kernel.Matrix) {
	if dst.Stride == src.Stride {
		copy(dst.Data, src.Data[:src.Rows*src.Stride])
		return
	}
	for i := range src.Rows {
		copy(dst.Padded(i), src.Padded(i))
	}
}

// unusable marks, by row and then channel, the gaps and the wild readings that stand alone in time.
func (p *primer) unusable() []bool {
	channels := p.Values.Cols
	unusable, wild := make([]bool, block.Span*channels), make([]bool, (block.Span+2)*channels)
	at := func(cell block.Cell) int { return int(cell.Row)*channels + int(cell.Channel) }
	for _, cell := range p.Gaps {
		unusable[at(cell)] = true
	}
	for _, cell := range p.Wild {
		wild[at(cell)+channels] = true
	}
	for _, cell := range p.Wild {
		unusable[at(cell)] = !wild[at(cell)] && !wild[at(cell)+2*channels]
	}
	return unusable
}

// rows returns the span as a block.
func (p *primer) rows(first int64, noiseSD []float32) *block.Rows {
	rows := &block.Rows{First: first, Learn: true, Values: p.Values, Residuals: p.Residuals, NoiseSD: noiseSD}
	for at, gap := range p.unusable() {
		if gap {
			rows.Gaps = append(rows.Gaps, block.Cell{Row: int32(at / p.Values.Cols), Channel: int32(at % p.Values.Cols)})
		}
	}
	return rows
}

// hasMemory says whether any channel's readings are clearly correlated with its previous ones.
func (p *primer) hasMemory() bool {
	const sigmas = 5.5
	type sums struct{ count, sum, squares, changes, last float64 }
	channels, unusable := make([]sums, p.Values.Cols), p.unusable()
	for i := range block.Span {
		for d, reading := range p.Values.Row(i) {
			if unusable[i*len(channels)+d] {
				continue
			}
			// Clipping keeps two large neighbours from passing for memory.
			c, value := &channels[d], float64(max(min(reading, 3), -3))
			if c.count > 0 {
				c.changes += float64((value - c.last) * (value - c.last))
			}
			c.count, c.sum, c.squares, c.last = c.count+1, c.sum+value, c.squares+float64(value*value), value
		}
	}
	for _, c := range channels {
		scatter := c.squares - c.sum*c.sum/c.count
		if scatter > 1e-6 && (1-c.changes/(2*scatter))*math.Sqrt(c.count) > sigmas {
			return true
		}
	}
	return false
}

// Package delimited decodes tables of text whose cells are parted by a character or by spaces.
package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/buffet-io/buffet/internal/input/cell"
	"github.com/buffet-io/buffet/internal/input/frame"
)

// decoder implements frame.Decoder.
type decoder struct {
	frame.Lines
	splitter
	header [][]byte // nil unless a repeat of it can be told from a row
	// shortest is the fewest cells that a line may have. Some files leave out empty ones at the end.
	shortest    int
	holdsValues []bool

	numbers [][]float64 // each column's, for cell.Run
	runEnd  []int       // for each column, the first from there on that is not wanted as numbers
	cells   [][]byte
	// places holds the column of each cell, in any section but the first.
	places []int
	placed [][]byte
}

func (d *decoder) Resume(offset, count int64) error { return d.ResumeAtLine(offset, count) }

func (d *decoder) Read(limit int) error {
	return d.Decode(func(window []byte, final bool) int {
		d.prepare(min(limit, len(window)/2+1))
		at, lines := 0, 0
		for at < len(window) && d.Frame().Len < limit {
			end, next := d.Line(window, at, final)
			if next == 0 {
				break
			}
			first := lines
			if window[next-1] == d.End && d.decodePlain(window, at, end) {
				lines++
				d.Add(next, first, lines)
			} else {
				var unclosed bool
				if d.cells, next, unclosed = d.split(d.cells[:0], &d.Lines, window, at, final); next == 0 {
					break
				}
				if d.startsSection(d.cells) { // between frames, so that a Read can be repeated
					if d.Frame().Len == 0 {
						d.startSection(d.cells)
					}
					return next
				}
				lines += bytes.Count(window[at:next], []byte{d.End})
				if d.decodeAny(window[at:next], unclosed) {
					d.Add(next, first, lines)
				}
			}
			at = next
		}
		return at
	})
}

func (d *decoder) prepare(records int) {
	columns := d.Frame().Columns
	for c := len(columns) - 1; c >= 0; c-- {
		columns[c].Size(records)
		d.numbers[c], d.runEnd[c] = columns[c].Numbers, c
		if columns[c].Want == frame.Numbers && d.delimiter != spaces {
			d.runEnd[c] = max(c+1, d.runEnd[c+1])
		}
	}
}

// decodePlain decodes the usual line, which has a cell for each column and starts with a digit.
// It reports false for any other, and decodeAny starts over.
func (d *decoder) decodePlain(window []byte, at, end int) bool {
	if d.delimiter == spaces || d.places != nil || !d.startsWithValue(window[at:end]) {
		return false
	}
	f := d.Frame()
	c := 0
	for c < len(f.Columns) && at <= end {
		if run := d.numbers[c:d.runEnd[c]]; len(run) > 0 {
			var n int
			n, at = cell.Run(window, at, end, d.delimiter, f.Mark, run, f.Len)
			if c += n; n == len(run) || at > end {
				continue
			}
		}
		text, next, ok := d.simpleCell(window[:end], at)
		if !ok {
			return false
		}
		f.Columns[c].Set(f.Len, text, f.Mark)
		c, at = c+1, next
	}
	return c == len(f.Columns) && at >= end
}

// startsWithValue rules out blank lines, comments, most footers and most repeats of the header.
func (d *decoder) startsWithValue(line []byte) bool {
	for _, c := range line {
		if c != d.delimiter && c != '"' && c != ' ' && c != '-' {
			return c-'0' <= 9 && (len(d.header) == 0 || len(d.header[0]) == 0 || !bytes.HasPrefix(line, d.header[0]))
		}
	}
	return false
}

// decodeAny decodes the cells of a record. It reports false if they are no record at all.
func (d *decoder) decodeAny(line []byte, unclosed bool) bool {
	f, cells := d.Frame(), d.cells
	filled := trimEmpty(cells)
	if len(filled) == 0 || isComment(line) && cell.Parse(cells[0], f.Mark).Kind != cell.Missing || d.repeatsHeader(filled) {
		return false
	}
	cells = d.inFirstOrder(cells)
	filled = trimEmpty(cells)
	var fault frame.Fault
	switch {
	case unclosed:
		fault.Err = errors.New("a quote is never closed")
	case len(filled) > len(f.Columns), len(cells) < d.shortest:
		fault.Err = fmt.Errorf("has %d cells where the table has %d: %s", len(cells), len(f.Columns), frame.Excerpt(bytes.TrimSpace(line)))
		fault.Remark = !isValue(cells[0])
	case len(filled) > 0 && d.isSummary(filled):
		fault.Err, fault.Remark = fmt.Errorf("is a summary, not a row: %s", frame.Excerpt(bytes.TrimSpace(line))), true
	}
	for c, column := range f.Columns {
		if c < len(cells) && fault.Err == nil {
			column.Set(f.Len, cells[c], f.Mark)
		} else {
			column.Blank(f.Len)
		}
	}
	if fault.Err != nil {
		d.Fail(fault)
	}
	return true
}

func (d *decoder) repeatsHeader(cells [][]byte) bool {
	return slices.EqualFunc(cells, d.header, func(a, b []byte) bool { return bytes.Equal(cell.Trim(a), b) })
}

var summaryWords = []string{"total", "totals", "sum", "summe", "average", "avg", "mean", "min", "max", "minimum", "maximum"}

// isSummary spots a spreadsheet's row of totals, whose label stands where other rows have values.
func (d *decoder) isSummary(cells [][]byte) bool {
	c := slices.IndexFunc(cells, func(text []byte) bool { return len(cell.Trim(text)) > 0 })
	label := bytes.TrimSuffix(cell.Trim(cells[c]), []byte(":"))
	return d.holdsValues[c] && slices.ContainsFunc(summaryWords, func(word string) bool { return bytes.EqualFold(label, []byte(word)) })
}

func isComment(line []byte) bool {
	return bytes.HasPrefix(line, []byte("#")) || bytes.HasPrefix(line, []byte("//")) || bytes.HasPrefix(line, []byte("```"))
}

// trimEmpty drops the empty cells at the end.
func trimEmpty(cells [][]byte) [][]byte {
	for len(cells) > 0 && len(cell.Trim(cells[len(cells)-1])) == 0 {
		cells = cells[:len(cells)-1]
	}
	return cells
}

package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/input/cell"
	"github.com/buffet-io/buffet/internal/input/clock"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/input/origin"
)

// Options overrides what would be worked out from the text.
type Options struct {
	// Delimiter is 0 to find it, and a space for runs of spaces and tabs.
	Delimiter byte
	// Header is "yes" or "no", or anything else to find out.
	Header string
}

// The start of a table is judged on up to maxHeadLines lines: on fewer if they hold enough.
const (
	maxHeadLines = 1000
	enoughLines  = 24
	enoughCells  = 2000
)

// record is one of the first lines that are not blank.
type record struct {
	start   int
	cells   [][]byte
	comment bool
}

var delimiterNames = map[byte]string{',': "commas", ';': "semicolons", '\t': "tabs", '|': "bars", spaces: "spaces"}

// New finds the table in the stream and stops before its first row. It returns io.EOF if there is
// no text.
func New(stream *origin.Stream, options Options) (frame.Decoder, error) {
	d := &decoder{Lines: frame.NewLines(stream, "")}
	var err error
	for size := 64 << 10; ; size = max(size, 2*len(stream.Window())) {
		if err == nil || errors.Is(err, origin.ErrIdle) {
			err = stream.Fill(size, origin.Briefly)
		}
		idle := errors.Is(err, origin.ErrIdle)
		d.End = frame.LineEnd(stream.Window())
		final := errors.Is(err, io.EOF)
		if d.delimiter = options.Delimiter; d.delimiter == 0 {
			d.delimiter = d.findDelimiter(final)
		}
		head, full := d.head(d.splitter, final, enoughCells)
		switch {
		case len(head) > 0 && len(head[0].cells) > frame.MaxColumns:
			return nil, fmt.Errorf("%s: %w", stream.Name, frame.ErrTooManyColumns)
		case len(head) > 0 && (full || final), len(head) > 1 && err != nil && hasValue(head[len(head)-1].cells):
			return d, d.start(head, options.Header)
		case len(stream.Window()) > frame.MaxRecordBytes && len(head) > 2:
			return d, d.start(head, options.Header)
		case len(stream.Window()) > frame.MaxRecordBytes*(len(head)+1):
			return nil, fmt.Errorf("%s: a line is longer than the limit of %d MiB, or a quote is never closed", stream.Name, frame.MaxRecordBytes>>20)
		case idle:
			if err = stream.Extend(size); errors.Is(err, io.EOF) {
				err = nil
			}
		case err != nil:
			return nil, err
		}
	}
}

// head splits the first lines, and reports whether there are enough of them.
func (d *decoder) head(s splitter, final bool, wantCells int) (records []record, full bool) {
	window := d.Stream.Window()
	rows, cells := 0, 0
	for at := 0; at < len(window) && !full; {
		split, next, _ := s.split(nil, &d.Lines, window, at, final)
		if next == 0 {
			break
		}
		if rows > 0 && namesSection(split) && slices.ContainsFunc(records, func(r record) bool { return namesSection(r.cells) }) {
			return records, true
		}
		if len(trimEmpty(split)) > 0 {
			comment := isComment(window[at:]) && cell.Parse(split[0], '.').Kind != cell.Missing
			records = append(records, record{at, split, comment})
			if !comment && hasValue(split) {
				rows, cells = rows+1, cells+len(split)
			}
		}
		// Lines of settings above a table hold values too, so the rows must outnumber the rest.
		at, full = next, len(records) >= maxHeadLines || rows >= enoughLines && cells >= wantCells && rows > len(records)/2
	}
	return records, full
}

// findDelimiter picks the one that splits the last of the first lines evenly, and leaves the
// fewest digits inside cells that are not values.
func (d *decoder) findDelimiter(final bool) byte {
	window := d.Stream.Window()
	if bytes.HasPrefix(window, []byte("sep=")) && len(window) > 4 && window[4] != '\n' {
		return window[4]
	}
	best, bestCost := byte(','), math.Inf(1)
	for _, delimiter := range []byte{'\t', ';', '|', ',', spaces} {
		// Where there is no semicolon, it stands for a table of one column.
		if delimiter != ';' && delimiter != spaces && bytes.IndexByte(window, delimiter) < 0 || delimiter == spaces && !bytes.ContainsAny(window, " \t") {
			continue
		}
		head, _ := d.head(splitter{delimiter}, final, enoughCells/4)
		cost, clean := splitCost(head)
		if clean && delimiter != ',' && delimiter != spaces && (delimiter != '\t' || !spacedNumbers(head)) {
			return delimiter
		}
		if cost < bestCost {
			best, bestCost = delimiter, cost
		}
	}
	return best
}

// splitCost rates a split. It is clean if it gives several columns evenly, with values in them.
func splitCost(head []record) (cost float64, clean bool) {
	rows := typicalRows(head)
	if len(rows) == 0 {
		return math.MaxFloat64, false
	}
	width := usualWidth(rows)
	rows = rows[max(0, len(rows)-12):]
	even := 0
	for _, row := range rows {
		if len(row.cells) != width {
			cost += 0.5
		} else if hasValue(row.cells) {
			even++
		}
		for _, text := range row.cells[:min(len(row.cells), 64)] {
			if !isValue(text) {
				cost += 0.1 + float64(len(text)-len(bytes.Map(dropDigit, text)))
			}
		}
	}
	cost /= float64(len(rows))
	// 1,5 under one name is a decimal comma, and under two names or none it is two cells.
	if len(head) > 1 && !hasValue(head[0].cells) && len(head[0].cells) != width {
		cost += 0.02
	}
	if width == 1 {
		cost += 0.01
		if first := head[0]; !first.comment && !hasValue(first.cells) && bytes.Contains(first.cells[0], []byte(",")) {
			cost += 100
		}
	}
	return cost, width > 1 && 2*even > len(rows)
}

func dropDigit(r rune) rune {
	if '0' <= r && r <= '9' {
		return -1
	}
	return r
}

// spacedNumbers reports whether a cell of the last line holds several numbers parted by spaces.
func spacedNumbers(head []record) bool {
	for _, text := range head[len(head)-1].cells {
		if parts := bytes.Fields(text); len(parts) > 1 && !isValue(text) && isValue(parts[0]) && isValue(parts[1]) {
			return true
		}
	}
	return false
}

// typicalRows returns the later lines, which lie below any titles.
func typicalRows(head []record) []record {
	var valued, all []record
	for _, r := range head {
		if !r.comment {
			if all = append(all, r); hasValue(r.cells) {
				valued = append(valued, r)
			}
		}
	}
	if 3*len(valued) > len(all) || len(valued) > 0 && len(all) < 12 {
		all = valued
	}
	if len(all) <= 3 && len(valued) > 0 {
		return all
	}
	return all[len(all)/2:]
}

// usualWidth returns the commonest number of cells, and the greatest among equals.
func usualWidth(rows []record) int {
	counts, best := map[int]int{}, 0
	for _, row := range rows {
		n := len(row.cells)
		if counts[n]++; counts[n] > counts[best] || counts[n] == counts[best] && n > best {
			best = n
		}
	}
	return best
}

// kind tells the cells of a table's rows from those of its titles.
type kind uint8

const (
	blank kind = iota
	gap        // a word for a missing reading
	number
	moment
	word
)

func kindOf(text []byte) kind {
	text = cell.Trim(text)
	switch value := cell.Parse(text, '.'); {
	case value.Kind == cell.Empty:
		return blank
	case value.Kind == cell.Missing:
		return gap
	case value.Kind == cell.Number, value.Kind == cell.Switch:
		return number
	case clock.ShapeOf(text) != clock.NotATime:
		return moment
	case value.Kind == cell.Quantity:
		return number
	}
	return word
}

func isValue(text []byte) bool { return kindOf(text) != word }

func hasValue(cells [][]byte) bool {
	for _, text := range cells {
		if k := kindOf(text); k != word && k != blank {
			return true
		}
	}
	return false
}

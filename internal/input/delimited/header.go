package delimited

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/buffet-io/buffet/internal/input/cell"
	"github.com/buffet-io/buffet/internal/input/clock"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/input/layout"
)

// start finds the first row, names the columns from the lines above it and moves past those.
func (d *decoder) start(head []record, header string) error {
	rows := typicalRows(head)
	kinds := columnKinds(rows)
	first := firstRow(head, kinds)
	above, body := head[:first], head[first:]
	names := -1
	if header != "no" {
		names = findNames(above, kinds)
	}
	if names < 0 && len(body) > 0 && (header == "yes" || header != "no" && isNumericHeader(body)) {
		names, above, body = first, head[:first+1], body[1:]
	}
	var labels, units [][]byte
	if names >= 0 {
		labels = alignNames(uncommented(above[names]), kinds, rows)
		if names+1 < len(above) && isUnitRow(above[names+1], len(labels)) {
			units = uncommented(above[names+1])
		}
		if names > 0 {
			labels = withGroups(labels, above[names-1].cells)
		}
		for _, text := range trimEmpty(above[names].cells) {
			d.header = append(d.header, bytes.Clone(cell.Trim(text)))
		}
		if !slices.ContainsFunc(d.header, func(text []byte) bool { return kindOf(text) == word }) {
			d.header = nil
		}
	}
	width := len(kinds)
	if len(labels) > 0 {
		width = max(len(labels), min(width, filledWidth(rows, len(labels))))
	}
	if width > frame.MaxColumns {
		return fmt.Errorf("%s: %w", d.Stream.Name, frame.ErrTooManyColumns)
	}
	d.addColumns(width, labels, units, kinds)
	d.shortest = shortestLine(body, width, len(trimEmpty(labels)))
	f := d.Frame()
	f.Format = "text parted by " + cmp.Or(delimiterNames[d.delimiter], strconv.QuoteRune(rune(d.delimiter)))
	if titles := len(above) - min(names+1, 1) - min(len(units), 1); titles > 0 {
		f.Notes = append(f.Notes, fmt.Sprintf("passed over %d title or comment line(s) above the table", titles))
	}
	if len(body) > 0 {
		d.Pass(body[0].start)
	} else {
		_, next := d.Line(d.Stream.Window(), above[len(above)-1].start, true)
		d.Pass(next)
	}
	return nil
}

func (d *decoder) addColumns(width int, labels, units [][]byte, kinds []kind) {
	d.numbers, d.runEnd, d.holdsValues = make([][]float64, width), make([]int, width+1), make([]bool, width)
	for c := range width {
		column := &frame.Column{}
		if c < len(labels) {
			column.Name = frame.CleanName(string(labels[c]))
		}
		if c < len(units) && kindOf(units[c]) != gap {
			column.Unit = frame.CleanName(string(bytes.Trim(cell.Trim(units[c]), "[]()")))
		}
		d.holdsValues[c] = c < len(kinds) && kinds[c] != word
		d.Frame().Columns = append(d.Frame().Columns, column)
	}
}

// filledWidth returns the names' width, unless most rows have cells beyond it.
func filledWidth(rows []record, named int) int {
	beyond := 0
	for _, row := range rows {
		if len(trimEmpty(row.cells)) > named {
			beyond++
		}
	}
	if 2*beyond > len(rows) {
		return usualWidth(rows)
	}
	return named
}

// shortestLine returns the fewest cells that a row may have. A rare short line is damage, but a
// file with many leaves out its empty cells.
func shortestLine(body []record, width, named int) int {
	short := 0
	for _, row := range body[:max(0, len(body)-1)] {
		if !row.comment && len(row.cells) < max(named, 1) && isValue(row.cells[0]) || named == 0 && len(row.cells) < width {
			short++
		}
	}
	if short >= 3 && 10*short >= len(body) {
		return 1
	}
	return cmp.Or(named, width)
}

// columnKinds returns the commonest kind of filled cell in each column.
func columnKinds(rows []record) []kind {
	width := usualWidth(rows)
	counts := make([][word + 1]int, width)
	for _, row := range rows {
		for c, text := range row.cells[:min(width, len(row.cells))] {
			counts[c][kindOf(text)]++
		}
	}
	kinds := make([]kind, width)
	for c, count := range counts {
		count[blank], count[gap] = 0, min(count[gap], 1)
		for k := gap; k <= word; k++ {
			if count[k] > count[kinds[c]] || count[k] > 0 && kinds[c] == gap {
				kinds[c] = k
			}
		}
	}
	return kinds
}

// firstRow returns the index of the first line that looks like the later ones.
func firstRow(head []record, kinds []kind) int {
	first := slices.IndexFunc(head, func(r record) bool { return isRow(r, kinds) })
	if first < 0 {
		return min(len(head), 1+max(0, slices.IndexFunc(head, func(r record) bool { return !r.comment })))
	}
	// Settings can look like rows. Then the line of names is still to come.
	if startsOddly := kindOf(head[first].cells[0]) != kinds[0]; startsOddly && len(head) > 2*first+8 || findNames(head[:first], kinds) < 0 {
		for i := first + 1; i < len(head)/2; i++ {
			if !head[i].comment && len(trimEmpty(head[i].cells)) >= filledColumns(kinds) && len(kinds) > 1 && !hasValue(head[i].cells) &&
				!slices.ContainsFunc(head[:first], func(r record) bool { return slices.EqualFunc(r.cells, head[i].cells, bytes.Equal) }) {
				return i + firstRow(head[i:], kinds)
			}
		}
	}
	// A damaged row right below the names is no title: let it be reported.
	for first > 1 && !head[first-1].comment && kindOf(head[first-1].cells[0]) == kinds[0] && kinds[0] != word && kinds[0] != blank &&
		findNames(head[:first-1], kinds) >= 0 {
		first--
	}
	return first
}

func isRow(r record, kinds []kind) bool {
	if r.comment {
		return false
	}
	agree, differ, timed := 0, 0, false
	for c, text := range r.cells[:min(len(kinds), len(r.cells))] {
		switch k := kindOf(text); {
		case k == blank || kinds[c] == word:
		case k == moment && kinds[c] == moment:
			timed = true
		case kinds[c] == moment && !timed && k != gap:
			return false
		case k == word || k == moment:
			differ++
		default:
			agree++
		}
	}
	if len(r.cells) < len(kinds) {
		return timed && agree > 0
	}
	return timed && (agree > 0 || kindOf(r.cells[0]) == kinds[0]) || agree > differ
}

func filledColumns(kinds []kind) (n int) {
	for _, k := range kinds {
		if k != blank {
			n++
		}
	}
	return n
}

// findNames picks the line of names among those above the first row, or returns -1.
func findNames(above []record, kinds []kind) int {
	needed, timeColumn := filledColumns(kinds), slices.Index(kinds, moment)
	best, bestScore := -1, 0.0
	for i := max(0, len(above)-12); i < len(above); i++ {
		cells := uncommented(above[i])
		distinct, filled := map[string]bool{}, 0
		for _, text := range cells {
			if text = cell.Trim(text); len(text) > 0 {
				distinct[string(text)] = true
				filled++
			}
		}
		if 2*filled < needed || len(cells) < needed-1 || above[i].comment && filled > len(kinds) || len(distinct) == 0 {
			continue
		}
		score := float64(min(filled, len(kinds))) + float64(min(len(distinct), len(kinds)))/100
		// The name above the time speaks of time, give or take a column for names that are shifted.
		near := cells[min(max(0, timeColumn-1), len(cells)):min(timeColumn+2, len(cells))]
		if slices.ContainsFunc(near, func(text []byte) bool { return layout.NamesTime(string(text)) }) && len(cells) >= len(kinds)-1 {
			score *= 1.5
		}
		if above[i].comment || len(distinct) < filled && hasValue(cells) { // a setting, repeated for each channel
			score *= 0.6
		}
		// Of equals the first has the names and the next the units, unless the table is so narrow
		// that titles and settings fill it too.
		if score > bestScore || score == bestScore && len(kinds) <= 2 && !isUnitRow(above[i], len(kinds)) {
			best, bestScore = i, score
		}
	}
	return best
}

// uncommented returns the cells of a line such as "# a,b" without its mark.
func uncommented(r record) [][]byte {
	if !r.comment {
		return r.cells
	}
	first := bytes.TrimLeft(r.cells[0], "#/ ")
	if len(first) > 0 {
		return append([][]byte{first}, r.cells[1:]...)
	}
	return r.cells
}

// alignNames fits names to rows that have one cell more or fewer.
func alignNames(names [][]byte, kinds []kind, rows []record) [][]byte {
	switch extra := len(kinds) - len(names); {
	case extra == -1 && string(names[0]) == "#":
		return names[1:]
	case extra != 1 || filledWidth(rows, len(names)) == len(names):
		return names
	}
	// One name covers a date and a time that a space has parted.
	for c, text := range rows[0].cells[:min(len(kinds), len(rows[0].cells))] {
		if c > 0 && kinds[c-1] == moment && clock.ShapeOf(text) == clock.TimeOfDay {
			return slices.Insert(slices.Clone(names), c, names[c-1])
		}
	}
	return append([][]byte{nil}, names...) // R leaves its row names unnamed
}

func isUnitRow(r record, width int) bool {
	long := 0
	for _, text := range r.cells {
		if text = cell.Trim(text); len(text) > 7 && text[0] != '[' && text[0] != '(' {
			long++
		}
	}
	return len(r.cells) <= width+1 && 2*long < len(r.cells) && len(r.cells) > width/2 &&
		(width > 2 || len(cell.Trim(r.cells[len(r.cells)-1])) <= 4)
}

// withGroups tells repeated names apart by a line of merged cells above them.
func withGroups(names, groups [][]byte) [][]byte {
	seen := map[string]int{}
	for _, name := range names {
		seen[string(name)]++
	}
	if len(groups) != len(names) || len(trimEmpty(groups)) < 2 {
		return names
	}
	full := slices.Clone(names)
	var group []byte
	for c, name := range names {
		if text := cell.Trim(groups[c]); len(text) > 0 {
			group = text
		}
		if len(name) > 0 && seen[string(name)] > 1 && group != nil {
			full[c] = slices.Concat(group, []byte("."), cell.Trim(name))
		}
	}
	return full
}

// isNumericHeader reports whether a first line of numbers holds sensors' ids: distinct whole
// numbers that are padded, count from 0, or are unlike the readings below in nearly every column.
func isNumericHeader(body []record) bool {
	ids, rows := trimEmpty(body[0].cells), body[1:]
	if len(ids) > 0 && len(ids[0]) == 0 {
		ids = ids[1:]
	}
	skipped := len(trimEmpty(body[0].cells)) - len(ids)
	seen := map[int]bool{}
	unlike, counting := 0, true
	for c, text := range ids {
		id, err := strconv.Atoi(string(cell.Trim(text)))
		if err != nil || id < 0 || seen[id] {
			return false
		}
		seen[id], counting = true, counting && id == c
		if isUnlike(cell.Trim(text), float64(id), rows, c+skipped) {
			unlike++
		}
	}
	return len(rows) > 0 && (counting && len(ids) >= 4 || len(ids) >= 2 && 10*unlike >= 8*len(ids))
}

func isUnlike(text []byte, id float64, rows []record, c int) bool {
	isPadded := func(text []byte) bool { return len(text) > 1 && text[0] == '0' && text[1]-'0' <= 9 }
	count, padded, whole := 0, 0, 0
	low, high := math.Inf(1), math.Inf(-1)
	for _, row := range rows {
		if c >= len(row.cells) {
			continue
		}
		if value := cell.Parse(row.cells[c], '.').Number; !math.IsNaN(value) {
			count, low, high = count+1, min(low, value), max(high, value)
			if isPadded(cell.Trim(row.cells[c])) {
				padded++
			}
			if !bytes.ContainsAny(row.cells[c], ".,") {
				whole++
			}
		}
	}
	far := 5*(high-low) + math.Abs(high)
	return isPadded(text) && padded == 0 || count >= 8 && (whole == 0 || id > high+far || id < low-far)
}

package delimited

import (
	"slices"

	"github.com/buffet-io/buffet/internal/input/frame"
)

// InfluxDB exports each measurement as a section under a header of its own, as their tags differ.

func namesSection(cells [][]byte) bool {
	return slices.ContainsFunc(cells, func(text []byte) bool { return string(text) == "_value" })
}

// startsSection reports whether the cells are such a header, and not the first one again.
func (d *decoder) startsSection(cells [][]byte) bool {
	return namesSection(d.header) && namesSection(cells) && (d.places != nil || !d.repeatsHeader(trimEmpty(cells)))
}

// startSection matches a section's columns by name. Those that are new are tags.
func (d *decoder) startSection(names [][]byte) {
	f := d.Frame()
	index := map[string]int{}
	for c, column := range f.Columns {
		index[column.Name] = c
	}
	d.places = make([]int, len(names))
	for i, text := range names {
		name := frame.CleanName(string(text))
		c, known := index[name]
		if !known && len(f.Columns) < frame.MaxColumns {
			c, index[name] = len(f.Columns), len(f.Columns)
			f.Columns = append(f.Columns, &frame.Column{Name: name, Role: frame.Tag})
			d.numbers, d.runEnd, d.holdsValues = append(d.numbers, nil), append(d.runEnd, 0), append(d.holdsValues, false)
		}
		d.places[i] = c
	}
}

// inFirstOrder puts the cells of a later section where the frame's columns are. A line of the
// wrong length stays short, and so is a fault.
func (d *decoder) inFirstOrder(cells [][]byte) [][]byte {
	if d.places == nil {
		return cells
	}
	if len(cells) != len(d.places) {
		return cells[:min(len(cells), max(1, d.shortest-1))]
	}
	d.placed = append(d.placed[:0], make([][]byte, len(d.Frame().Columns))...)
	for i, c := range d.places {
		d.placed[c] = cells[i]
	}
	return d.placed
}

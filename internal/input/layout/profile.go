package layout

import (
	"bytes"
	"fmt"
	"math"

	"github.com/buffet-io/buffet/internal/input/cell"
	"github.com/buffet-io/buffet/internal/input/clock"
	"github.com/buffet-io/buffet/internal/input/frame"
)

// profile counts what the first cells of a column hold.
type profile struct {
	values, texts int
	shapes        [clock.DateAndTime + 1]int
	// first is the first value, and example the first text.
	first     float64
	example   []byte
	low, high float64
	// Each of these holds for all the values, or all the texts.
	whole, rising, counting, oneText bool
	unit                             []byte
	mixedUnits                       bool
}

func newProfile(cells [][]byte, mark byte) profile {
	p := profile{low: math.Inf(1), high: math.Inf(-1), whole: true, rising: true, counting: true, oneText: true}
	var last float64
	for _, text := range cells {
		value := cell.Parse(text, mark)
		if value.Kind == cell.Text || value.Kind == cell.Quantity {
			if shape := clock.ShapeOf(text); shape != clock.NotATime {
				p.shapes[shape]++
				continue
			}
		}
		switch value.Kind {
		case cell.Empty, cell.Missing:
			continue
		case cell.Text:
			if p.texts++; p.example == nil {
				p.example = text
			}
			p.oneText = p.oneText && bytes.Equal(text, p.example)
			continue
		case cell.Quantity:
			p.mixedUnits = p.mixedUnits || p.unit != nil && math.IsNaN(cell.Factor(string(value.Unit), string(p.unit)))
			if p.unit == nil || len(value.Unit) < len(p.unit) {
				p.unit = value.Unit
			}
		}
		x := value.Number
		if p.values++; p.values == 1 {
			p.first = x
		} else {
			p.rising, p.counting = p.rising && x >= last, p.counting && x == last+1
		}
		p.whole = p.whole && x == math.Trunc(x)
		p.low, p.high, last = min(p.low, x), max(p.high, x), x
	}
	return p
}

// shape returns the part of a time that most filled cells hold.
func (p *profile) shape() clock.Shape {
	dates := p.shapes[clock.Date] + p.shapes[clock.DateAndTime]
	switch others := p.values + p.texts; {
	case dates > others && p.shapes[clock.DateAndTime] > 0:
		return clock.DateAndTime
	case dates > others:
		return clock.Date
	case p.shapes[clock.TimeOfDay] > others:
		return clock.TimeOfDay
	}
	return clock.NotATime
}

// numeric reports whether the column holds readings. A dead sensor can fill most of one with a word.
func (p *profile) numeric() bool {
	return p.values > 0 && !p.mixedUnits && p.shape() == clock.NotATime && (3*p.values >= p.texts || p.oneText)
}

// findMark returns the decimal mark of most cells that show theirs.
func findMark(f *frame.Frame) (byte, error) {
	votes := map[byte]int{}
	var doubtful []byte
	plainBeside := false
	for _, column := range f.Columns {
		unsure, plain := false, false
		for _, text := range column.Texts[:f.Len] {
			if bytes.IndexByte(text, ',') < 0 && votes['.'] > 0 && votes[','] == 0 {
				continue // nothing is in doubt yet, so save the time
			}
			mark, doubt := cell.DecimalMark(text)
			if votes[mark]++; doubt {
				doubtful, unsure = text, true
			}
			plain = plain || len(text) > 0 && len(text) <= 3 && text[0] != '0'
		}
		plainBeside = plainBeside || unsure && plain
	}
	switch {
	case votes[','] > votes['.']:
		return ',', nil
	case votes['.'] > 0 || doubtful == nil:
		return '.', nil
	case !plainBeside && f.Len >= 20 && bytes.HasSuffix([]byte(f.Format), []byte("semicolons")):
		return ',', nil
	}
	return 0, fmt.Errorf("the comma in %q could mark decimals or thousands: give --decimal comma or --decimal point", doubtful)
}

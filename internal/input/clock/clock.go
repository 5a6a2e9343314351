// Package clock reads dates and times as files spell them.
package clock

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small images have no zone database.

	"github.com/ncruces/go-strftime"

	"github.com/buffet-io/buffet/internal/input/cell"
)

// Format says how a column's times are written. The zero value reads day-first dates in UTC.
type Format struct {
	Order Order
	// Unit is what a number counts, or 0 if times are dates.
	Unit time.Duration
	// Pattern is a Go layout that replaces the general rules.
	Pattern string
	// Zone is that of times that name none. Nil is UTC.
	Zone *time.Location
}

// SpreadsheetDays is the Unit of a spreadsheet's serial dates, which count from 1899-12-30 in local time.
const SpreadsheetDays = 24 * time.Hour

const spreadsheetDaysTo1970 = 25569

var namedFormats = map[string]Format{
	"dmy": {Order: DayFirst}, "mdy": {Order: MonthFirst}, "ymd": {Order: YearFirst}, "iso": {Order: YearFirst}, "rfc3339": {Order: YearFirst},
	"s": {Unit: time.Second}, "unix": {Unit: time.Second}, "ms": {Unit: time.Millisecond}, "us": {Unit: time.Microsecond}, "ns": {Unit: time.Nanosecond},
	"excel": {Unit: SpreadsheetDays},
}

// ParseFormat reads an order such as dmy, a unit such as ms, a strftime pattern or a Go layout.
func ParseFormat(text string) (Format, error) {
	if format, known := namedFormats[strings.ToLower(text)]; known {
		return format, nil
	}
	if strings.Contains(text, "%") {
		// These forms take one digit or two, and Go reads a fraction after any seconds.
		lenient := strings.NewReplacer("%d", "%-d", "%m", "%-m", "%I", "%-I", ".%f", "", ",%f", "")
		if strings.Contains(text, "%m%d") || strings.Contains(text, "%d%m") {
			lenient = strings.NewReplacer(".%f", "", ",%f", "")
		}
		layout, err := strftime.Layout(lenient.Replace(text))
		if err != nil {
			return Format{}, fmt.Errorf("--time-format %s: %w", text, err)
		}
		return Format{Pattern: layout}, nil
	}
	if strings.Contains(text, "06") {
		return Format{Pattern: text}, nil
	}
	// A picture such as DD/MM/YYYY HH:mm says no more than its order.
	lower := strings.ToLower(text)
	switch y, m, d := strings.Index(lower, "yy"), strings.Index(lower, "m"), strings.Index(lower, "d"); {
	case min(y, m, d) < 0:
		return Format{}, fmt.Errorf("--time-format %s: want dmy, mdy, ymd, s, ms, us, ns, excel or a pattern such as %%d/%%m/%%Y %%H:%%M", text)
	case y < m:
		return Format{Order: YearFirst}, nil
	case m < d:
		return Format{Order: MonthFirst}, nil
	}
	return Format{Order: DayFirst}, nil
}

// ParseZone reads a zone's name, such as Europe/Rome, or an offset such as +01:00 or GMT-5.
func ParseZone(text string) (*time.Location, error) {
	if offset := strings.TrimPrefix(strings.TrimPrefix(text, "GMT"), "UTC"); strings.IndexAny(offset, "+-") == 0 {
		var s spelling
		if end, ok := s.scanOffset([]byte(offset), 0); ok && end == len(offset) {
			return time.FixedZone(text, int(s.offset/time.Second)), nil
		}
	}
	zone, err := time.LoadLocation(text)
	if err != nil {
		return nil, fmt.Errorf("--timezone %s: want a name such as Europe/Rome, or an offset such as +01:00", text)
	}
	return zone, nil
}

// UnitOf returns the unit in which a number is a time between 1973 and 2128, or 0 if there is none.
func UnitOf(number float64) time.Duration {
	for unit := time.Second; unit > 0; unit /= 1000 {
		if seconds := number * unit.Seconds(); seconds >= 1e8 && seconds < 5e9 {
			return unit
		}
	}
	return 0
}

// Parser reads the times of one column, in file order.
type Parser struct {
	Format
	// Last is the last local time read, as an instant. It settles the hour that repeats in autumn.
	Last int64
	// Repeats is set if several records in a row may bear one time.
	Repeats bool
}

// ErrNotATime is returned for text that the format does not fit.
var ErrNotATime = errors.New("is not a time")

// Parse returns Unix nanoseconds.
func (p *Parser) Parse(text []byte) (int64, error) {
	switch {
	case p.Unit != 0:
		return p.parseNumber(text)
	case p.Pattern != "":
		return p.parsePattern(string(text))
	}
	var s spelling
	if !s.scan(text) {
		return 0, ErrNotATime
	}
	wall, ok := s.wall(p.Order)
	switch {
	case !ok:
		return 0, ErrNotATime
	case s.zoned:
		return wall - int64(s.offset), nil
	case s.zoneName != nil && p.Zone == nil:
		return 0, fmt.Errorf("is in %s, which names more than one zone: give --timezone", s.zoneName)
	}
	return p.Local(wall), nil
}

func (p *Parser) parsePattern(text string) (int64, error) {
	t, err := time.ParseInLocation(p.Pattern, text, time.UTC)
	if err != nil || t.Year() < minYear || t.Year() > maxYear {
		return 0, ErrNotATime
	}
	if strings.Contains(p.Pattern, "-07") || strings.Contains(p.Pattern, "Z07") {
		return t.UnixNano(), nil
	}
	return p.Local(t.UnixNano()), nil
}

func (p *Parser) parseNumber(text []byte) (int64, error) {
	// Plain digits are read exactly: a float64 cannot hold today's nanoseconds.
	whole, end := uint64(0), 0
	for ; end < len(text) && end < 19 && isDigit(text[end]); end++ {
		whole = whole*10 + uint64(text[end]-'0')
	}
	var fraction int64
	if end > 0 && end < len(text) && (text[end] == '.' || text[end] == ',') {
		fraction, end = billionths(text, end+1)
	}
	unit := int64(p.Unit)
	if end > 0 && end == len(text) && p.Unit != SpreadsheetDays && whole < uint64(math.MaxInt64/unit) {
		return int64(whole)*unit + fraction*unit/1e9, nil
	}
	value := cell.Parse(text, '.')
	if slices.Contains(text, ',') {
		value = cell.Parse(text, ',')
	}
	if p.Unit == SpreadsheetDays {
		value.Number -= spreadsheetDaysTo1970
	}
	nanoseconds := value.Number * float64(unit)
	if value.Kind != cell.Number || !(math.Abs(nanoseconds) < 9e18) {
		return 0, ErrNotATime
	}
	if p.Unit == SpreadsheetDays {
		return p.Local(int64(math.Round(nanoseconds/1e6)) * 1e6), nil
	}
	return int64(math.Round(nanoseconds/1e3)) * 1e3, nil
}

// Local returns the instant at which the zone's clocks showed wall. Of two such instants it takes
// the first, unless the column has already passed it.
func (p *Parser) Local(wall int64) int64 {
	if p.Zone == nil {
		return wall
	}
	const day = int64(24 * time.Hour)
	before, after := p.offsetAt(wall-day), p.offsetAt(wall+day)
	instant := wall - before
	if second := wall - after; before != after && p.offsetAt(second) == after {
		if p.offsetAt(instant) != before || p.passed(instant, second) {
			instant = second
		}
	}
	p.Last = instant
	return instant
}

// passed reports whether the column is already beyond the first of two instants an hour apart.
// An equal time counts if it opens the repeated hour, as on hourly rows.
func (p *Parser) passed(first, second int64) bool {
	return p.Last > first && p.Last <= second || p.Last == first && !p.Repeats && first%(second-first) == 0
}

func (p *Parser) offsetAt(instant int64) int64 {
	_, seconds := time.Unix(0, instant).In(p.Zone).Zone()
	return int64(seconds) * 1e9
}

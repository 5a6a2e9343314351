package layout

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/buffet-io/buffet/internal/input/cell"
	"github.com/buffet-io/buffet/internal/input/clock"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/table"
)

// findTime chooses the time's columns and format.
func (l *Layout) findTime(profiles []profile) error {
	switch name := l.options.Time; {
	case name == "none":
		return nil
	case name != "":
		parts := []string{name}
		if l.find(name) < 0 {
			parts = strings.FieldsFunc(name, func(r rune) bool { return r == '+' || r == ',' })
		}
		for _, part := range parts {
			c := l.find(part)
			if c < 0 && l.options.Message {
				l.time = nil
				return nil
			} else if c < 0 {
				return l.noColumn("--time", part)
			}
			l.time = append(l.time, c)
		}
	default:
		l.time = l.guessTime(profiles)
	}
	if len(l.time) == 0 {
		return nil
	}
	first := l.frame.Columns[l.time[0]]
	if l.options.Format != nil && !first.Stamped {
		l.Clock.Format = *l.options.Format
	} else if p := &profiles[l.time[0]]; len(l.time) == 1 && p.numeric() && !l.isCompactDate(l.time[0]) {
		l.Clock.Unit = numberUnit(first.Name, p)
	} else {
		l.order = &clock.OrderFinder{}
	}
	l.Clock.Zone = l.options.Zone
	if offset := zoneInName.FindString(first.Name); l.Clock.Zone == nil && offset != "" {
		l.Clock.Zone, _ = clock.ParseZone(strings.ReplaceAll(offset, " ", "")) // a wrong offset leaves UTC
	}
	return nil
}

func numberUnit(name string, p *profile) time.Duration {
	if unit := clock.UnitOf(p.high); unit != 0 {
		return unit
	}
	if isSerialDate(name, p) {
		return clock.SpreadsheetDays
	}
	return time.Second
}

// isSerialDate spots a spreadsheet's dates from 1982 to 2064, which seconds since a start may resemble.
func isSerialDate(name string, p *profile) bool {
	return p.low > 30000 && p.high < 60000 && !slices.ContainsFunc(words(name), func(word string) bool { return timeQualifiers[word] })
}

// isCompactDate reports whether a column's numbers are all dates such as 20240309 or 202403092200.
func (l *Layout) isCompactDate(c int) bool {
	var parser clock.Parser
	return !slices.ContainsFunc(l.frame.Columns[c].Texts[:l.frame.Len], func(text []byte) bool {
		_, err := parser.Parse(text)
		return len(text) > 0 && (err != nil || !bytes.HasPrefix(text, []byte("19")) && !bytes.HasPrefix(text, []byte("20")))
	})
}

// guessTime prefers the first column of dates, then one of numbers whose name and size say time.
func (l *Layout) guessTime(profiles []profile) []int {
	var dates, clocks, numbers []int
	for c, column := range l.frame.Columns {
		p := &profiles[c]
		named := NamesTime(column.Name)
		switch {
		case l.isKept(c) || Match(l.options.Ignore, column.Name):
		case p.shape() == clock.Date && len(dates) > 0 && (p.shapes[clock.TimeOfDay] > 0 || clockNames.is(column.Name)) && l.isDottedClock(c):
			clocks = append(clocks, c)
		case p.shape() == clock.Date || p.shape() == clock.DateAndTime:
			dates = append(dates, c)
		case p.shape() == clock.TimeOfDay:
			clocks = append(clocks, c)
		case namesOnlyTime(column.Name) && (l.options.Format != nil && p.values+p.texts > 0 || p.texts > p.values && bytes.ContainsAny(p.example, "0123456789")):
			numbers = append(numbers, c) // or text in a form of its own, for which the flag will be asked
		case !p.numeric() || len(profiles) == 1:
		case named && l.isCompactDate(c):
			dates = append(dates, c)
		case namesOnlyTime(column.Name) && isSerialDate(column.Name, p),
			isEpoch(p) && (namesOnlyTime(column.Name) || (named || column.Name == "t" || column.Name == "dt" || c == 0 && column.Name == "") && p.rising && p.low > 9e8):
			numbers = append(numbers, c)
		}
	}
	if len(dates) == 0 {
		if parts := l.calendarColumns(profiles); parts != nil || len(numbers) == 0 {
			return parts
		}
		return numbers[:1]
	}
	// Some exports put the query's bounds, which never change, before the time.
	date := dates[max(0, slices.IndexFunc(dates, func(c int) bool { return l.frame.Columns[c].Name == "_time" || l.varies(c) }))]
	if profiles[dates[0]].shape() != clock.DateAndTime && len(clocks) > 0 {
		date = dates[0]
	}
	switch {
	case len(clocks) > 0 && (profiles[date].shape() != clock.DateAndTime || l.isMidnight(date)):
		parts := []int{date, clocks[0]}
		if next := clocks[0] + 1; next < len(profiles) && (bytes.EqualFold(profiles[next].example, []byte("AM")) || bytes.EqualFold(profiles[next].example, []byte("PM"))) {
			parts = append(parts, next)
		}
		return parts
	case profiles[date].shape() == clock.DateAndTime:
	case len(numbers) > 0:
		return numbers[:1]
	case slices.ContainsFunc(dates, func(c int) bool { return profiles[c].shape() == clock.DateAndTime }):
		return []int{dates[slices.IndexFunc(dates, func(c int) bool { return profiles[c].shape() == clock.DateAndTime })]}
	case date+1 < len(profiles) && calendarParts[3].is(l.frame.Columns[date+1].Name) && profiles[date+1].numeric() && profiles[date+1].high <= 24:
		return []int{date, date + 1}
	}
	return []int{date}
}

// isDottedClock reports whether cells that could be dates could also be times, such as 10.11.12.
func (l *Layout) isDottedClock(c int) bool {
	return !slices.ContainsFunc(l.frame.Columns[c].Texts[:l.frame.Len], func(text []byte) bool {
		return len(text) > 8 || len(text) > 0 && bytes.Count(text, []byte(".")) != 2
	})
}

func isEpoch(p *profile) bool {
	return clock.UnitOf(p.low) != 0 && clock.UnitOf(p.low) == clock.UnitOf(p.high)
}

// isMidnight reports whether a column holds dates to which a spreadsheet has added 00:00:00.
func (l *Layout) isMidnight(c int) bool {
	return !slices.ContainsFunc(l.frame.Columns[c].Texts[:l.frame.Len], func(text []byte) bool {
		return len(text) > 0 && !bytes.HasSuffix(bytes.TrimSuffix(text, []byte("Z")), []byte("00:00:00"))
	})
}

func (l *Layout) varies(c int) bool {
	cells := l.frame.Columns[c].Texts[:l.frame.Len]
	return slices.ContainsFunc(cells, func(text []byte) bool { return len(text) > 0 && !bytes.Equal(text, cells[0]) })
}

// calendarColumns finds neighbouring columns of year, month, day and perhaps more.
func (l *Layout) calendarColumns(profiles []profile) []int {
	for start := range l.frame.Columns {
		var parts []int
		for i, part := range calendarParts {
			if c := start + i; c == len(profiles) || !profiles[c].numeric() || !part.is(l.frame.Columns[c].Name) {
				break
			}
			parts = append(parts, start+i)
		}
		if len(parts) >= 3 {
			l.calendar = true
			return parts
		}
	}
	return nil
}

// timeText returns a record's time as one text, or nil if it has none.
func (l *Layout) timeText(record int) []byte {
	first := l.frame.Columns[l.time[0]].Texts[record]
	if len(l.time) == 1 || len(first) == 0 {
		return first
	}
	if i := bytes.Index(first, []byte("00:00:00")); i > 0 {
		first = first[:i-1]
	}
	l.joined = append(l.joined[:0], first...)
	for i, c := range l.time[1:] {
		separator := byte(' ')
		if l.calendar || len(l.time) > 3 {
			separator = "-- ::"[min(i, 4)]
		}
		l.joined = append(append(l.joined, separator), l.frame.Columns[c].Texts[record]...)
	}
	return l.joined
}

// Timed reports whether the records have times.
func (l *Layout) Timed() bool { return len(l.time) > 0 }

// TimeOf returns a record's time, or table.NoTime. Records must be asked for in order.
func (l *Layout) TimeOf(record int) (int64, error) {
	column := l.frame.Columns[l.time[0]]
	if column.Want == frame.Numbers {
		if t := column.Times[record]; column.Zoned || t == table.NoTime {
			return t, nil
		}
		return l.Clock.Local(column.Times[record]), nil
	}
	text := l.timeText(record)
	if len(text) == 0 {
		return table.NoTime, nil
	}
	if l.Clock.Zone == nil && bytes.Equal(text, l.lastText) {
		return l.lastTime, nil
	}
	t, err := l.Clock.Parse(text)
	switch {
	case err == nil:
		l.lastText, l.lastTime = append(l.lastText[:0], text...), t
		return t, nil
	case cell.Parse(text, '.').Kind == cell.Missing:
		return table.NoTime, nil
	}
	return 0, fmt.Errorf("%s %w (see --time-format and --time)", frame.Excerpt(text), err)
}

// Instants returns the frame's times if they need no work, and otherwise nil.
func (l *Layout) Instants() []int64 {
	if column := l.frame.Columns[l.time[0]]; column.Want == frame.Numbers && (column.Zoned || l.Clock.Zone == nil) {
		return column.Times
	}
	return nil
}

// DescribeTime names the time's columns and format for people.
func (l *Layout) DescribeTime() string {
	var names []string
	for _, c := range l.time {
		names = append(names, l.Names[c])
	}
	return strings.Join(names, " + ")
}

// TimeIsWords reports whether a record has a word, such as Total, where its time should start.
func (l *Layout) TimeIsWords(record int) bool { return l.timeText(record)[0]-'0' > 9 }

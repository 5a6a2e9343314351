package clock

import (
	"bytes"
	"strings"
	"time"
)

// Order is the order of a date's parts.
type Order uint8

// The orders. A date that starts with a four-digit year, or names its month, reads the same in all.
const (
	DayFirst Order = iota
	MonthFirst
	YearFirst
)

func (o Order) String() string { return [...]string{"dmy", "mdy", "ymd"}[o] }

// spelling is a date and time as written, before its order is known.
type spelling struct {
	date       [3]int
	digits     [3]int // of each part of the date
	parts      int
	namedMonth int  // from 1, or 0
	loose      bool // spaces or commas part the date
	ofDay      time.Duration
	hasClock   bool
	hourOnly   bool
	offset     time.Duration
	zoned      bool
	// zoneName is set if the text has a zone's abbreviation that could mean several offsets.
	zoneName []byte
}

var monthNames = func() map[string]int {
	months := map[string]int{}
	for i, names := range []string{
		"jan january januar janv janvier ene enero gen", "feb february februar févr fév février febrero", "mar march mär mrz märz mars marzo mrt",
		"apr april avr avril abr abril", "may mai mayo mag mei", "jun june juni juin junio giu",
		"jul july juli juil juillet julio lug", "aug august août ago agosto", "sep sept september septembre septiembre set",
		"oct october okt oktober octobre octubre ott", "nov november novembre noviembre", "dec december dez dezember déc décembre dic diciembre",
	} {
		for name := range strings.FieldsSeq(names) {
			months[name] = i + 1
		}
	}
	return months
}()

// zoneHours holds the abbreviations that have one meaning. CST, IST and BST have several.
var zoneHours = map[string]time.Duration{
	"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3, "msk": 3,
	"jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13,
	"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
}

var fillerWords = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq("t at st nd rd th h uhr 年 月 日 mon tue tues wed thu thur thurs fri sat sun " +
		"monday tuesday wednesday thursday friday saturday sunday") {
		words[word] = true
	}
	return words
}()

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 || c >= 0x80 }

// number reads up to 18 digits.
func number(text []byte, at int) (value, end int) {
	for end = at; end < len(text) && end < at+18 && isDigit(text[end]); end++ {
		value = value*10 + int(text[end]-'0')
	}
	return value, end
}

// scan reads numbers, words and punctuation in whatever order they come.
func (s *spelling) scan(text []byte) bool {
	for at := 0; at < len(text); {
		var ok bool
		switch c := text[at]; {
		case isDigit(c):
			at, ok = s.scanNumber(text, at)
		case c == 0xe2 && bytes.HasPrefix(text[at:], []byte("\u202f")):
			at, ok = at+3, true
		case isLetter(c):
			at, ok = s.scanWord(text, at)
		case (c == '+' || c == '-') && s.hasClock:
			at, ok = s.scanOffset(text, at)
		case (c == '(' || c == '[') && s.zoned: // the zone's name, after its offset
			return !bytes.ContainsAny(text[at:], ",;\t0123456789")
		case c == ' ' || c == ',':
			// These part no date of numbers alone, or any three readings would pass for one.
			s.loose = s.loose || s.parts > 0 && !s.hasDate() && text[at-1] != '.'
			at, ok = at+1, true
		default:
			at, ok = at+1, c == '-' || c == '/' || c == '.' || c == '_' || c == '[' || c == ']' || c == ':' && s.hasDate()
		}
		if !ok {
			return false
		}
	}
	return true
}

func (s *spelling) hasDate() bool { return s.parts == 3 || s.parts == 2 && s.namedMonth > 0 }

// isMonth reports whether the text is such as 2024-03.
func (s *spelling) isMonth() bool {
	return s.parts == 2 && s.digits == [3]int{4, 2} && s.namedMonth == 0 && !s.loose && !s.hasClock
}

func (s *spelling) scanNumber(text []byte, at int) (int, bool) {
	value, end := number(text, at)
	switch digits := end - at; {
	case !s.hasClock && (s.hasDate() || digits <= 2 && end < len(text) && text[end] == ':'):
		return s.scanClock(text, at)
	case s.hasDate():
		return end, false
	case s.parts == 0 && s.namedMonth == 0 && digits >= 8:
		whole, _ := number(text[:at+8], at)
		s.date, s.digits, s.parts = [3]int{whole / 10000, whole / 100 % 100, whole % 100}, [3]int{4, 2, 2}, 3
		return at + 8, true
	default:
		s.date[s.parts], s.digits[s.parts] = value, digits
		s.parts++
		return end, digits <= 2 || digits == 4
	}
}

// scanClock reads 18:00, 18.00.00, 18:00:00,250, 180000 and the like.
func (s *spelling) scanClock(text []byte, at int) (int, bool) {
	var parts [3]int
	value, end := number(text, at)
	count := 1
	switch end - at {
	case 1, 2:
		parts[0] = value
		for separator := byte(0); count < 3 && end+1 < len(text) && isDigit(text[end+1]); count++ {
			if c := text[end]; count == 1 && (c == ':' || c == '.' || c == '-' || c == 'h') {
				separator = c
			}
			if text[end] != separator {
				break
			}
			start := end + 1
			if parts[count], end = number(text, start); end-start > 2 {
				return end, false
			}
		}
	case 4:
		parts, count = [3]int{value / 100, value % 100}, 2
	case 6:
		parts, count = [3]int{value / 10000, value / 100 % 100, value % 100}, 3
	default:
		return end, false
	}
	s.hasClock, s.hourOnly = true, count == 1
	s.ofDay = time.Duration(parts[0]*3600+parts[1]*60+parts[2]) * time.Second
	if count == 3 && end+1 < len(text) && (text[end] == '.' || text[end] == ',' || text[end] == ':') && isDigit(text[end+1]) {
		var fraction int64
		fraction, end = billionths(text, end+1)
		s.ofDay += time.Duration(fraction)
	}
	return end, parts[1] < 60 && parts[2] <= 60 && (parts[0] < 24 || s.ofDay == 24*time.Hour)
}

// billionths reads the digits after a decimal mark.
func billionths(text []byte, at int) (value int64, end int) {
	scale := int64(1e8)
	for end = at; end < len(text) && isDigit(text[end]); end++ {
		value += int64(text[end]-'0') * scale
		scale /= 10
	}
	return value, end
}

func (s *spelling) scanOffset(text []byte, at int) (int, bool) {
	hours, end := number(text, at+1)
	minutes, digits := 0, end-at-1
	if digits == 4 {
		hours, minutes = hours/100, hours%100
	} else if end < len(text) && text[end] == ':' {
		minutes, end = number(text, end+1)
	}
	s.offset, s.zoned = time.Duration(hours)*time.Hour+time.Duration(minutes)*time.Minute, true
	if text[at] == '-' {
		s.offset = -s.offset
	}
	return end, digits > 0 && hours <= 14 && minutes < 60
}

func (s *spelling) scanWord(text []byte, at int) (int, bool) {
	if at+1 < len(text) && text[at] == 'T' && isDigit(text[at+1]) && s.hasDate() {
		return at + 1, true
	}
	if at+1 == len(text) && text[at] == 'Z' && s.hasClock {
		s.zoned = true
		return at + 1, true
	}
	var room [16]byte
	word, end := room[:0], at
	for ; end < len(text) && len(word) < len(room); end++ {
		if c := text[end]; c >= 0x80 {
			word = append(word, c)
		} else if isLetter(c) {
			word = append(word, c|0x20)
		} else if c != '.' || end != at+1 { // a.m.
			break
		}
	}
	if half := string(word); half == "am" || half == "pm" || half == "a" || half == "p" {
		ok := s.hasClock && s.ofDay < 13*time.Hour
		if s.ofDay %= 12 * time.Hour; half[0] == 'p' {
			s.ofDay += 12 * time.Hour
		}
		return end, ok
	}
	if month := monthNames[string(word)]; month > 0 && !s.hasDate() && s.namedMonth == 0 {
		s.namedMonth = month
		return end, true
	}
	if hours, known := zoneHours[string(word)]; known && s.hasClock {
		if !s.zoned {
			s.offset, s.zoned = hours*time.Hour, true
		}
		return end, true
	}
	if n := len(word); s.hasClock && n >= 3 && n <= 4 && text[end-1] == 'T' {
		s.zoneName = text[at:end]
		return end, true
	}
	return end, fillerWords[string(word)]
}

// civil returns the year, month and day in the given order.
func (s *spelling) civil(order Order) (year, month, day int, ok bool) {
	y, m, d := 2, 1, 0
	switch {
	case s.isMonth():
		return s.date[0], s.date[1], 1, s.date[0] >= 1900 && s.date[0] < 2100 && s.date[1] >= 1 && s.date[1] <= 12
	case !s.hasDate() || s.namedMonth > 0 && s.parts == 3 || s.namedMonth == 0 && s.loose:
		return 0, 0, 0, false
	case s.namedMonth > 0 && (s.digits[0] == 4 || order == YearFirst && s.digits[1] <= 2):
		y, d = 0, 1
	case s.namedMonth > 0:
		y = 1
	case s.digits[0] == 4 || order == YearFirst:
		y, d = 0, 2
	case order == MonthFirst:
		m, d = 0, 1
	}
	year, month, day = s.date[y], s.date[m], s.date[d]
	if s.namedMonth > 0 {
		month = s.namedMonth
	}
	if s.digits[y] == 2 {
		year = fullYear(year)
	}
	return year, month, day, year >= minYear && year <= maxYear && month >= 1 && month <= 12 && day >= 1 && day <= daysIn(year, month)
}

// The years that Unix nanoseconds can hold.
const minYear, maxYear = 1678, 2261

// fullYear reads a two-digit year as POSIX does.
func fullYear(year int) int {
	if year < 69 {
		return 2000 + year
	}
	return 1900 + year
}

func daysIn(year, month int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return int("\x1f\x1c\x1f\x1e\x1f\x1e\x1f\x1f\x1e\x1f\x1e\x1f"[month-1])
}

// wall returns the time as Unix nanoseconds, before any zone is applied.
func (s *spelling) wall(order Order) (int64, bool) {
	year, month, day, ok := s.civil(order)
	if !ok {
		return 0, false
	}
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).UnixNano() + int64(s.ofDay), true
}

// Shape is what part of a time a cell holds.
type Shape uint8

// The shapes of a cell.
const (
	NotATime Shape = iota
	Date
	TimeOfDay
	DateAndTime
)

// ShapeOf says whether text is a date, a time of day or both. A plain number is none of these.
func ShapeOf(text []byte) Shape {
	var s spelling
	if len(text) < 4 || len(text) > 80 || isNumber(text) || !s.scan(text) {
		return NotATime
	}
	if s.parts == 0 && s.namedMonth == 0 && s.hasClock {
		return TimeOfDay
	}
	for order := range YearFirst + 1 {
		if _, _, _, ok := s.civil(order); ok && s.hourOnly && s.digits[0] < 4 && s.digits[2] < 4 {
			return NotATime // an IP address, or a version
		} else if ok && s.hasClock {
			return DateAndTime
		} else if ok {
			return Date
		}
	}
	if s = (spelling{}); len(text) >= 7 && text[len(text)-3] == '.' { // 18.00.00
		if end, ok := s.scanClock(text, 0); ok && end == len(text) {
			return TimeOfDay
		}
	}
	return NotATime
}

// isNumber reports whether text is digits with a sign and one decimal mark at the most.
func isNumber(text []byte) bool {
	marks := 0
	for i, c := range text {
		if c == '.' || c == ',' {
			marks++
		} else if !isDigit(c) && (c != '-' || i > 0) {
			return false
		}
	}
	return marks <= 1
}

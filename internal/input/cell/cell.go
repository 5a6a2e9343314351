// Package cell reads one cell of a table as a number, however it was typed.
package cell

import (
	"bytes"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Kind is what a cell holds.
type Kind uint8

// The kinds of cell.
const (
	Empty   Kind = iota
	Missing      // a word such as NaN or unavailable
	Number
	Switch   // true, false, on or off
	Quantity // a number with its unit
	Text
)

// Value is a parsed cell.
type Value struct {
	Kind Kind
	// Number is NaN for Empty, Missing and Text.
	Number float64
	// Unit is set for a Quantity.
	Unit []byte
}

// words holds, in lower case, the cells that mean something without being numbers.
var words = func() map[string]Value {
	all := map[string]Value{}
	add := func(kind Kind, number float64, list string) {
		for word := range strings.SplitSeq(list, "|") {
			all[word] = Value{Kind: kind, Number: number}
		}
	}
	add(Switch, 1, "true|on")
	add(Switch, 0, "false|off")
	add(Number, math.Inf(1), "inf|+inf|infinity|+infinity|∞|1.#inf")
	add(Number, math.Inf(-1), "-inf|-infinity|-∞|-1.#inf")
	add(Missing, math.NaN(), `nan|-nan|+nan|nat|na|n/a|n.a.|<na>|null|(null)|\n|nil|none|undefined|missing|unknown|unavailable|`+
		`nd|no data|nodata|no value|bad|bad data|bad input|error|err|invalid|offline|timeout|i/o timeout|comm fail|shutdown|`+
		`scan off|intf shut|pt created|calc failed|configure|not connect|over range|under range|`+
		`#n/a|#na|#nv|#value!|#div/0!|#ref!|#num!|#name?|#null!|-|--|---|----|–|—|.|?|*|***|1.#qnan|-1.#ind`)
	return all
}()

// Parse reads a cell. The decimal mark only settles forms that could be either, such as 1,234.
func Parse(text []byte, mark byte) Value {
	text = Trim(text)
	if len(text) == 0 {
		return Value{Kind: Empty, Number: math.NaN()}
	}
	if number, length := Prefix(text, mark); length == len(text) {
		return Value{Kind: Number, Number: number}
	}
	var room [48]byte
	if len(text) > len(room) {
		return Value{Kind: Text, Number: math.NaN()}
	}
	lower := room[:len(text)]
	for i, c := range text {
		if lower[i] = c; 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	if value, known := words[string(lower)]; known {
		return value
	}
	if number, unit, ok := parseTyped(text, mark); ok && len(unit) == 0 {
		return Value{Kind: Number, Number: number}
	} else if ok {
		return Value{Kind: Quantity, Number: number, Unit: unit}
	}
	return Value{Kind: Text, Number: math.NaN()}
}

// Trim removes white space and NUL padding from both ends.
func Trim(text []byte) []byte {
	if n := len(text); n == 0 || text[0]-'!' <= '~'-'!' && text[n-1]-'!' <= '~'-'!' {
		return text
	}
	return bytes.TrimFunc(text, func(r rune) bool { return r <= ' ' || r == '\ufeff' || unicode.IsSpace(r) })
}

var typography = strings.NewReplacer("−", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "’", "'")

// parseTyped reads a number as people and spreadsheets format it: (1,234.50), 12,5- or 21 °C.
func parseTyped(text []byte, mark byte) (number float64, unit []byte, ok bool) {
	if bytes.ContainsFunc(text, func(r rune) bool { return r > 0xff && r != utf8.RuneError || r == 0xa0 }) {
		text = []byte(typography.Replace(width.Fold.String(string(text))))
	}
	sign := 1.0
	switch last := len(text) - 1; {
	case last > 0 && text[0] == '(' && text[last] == ')':
		sign, text = -1, text[1:last]
	case text[0] == '-':
		sign, text = -1, text[1:]
	case text[last] == '-':
		sign, text = -1, text[:last]
	case text[0] == '+':
		text = text[1:]
	}
	if r, size := utf8.DecodeRune(text); unicode.Is(unicode.Sc, r) {
		unit, text = text[:size], Trim(text[size:])
	}
	var room [64]byte
	plain, rest, ok := ungroup(room[:0], text, mark)
	if !ok {
		return 0, nil, false
	}
	if _, end := scanExponent(rest, 0); end > 0 {
		plain, rest = append(plain, rest[:end]...), rest[end:]
	}
	if rest = Trim(rest); len(rest) > 0 {
		if unit != nil || !isUnit(rest) {
			return 0, nil, false
		}
		unit = rest
	}
	number, length := Prefix(plain, '.')
	return sign * number, unit, length == len(plain)
}

// isUnit accepts kg, °C, % and m3/h, and not the rest of a date, an id or a sentence.
func isUnit(text []byte) bool {
	first, _ := utf8.DecodeRune(text)
	if !unicode.IsLetter(first) && !unicode.In(first, unicode.Sc, unicode.So) && first != '%' {
		return false
	}
	return len(text) <= 12 && !bytes.ContainsAny(text, " ,;:_\t|01456789")
}

// ungroup appends the number that text starts with, with a decimal point and no thousands marks.
func ungroup(plain, text []byte, mark byte) (number, rest []byte, ok bool) {
	end := 0
	for end < len(text) && (isDigit(text[end]) || isSeparator(text[end]) && end+1 < len(text) && isDigit(text[end+1])) {
		end++
	}
	whole, fraction := text[:end], text[:0]
	if last := bytes.LastIndexAny(whole, ".,"); last >= 0 && (!isGrouped(whole) || whole[last] == mark && bytes.IndexByte(whole, mark) == last) {
		if whole, fraction = text[:last], text[last+1:end]; bytes.IndexByte(whole, text[last]) >= 0 {
			return nil, nil, false
		}
	}
	if end == 0 || !allDigits(fraction) || !allDigits(whole) && !isGrouped(whole) {
		return nil, nil, false
	}
	for _, c := range whole {
		if isDigit(c) {
			plain = append(plain, c)
		}
	}
	return append(append(plain, '.'), fraction...), text[end:], true
}

// isGrouped reports whether digits are set off in threes by one kind of separator.
func isGrouped(text []byte) bool {
	if len(text) < 5 || len(text)%4 == 0 || text[0] == '0' {
		return false
	}
	separator := text[len(text)-4]
	for i, c := range text {
		if between := (len(text)-i)%4 == 0; between && c != separator || between == isDigit(c) {
			return false
		}
	}
	return true
}

func isDigit(c byte) bool     { return c-'0' <= 9 }
func isSeparator(c byte) bool { return c == '.' || c == ',' || c == ' ' || c == '\'' }

func allDigits(text []byte) bool {
	_, end := appendDigits(0, text, 0)
	return end == len(text)
}

// DecimalMark returns the mark that a cell shows its file to use: '.', ',', or 0 if it does not
// tell. Doubtful is set for a cell such as 1,234, whose comma could be either.
func DecimalMark(text []byte) (mark byte, doubtful bool) {
	last := bytes.LastIndexAny(text, ".,")
	if last < 0 {
		return 0, false
	}
	asPoint, asComma := Parse(text, '.'), Parse(text, ',')
	switch {
	case math.IsNaN(asPoint.Number):
		return 0, false
	case asPoint.Number != asComma.Number:
		return 0, text[last] == ','
	case bytes.IndexByte(text, text[last]) < last: // repeated, so it sets off thousands
		return '.' + ',' - text[last], false
	}
	return text[last], false
}

// Package lineproto decodes InfluxDB line protocol. Each numeric field becomes one record of time,
// series and value, the series being named measurement.tag values.field.
package lineproto

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/buffet-io/buffet/internal/input/cell"
	"github.com/buffet-io/buffet/internal/input/clock"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/input/origin"
	"github.com/buffet-io/buffet/internal/table"
)

// Options says how to read the lines.
type Options struct {
	// Precision is the unit of the timestamps, or 0 to tell it from their size.
	Precision time.Duration
	// Apart names a tag that gets a column of its own, and is left out of the series' name.
	Apart string
}

var firstLine = regexp.MustCompile(`^(?:\\.|[^ \\,"])+(?:,(?:\\.|[^ \\=,])+=(?:\\.|[^ \\,])+)* +(?:\\.|[^ \\=,])+=[-+.\d"tTfF]`)

// Recognizes reports whether text starts like a line of the protocol.
func Recognizes(text []byte) bool {
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		text = text[:end]
	}
	return bytes.IndexByte(text, '=') >= 0 && firstLine.Match(text)
}

// decoder implements frame.Decoder. A Read yields whole lines, so it may pass its limit.
type decoder struct {
	frame.Lines
	options                           Options
	time, series, field, value, apart frame.Column
	// names holds what each series key stands for.
	names  map[string]name
	fields []field
	digits int // of the last timestamp
}

type name struct{ series, apart []byte }

type field struct {
	key   []byte
	value float64
}

// New returns a decoder.
func New(stream *origin.Stream, options Options) frame.Decoder {
	d := &decoder{
		Lines: frame.NewLines(stream, "InfluxDB line protocol"), options: options, names: map[string]name{},
		time:   frame.Column{Name: "timestamp", Role: frame.Time, Want: frame.Numbers, Stamped: true, Zoned: true},
		series: frame.Column{Name: "measurement and tags", Role: frame.Tag},
		field:  frame.Column{Name: "field", Role: frame.Tag},
		value:  frame.Column{Name: "value", Want: frame.Numbers},
		apart:  frame.Column{Name: options.Apart, Role: frame.Tag},
	}
	f := d.Frame()
	f.Declared, f.Columns = true, []*frame.Column{&d.time, &d.series, &d.field, &d.value}
	if options.Apart != "" {
		f.Columns = append(f.Columns, &d.apart)
	}
	return d
}

func (d *decoder) Resume(offset, count int64) error { return d.ResumeAtLine(offset, count) }

func (d *decoder) Read(limit int) error {
	return d.Decode(func(window []byte, final bool) int {
		d.time.Times, d.value.Numbers = d.time.Times[:0], d.value.Numbers[:0]
		d.series.Texts, d.field.Texts, d.apart.Texts = d.series.Texts[:0], d.field.Texts[:0], d.apart.Texts[:0]
		at := 0
		for lines := 0; at < len(window) && d.Frame().Len < limit; lines++ {
			end, next := d.Line(window, at, final)
			if next == 0 {
				break
			}
			line := cell.Trim(window[at:end])
			if at = next; len(line) == 0 || line[0] == '#' || bytes.HasPrefix(line, []byte("CREATE DATABASE ")) {
				continue
			}
			series, t, err := d.parse(line, window[next-1] != d.End)
			if err != nil {
				d.Fail(frame.Fault{Err: fmt.Errorf("%w: %s", err, frame.Excerpt(line))})
				d.fields = append(d.fields[:0], field{})
			}
			for _, f := range d.fields {
				d.time.Times, d.value.Numbers = append(d.time.Times, t), append(d.value.Numbers, f.value)
				d.series.Texts, d.field.Texts, d.apart.Texts = append(d.series.Texts, series.series), append(d.field.Texts, f.key), append(d.apart.Texts, series.apart)
				d.Add(next, lines, lines+1)
			}
		}
		return at
	})
}

// until returns the index of the first of two bytes that no backslash escapes, or the text's length.
func until(text []byte, a, b byte) int {
	for i := 0; i < len(text); i++ {
		if c := text[i]; c == a || c == b {
			return i
		} else if c == '\\' {
			i++
		}
	}
	return len(text)
}

var escape = regexp.MustCompile(`\\([ ,=])`)

func unescape(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	return escape.ReplaceAll(text, []byte("$1"))
}

func (d *decoder) parse(line []byte, openEnded bool) (series name, t int64, err error) {
	end := until(line, ' ', ' ')
	if series, err = d.name(line[:end]); err != nil {
		return series, 0, err
	}
	rest := bytes.TrimLeft(line[end:], " ")
	d.fields = d.fields[:0]
	for more := true; more; {
		equals := until(rest, '=', ' ')
		if equals == 0 || equals+1 >= len(rest) || rest[equals] != '=' {
			return series, 0, errors.New("a field is not key=value")
		}
		f := field{key: unescape(rest[:equals])}
		if f.value, rest, err = fieldValue(rest[equals+1:]); err != nil {
			return series, 0, err
		}
		if string(f.key) == "value" {
			f.key = nil
		}
		d.fields = append(d.fields, f)
		if more = len(rest) > 0 && rest[0] == ','; len(rest) > 0 {
			rest = rest[1:]
		}
	}
	if rest = bytes.TrimLeft(rest, " "); len(rest) == 0 {
		return series, table.NoTime, nil
	}
	count, err := strconv.ParseInt(string(rest), 10, 64)
	unit := d.options.Precision
	if unit == 0 {
		unit = max(clock.UnitOf(float64(count)), time.Nanosecond)
	}
	// A timestamp that is cut short is still a number, but shorter than the one before.
	if t = frame.Nanoseconds(count, int64(unit)); err != nil || t == table.NoTime || openEnded && len(rest) < d.digits {
		return series, 0, errors.New("the timestamp is not a time")
	}
	d.digits = len(rest)
	return series, t, nil
}

// fieldValue reads a number or a boolean, and gives NaN for a string.
func fieldValue(text []byte) (value float64, rest []byte, err error) {
	if text[0] == '"' {
		end := 1 + until(text[1:], '"', '"')
		if end >= len(text) {
			return 0, nil, errors.New("a quote is never closed")
		}
		return math.NaN(), text[end+1:], nil
	}
	value, length := cell.Prefix(text, '.')
	if length > 0 && length < len(text) && (text[length] == 'i' || text[length] == 'u') {
		length++
	}
	if length > 0 && (length == len(text) || text[length] == ',' || text[length] == ' ') {
		return value, text[length:], nil
	}
	end := until(text, ',', ' ')
	switch word := cell.Parse(text[:end], '.'); {
	case end == 1 && text[0]|0x20 == 't':
		return 1, text[end:], nil
	case end == 1 && text[0]|0x20 == 'f':
		return 0, text[end:], nil
	case word.Kind == cell.Switch, word.Kind == cell.Missing, math.IsInf(word.Number, 0):
		return word.Number, text[end:], nil
	}
	return 0, nil, errors.New("a field's value is not a number, a boolean or a quoted string")
}

// name sorts the tags by key, so that their order does not matter.
func (d *decoder) name(key []byte) (name, error) {
	if known, ok := d.names[string(key)]; ok {
		return known, nil
	}
	end := until(key, ',', ',')
	n := name{series: bytes.Clone(unescape(key[:end]))}
	var tags [][2][]byte
	for rest := key[end:]; len(rest) > 0; rest = rest[end:] {
		rest = rest[1:]
		end = until(rest, ',', ',')
		equals := until(rest[:end], '=', '=')
		if equals == 0 || equals+1 >= end {
			return n, errors.New("a tag is not key=value")
		}
		tags = append(tags, [2][]byte{unescape(rest[:equals]), unescape(rest[equals+1 : end])})
	}
	slices.SortStableFunc(tags, func(a, b [2][]byte) int { return bytes.Compare(a[0], b[0]) })
	for _, tag := range tags {
		if string(tag[0]) == d.options.Apart {
			n.apart = bytes.Clone(tag[1])
		} else {
			n.series = append(append(n.series, '.'), tag[1]...)
		}
	}
	if len(d.names) < frame.MaxColumns && len(key) <= frame.MaxNameBytes {
		d.names[string(key)] = n
	}
	return n, nil
}

// Package jsonl decodes JSON objects, one to a line or in an array. Nested fields are flattened
// into columns such as pump.flow and axes.0. It parses by hand, as encoding/json is several times
// slower and refuses the NaN that Python writes.
package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/buffet-io/buffet/internal/input/cell"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/input/origin"
)

// maxFrameCells ends a Read early if the records turn out to have many different keys.
const maxFrameCells = 1 << 20

var (
	errShort   = errors.New("the record is cut short")
	errNesting = fmt.Errorf("nested more deeply than %w of %d", frame.ErrLimit, frame.MaxNesting)
)

// decoder implements frame.Decoder.
type decoder struct {
	frame.Lines
	index map[string]int
	keys  []string
	// follows holds, after each column and at the start, the column that came next last time.
	follows  []int
	previous int
	room     int // records that the columns have room for
	text     []byte
	path     []byte
}

// Recognizes reports whether text starts like an object or an array of them.
func Recognizes(text []byte) bool {
	rest, inArray := bytes.CutPrefix(text, []byte("["))
	rest = bytes.TrimLeft(rest, " \t\r\n")
	return bytes.HasPrefix(rest, []byte("{")) || inArray && (len(rest) == 0 || rest[0] == ']')
}

// New returns a decoder.
func New(stream *origin.Stream) frame.Decoder {
	return &decoder{Lines: frame.NewLines(stream, "JSON"), index: map[string]int{}, follows: []int{0}}
}

func (d *decoder) Read(limit int) error {
	f := d.Frame()
	for _, column := range f.Columns[len(d.keys):] { // added by the caller, from an earlier run
		d.register(column.Name)
	}
	return d.Decode(func(window []byte, final bool) int {
		d.text, d.room = window, 0
		at, lines := 0, 0
		for f.Len < limit && (f.Len == 0 || f.Len*len(f.Columns) < maxFrameCells) {
			start := d.skipBetween(at, final)
			lines, at = lines+bytes.Count(window[at:start], []byte{d.End}), start
			if at == len(window) {
				break
			}
			end, err := d.record(at)
			if errors.Is(err, errShort) && !final {
				break
			}
			if err != nil {
				stop, next := d.Line(window, at, final)
				if next == 0 {
					break
				}
				d.Fail(frame.Fault{Err: fmt.Errorf("not a JSON object: %w: %s", err, frame.Excerpt(window[at:stop]))})
				end = next
			}
			first := lines
			lines, at = lines+bytes.Count(window[at:end], []byte{d.End}), end
			if err != nil || d.previous > 0 {
				d.Add(end, first, lines)
			}
		}
		return at
	})
}

// skipBetween passes white space, an enclosing array's punctuation and lines of comment.
func (d *decoder) skipBetween(at int, final bool) int {
	for at < len(d.text) {
		switch c := d.text[at]; {
		case c <= ' ' || c == ',' || c == ']' || c == '[' && Recognizes(d.text[at:]):
			at++
		case c == '#' || c == '`' || c == '/':
			_, next := d.Line(d.text, at, final)
			if next == 0 {
				return at
			}
			at = next
		default:
			return at
		}
	}
	return at
}

func (d *decoder) record(at int) (int, error) {
	f := d.Frame()
	if f.Len == d.room {
		d.room = 2*d.room + 1
		for _, column := range f.Columns {
			column.Size(d.room)
		}
	}
	for _, column := range f.Columns {
		column.Blank(f.Len)
	}
	if d.path, d.previous = d.path[:0], 0; d.text[at] != '{' {
		return at, d.unexpected(at)
	}
	return d.value(at, 0)
}

func (d *decoder) unexpected(at int) error {
	if at >= len(d.text) {
		return errShort
	}
	return fmt.Errorf("unexpected %q", d.text[at])
}

// token returns the next byte that is not white space, or 0 at the end.
func (d *decoder) token(at int) (byte, int) {
	for ; at < len(d.text); at++ {
		if c := d.text[at]; c > ' ' {
			return c, at
		}
	}
	return 0, at
}

func (d *decoder) value(at, depth int) (int, error) {
	c, at := d.token(at)
	switch c {
	case '{', '[':
		return d.members(at+1, depth+1, c+2) // in ASCII each bracket is closed two places on
	case 0, '}', ']', ',', ':':
		return at, d.unexpected(at)
	}
	column, err := d.column()
	if err != nil {
		return at, err
	}
	f := d.Frame()
	if c == '"' {
		text, end, err := d.quoted(at)
		column.Set(f.Len, text, f.Mark)
		return end, err
	}
	if number, length := cell.Prefix(d.text[at:], '.'); length > 0 && column.Want == frame.Numbers {
		column.Numbers[f.Len] = number
		return at + length, nil
	}
	end := at
	for end < len(d.text) && d.text[end] > ' ' && d.text[end] != ',' && d.text[end] != '}' && d.text[end] != ']' {
		end++
	}
	if end == len(d.text) {
		return end, errShort
	}
	if kind := cell.Parse(d.text[at:end], '.').Kind; kind == cell.Text || kind == cell.Quantity {
		return at, d.unexpected(at)
	}
	column.Set(f.Len, d.text[at:end], '.')
	return end, nil
}

// members reads those of an object or an array, up to its closing bracket.
func (d *decoder) members(at, depth int, closing byte) (int, error) {
	if depth > frame.MaxNesting {
		return at, errNesting
	}
	base := len(d.path)
	for i := 0; ; i++ {
		var c byte
		if c, at = d.token(at); c == closing {
			return at + 1, nil
		}
		if d.path = d.path[:base]; base > 0 {
			d.path = append(d.path, '.')
		}
		var err error
		if closing == ']' {
			d.path = strconv.AppendInt(d.path, int64(i), 10)
		} else if at, err = d.key(at); err != nil {
			return at, err
		}
		if at, err = d.value(at, depth); err != nil {
			return at, err
		}
		if c, at = d.token(at); c == ',' {
			at++
		} else if c != closing {
			return at, d.unexpected(at)
		}
	}
}

func (d *decoder) key(at int) (int, error) {
	if at == len(d.text) || d.text[at] != '"' {
		return at, d.unexpected(at)
	}
	key, at, err := d.quoted(at)
	if err != nil {
		return at, err
	}
	if d.path = append(d.path, key...); len(d.path) > frame.MaxNameBytes {
		return at, fmt.Errorf("a key is longer than %w of %d bytes", frame.ErrLimit, frame.MaxNameBytes)
	}
	c, at := d.token(at)
	if c != ':' {
		return at, d.unexpected(at)
	}
	return at + 1, nil
}

func (d *decoder) quoted(at int) (text []byte, end int, err error) {
	escaped := false
	for end = at + 1; end < len(d.text); end++ {
		switch d.text[end] {
		case '\\':
			escaped = true
			end++
		case '\n':
			return nil, end, errors.New("a quote is never closed")
		case '"':
			if !escaped {
				return d.text[at+1 : end], end + 1, nil
			}
			var plain string
			err := json.Unmarshal(d.text[at:end+1], &plain)
			return []byte(plain), end + 1, err
		}
	}
	return nil, len(d.text), errShort
}

// column returns the one for the current path, adding it if it is new.
func (d *decoder) column() (*frame.Column, error) {
	f := d.Frame()
	c := d.follows[d.previous]
	if c >= len(d.keys) || d.keys[c] != string(d.path) {
		var known bool
		if c, known = d.index[string(d.path)]; !known {
			name := frame.CleanName(string(d.path))
			if c, known = d.index[name]; !known {
				if c = len(f.Columns); c == frame.MaxColumns {
					return nil, frame.ErrTooManyColumns
				}
				d.add(name)
			}
		}
		d.follows[d.previous] = c
	}
	d.previous = c + 1
	return f.Columns[c], nil
}

func (d *decoder) add(name string) {
	f := d.Frame()
	column := &frame.Column{Name: name, Want: f.Fresh}
	column.Size(d.room)
	for record := range f.Len + 1 {
		column.Blank(record)
	}
	f.Columns = append(f.Columns, column)
	d.register(name)
}

func (d *decoder) register(name string) {
	d.index[name] = len(d.keys)
	d.keys, d.follows = append(d.keys, name), append(d.follows, len(d.keys)+1)
}

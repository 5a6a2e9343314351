package frame

import (
	"io"
	"math"
	"strconv"
	"strings"
)

const csvBufferBytes = 256 << 10

type csvWriter struct {
	out    io.Writer
	buffer []byte
	// Long tables repeat a time on many lines, so the last one's text is kept.
	lastTime int64
	timeText []byte
}

// NewCSVWriter writes a header for the layout's columns, and then each frame. A missing value
// is an empty cell. Text that a spreadsheet would run as a formula gets a leading apostrophe.
func NewCSVWriter(out io.Writer, layout Frame) Writer {
	w := &csvWriter{out: out, timeText: AppendTime(nil, 0)}
	for _, column := range layout {
		w.buffer = append(appendText(w.buffer, column.Name), ',')
	}
	w.buffer[len(w.buffer)-1] = '\n'
	return w
}

func (w *csvWriter) Write(f Frame) error {
	for row := range f.Rows() {
		line := w.buffer
		for i := range f {
			switch c := &f[i]; c.Kind {
			case Int:
				line = strconv.AppendInt(line, c.Ints[row], 10)
			case Time:
				if c.Ints[row] != w.lastTime {
					w.lastTime, w.timeText = c.Ints[row], AppendTime(w.timeText[:0], c.Ints[row])
				}
				line = append(line, w.timeText...)
			case Float32:
				line = appendFloat(line, c.Floats[row], 32)
			case Float64:
				line = appendFloat(line, c.Floats[row], 64)
			case Text:
				line = appendText(line, c.Texts[row])
			}
			line = append(line, ',')
		}
		line[len(line)-1] = '\n'
		if w.buffer = line; len(line) >= csvBufferBytes {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *csvWriter) Close() error { return w.flush() }

func (w *csvWriter) flush() error {
	_, err := w.out.Write(w.buffer)
	w.buffer = w.buffer[:0]
	return err
}

// appendFloat appends the shortest text that reads back as the same value.
func appendFloat(dst []byte, value float64, bits int) []byte {
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return dst
	case math.IsInf(value, 1):
		return append(dst, "Inf"...)
	case size == 0 || size >= 1e-5 && size < 1e15:
		return strconv.AppendFloat(dst, value, 'f', -1, bits)
	}
	return strconv.AppendFloat(dst, value, 'e', -1, bits)
}

// appendText also defuses a formula that follows a semicolon or a line break,
// since a spreadsheet that splits on semicolons starts a cell there, quotes or not.
func appendText(dst []byte, text string) []byte {
	quoted := strings.ContainsAny(text, ",\";\t\r\n")
	if quoted {
		dst = append(dst, '"')
	}
	cellStart := true
	for i := range len(text) {
		char := text[i]
		switch char {
		case '=', '+', '-', '@':
			if cellStart {
				dst = append(dst, '\'')
			}
			cellStart = false
		case ';', '\t', '\r', '\n':
			cellStart = true
		case '"':
			dst = append(dst, '"')
		case ' ':
		default:
			cellStart = false
		}
		dst = append(dst, char)
	}
	if quoted {
		dst = append(dst, '"')
	}
	return dst
}

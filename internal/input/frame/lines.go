package frame

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/buffet-io/buffet/internal/input/origin"
)

// windowBytes is how much text is parsed at a time: enough for a batch, and little enough to stay
// in the processor's cache.
const windowBytes = 512 << 10

// Lines is the part of a Decoder that all text formats share. Its Count is in lines.
type Lines struct {
	Stream *origin.Stream
	// End is the byte that ends a line.
	End   byte
	frame Frame

	line     int64 // lines before the window of the last Read
	spans    []span
	advanced span
	midLine  bool
}

// span places a record in the window.
type span struct {
	end          int
	first, lines int // lines before its start, and before its end
}

// NewLines starts on a stream whose window holds its first bytes.
func NewLines(stream *origin.Stream, format string) Lines {
	if bytes.HasPrefix(stream.Window(), []byte("\ufeff")) {
		stream.Consume(len("\ufeff"))
	}
	return Lines{Stream: stream, End: LineEnd(stream.Window()), frame: Frame{Format: format, Mark: '.'}}
}

// LineEnd returns the byte that ends the lines of a text.
func LineEnd(head []byte) byte {
	if len(head) > 0 && bytes.Count(head[:len(head)-1], []byte{'\r'}) > 4*bytes.Count(head, []byte{'\n'}) {
		return '\r'
	}
	return '\n'
}

// Frame implements Decoder.
func (l *Lines) Frame() *Frame { return &l.frame }

// Pass moves past the window's first n bytes, which are not records.
func (l *Lines) Pass(n int) {
	l.line += int64(bytes.Count(l.Stream.Window()[:n], []byte{l.End}))
	l.Stream.Consume(n)
}

// Decode implements Read. It calls parse on the window until that has added a record. Parse is
// told if no more text will come, and returns how many bytes it found to hold no record.
func (l *Lines) Decode(parse func(window []byte, final bool) (passed int)) error {
	l.line += int64(l.advanced.lines)
	l.advanced, l.spans, l.frame.Faults, l.frame.Len = span{}, l.spans[:0], l.frame.Faults[:0], 0
	var err error
	if len(l.Stream.Window()) < windowBytes/2 {
		err = l.Stream.Fill(windowBytes, origin.NoWait)
	}
	for {
		if l.midLine = l.midLine && !l.passRestOfLine(); !l.midLine {
			passed := parse(l.Stream.Window(), errors.Is(err, io.EOF))
			if l.frame.Len > 0 {
				window := l.Stream.Window()
				l.frame.OpenEnded = l.spans[l.frame.Len-1].end == len(window) && window[len(window)-1] != l.End
				return nil
			}
			if l.Pass(passed); passed > 0 {
				continue
			}
		}
		waiting := len(l.Stream.Window())
		if waiting > MaxRecordBytes {
			return fmt.Errorf("%s: line %d: longer than the limit of %d MiB, or a quote or bracket is never closed", l.Stream.Name, l.line+1, MaxRecordBytes>>20)
		}
		if err != nil && !errors.Is(err, origin.ErrIdle) {
			return err
		}
		if waiting < windowBytes {
			err = l.Stream.Extend(windowBytes)
		} else if err = l.Stream.Fill(min(2*waiting, MaxRecordBytes+1), origin.Briefly); errors.Is(err, origin.ErrIdle) && len(l.Stream.Window()) == waiting {
			err = l.Stream.Extend(2 * waiting)
		}
	}
}

// Add counts a record that ends at a place in the window, with the numbers of lines in the window
// before its start and its end.
func (l *Lines) Add(end, first, lines int) {
	l.spans = append(l.spans, span{end, first, lines})
	l.frame.Len++
}

// Fail marks the record that is about to be added as faulty.
func (l *Lines) Fail(fault Fault) {
	fault.Record = l.frame.Len
	l.frame.Faults = append(l.frame.Faults, fault)
}

// Advance implements Decoder.
func (l *Lines) Advance(n int) {
	if n > 0 {
		l.Stream.Consume(l.spans[n-1].end - l.advanced.end)
		l.advanced = l.spans[n-1]
	}
}

// Count implements Decoder.
func (l *Lines) Count() int64 { return l.line + int64(l.advanced.lines) }

// Where implements Decoder.
func (l *Lines) Where(record int) string {
	return fmt.Sprintf("line %d", l.line+int64(l.spans[record].first)+1)
}

// Resume implements Decoder.
func (l *Lines) Resume(offset, count int64) error {
	if offset <= l.Stream.Offset() {
		return nil
	}
	l.line, l.advanced = count, span{}
	return l.Stream.SkipTo(offset, origin.Forever)
}

// ResumeAtLine is Resume for a format whose records end only with their lines. If the last line
// read had no end and has since grown, its rest is passed over, as its row is already in the feed.
func (l *Lines) ResumeAtLine(offset, count int64) error {
	if offset <= l.Stream.Offset() {
		return nil
	}
	if err := l.Resume(offset-1, count); err != nil {
		return err
	}
	if err := l.Stream.Fill(1, origin.Forever); err != nil {
		return err
	}
	last := l.Stream.Window()[0]
	l.Stream.Consume(1)
	l.midLine = last != '\n' && last != '\r'
	return nil
}

// Line returns the bounds of the line that starts at a place in the window, and where the next
// starts. If the line has no end yet, next is 0, unless no more text will come.
func (l *Lines) Line(window []byte, at int, final bool) (end, next int) {
	if i := bytes.IndexByte(window[at:], l.End); i >= 0 {
		end, next = at+i, at+i+1
	} else if final {
		end, next = len(window), len(window)
	}
	for end > at && window[end-1] == '\r' {
		end--
	}
	return end, next
}

// passRestOfLine finishes what ResumeAtLine began. It reports whether the line's end has arrived.
func (l *Lines) passRestOfLine() bool {
	end, next := l.Line(l.Stream.Window(), 0, false)
	if next > 0 && end > 0 {
		l.frame.Notes = append(l.frame.Notes, fmt.Sprintf("line %d had no end when it was read and has since grown: its last reading stays as first read", l.line+1))
	}
	l.Pass(next)
	return next > 0
}

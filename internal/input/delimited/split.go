package delimited

import (
	"bytes"

	"github.com/buffet-io/buffet/internal/input/frame"
)

// spaces is the delimiter that stands for any run of spaces and tabs.
const spaces = ' '

// splitter cuts records into cells. Unlike encoding/csv it works in place and allocates nothing.
type splitter struct{ delimiter byte }

// simpleCell returns the cell at a place in a line, unless its quoting needs split.
func (s splitter) simpleCell(line []byte, at int) (text []byte, next int, ok bool) {
	for at < len(line) && line[at] == ' ' {
		at++
	}
	if at < len(line) && line[at] == '"' {
		length := bytes.IndexByte(line[at+1:], '"')
		end := at + length + 2
		return line[at+1 : at+1+max(length, 0)], end + 1, length >= 0 && (end == len(line) || line[end] == s.delimiter)
	}
	end := s.cellEnd(line, at)
	return line[at:end], end + 1, true
}

func (s splitter) cellEnd(line []byte, at int) int {
	if s.delimiter == spaces {
		for at < len(line) && line[at] != ' ' && line[at] != '\t' {
			at++
		}
		return at
	}
	if i := bytes.IndexByte(line[at:], s.delimiter); i >= 0 {
		return at + i
	}
	return len(line)
}

// split appends the cells of the record that starts at a place in the window, and returns where
// the next starts, or 0 if the record's end has not arrived. A quoted cell may span lines.
func (s splitter) split(cells [][]byte, lines *frame.Lines, window []byte, at int, final bool) (_ [][]byte, next int, unclosed bool) {
	end, next := lines.Line(window, at, final)
	quotesCount := !isComment(window[at:])
	for next > 0 && len(cells) <= frame.MaxColumns {
		for at < end && (window[at] == ' ' || window[at] == '\t' && s.delimiter == spaces) {
			at++
		}
		if at == end && s.delimiter == spaces {
			break
		}
		start := at
		var text []byte
		if at < end && window[at] == '"' {
			closing := closingQuote(window, at+1)
			switch spans := closing < 0 || closing >= end; {
			case spans && !quotesCount:
			case closing < 0 && !final:
				return cells, 0, false
			case closing < 0, spans && !s.endsCell(window, closing+1):
				return append(cells, window[at:end]), next, true
			default:
				if text, at = window[at+1:closing], closing+1; spans {
					if end, next = lines.Line(window, at, final); next == 0 {
						return cells, 0, false
					}
				}
				if bytes.IndexByte(text, '"') >= 0 {
					text = bytes.ReplaceAll(text, []byte(`""`), []byte(`"`))
				}
			}
		}
		stop := s.cellEnd(window[:end], at)
		if at == start || len(bytes.TrimSpace(window[at:stop])) > 0 {
			text = window[start:stop]
		}
		if cells, at = append(cells, text), stop+1; at > end {
			break
		}
	}
	return cells, next, false
}

func (s splitter) endsCell(window []byte, at int) bool {
	return at == len(window) || window[at] == s.delimiter || window[at] <= ' '
}

// closingQuote finds the first quote that is not doubled, or returns -1.
func closingQuote(window []byte, at int) int {
	for {
		i := bytes.IndexByte(window[at:], '"')
		if i < 0 {
			return -1
		}
		if at += i + 1; at == len(window) || window[at] != '"' {
			return at - 1
		}
		at++
	}
}

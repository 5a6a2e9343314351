package input

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/input/layout"
	"github.com/buffet-io/buffet/internal/input/origin"
)

// A layout is judged on about sampleCells cells, within these bounds on the records.
const (
	sampleCells      = 16 << 10
	minSampleRecords = 32
	maxSampleRecords = 1000
	maxFooterLines   = 50
)

// sheet is one open input whose layout is known. It yields the sound records of each frame, and
// holds the one policy on bad lines.
type sheet struct {
	*settings
	report  *Report
	member  *member // nil for a message
	stream  *origin.Stream
	decoder frame.Decoder
	frame   *frame.Frame
	layout  *layout.Layout

	// count is the number of sound records, which load has moved to the front of the columns.
	count int
	// records gives each one's place in the frame, and is empty if none has moved.
	records []int
	times   []int64 // nil if the sheet has none
	parsed  []int64
	// remarks counts the faulty lines that are a footer if nothing sound follows, the first being remark.
	remarks int
	remark  error
	failed  error
	// rejected holds the faults of a message, whose other records still count.
	rejected []error
}

// newSheet works out a stream's layout, and returns io.EOF if it has no records. If the first of
// them leave the layout open, it studies the rest in a stream from again, which may be nil.
func (s *settings) newSheet(stream *origin.Stream, again func() (*origin.Stream, error), report *Report) (*sheet, error) {
	decoder, err := s.newDecoder(stream)
	if err != nil {
		return nil, err
	}
	sh := &sheet{settings: s, report: report, stream: stream, decoder: decoder, frame: decoder.Frame()}
	if !sh.frame.Declared {
		if err := decoder.Read(sampleSize(sh.frame)); err != nil {
			return nil, err
		}
		blankFaults(sh.frame)
	}
	if sh.layout, err = layout.New(sh.frame, s.layout); err == nil {
		if !sh.layout.Settled() && again != nil {
			sh.study(again)
		}
		err = sh.layout.Finish()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", stream.Name, err)
	}
	sh.frame.Len = 0
	return sh, nil
}

func sampleSize(f *frame.Frame) int {
	if len(f.Columns) == 0 { // they are not known until they are read
		return maxSampleRecords / 4
	}
	return min(max(sampleCells/len(f.Columns), minSampleRecords), maxSampleRecords)
}

func blankFaults(f *frame.Frame) {
	for _, fault := range f.Faults {
		for _, column := range f.Columns {
			column.Blank(fault.Record)
		}
	}
}

// study stops quietly at any failure, which the reading proper will meet and report.
func (s *sheet) study(again func() (*origin.Stream, error)) {
	stream, err := again()
	if err != nil {
		return
	}
	defer stream.Close()
	decoder, err := s.newDecoder(stream)
	if err != nil || decoder.Read(s.frame.Len) != nil || len(decoder.Frame().Columns) < len(s.frame.Columns) {
		return
	}
	f := decoder.Frame()
	f.Fresh = frame.Nothing
	for c, column := range f.Columns {
		if !s.layout.Studies(c) {
			column.Want = frame.Nothing
		}
	}
	for decoder.Advance(f.Len); !s.layout.Settled() && decoder.Read(maxSampleRecords) == nil; decoder.Advance(f.Len) {
		blankFaults(f)
		s.layout.Study(f)
	}
}

// load reads on until it has up to limit sound records. It returns io.EOF at the end.
func (s *sheet) load(limit int) error {
	for s.count = 0; s.count == 0; {
		if s.failed != nil {
			return s.failed
		}
		s.decoder.Advance(s.frame.Len)
		if s.failed = s.decoder.Read(limit); s.failed == nil {
			s.layout.Extend()
			s.sift()
		} else if errors.Is(s.failed, io.EOF) && s.remarks > 0 {
			s.report.note("%s: passed over %d line(s) below the table", s.stream.Name, s.remarks)
		}
	}
	if s.frame.Clean && len(s.missing) == 0 {
		return nil
	}
	for _, column := range s.frame.Columns {
		if holdsReadings(column) {
			s.mask(column.Numbers[:s.count], s.report)
		}
	}
	return nil
}

func holdsReadings(column *frame.Column) bool {
	return (column.Role == frame.Channel || column.Role == frame.Latent) && !column.Stamped
}

// sift finds the sound records of the frame, and their times.
func (s *sheet) sift() {
	faults := s.frame.Faults
	s.records, s.times, s.parsed = s.records[:0], nil, s.parsed[:0]
	if s.layout.Timed() {
		s.times = s.layout.Instants()
	}
	if len(faults) == 0 && s.remarks == 0 && (s.times != nil || !s.layout.Timed()) {
		s.count = s.frame.Len
		return
	}
	for record := 0; record < s.frame.Len && s.failed == nil; record++ {
		var fault frame.Fault
		var t int64
		if len(faults) > 0 && faults[0].Record == record {
			fault, faults = faults[0], faults[1:]
		} else if s.layout.Timed() {
			if t, fault.Err = s.layout.TimeOf(record); fault.Err != nil {
				fault.Record, fault.Remark = record, s.layout.TimeIsWords(record) || !s.hasReading(record)
			}
		}
		switch {
		case fault.Err != nil:
			s.reject(fault)
		case s.remarks > 0:
			s.failed = s.remark
		default:
			s.records, s.parsed = append(s.records, record), append(s.parsed, t)
		}
	}
	if s.count = len(s.records); s.layout.Timed() {
		s.times = s.parsed
	}
	if s.count > 0 && s.records[s.count-1] >= s.count {
		for _, column := range s.frame.Columns {
			column.Gather(s.records)
		}
	}
}

func (s *sheet) reject(fault frame.Fault) {
	err := fmt.Errorf("%s: %s: %w", s.stream.Name, s.decoder.Where(fault.Record), fault.Err)
	switch {
	case s.layout.IsMessage():
		s.rejected = append(s.rejected, err)
		s.report.BadLines++
	case s.frame.OpenEnded && fault.Record == s.frame.Len-1 && !fault.Remark && s.remarks == 0 && !errors.Is(fault.Err, frame.ErrLimit):
		s.report.note("%s: %s is unfinished, and is left until it is complete", s.stream.Name, s.decoder.Where(fault.Record))
	case s.SkipBadLines:
		if s.report.BadLines++; s.report.BadLines == 1 {
			s.report.firstBadLine = err.Error()
		}
	default:
		if s.remarks == 0 {
			s.remark = fmt.Errorf("%w; mend the line, or give --skip-bad-lines", err)
		}
		if s.remarks++; !fault.Remark || s.remarks > maxFooterLines {
			s.failed = s.remark
		}
	}
}

func (s *sheet) hasReading(record int) bool {
	return slices.ContainsFunc(s.frame.Columns, func(column *frame.Column) bool { return holdsReadings(column) && !math.IsNaN(column.Numbers[record]) })
}

// advance moves past the first n sound records.
func (s *sheet) advance(n int) {
	if len(s.records) > 0 {
		n = s.records[n-1] + 1
	}
	s.decoder.Advance(n)
}

// isLong reports whether tags say whose readings each record holds.
func (s *sheet) isLong() bool { return len(s.layout.Tags) > 0 }

// loneColumn returns the sheet's only channel, or nil if it has several or is long.
func (s *sheet) loneColumn() *frame.Column {
	channels := slices.DeleteFunc(slices.Clone(s.frame.Columns), func(column *frame.Column) bool {
		return column.Role != frame.Channel || layout.NamesAside(column.Name)
	})
	if len(channels) != 1 || s.isLong() {
		return nil
	}
	return channels[0]
}

// nameAfter gives a lone unnamed channel the file's name. Among joined files, so it does to one
// whose name, such as "value", says nothing.
func (s *sheet) nameAfter(path string, joined bool) {
	lone := s.loneColumn()
	for c, column := range s.frame.Columns {
		if column == lone && (column.Name == "" || joined && layout.NamesValue(column.Name)) {
			s.layout.Names[c] = frame.CleanName(stem(path))
		} else if joined && !s.isLong() && holdsReadings(column) && layout.NamesAside(column.Name) {
			s.layout.Names[c] = frame.CleanName(stem(path) + "." + column.Name) // every file may have its own quality
		}
	}
}

// close adds what was passed over to the report.
func (s *sheet) close() {
	s.describe(s.report)
	s.stream.Close()
}

func (s *sheet) describe(report *Report) {
	for c, column := range s.frame.Columns[:len(s.layout.Names)] {
		name := s.layout.Names[c]
		switch {
		case column.Role == frame.Channel:
			if report.Unreadable += column.Unreadable; column.Unreadable > 0 && report.firstUnreadable == "" {
				report.firstUnreadable = fmt.Sprintf("%s in %s", column.Example, name)
			}
			if strings.ContainsRune(name+column.Unit, '\ufffd') {
				report.note("%s: a name or unit is not UTF-8: --encoding, such as windows-1252, would show it", s.stream.Name)
			}
		case column.Role == frame.Ignored, column.Role == frame.Latent && (column.Name != "" || column.Unreadable > 0):
			report.ignore(name, s.layout.Reasons[c])
		}
	}
	for _, note := range s.frame.Notes {
		report.note("%s: %s", s.stream.Name, note)
	}
	if report.Format == "" {
		report.Format, report.Time = s.frame.Format, s.layout.DescribeTime()
		if s.frame.Mark == ',' {
			report.Format += ", with decimal commas"
		}
		for _, c := range s.layout.Tags {
			report.Tags = append(report.Tags, s.layout.Names[c])
		}
	}
}

// whyBarren explains a sheet that has given no rows.
func (s *sheet) whyBarren() error {
	var report Report
	s.describe(&report)
	report.Untimed, report.notes = s.report.Untimed, s.report.notes
	if why := strings.Join(report.Lines(), "; "); why != "" {
		return fmt.Errorf("%s has no readings when read as %s: %s", s.stream.Name, s.frame.Format, why)
	}
	return fmt.Errorf("%s has no rows", s.stream.Name)
}

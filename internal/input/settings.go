package input

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/buffet-io/buffet/internal/input/align"
	"github.com/buffet-io/buffet/internal/input/catalog"
	"github.com/buffet-io/buffet/internal/input/cell"
	"github.com/buffet-io/buffet/internal/input/clock"
	"github.com/buffet-io/buffet/internal/input/delimited"
	"github.com/buffet-io/buffet/internal/input/layout"
	"github.com/buffet-io/buffet/internal/input/lineproto"
)

// absurd is the size from which a reading is masked. Instruments and file formats mark an overload
// or a gap with 9.9e37, 3.4e38 or 9.97e36.
const absurd = 9e36

// settings is Flags, checked and parsed.
type settings struct {
	Flags
	delimited delimited.Options
	lines     lineproto.Options
	layout    layout.Options
	encoding  encoding.Encoding
	catalog   catalog.Catalog
	// missing holds the numbers of Flags.Missing. Its words need no list, as any text is missing.
	missing []float64
	// matched holds the entries of Flags.Ignore and Flags.Counters that have fitted a channel.
	matched map[string]bool
}

func newSettings(flags Flags) (s *settings, err error) {
	s = &settings{Flags: flags, matched: map[string]bool{}}
	s.delimited.Header = flags.Header
	s.layout = layout.Options{Time: flags.Time, Ignore: flags.Ignore, Keep: flags.Keep, Tags: flags.Tags, Mark: map[string]byte{"point": '.', "comma": ','}[flags.Decimal]}
	switch delimiter := cmp.Or(map[string]string{"tab": "\t", `\t`: "\t", "space": " "}[flags.Delimiter], flags.Delimiter); {
	case len(delimiter) > 1 || strings.ContainsAny(delimiter, "\"\r\n-.0123456789"):
		return nil, fmt.Errorf("--delimiter %s: want tab, space, or one character that is no part of a number", flags.Delimiter)
	case delimiter != "":
		s.delimited.Delimiter = delimiter[0]
	}
	if flags.Step < 0 || flags.Hold < 0 {
		return nil, errors.New("--step and --hold cannot be negative")
	}
	if flags.TimeFormat != "" {
		format, err := clock.ParseFormat(flags.TimeFormat)
		if err != nil {
			return nil, err
		}
		s.layout.Format, s.lines.Precision = &format, format.Unit
	}
	if flags.Timezone != "" {
		if s.layout.Zone, err = clock.ParseZone(flags.Timezone); err != nil {
			return nil, err
		}
	}
	if flags.Encoding != "" {
		if s.encoding, err = htmlindex.Get(flags.Encoding); err != nil {
			return nil, fmt.Errorf("--encoding %s: want a name such as windows-1252 or shift_jis", flags.Encoding)
		}
	}
	for _, text := range flags.Missing {
		if value := cell.Parse([]byte(text), '.'); value.Kind == cell.Number {
			s.missing = append(s.missing, value.Number, float64(float32(value.Number)))
		}
	}
	if flags.Channels != "" {
		s.catalog, err = catalog.Load(flags.Channels)
	}
	return s, err
}

// channel returns what the input calls by a name, or false if it is to be left out.
func (s *settings) channel(name, unit string) (align.Channel, bool) {
	entry := s.catalog[name]
	channel := align.Channel{Name: cmp.Or(entry.Name, name), Unit: cmp.Or(entry.Unit, unit), Hold: s.Hold}
	if entry.HasHold {
		channel.Hold = entry.Hold
	}
	if channel.Counter = entry.Counter || s.match(s.Counters, name, channel.Name); channel.Counter && channel.Unit != "" {
		channel.Unit += "/s"
	}
	return channel, !s.match(s.Ignore, name, channel.Name)
}

func (s *settings) match(patterns []string, name, alias string) (found bool) {
	for i, pattern := range patterns {
		if one := patterns[i : i+1]; layout.Match(one, name) || layout.Match(one, alias) {
			found, s.matched[pattern] = true, true
		}
	}
	return found
}

// noteIdleNames points out what may be a typing error.
func (s *settings) noteIdleNames(report *Report) {
	for _, ignored := range report.Ignored {
		s.match(s.Ignore, ignored.Name, ignored.Name)
	}
	for _, pattern := range slices.Concat(s.Ignore, s.Counters) {
		if !s.matched[pattern] {
			report.note("no column or channel is called %q", pattern)
		}
	}
}

// mask makes infinite, absurd and declared values missing, and counts them.
func (s *settings) mask(values []float64, report *Report) {
	for i, value := range values {
		if math.Abs(value) >= absurd {
			values[i] = math.NaN()
			report.Absurd++
		}
	}
	if len(s.missing) == 0 {
		return
	}
	for i, value := range values {
		if slices.Contains(s.missing, value) {
			values[i] = math.NaN()
			report.Declared++
		}
	}
}

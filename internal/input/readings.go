package input

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/buffet-io/buffet/internal/input/align"
	"github.com/buffet-io/buffet/internal/input/cell"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/input/layout"
	"github.com/buffet-io/buffet/internal/table"
)

// registry numbers channels by name, in order of appearance.
type registry struct {
	channels []align.Channel
	index    map[string]int
}

func (r *registry) add(channel align.Channel) (int, error) {
	c, known := r.index[channel.Name]
	if !known {
		if c = len(r.channels); c == frame.MaxColumns {
			return 0, frame.ErrTooManyColumns
		} else if c == 0 {
			r.index = map[string]int{}
		}
		r.index[channel.Name], r.channels = c, append(r.channels, channel)
	}
	return c, nil
}

// noteNearTwins points out series that may be one, typed in two ways.
func (r *registry) noteNearTwins(report *Report) {
	seen := map[string]string{}
	for _, channel := range r.channels {
		plain := strings.TrimRight(strings.ToLower(width.Fold.String(channel.Name)), ".")
		if twin, found := seen[plain]; found {
			report.note("%q and %q are two channels: an alias in --channels would make them one", twin, channel.Name)
		}
		seen[plain] = channel.Name
	}
}

// readings takes a sheet's records apart into single readings.
type readings struct {
	sheet    *sheet
	registry *registry
	// prefix starts the name of every channel.
	prefix string
	// series holds, for each run of tags, the channel of each column.
	series   map[string]*series
	key      []byte
	previous *series
	columns  []int // those that hold readings
	known    int   // columns that have been looked at for that
	queue    []align.Reading
	head     int
}

type series struct {
	key string
	// channels holds each column's channel plus 1, 0 until its first reading, and -1 if it is left out.
	channels []int
	// follower is the series that came next last time.
	follower *series
}

func newReadings(s *sheet, registry *registry) *readings {
	return &readings{sheet: s, registry: registry, series: map[string]*series{}, previous: &series{}}
}

// next is an align.Source. It skips readings that have no time.
func (r *readings) next() (align.Reading, error) {
	for r.head == len(r.queue) {
		if err := r.fill(); err != nil {
			return align.Reading{}, err
		}
	}
	r.head++
	return r.queue[r.head-1], nil
}

// fill replaces the queue with the readings of the next frame.
func (r *readings) fill() error {
	s := r.sheet
	r.queue, r.head = r.queue[:0], 0
	if err := s.load(r.frameRecords()); err != nil {
		return err
	}
	for record := range s.count {
		if err := r.split(record); err != nil {
			return err
		}
	}
	s.advance(s.count)
	all := len(r.queue)
	r.queue = slices.DeleteFunc(r.queue, func(reading align.Reading) bool { return reading.Time == table.NoTime })
	s.report.Untimed += int64(all - len(r.queue))
	return nil
}

func (r *readings) frameRecords() int { return max(1, sampleCells/max(1, len(r.sheet.frame.Columns))) }

// split appends a sound record's readings to the queue.
func (r *readings) split(record int) error {
	s := r.sheet
	for ; r.known < len(s.frame.Columns); r.known++ {
		if holdsReadings(s.frame.Columns[r.known]) {
			r.columns = append(r.columns, r.known)
		}
	}
	t := table.NoTime
	if s.times != nil {
		t = s.times[record]
	}
	var of *series
	for i, c := range r.columns {
		value := s.frame.Columns[c].Numbers[record]
		if math.IsNaN(value) {
			continue
		}
		if of == nil {
			of = r.seriesOf(record)
		}
		if i >= len(of.channels) || of.channels[i] == 0 {
			if err := r.name(of, i, record); err != nil {
				return fmt.Errorf("%s: %w", s.stream.Name, err)
			}
		}
		if of.channels[i] > 0 {
			r.queue = append(r.queue, align.Reading{Time: t, Value: value, Channel: of.channels[i] - 1})
		}
	}
	return nil
}

func (r *readings) seriesOf(record int) *series {
	r.key = append(r.key[:0], r.prefix...)
	for _, c := range r.sheet.layout.Tags {
		if text := cell.Trim(r.sheet.frame.Columns[c].Texts[record]); len(text) > 0 {
			if len(r.key) > 0 {
				r.key = append(r.key, '.')
			}
			r.key = append(r.key, text[:min(len(text), frame.MaxNameBytes)]...)
		}
	}
	next := r.previous.follower
	if next == nil || next.key != string(r.key) {
		if next = r.series[string(r.key)]; next == nil {
			next = &series{key: string(r.key)}
			r.series[next.key] = next
		}
		r.previous.follower = next
	}
	r.previous = next
	return next
}

// name finds the channel of a series' i-th column of readings.
func (r *readings) name(of *series, i, record int) error {
	s, c := r.sheet, r.columns[i]
	name, unit := s.layout.Names[c], s.frame.Columns[c].Unit
	if of.key != "" {
		if name = of.key + "." + name; layout.NamesValue(s.layout.Names[c]) && !r.hasValueBefore(i) || s.frame.Columns[c].Name == "" && len(r.columns) == 1 {
			name = of.key
		}
	}
	if u := s.layout.UnitColumn; u >= 0 {
		unit = frame.CleanName(string(s.frame.Columns[u].Texts[record]))
	}
	of.channels = append(of.channels, make([]int, max(0, i+1-len(of.channels)))...)
	s.frame.Columns[c].Role = frame.Channel
	channel, wanted := s.channel(frame.CleanName(name), unit)
	if !wanted {
		of.channels[i] = -1
		s.report.ignore(channel.Name, layout.WhyIgnored)
		return nil
	}
	index, err := r.registry.add(channel)
	of.channels[i] = index + 1
	return err
}

// hasValueBefore reports whether an earlier column already goes by its series' name alone.
func (r *readings) hasValueBefore(i int) bool {
	return slices.ContainsFunc(r.columns[:i], func(c int) bool { return layout.NamesValue(r.sheet.layout.Names[c]) })
}

package input

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

const maxNotes = 20

// Report says how a feed was read, and what was left out of it.
type Report struct {
	// Format, Time and Tags describe the first file: its form, and the columns in those roles.
	Format, Time string
	Tags         []string
	// Step is that of aligned rows, or 0.
	Step    time.Duration
	Ignored []Ignored
	// Channels sums up the readings as read, if Options.Measure is set.
	Channels []Measured

	// Unreadable, Absurd and Declared count the cells made missing: for holding text, for being
	// infinite or absurd, and by --missing.
	Unreadable, Absurd, Declared int64
	// Resets counts the falls of counters.
	Resets int64
	// BadLines counts what --skip-bad-lines passed over.
	BadLines int64
	// Untimed and Late count the readings that could not be aligned.
	Untimed, Late int64
	// Backwards counts the rows whose time is before that of the row above.
	Backwards int64

	firstUnreadable, firstBadLine string
	notes                         []string
	ignored                       map[string]bool
	measured                      map[string]int
}

// Ignored is a column or series that is not a channel.
type Ignored struct {
	Name string `json:"name"`
	Why  string `json:"why"`
}

// Measured sums up one channel's readings.
type Measured struct {
	Name, Unit    string
	Values        int64
	Sum, Min, Max float64
}

func (m *Measured) add(value float64) {
	if !math.IsNaN(value) {
		m.Values, m.Sum, m.Min, m.Max = m.Values+1, m.Sum+value, min(m.Min, value), max(m.Max, value)
	}
}

func (r *Report) measure(name, unit string) *Measured {
	i, known := r.measured[name]
	if !known {
		if i = len(r.Channels); i == 0 {
			r.measured = map[string]int{}
		}
		r.measured[name], r.Channels = i, append(r.Channels, Measured{Name: name, Unit: unit, Min: math.Inf(1), Max: math.Inf(-1)})
	}
	return &r.Channels[i]
}

func (r *Report) ignore(name, why string) {
	if !r.ignored[name] {
		if r.ignored == nil {
			r.ignored = map[string]bool{}
		}
		r.ignored[name], r.Ignored = true, append(r.Ignored, Ignored{name, why})
	}
}

func (r *Report) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); len(r.notes) < maxNotes && !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

func (r Report) clone() Report {
	r.Ignored, r.Channels, r.notes = slices.Clone(r.Ignored), slices.Clone(r.Channels), slices.Clone(r.notes)
	r.ignored = maps.Clone(r.ignored)
	return r
}

// Lines returns one short sentence for each kind of thing left out, for a summary.
func (r Report) Lines() []string {
	var lines []string
	if r.Step > 0 {
		lines = append(lines, fmt.Sprintf("aligned the readings to a row every %s", r.Step))
	}
	if n := len(r.Ignored); n > 0 {
		var names []string
		for _, ignored := range r.Ignored[:min(n, 5)] {
			names = append(names, fmt.Sprintf("%s (%s)", ignored.Name, ignored.Why))
		}
		if n > len(names) {
			names = append(names, fmt.Sprintf("and %d more", n-len(names)))
		}
		lines = append(lines, "not channels: "+strings.Join(names, ", "))
	}
	return append(lines, r.Notes()...)
}

// Notes is Lines without the step and the columns that are not channels.
func (r Report) Notes() []string {
	var lines []string
	count := func(n int64, one, several, rest string) {
		if n == 1 {
			lines = append(lines, "1 "+one+" "+rest)
		} else if n > 1 {
			lines = append(lines, fmt.Sprintf("%d %s %s", n, several, rest))
		}
	}
	count(r.Unreadable, "cell", "cells", "of text taken as missing, such as "+r.firstUnreadable)
	count(r.Absurd, "reading", "readings", "masked as infinite or absurd")
	count(r.Declared, "reading", "readings", "masked by --missing")
	count(r.Resets, "counter reset", "counter resets", "masked")
	count(r.BadLines, "bad line", "bad lines", "skipped, the first being "+r.firstBadLine)
	count(r.Untimed, "reading", "readings", "skipped for having no time")
	count(r.Late, "reading", "readings", "skipped for coming after their row was closed")
	count(r.Backwards, "row", "rows", "kept in file order, although earlier in time than the row above")
	return append(lines, r.notes...)
}

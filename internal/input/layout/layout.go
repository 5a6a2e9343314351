// Package layout works out what a table's columns mean: which is the time, which say whose
// readings a record holds, and which are channels.
package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/buffet-io/buffet/internal/input/cell"
	"github.com/buffet-io/buffet/internal/input/clock"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/table"
)

// Options overrides what would be worked out.
type Options struct {
	// Time names the time's columns, or is "none".
	Time               string
	Ignore, Keep, Tags []string
	// Format is nil to find it, and Mark 0.
	Format *clock.Format
	Mark   byte
	Zone   *time.Location
	// Message is set for a few records on their own, where only its name can show a column to be a tag.
	Message bool
	// Apart names a column that is wanted as text, and is neither a tag nor a channel.
	Apart string
}

// Layout is the meaning of one frame's columns.
type Layout struct {
	// Names holds a distinct name for each column, and Reasons why it is not a channel.
	Names, Reasons []string
	// Tags lists the columns that name a record's series. The table is long if there are any.
	Tags []int
	// UnitColumn holds each record's unit in a long table, or is -1.
	UnitColumn int
	// ApartColumn is the one that Options.Apart names, or -1.
	ApartColumn int
	Clock       clock.Parser

	frame    *frame.Frame
	options  Options
	taken    map[string]int
	time     []int
	calendar bool
	// Either finder is nil unless it has work to do.
	order     *clock.OrderFinder
	tagFinder *tagFinder
	// awaited lists the named columns that have been empty in all the records studied.
	awaited []int
	studied int

	joined, lastText []byte
	lastTime         int64
}

// New judges a frame by its first records, which must have been read as texts unless the frame's
// roles are declared. Call Study while the layout is not Settled and there is more, then Finish.
func New(f *frame.Frame, options Options) (*Layout, error) {
	l := &Layout{frame: f, options: options, taken: map[string]int{}, UnitColumn: -1, ApartColumn: -1}
	l.nameColumns()
	if options.Apart != "" {
		l.ApartColumn = slices.IndexFunc(l.Names, func(name string) bool { return name == options.Apart || name == "tags."+options.Apart })
	}
	if f.Declared {
		l.adoptRoles()
		return l, nil
	}
	var err error
	if f.Mark = options.Mark; f.Mark == 0 {
		if f.Mark, err = findMark(f); err != nil {
			return nil, err
		}
	}
	profiles := make([]profile, len(f.Columns))
	for c, column := range f.Columns {
		profiles[c] = newProfile(column.Texts[:f.Len], f.Mark)
	}
	if err := l.findTime(profiles); err != nil {
		return nil, err
	}
	for c := range f.Columns {
		f.Columns[c].Role, l.Reasons[c] = l.roleOf(c, &profiles[c])
		if p := &profiles[c]; p.unit != nil && p.numeric() {
			f.Columns[c].Unit = string(p.unit)
		}
		if l.Reasons[c] == whyEmpty && f.Columns[c].Name != "" {
			l.awaited = append(l.awaited, c)
		}
	}
	for _, name := range options.Tags {
		if c := l.find(name); c >= 0 {
			l.Tags = append(l.Tags, c)
		} else if name != "none" && !options.Message {
			return nil, l.noColumn("--tags", name)
		}
	}
	if len(options.Tags) == 0 && (l.Timed() || options.Message) {
		l.suspectTags(profiles)
	}
	l.Study(f)
	return l, nil
}

// nameColumns names the columns that have no entry in Names yet.
func (l *Layout) nameColumns() {
	fresh := l.frame.Columns[len(l.Names):]
	for _, column := range fresh {
		if _, known := l.taken[column.Name]; !known {
			l.taken[column.Name] = 0
		}
	}
	for _, column := range fresh {
		base := cmp.Or(column.Name, "column"+strconv.Itoa(len(l.Names)+1))
		name := base
		for clash := l.taken[base] > 0; clash; _, clash = l.taken[name] {
			l.taken[base]++
			name = base + "_" + strconv.Itoa(l.taken[base])
		}
		l.taken[name] = max(1, l.taken[name])
		l.Names, l.Reasons = append(l.Names, name), append(l.Reasons, "")
		if unit := unitInName.FindStringSubmatch(column.Name); unit != nil && column.Unit == "" {
			column.Unit = unit[1] + unit[2]
		}
	}
}

func (l *Layout) adoptRoles() {
	for c, column := range l.frame.Columns {
		switch {
		case column.Role == frame.Time && l.options.Time == "none":
			column.Role, l.Reasons[c] = frame.Ignored, "left out by --time"
		case column.Role == frame.Time:
			l.time = []int{c}
		case column.Role == frame.Tag && c != l.ApartColumn:
			l.Tags = append(l.Tags, c)
		case Match(l.options.Ignore, l.Names[c]):
			column.Role, l.Reasons[c] = frame.Ignored, WhyIgnored
		}
	}
}

// WhyIgnored is the reason for whatever Options.Ignore leaves out.
const WhyIgnored = "left out by --ignore"

const whyEmpty = "empty"

// maxAwaited bounds the records searched for the first reading of an empty column, so that its
// channel can keep its place among the others. After that it comes last.
const maxAwaited = 100_000

// find returns the column with a name or a number from 1, or -1.
func (l *Layout) find(name string) int {
	if c := slices.IndexFunc(l.Names, func(have string) bool { return strings.EqualFold(have, name) }); c >= 0 {
		return c
	}
	if number, err := strconv.Atoi(name); err == nil && number >= 1 && number <= len(l.Names) {
		return number - 1
	}
	return -1
}

func (l *Layout) noColumn(flag, name string) error {
	return fmt.Errorf("%s: there is no column %q; the first are %q", flag, name, l.Names[:min(len(l.Names), 12)])
}

func (l *Layout) isKept(c int) bool { return Match(l.options.Keep, l.Names[c]) }

func (l *Layout) roleOf(c int, p *profile) (role frame.Role, reason string) {
	name := l.frame.Columns[c].Name
	several := len(l.frame.Columns) > 1
	switch {
	case slices.Contains(l.time, c):
		return frame.Time, ""
	case c == l.ApartColumn:
		return frame.Tag, ""
	case Match(l.options.Ignore, l.Names[c]):
		return frame.Ignored, WhyIgnored
	case p.shape() != clock.NotATime && l.Timed():
		return frame.Ignored, "a further time column"
	case p.shape() != clock.NotATime:
		return frame.Ignored, "a time that is not used, as it has no date or --time is none"
	case l.isKept(c):
		return frame.Channel, ""
	case p.values == 0 && p.texts == 0:
		return frame.Latent, whyEmpty
	case p.values == 0 && p.oneText:
		return frame.Latent, "text"
	case p.mixedUnits:
		return frame.Ignored, "text, or numbers in several units"
	case !p.numeric():
		return frame.Ignored, "text"
	case l.Timed() && NamesTime(name) && isEpoch(p) && p.low > 9e8:
		return frame.Ignored, "a further time column"
	case several && namesOnlyTime(name) && p.rising && p.high > p.low:
		return frame.Ignored, "elapsed time, with no date"
	case several && l.countsRows(c, p):
		return frame.Ignored, "a row counter"
	case several && p.whole && p.low == p.high && identifierNames.ends(name):
		return frame.Ignored, "an identifier"
	}
	return frame.Channel, ""
}

// countsRows needs more than rising numbers, which a channel may well have: a name or a place too.
func (l *Layout) countsRows(c int, p *profile) bool {
	name := l.frame.Columns[c].Name
	if !p.whole || p.values+len(l.frame.Faults) < l.frame.Len {
		return false
	}
	if name == "#" || name == "№" || counterNames.is(name) {
		return p.counting || p.rising && p.high-p.low >= float64(p.values-1) || name == "RECORD"
	}
	unnamedAmongNamed := name == "" && l.frame.Columns[len(l.Names)-1].Name != ""
	return c == 0 && (unnamedAmongNamed && p.rising || p.counting && (p.values >= 3 && l.Timed() || p.values >= 20 && name == ""))
}

// Settled reports whether more records could not change the layout.
func (l *Layout) Settled() bool {
	return (l.order == nil || l.order.Settled()) && (l.tagFinder == nil || l.tagFinder.settled()) &&
		(len(l.awaited) == 0 || l.studied >= maxAwaited)
}

// Studies reports whether Study looks at a column.
func (l *Layout) Studies(c int) bool {
	t := l.tagFinder
	return slices.Contains(l.time, c) || slices.Contains(l.awaited, c) || t != nil && (c == t.probe || slices.ContainsFunc(t.suspects, func(s suspect) bool { return s.column == c }))
}

// Study takes evidence from the next records, which another decoder of the input may have read.
func (l *Layout) Study(f *frame.Frame) {
	own := l.frame
	l.frame, f.Mark = f, own.Mark
	defer func() { l.frame, l.Clock.Last, l.lastText = own, 0, nil }()
	l.studied += f.Len
	l.awaited = slices.DeleteFunc(l.awaited, func(c int) bool {
		found := slices.ContainsFunc(f.Columns[c].Texts[:f.Len], func(text []byte) bool { return cell.Parse(text, f.Mark).Kind == cell.Number })
		if found {
			own.Columns[c].Role = frame.Channel
		}
		return found
	})
	if l.order != nil {
		for record := 0; record < f.Len && !l.order.Settled(); record++ {
			l.order.Add(l.timeText(record))
		}
		l.Clock.Order, _ = l.order.Order() // Finish reports any doubt that remains
	}
	for record := 0; record < f.Len && l.tagFinder != nil; record++ {
		t := int64(0)
		if l.Timed() {
			var err error
			if t, err = l.TimeOf(record); err != nil {
				t = table.NoTime
			}
		}
		l.tagFinder.add(f, record, t)
	}
}

// Finish settles the layout, and tells the frame in what form each column is wanted.
func (l *Layout) Finish() (err error) {
	if l.order != nil {
		if l.Clock.Order, err = l.order.Order(); err != nil {
			return err
		}
	}
	columns := l.frame.Columns
	values := l.valueColumn()
	if l.tagFinder != nil {
		l.Tags = l.tagFinder.tags()
		l.addInfluxTags()
	} else if !l.Timed() && !l.frame.Declared && len(l.options.Tags) == 0 && l.hasLoneValues() {
		// Without times the series cannot be aligned, but neither may they pass for one channel.
		for c, column := range columns {
			if l.Reasons[c] == "text" && seriesNames.ends(column.Name) && l.varies(c) {
				l.Tags = append(l.Tags, c)
			}
		}
	}
	for _, c := range l.Tags {
		columns[c].Role = frame.Tag
	}
	for c, column := range columns {
		switch {
		case len(l.Tags) == 0 || column.Role == frame.Time || column.Role == frame.Tag || l.isKept(c) || l.Reasons[c] == WhyIgnored:
		case c == values && (column.Role != frame.Ignored || l.isOnlyChannel(c)):
			column.Role = frame.Channel
		case unitNames.is(column.Name):
			column.Role, l.UnitColumn = frame.Unit, c
		case values >= 0 && asideNames.ends(column.Name):
			column.Role, l.Reasons[c] = frame.Ignored, "describes the value beside it"
		}
		switch {
		case column.Role == frame.Ignored:
			column.Want = frame.Nothing
		case column.Role == frame.Channel, column.Role == frame.Latent, column.Role == frame.Time && column.Stamped && len(l.time) == 1:
			column.Want = frame.Numbers
		default:
			column.Want = frame.Texts
		}
	}
	l.frame.Fresh, l.Clock.Repeats = frame.Numbers, len(l.Tags) > 0
	return nil
}

// valueColumn returns the first column with a name such as "value", or -1.
func (l *Layout) valueColumn() int {
	return slices.IndexFunc(l.frame.Columns, func(column *frame.Column) bool { return NamesValue(column.Name) })
}

func (l *Layout) hasLoneValues() bool {
	return l.valueColumn() >= 0 && l.isOnlyChannel(l.valueColumn())
}

// isOnlyChannel reports whether every other column of numbers is a tag or describes this one.
func (l *Layout) isOnlyChannel(values int) bool {
	for c, column := range l.frame.Columns {
		if c != values && column.Role == frame.Channel && !asideNames.ends(column.Name) && !idNames.ends(column.Name) {
			return false
		}
	}
	return true
}

// addInfluxTags names the series of an InfluxDB export as line protocol does: by measurement, all
// the tags, and field.
func (l *Layout) addInfluxTags() {
	measurement := l.find("_measurement")
	if measurement < 0 {
		return
	}
	l.Tags = nil
	pivoted := l.find("_value") < 0
	for c, name := range l.Names {
		isSuspect := slices.ContainsFunc(l.tagFinder.suspects, func(s suspect) bool { return s.column == c })
		// A tag may hold numbers, and then only its place among the last columns shows it.
		isLast := !pivoted && c >= measurement && name != "_value" && l.frame.Columns[c].Role != frame.Time && l.Reasons[c] != WhyIgnored
		if isSuspect || isLast {
			l.Tags = append(l.Tags, c)
		}
	}
	l.sortInfluxTags()
}

func (l *Layout) sortInfluxTags() {
	rank := map[string]int{"_measurement": -1, "_field": 1}
	slices.SortFunc(l.Tags, func(a, b int) int {
		return cmp.Or(rank[l.Names[a]]-rank[l.Names[b]], strings.Compare(l.Names[a], l.Names[b]))
	})
}

// Extend takes in the columns that the decoder has added since, and reports whether there are any.
func (l *Layout) Extend() bool {
	known := len(l.Names)
	if known == len(l.frame.Columns) {
		return false
	}
	l.nameColumns()
	for c := known; c < len(l.Names); c++ {
		column := l.frame.Columns[c]
		if column.Role == frame.Tag {
			l.Tags = append(l.Tags, c)
			l.sortInfluxTags()
		} else if column.Role, l.Reasons[c] = frame.Latent, "text or empty"; Match(l.options.Ignore, l.Names[c]) {
			column.Role, l.Reasons[c] = frame.Ignored, WhyIgnored
		}
	}
	return true
}

// IsMessage reports whether the records are those of one message.
func (l *Layout) IsMessage() bool { return l.options.Message }

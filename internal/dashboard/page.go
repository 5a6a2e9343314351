package dashboard

import (
	"embed"
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"slices"

	"github.com/buffet-io/buffet/internal/chart"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
)

//go:embed templates static
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"count": chart.Count, "number": number, "percent": percent, "plural": plural, "when": when, "clock": clock, "length": length, "blamed": blamed,
	"int64":      func(n int) int64 { return int64(n) },
	"score":      score,
	"warmUpRows": func() int { return online.WarmUpRows },
	"json": func(names []string) (string, error) {
		text, err := json.Marshal(names)
		return string(text), err
	},
}).ParseFS(files, "templates/*.html"))

// setting is what a view is drawn in: a live page, or a report.
type setting struct {
	Width    int // of a chart
	CanLabel bool
	Note     string
	// Range holds the parameters that chose the rows. Links keep them.
	Range url.Values
	// inReport holds the anchors of a report's sections, and is nil on a live page.
	inReport map[string]bool
}

// page is what a template is given. Its view is one of the view structs, or an error's text.
type page struct {
	setting
	Template string
	Title    string
	Feed     string
	View     any
}

func (s setting) Live() bool { return s.inReport == nil }

func anchor(kind string, number int64) string { return fmt.Sprintf("%s-%d", kind, number) }

// link leads to a part of the feed. It is empty if a report leaves that part out.
func (p page) link(kind string, number int64, keep url.Values) string {
	switch {
	case number < 0:
	case p.Live():
		return (&url.URL{Path: fmt.Sprintf("/feeds/%s/%ss/%d", p.Feed, kind, number), RawQuery: keep.Encode()}).String()
	case p.inReport[anchor(kind, number)]:
		return "#" + anchor(kind, number)
	}
	return ""
}

// link is text that may lead somewhere.
type link struct{ URL, Text string }

func (p page) FeedLink() link {
	if !p.Live() {
		return link{"#top", p.Feed}
	}
	return link{(&url.URL{Path: "/feeds/" + p.Feed, RawQuery: p.Range.Encode()}).String(), p.Feed}
}

func (p page) SourceLink(id int, text string) link {
	return link{p.link("source", int64(id), p.Range), text}
}

func (p page) ChannelLink(number int, text string) link {
	return link{p.link("channel", int64(number), p.Range), text}
}

func (p page) AlarmLink(row int64, text string) link { return link{p.link("alarm", row, nil), text} }

// EventLink leads to what an event is about.
func (p page) EventLink(e store.Event, text string) link {
	switch {
	case e.Kind == online.AlarmStarted && e.Start == 0:
		return p.AlarmLink(e.Row, text)
	case e.Start > 0:
		return p.AlarmLink(e.Start, text)
	case e.Source > 0:
		return p.SourceLink(e.Source, text)
	}
	return link{Text: text}
}

// preset is a range of rows that one click chooses.
type preset struct{ Last, Text string }

// Presets offers the ranges that are shorter than the feed and still hold a fair number of rows.
func (c common) Presets() []preset {
	presets := []preset{{"", "All"}}
	var seconds store.Bin
	for _, bin := range c.Times.Items[0] {
		seconds.Merge(bin)
	}
	if perRow := (seconds.Max - seconds.Min) / float64(max(1, seconds.Count-1)); perRow > 0 && c.Feed.LastTime != store.NoTime {
		for _, period := range []struct {
			hours int
			text  string
		}{{720, "30 days"}, {168, "7 days"}, {24, "24 hours"}, {1, "1 hour"}} {
			if rows := 3600 * float64(period.hours) / perRow; rows >= 20 && rows < float64(c.Feed.Rows) {
				presets = append(presets, preset{fmt.Sprintf("%dh", period.hours), period.text})
			}
		}
	}
	for rows := int64(1_000_000); rows >= 100 && (len(presets) == 1 || seconds.Count == 0); rows /= 10 {
		if rows < c.Feed.Rows {
			presets = append(presets, preset{fmt.Sprint(rows), plural(rows, "row")})
		}
	}
	return presets
}

// Thinned reports whether some of the span is kept only as outlines.
func (c common) Thinned() bool { return c.Span.From < c.firstKept }

// AnyFault reports whether any source is marked as a fault.
func (c common) AnyFault() bool {
	return slices.ContainsFunc(c.model.Sources, func(source store.SourceJSON) bool { return source.Fault })
}

// ModelChannel returns a channel's name.
func (c common) ModelChannel(number int) string { return c.model.Channels[number].Name }

// Direction says whether a source raises or lowers a channel.
func (common) Direction(source store.SourceJSON, channel int) string {
	if source.Loading[channel] < 0 {
		return "↓"
	}
	return "↑"
}

// fill runs the query for one view.
func (p *page) fill(q *query, kind string, number int) {
	switch p.Template = kind; kind {
	case "feed":
		p.Title, p.View = p.Feed, q.feed()
	case "source":
		view := q.source(number)
		p.Title, p.View = view.SourceName(number), view
	case "alarm":
		view := q.alarm(number)
		p.Title, p.View = "Alarm at "+when(view.Alarm.Start, view.Alarm.StartTime), view
	case "channel":
		view := q.channel(number)
		p.Title, p.View = view.Channel.Name, view
	default:
		q.fail(fmt.Errorf("page %w", store.ErrNotFound))
	}
}

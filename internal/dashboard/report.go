package dashboard

import (
	"cmp"
	"context"
	"html/template"
	"io"
	"slices"

	"github.com/buffet-io/buffet/internal/chart"
	"github.com/buffet-io/buffet/internal/store"
)

// A report stays small enough to send by keeping to this many sections of each kind.
const (
	reportedSources  = 48
	reportedAlarms   = 24
	reportedChannels = 64
)

type section struct {
	kind   string
	number int
}

// Report writes a feed's views as one HTML file that needs no script and no other file.
func Report(ctx context.Context, out io.Writer, results *store.Store, feed string) error {
	q, err := Dashboard{Store: results}.query(ctx, feed, chart.Bins(defaultWidth))
	if err != nil {
		return err
	}
	style, err := files.ReadFile("static/style.css")
	if err != nil {
		return err
	}
	report := struct {
		Style    template.CSS
		Overview page
		Sections map[string]page
	}{template.CSS(style), page{setting: setting{Width: defaultWidth, inReport: map[string]bool{}}, Feed: feed}, map[string]page{}}
	report.Overview.fill(q, "feed", 0)
	for _, s := range sectionsOf(report.Overview.View.(feedView)) {
		p, id := report.Overview, anchor(s.kind, int64(s.number))
		q.setSpan(store.AllRows)
		p.fill(q, s.kind, s.number)
		report.Sections[id], p.inReport[id] = p, true
	}
	if q.err != nil {
		return q.err
	}
	return templates.ExecuteTemplate(out, "report", report)
}

// sectionsOf picks the largest sources, the highest of the listed alarms, and first the channels that those involve.
func sectionsOf(v feedView) (sections []section) {
	var channels []int
	want := func(number int) {
		if number >= 0 && len(channels) < reportedChannels && !slices.Contains(channels, number) {
			channels, sections = append(channels, number), append(sections, section{"channel", number})
		}
	}
	alarms := slices.SortedStableFunc(slices.Values(v.Alarms), func(a, b store.Alarm) int { return cmp.Compare(b.Score, a.Score) })
	for _, alarm := range alarms[:min(len(alarms), reportedAlarms)] {
		if sections = append(sections, section{"alarm", int(alarm.Start)}); len(alarm.Blame) > 0 {
			want(v.ChannelNumber(alarm.Blame[0].Channel))
		}
	}
	for _, source := range v.Model.Sources[:min(len(v.Model.Sources), reportedSources)] {
		if sections = append(sections, section{"source", source.ID}); len(source.Strongest) > 0 {
			want(source.Strongest[0])
		}
	}
	for number := range v.Feed.Channels {
		want(number)
	}
	return sections
}

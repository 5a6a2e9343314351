package dashboard

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/buffet-io/buffet/internal/chart"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
)

// figure is a chart with what the page's script needs to know of it.
type figure struct {
	chart.Figure
	Title string
	Rows  store.Span // empty unless dragging across it chooses rows
}

func (c common) rows(width int) chart.Rows { return chart.Rows{Width: width, Times: c.Times} }

func (c common) zoomable(title string, drawn chart.Figure) figure {
	return figure{drawn, title, c.Times.Span}
}

func (c common) lanes() (lanes []chart.Lane) {
	spreads := spreads(c.model)
	for _, source := range c.model.Sources {
		lane := chart.Lane{ID: source.ID, Label: c.SourceName(source.ID), Fault: source.Fault}
		for i, loading := range source.Loading {
			lane.Loading = append(lane.Loading, loading/spreads[i])
		}
		lanes = append(lanes, lane)
	}
	// By id, lanes keep their places while the page updates.
	slices.SortFunc(lanes, func(a, b chart.Lane) int { return cmp.Compare(a.ID, b.ID) })
	return lanes
}

func (v feedView) ScoreFigure(width int) figure {
	return v.zoomable("The score of each row", v.rows(width).Score(v.Score, v.InAlarm))
}

func (v feedView) ActivityFigure(width int) figure {
	return v.zoomable("Which sources were on when", v.rows(width).Activity(v.lanes(), v.Activations))
}

func (v feedView) CountFigure(width int) figure {
	levels := []chart.Level{{}}
	for _, change := range v.SourceCounts {
		levels = append(levels, chart.Level{Row: change.Row, Value: float64(change.Sources)})
	}
	return v.zoomable("The number of sources", v.rows(width).Steps("sources", levels, true))
}

func (v feedView) LoadingsFigure(width int) figure {
	return figure{Figure: chart.Loadings(width, v.lanes(), v.ModelChannels()), Title: "Each source's loading on each channel"}
}

func (v feedView) ModelChannels() (names []string) {
	for _, channel := range v.Model.Channels {
		names = append(names, channel.Name)
	}
	return names
}

func (v feedView) TraceFigures(width int) (figures []figure) {
	add := func(label string, value func(store.TracePoint) store.Number) {
		figures = append(figures, figure{Figure: chart.Traces(width, label, v.Traces, value), Title: "The trace of " + label})
	}
	add("log joint", func(p store.TracePoint) store.Number { return p.LogJoint })
	add("features", func(p store.TracePoint) store.Number { return store.Number(p.Features) })
	if len(v.Traces) > 0 && v.Traces[0].Alpha != 0 {
		add("α", func(p store.TracePoint) store.Number { return p.Alpha })
	}
	return figures
}

func (v feedView) PosteriorCountFigure(width int) figure {
	var bars []chart.Bar
	for _, count := range v.Fit.Sources {
		bars = append(bars, chart.Bar{Label: plural(int64(count.Count), "source"), Value: count.Probability})
	}
	return figure{Figure: chart.Bars(width, "posterior probability", bars), Title: "The posterior over the number of sources"}
}

// WorstDiagnostics returns the quantities on which the chains agree least.
func (v feedView) WorstDiagnostics() []online.Diagnostic {
	worst := slices.SortedStableFunc(slices.Values(v.Fit.Diagnostics), func(a, b online.Diagnostic) int { return cmp.Compare(b.RHat, a.RHat) })
	return worst[:min(len(worst), 15)]
}

func (v sourceView) EffectsFigure(width int) figure {
	var bars []chart.Bar
	for _, e := range v.Effects {
		bars = append(bars, chart.Bar{Label: v.model.Channels[e.Channel].Name, Value: e.Loading / e.Spread, Error: 2 * e.LoadingSD / e.Spread})
	}
	return figure{Figure: chart.Bars(width, "loading (channel's standard deviations)", bars), Title: "The channels that it moves most"}
}

func (v sourceView) ActivationFigure(width int) figure {
	return v.zoomable("Its activation", v.rows(width).Activation(v.Activation.Items[v.Source.ID], v.InAlarm, v.Feed.Rows))
}

func (v sourceView) HistoryFigure(width int) figure {
	var levels []chart.Level
	for _, state := range v.History {
		levels = append(levels, chart.Level{Row: state.Rows - 1, Value: 100 * state.Explained})
	}
	return v.zoomable("Its share of the variance", v.rows(width).Steps("explains (%)", levels, false))
}

func (c common) drawnChannel(trace channelTrace) chart.Channel {
	return chart.Channel{
		Unit: trace.Unit, Readings: trace.Readings.Items[trace.Number], Fills: trace.Fills.Items[trace.Number],
		Bounds: trace.Bounds.Items[trace.Number], Alarms: c.InAlarm.Items[0], Expected: store.Number(math.NaN()),
	}
}

func (v channelView) ReadingsFigure(width int) figure {
	return v.zoomable("Readings and fills of channel "+strconv.Itoa(v.Channel.Number), v.rows(width).Channel(v.drawnChannel(v.Channel), 260))
}

func (v alarmView) ScoreFigure(width int) figure {
	return figure{Figure: v.rows(width).Score(v.Score, v.InAlarm), Title: "The score around the alarm"}
}

// blamedRows returns the bin that the blame is about: the alarm's first while it is open, and then its highest.
func (v alarmView) blamedRows() store.Span {
	row, peak := v.Alarm.Start, math.Inf(-1)
	for i, bin := range v.InAlarm.Items[0] {
		from := v.InAlarm.From + int64(i)*v.InAlarm.Step
		if !v.Alarm.Open && bin.Count > 0 && bin.Max > peak && from+v.InAlarm.Step > v.Alarm.Start && from < v.Alarm.End {
			row, peak = from, bin.Max
		}
	}
	return store.Span{From: row, To: row + v.InAlarm.Step}
}

func (v alarmView) BlameFigure(trace channelTrace, width int) figure {
	drawn := v.drawnChannel(trace)
	drawn.During = v.blamedRows()
	drawn.Expected = v.Alarm.Blame[slices.IndexFunc(v.Alarm.Blame, func(b store.Blame) bool { return b.Channel == trace.Name })].Expected
	return figure{Figure: v.rows(width).Channel(drawn, 110), Title: "Readings around the alarm"}
}

package dashboard

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
)

// listed is how many alarms or events a view holds. A shorter span shows earlier ones.
const listed = 100

// common is in every view of a feed.
type common struct {
	Feed         feedStatus    `json:"feed"`
	Disconnected bool          `json:"disconnected"`
	Span         store.Span    `json:"span"`
	Times        store.Outline `json:"times"`
	InAlarm      store.Outline `json:"in_alarm"`

	model     store.ModelJSON
	firstKept int64
}

func (q *query) common() common {
	return common{
		q.status.Feeds[0], q.status.Disconnected, q.span, q.outline(store.TimeOfRow, 0), q.outline(store.InAlarm, 0),
		q.model, q.view.FirstKept(),
	}
}

type feedView struct {
	common
	Model        store.ModelJSON     `json:"model"`
	Score        store.Outline       `json:"score"`
	Activations  store.Outline       `json:"activations"`
	SourceCounts []store.SourceCount `json:"source_counts"`
	Open         []store.Alarm       `json:"open"` // whatever the span
	AlarmCount   int                 `json:"alarm_count"`
	Alarms       []store.Alarm       `json:"alarms"`
	Events       []store.Event       `json:"events"`
	Fit          *online.FitReport   `json:"fit,omitempty"`
	Traces       []store.TracePoint  `json:"traces,omitempty"`
}

func (q *query) feed() feedView {
	v := feedView{common: q.common(), Model: q.model, Score: q.outline(store.Score, 0), Activations: q.outline(store.Activation, store.EveryItem)}
	var err error
	name := q.view.Name
	v.SourceCounts, err = q.store.SourceCounts(q.ctx, name)
	q.fail(err)
	v.Open, err = q.store.Alarms(q.ctx, name, store.AllRows, q.view.OpenAlarms)
	q.fail(err)
	v.Open = slices.DeleteFunc(v.Open, func(alarm store.Alarm) bool { return !alarm.Open })
	v.AlarmCount, err = q.store.CountAlarms(q.ctx, name, q.eventSpan())
	q.fail(err)
	v.Alarms, err = q.store.Alarms(q.ctx, name, q.eventSpan(), listed)
	q.fail(err)
	v.Events, err = q.store.Events(q.ctx, name, q.eventSpan(), listed)
	q.fail(err)
	if q.view.Fitted {
		report, err := q.store.FitReport(q.ctx, name)
		q.fail(err)
		v.Fit = &report
		v.Traces, err = q.store.Traces(q.ctx, name)
		q.fail(err)
	}
	return v
}

// eventSpan leaves a span that reaches the last row open, since events are stored ahead of rows.
func (q *query) eventSpan() store.Span {
	if q.span.To >= q.view.Rows {
		return store.Span{From: q.span.From, To: store.AllRows.To}
	}
	return q.span
}

// effect is what one source does to one channel.
type effect struct {
	Source    int     `json:"source"`
	Channel   int     `json:"channel"`
	Loading   float64 `json:"loading"`
	LoadingSD float64 `json:"loading_sd"`
	Spread    float64 `json:"spread"` // the channel's standard deviation
}

// strongestEffects returns the dozen largest of the effects that keep passes, in standard deviations.
func strongestEffects(model store.ModelJSON, keep func(source, channel int) bool) []effect {
	effects, spreads := []effect{}, spreads(model)
	for _, source := range model.Sources {
		for channel, loading := range source.Loading {
			if keep(source.ID, channel) {
				effects = append(effects, effect{source.ID, channel, loading, source.LoadingSD[channel], spreads[channel]})
			}
		}
	}
	slices.SortStableFunc(effects, func(a, b effect) int { return cmp.Compare(math.Abs(b.Loading/b.Spread), math.Abs(a.Loading/a.Spread)) })
	return effects[:min(len(effects), 12)]
}

type sourceView struct {
	common
	Source store.SourceJSON `json:"source"`
	// Current is false for a source that has merged or retired, or that is too new to be in the stored model.
	Current    bool                `json:"current"`
	Effects    []effect            `json:"effects"`
	Activation store.Outline       `json:"activation"`
	History    []store.SourceState `json:"history"`
	Events     []store.Event       `json:"events"`
}

func (q *query) source(id int) sourceView {
	v := sourceView{common: q.common(), Activation: q.outline(store.Activation, id)}
	v.Source, v.Current = v.sourceByID(id)
	v.Effects = strongestEffects(q.model, func(source, _ int) bool { return source == id })
	var err error
	v.History, err = q.store.SourceHistory(q.ctx, q.view.Name, id)
	q.fail(err)
	v.Events, err = q.store.SourceEvents(q.ctx, q.view.Name, id, listed)
	if q.fail(err); !v.Current && len(v.Events) == 0 {
		q.fail(fmt.Errorf("source %d %w", id, store.ErrNotFound))
	}
	return v
}

func (c common) sourceByID(id int) (source store.SourceJSON, current bool) {
	if i := slices.IndexFunc(c.model.Sources, func(s store.SourceJSON) bool { return s.ID == id }); i >= 0 {
		return c.model.Sources[i], true
	}
	return store.SourceJSON{ID: id}, false
}

// channelTrace is one channel over a span.
type channelTrace struct {
	Number   int           `json:"number"`
	Name     string        `json:"name"`
	Unit     string        `json:"unit"`
	Readings store.Outline `json:"readings"`
	Fills    store.Outline `json:"fills"`
	Bounds   store.Outline `json:"bounds"`
}

func (q *query) trace(number int) channelTrace {
	return channelTrace{
		number, q.view.Channels[number], q.view.Units[number],
		q.outline(store.Reading, number), q.outline(store.FillValue, number), q.outline(store.FillBounds, number),
	}
}

type channelView struct {
	common
	Channel channelTrace      `json:"channel"`
	Summary store.ChannelJSON `json:"summary"`
	Effects []effect          `json:"effects"`
}

func (q *query) channel(number int) (v channelView) {
	if number >= len(q.view.Channels) {
		q.fail(fmt.Errorf("channel %d %w", number, store.ErrNotFound))
		return v
	}
	v = channelView{common: q.common(), Channel: q.trace(number)}
	if number < len(q.model.Channels) {
		v.Summary = q.model.Channels[number]
	}
	v.Effects = strongestEffects(q.model, func(_, channel int) bool { return channel == number })
	return v
}

type alarmView struct {
	common
	Alarm    store.Alarm    `json:"alarm"`
	Score    store.Outline  `json:"score"`
	Channels []channelTrace `json:"channels"` // the first few that are to blame
}

// alarm shows the alarm that covers a row, with the rows around it.
func (q *query) alarm(row int) (v alarmView) {
	found, err := q.store.Alarms(q.ctx, q.view.Name, store.Span{From: int64(row), To: int64(row) + 1}, 1)
	if q.fail(err); len(found) == 0 {
		q.fail(fmt.Errorf("an alarm at row %d %w", row, store.ErrNotFound))
		return v
	}
	alarm := found[0]
	margin := max(60, alarm.End-alarm.Start)
	q.setSpan(store.Span{From: alarm.Start - margin, To: alarm.End + margin/2})
	v = alarmView{q.common(), alarm, q.outline(store.Score, 0), []channelTrace{}}
	for _, blame := range alarm.Blame[:min(len(alarm.Blame), 4)] {
		if number := slices.Index(q.view.Channels, blame.Channel); number >= 0 {
			v.Channels = append(v.Channels, q.trace(number))
		}
	}
	return v
}

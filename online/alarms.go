package online

import (
	"github.com/buffet-io/buffet/online/internal/block"
	"github.com/buffet-io/buffet/online/internal/watch"
)

// watch has the monitor score the rows, and states what it says in channels and their units.
func (s *Stream) watch(rows *block.Rows, results *Results) {
	channels, scored := &s.state.Channels, len(results.Score)
	out := watch.Output{Score: results.Score, Alarm: results.Alarm, TopChannel: results.TopChannel}
	s.state.Monitor.Observe(rows, &out)
	results.Score, results.Alarm, results.TopChannel = out.Score, out.Alarm, out.TopChannel
	for i, slot := range out.TopChannel[scored:] {
		if slot >= 0 {
			out.TopChannel[scored+i] = int32(channels.Slots[slot].Channel)
		}
	}
	for _, e := range out.Events {
		event := Event{Row: s.state.Origin + e.Row, Kind: EventKind(e.Kind), Source: e.Source, Name: e.Name, Score: e.Score}
		if e.Start > 0 {
			event.Start = s.state.Origin + e.Start
		}
		for _, slot := range e.Channels {
			event.Channels = append(event.Channels, channels.nameOf(int(slot)))
		}
		for _, blame := range e.Blame {
			slot := channels.Slots[blame.Channel]
			event.Blame = append(event.Blame, Blame{channels.Names[slot.Channel], slot.shown(blame.Observed), slot.shown(blame.Expected)})
		}
		results.Events = append(results.Events, event)
	}
}

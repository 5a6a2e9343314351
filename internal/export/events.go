package export

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/buffet-io/buffet/internal/frame"
	"github.com/buffet-io/buffet/internal/store"
)

// events keeps each event's JSON in the column detail, since the kinds differ in their fields.
func events(s source) tabular {
	f := slices.Concat(columns(frame.Int, "row"), columns(frame.Time, "time"), columns(frame.Text, "kind", "name", "detail"))
	return tabular{f, func(ctx context.Context, emit func() error) error {
		return s.store.EachEvent(ctx, s.Feed, func(text []byte) error {
			var event store.Event
			if err := json.Unmarshal(text, &event); err != nil {
				return err
			}
			f.Reset()
			line(f).ints(event.Row, int64(event.Time)).texts(string(event.Kind), event.Name, string(text))
			return emit()
		})
	}}
}

func alarms(s source) tabular {
	f := slices.Concat(columns(frame.Int, "start_row", "end_row"), columns(frame.Time, "start_time", "end_time"),
		columns(frame.Text, "name", "channels"), columns(frame.Float32, "score"), columns(frame.Int, "open"))
	return tabular{f, func(ctx context.Context, emit func() error) error {
		return s.store.EachAlarms(ctx, s.Feed, func(page []store.BriefAlarm) error {
			f.Reset()
			for _, alarm := range page {
				var open int64
				if alarm.Open {
					open = 1
				}
				line(f).ints(alarm.Start, alarm.End, int64(alarm.StartTime), int64(alarm.EndTime)).
					texts(alarm.Name, alarm.Channels).floats(float64(alarm.Score)).ints(open)
			}
			return emit()
		})
	}}
}

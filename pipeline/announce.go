package pipeline

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/schema"
)

// Announcement is an event of live rows, as the [Events] journal and the webhook give it.
type Announcement struct {
	Version string `json:"version"`
	// ID is the same each time that the event is sent.
	ID   string `json:"id"`
	Feed string `json:"feed"`
	store.Event
}

// ScoresSubject returns the subject on which a feed's live [Scores] are published. They are not stored there.
func ScoresSubject(feed string) string { return "buffet.scores." + feed }

// Scores holds the scores of some consecutive live rows.
type Scores struct {
	Version  string         `json:"version"`
	Feed     string         `json:"feed"`
	FirstRow int64          `json:"first_row"`
	Time     []store.Time   `json:"time"`
	Score    []store.Number `json:"score"`
	Alarm    []bool         `json:"alarm"`
}

// These keep a message within a server's default payload.
const scoresRows, announcedChannels = 8192, 256

// announce publishes what an output says of live rows. It comes before the store's commit, so a
// sink that dies in between announces twice, and never not at all.
func (j *storing) announce(ctx context.Context, r record, out *schema.Output, entries []*schema.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	feed, at := j.duty.feed, 0
	for i, event := range out.Results.Events {
		for at+1 < len(entries) && event.Row >= entries[at].Rows() {
			at++
		}
		if !entries[at].Live {
			continue
		}
		id := fmt.Sprintf("%s-%x-%d", feed, r.stored.UnixNano(), i)
		event.Channels = event.Channels[:min(len(event.Channels), announcedChannels)]
		data, err := json.Marshal(Announcement{schema.Version, id, feed, store.NewEvent(event, timeOf(entries[at], event.Row))})
		if err == nil {
			err = j.bus.Enter(ctx, Events, feed+"."+string(event.Kind), id, data)
		}
		if err != nil {
			return fmt.Errorf("announce an event: %w", err)
		}
	}
	for _, entry := range entries {
		for first := entry.FirstRow; entry.Live && first < entry.Rows(); first += scoresRows {
			scores := Scores{Version: schema.Version, Feed: feed, FirstRow: first}
			for row := first; row < min(first+scoresRows, entry.Rows()); row++ {
				i := row - out.Results.FirstRow
				scores.Time, scores.Alarm = append(scores.Time, timeOf(entry, row)), append(scores.Alarm, out.Results.Alarm[i])
				scores.Score = append(scores.Score, store.Number(out.Results.Score[i]))
			}
			if data, err := json.Marshal(scores); err == nil {
				_ = j.bus.conn.Publish(ScoresSubject(feed), data) // promised at most once
			}
		}
	}
	return nil
}

// timeOf returns a row's time, or the feed's latest if the entry lacks that row.
func timeOf(entry *schema.Entry, row int64) store.Time {
	if i := row - entry.FirstRow; i >= 0 && i < int64(len(entry.Readings.Times)) {
		return store.Time(entry.Readings.Times[i])
	}
	return store.Time(entry.LatestTime)
}

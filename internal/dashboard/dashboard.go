// Package dashboard shows stored results: as live pages, as JSON, and as a report in one file.
//
// Each view is a struct that a query fills. The API encodes that struct, and a template draws it.
package dashboard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
)

// Dashboard shows one store.
type Dashboard struct {
	Store *store.Store
	// Label sends a label to a feed's log. Without it, pages offer no form.
	Label func(ctx context.Context, feed string, label online.Label) error
	// Progress says how the running pipeline's feeds stand, by name, without waiting. It may be nil.
	Progress func() (map[string]Progress, error)
	// Note is a line for the top of every page. It may be nil.
	Note func() string
}

// Progress is what only the running pipeline knows of a feed.
type Progress struct {
	Lag     int64  // rows in the log that are not yet stored
	Problem string // why the feed is not moving, if it is not
}

// errBadRequest is wrapped by every error that is the caller's to fix.
var errBadRequest = errors.New("bad request")

// The states of a feed.
const (
	stateEmpty     = "empty"
	stateWarmingUp = "warming up"
	stateLive      = "live"
	stateIdle      = "idle"
	stateStalled   = "stalled"
	stateFit       = "fit"
)

// feedStatus is a feed at a glance.
type feedStatus struct {
	store.Feed
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
	Lag     *int64 `json:"lag"` // nil unless a pipeline is attached
}

// urgency puts the feeds that need a person at the top of a long list.
func (s feedStatus) urgency() int {
	if s.OpenAlarms > 0 || s.State == stateStalled {
		return 1
	}
	return 0
}

type feedsView struct {
	Feeds []feedStatus `json:"feeds"`
	// Disconnected says that the pipeline does not answer, so that only stored results are shown.
	Disconnected bool `json:"disconnected"`
}

func (d Dashboard) feeds(ctx context.Context) (view feedsView, err error) {
	feeds, err := d.Store.Feeds(ctx)
	if err != nil {
		return view, err
	}
	view = d.statuses(feeds...)
	slices.SortStableFunc(view.Feeds, func(a, b feedStatus) int { return b.urgency() - a.urgency() })
	return view, nil
}

func (d Dashboard) statuses(feeds ...store.Feed) feedsView {
	view := feedsView{Feeds: []feedStatus{}}
	var progress map[string]Progress
	if d.Progress != nil {
		var err error
		progress, err = d.Progress()
		view.Disconnected = err != nil
	}
	for _, feed := range feeds {
		status := feedStatus{Feed: feed, State: stateOf(feed, time.Now())}
		if status.State == stateIdle || status.State == stateFit {
			status.Rate = 0
		}
		if known, ok := progress[feed.Name]; ok {
			if status.Lag, status.Problem = &known.Lag, known.Problem; known.Problem != "" {
				status.State = stateStalled
			}
		}
		view.Feeds = append(view.Feeds, status)
	}
	return view
}

func stateOf(feed store.Feed, now time.Time) string {
	patience := 5.0 // seconds, or three rows' time on a slower feed
	if feed.Rate > 0 {
		patience = max(patience, 3/feed.Rate)
	}
	switch {
	case feed.Fitted:
		return stateFit
	case feed.Rows == 0:
		return stateEmpty
	case feed.Rows < online.WarmUpRows:
		return stateWarmingUp
	case now.Sub(feed.StoredAt.UTC()).Seconds() > patience:
		return stateIdle
	}
	return stateLive
}

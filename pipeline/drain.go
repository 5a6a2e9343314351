package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// persistentFailures is how many failures in a row show that a feed will not recover by itself.
const persistentFailures = 3

// Stuck returns the error of a feed that keeps failing in this stage, if there is one.
func (s *Stage) Stuck() error {
	for feed, progress := range s.Progress() {
		if progress.Failures >= persistentFailures {
			return fmt.Errorf("feed %s: %s", feed, progress.Error)
		}
	}
	return nil
}

// Drain waits until a running sink that is alone has taken all that the logs hold now, and flushes it.
func (s *Sink) Drain(ctx context.Context) error {
	feeds, err := s.bus.Feeds(ctx)
	if err != nil {
		return err
	}
	ends := map[string]uint64{}
	for _, feed := range feeds {
		tail, _, err := s.bus.chain(logStream, feed).end(ctx)
		if err != nil {
			return err
		}
		ends[feed] = tail.whole
	}
	// After a failure the sink has lost what it took, until it has read that far again.
	taken := func() bool {
		progress := s.Progress()
		return !slices.ContainsFunc(feeds, func(feed string) bool { return progress[feed].Entry < ends[feed] || progress[feed].Failures > 0 })
	}
	for {
		if taken() {
			if err := s.flush(ctx); err != nil || taken() {
				return err
			}
		}
		if err := sleep(ctx, 2*time.Millisecond); err != nil {
			return err
		}
	}
}

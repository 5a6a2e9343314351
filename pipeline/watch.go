package pipeline

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// wakeSubject is where the server announces each message that it stores on a subject. A message
// there without a sequence is pressure: a writer wants room. Both may be lost, so they only save polling.
func wakeSubject(subject string) string {
	return "buffet.wake." + strings.TrimPrefix(subject, "buffet.")
}

// trimmedSubject is where a sink announces that it has trimmed a feed's log.
func trimmedSubject(feed string) string { return "buffet.trimmed." + feed }

// watch tells one reader when its subject is worth reading.
type watch struct {
	subscription *nats.Subscription
	signal       chan struct{}
	announced    atomic.Uint64 // the highest sequence heard of
	pressed      atomic.Bool
	quiet        time.Duration // how long to wait before looking anyway
	behind       time.Duration // the same, for a replica that lacks what was announced
}

const (
	shortestPoll = 2 * time.Second
	longestPoll  = 8 * time.Second
)

func (b *Bus) watch(subject string) (*watch, error) {
	w := &watch{signal: make(chan struct{}, 1), quiet: shortestPoll}
	var err error
	w.subscription, err = b.conn.Subscribe(subject, func(message *nats.Msg) {
		if sequence, err := strconv.ParseUint(message.Header.Get(jetstream.SequenceHeader), 10, 64); err != nil {
			w.pressed.Store(true)
		} else {
			w.announced.Store(max(sequence, w.announced.Load()))
		}
		select {
		case w.signal <- struct{}{}:
		default:
		}
	})
	return w, err
}

func (w *watch) close() { _ = w.subscription.Unsubscribe() }

// wait returns once there may be a message after a sequence, under pressure, or after at most limit.
func (w *watch) wait(ctx context.Context, after uint64, limit time.Duration) error {
	if w.announced.Load() > after {
		delay := w.behind
		w.behind = min(2*w.behind+time.Millisecond, shortestPoll)
		return sleep(ctx, min(delay, limit))
	}
	w.behind = 0
	poll := time.NewTimer(min(w.quiet, limit))
	defer poll.Stop()
	for w.announced.Load() <= after && !w.pressed.Load() {
		select {
		case <-w.signal:
		case <-poll.C:
			w.quiet = min(2*w.quiet, longestPoll)
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	w.quiet = shortestPoll
	return nil
}

// advanced says that the last read found something.
func (w *watch) advanced() { w.behind = 0 }

// press asks a feed's worker for a checkpoint and its sink for a trim.
func (b *Bus) press(feed string) {
	for _, s := range []stream{logStream, resultStream} {
		_ = b.conn.Publish(wakeSubject(s.subject(feed)), nil) // a writer presses until it has room
	}
}

// pressAll presses every feed, since any of them may hold the room of a full stream.
func (b *Bus) pressAll(ctx context.Context, cause error) {
	b.Metrics.pushbacks.Inc()
	b.pressures.Do(func() {
		b.log.Warn().Err(cause).Msg("waiting for room; nothing is lost. Check that a worker and a sink are running, and the servers' disks")
		feeds, _ := b.Feeds(ctx)
		for _, feed := range feeds {
			b.press(feed)
		}
	})
}

package pipeline

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/buffet-io/buffet/internal/store"
)

// Stage is a worker or a sink. It shares the feeds with the other stages of its role, and serves
// each of its own in a goroutine, so a broken or busy feed holds up no other.
type Stage struct {
	bus  *Bus
	role role
	name string
	// serve works on one feed until it fails or ctx ends.
	serve func(context.Context, *duty) error
	// turns bounds how many feeds hold messages in memory at once.
	turns chan struct{}
	load  atomic.Int64 // the number of feeds

	mu     sync.Mutex
	duties map[string]*duty
}

type role string

const (
	workerRole role = "worker"
	sinkRole   role = "sink"
)

func (b *Bus) newStage(r role, name string) *Stage {
	return &Stage{bus: b, role: r, name: name + "-" + randomID()[:5], turns: make(chan struct{}, 32), duties: map[string]*duty{}}
}

// duty is one feed that a stage has taken on.
type duty struct {
	stage  *Stage
	feed   string
	cancel func()
	done   chan struct{}

	mu       sync.Mutex
	progress Progress
}

// Progress says how far a stage has got with a feed.
type Progress struct {
	Rows int64
	// Entry is the sequence of the last entry of the log that has been dealt with.
	Entry uint64
	// Failures counts the failures since the feed last moved on, and Error gives the last of them.
	Failures int    `json:",omitempty"`
	Error    string `json:",omitempty"`
}

// discoveryInterval is how often a stage lists the feeds, in case it missed the announcement of one.
const discoveryInterval = 5 * time.Second

// Run serves this stage's share of the feeds until ctx ends. It retries whatever fails.
func (s *Stage) Run(ctx context.Context) error {
	peers, err := s.join()
	if err != nil {
		return err
	}
	defer peers.leave()
	found := make(chan string, 4096)
	announcements, err := s.bus.conn.Subscribe(newFeedSubject, func(message *nats.Msg) {
		select {
		case found <- string(message.Data):
		default:
		}
	})
	if err != nil {
		return err
	}
	defer func() { _ = announcements.Unsubscribe() }()
	var discovery sync.WaitGroup
	discovery.Go(func() { s.discover(ctx, found) })
	defer discovery.Wait()
	defer s.assign(ctx, nil)

	var feeds, members []string
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	for {
		known := len(feeds)
		select {
		case feed := <-found:
			for feeds = withFeed(feeds, feed); len(found) > 0; {
				feeds = withFeed(feeds, <-found)
			}
		case <-heartbeat.C:
			peers.beat()
		case <-ctx.Done():
			return nil
		}
		if now := peers.members(); now != nil && (len(feeds) != known || !slices.Equal(now, members)) {
			members = now
			s.assign(ctx, share(feeds, members, s.name))
		}
	}
}

// newFeedSubject is where a writer announces a feed's first entry.
const newFeedSubject = "buffet.feeds"

func withFeed(feeds []string, feed string) []string {
	if i, known := slices.BinarySearch(feeds, feed); !known && store.CheckFeedName(feed) == nil {
		return slices.Insert(feeds, i, feed)
	}
	return feeds
}

func (s *Stage) discover(ctx context.Context, found chan<- string) {
	for {
		delay := discoveryInterval
		feeds, err := s.bus.Feeds(ctx)
		if err != nil && ctx.Err() == nil {
			delay = time.Second
			s.bus.log.Warn().Err(err).Msg("cannot list the feeds")
		}
		for _, feed := range feeds {
			select {
			case found <- feed:
			case <-ctx.Done():
			}
		}
		if sleep(ctx, delay) != nil {
			return
		}
	}
}

// assign makes the stage serve exactly these feeds.
func (s *Stage) assign(ctx context.Context, feeds map[string]bool) {
	var ended []*duty
	s.mu.Lock()
	for feed, d := range s.duties {
		if !feeds[feed] {
			d.cancel()
			ended = append(ended, d)
			delete(s.duties, feed)
		}
	}
	for feed := range feeds {
		if s.duties[feed] == nil {
			ctx, cancel := context.WithCancel(ctx)
			s.duties[feed] = &duty{stage: s, feed: feed, cancel: cancel, done: make(chan struct{})}
			go s.duties[feed].run(ctx)
		}
	}
	s.mu.Unlock()
	s.load.Store(int64(len(feeds)))
	for _, d := range ended {
		<-d.done
	}
}

// Progress returns how far the stage has got with each feed that it serves.
func (s *Stage) Progress() map[string]Progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make(map[string]Progress, len(s.duties))
	for feed, d := range s.duties {
		d.mu.Lock()
		all[feed] = d.progress
		d.mu.Unlock()
	}
	return all
}

func (d *duty) run(ctx context.Context) {
	defer close(d.done)
	s := d.stage
	log := s.bus.log.With().Str("role", string(s.role)).Str("feed", d.feed).Logger()
	log.Debug().Msg("taking the feed")
	defer s.bus.Metrics.forget(s.role, d.feed)
	for {
		err := d.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		s.bus.Metrics.failures.WithLabelValues(string(s.role), d.feed).Inc()
		d.mu.Lock()
		d.progress.Failures++
		d.progress.Error = err.Error()
		delay := 50 * time.Millisecond << min(d.progress.Failures, 6)
		d.mu.Unlock()
		log.Warn().Err(err).Msg("taking the feed up again from what is stored")
		if sleep(ctx, delay) != nil {
			return
		}
	}
}

// attempt turns a panic into an error, so that one feed cannot take the others down.
func (d *duty) attempt(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	return d.stage.serve(ctx, d)
}

// turn does a bounded piece of work once the stage has room for it.
func (d *duty) turn(ctx context.Context, work func(context.Context) error) error {
	select {
	case d.stage.turns <- struct{}{}:
		defer func() { <-d.stage.turns }()
		return work(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// report records how far the feed has got. Its failures are forgiven once it is past the point
// where they happened, or has nothing left to do.
func (d *duty) report(rows int64, entry uint64, idle bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if entry > d.progress.Entry || idle && entry == d.progress.Entry {
		d.progress = Progress{Rows: rows, Entry: entry}
	}
}

// Package pipeline carries feeds through NATS JetStream, exactly once.
//
//	inputs → raw → Writer → log → Worker → results → Sink → store
//	                                ↕
//	                           checkpoints
//
// Each feed has one subject in each stream. Every write to its log, results and checkpoints is
// conditional on the subject's last sequence, and that is the only fence: leases merely decide who tries.
package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/buffet-io/buffet/internal/store"
)

// Options says how the streams are kept. The zero value suits a cluster.
type Options struct {
	// Replicas is how many servers hold each stream. Zero keeps what exists, and
	// creates streams with 3 on a cluster and 1 otherwise.
	Replicas int
	// Room is the bytes that the log may take. The raw stream and the results each get half as
	// much. Zero keeps what exists, and creates streams with 4 GiB.
	Room int64
	// Alone says that this is the only process with a worker or a sink, on a server of its own.
	// It then looks for no peers, and takes a slow answer for load rather than for a fault.
	Alone bool
	Log   zerolog.Logger
}

// Bus is a connection to the pipeline's streams. It is safe for concurrent use.
type Bus struct {
	// Metrics counts what this process's stages do.
	Metrics *Metrics

	conn                *nats.Conn
	js                  jetstream.JetStream
	streams             map[stream]jetstream.Stream
	fetcher             *fetcher
	handoff             *handoff
	options             Options
	log                 zerolog.Logger
	timeout             time.Duration // of one request
	pressures, silences rate.Sometimes
	// journals holds each [Journal] that is known to exist.
	journals sync.Map
}

// stream is one of the pipeline's four. Its value is the second token of its subjects.
type stream string

const (
	rawStream        stream = "raw"
	logStream        stream = "log"
	resultStream     stream = "results"
	checkpointStream stream = "checkpoints"
)

func (s stream) name() string               { return "BUFFET_" + strings.ToUpper(string(s)) }
func (s stream) subject(rest string) string { return "buffet." + string(s) + "." + rest }

// Open creates the streams that do not exist yet. The connection stays the caller's to close.
func Open(ctx context.Context, conn *nats.Conn, options Options) (*Bus, error) {
	b := &Bus{
		Metrics: newMetrics(), conn: conn, options: options, log: options.Log, timeout: 3 * time.Second,
		streams: map[stream]jetstream.Stream{}, pressures: rate.Sometimes{Interval: time.Second}, silences: rate.Sometimes{Interval: 5 * time.Second},
	}
	if options.Alone {
		b.timeout, b.handoff = time.Minute, newHandoff()
	}
	var err error
	if b.js, err = jetstream.New(conn); err != nil {
		return nil, err
	}
	for _, s := range []stream{rawStream, logStream, resultStream, checkpointStream} {
		if b.streams[s], err = b.ensure(ctx, s); err != nil {
			return nil, fmt.Errorf("open stream %s: %w", s.name(), err)
		}
	}
	b.fetcher, err = newFetcher(conn)
	return b, err
}

// Conn returns the connection under the bus.
func (b *Bus) Conn() *nats.Conn { return b.conn }

const (
	defaultRoom = 4 << 30
	// rawQuota is how many raw messages one feed may have waiting.
	rawQuota = 1 << 20
)

func (b *Bus) ensure(ctx context.Context, s stream) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	existing, err := b.js.Stream(ctx, s.name())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return b.js.CreateStream(ctx, b.newConfig(s))
	} else if err != nil {
		return nil, err
	}
	config := existing.CachedInfo().Config
	replicas, room := cmp.Or(b.options.Replicas, config.Replicas), cmp.Or(s.share(b.options.Room), config.MaxBytes)
	if replicas == config.Replicas && room == config.MaxBytes {
		return existing, nil
	}
	config.Replicas, config.MaxBytes = replicas, room
	return b.js.UpdateStream(ctx, config)
}

// share returns a stream's part of the room. Checkpoints have no limit, since
// a feed keeps at most two, and since taking one is what frees the log.
func (s stream) share(room int64) int64 {
	return map[stream]int64{rawStream: room / 2, logStream: room, resultStream: room / 2, checkpointStream: -1}[s]
}

func (b *Bus) newConfig(s stream) jetstream.StreamConfig {
	config := jetstream.StreamConfig{
		Name: s.name(), Subjects: []string{s.subject(">")},
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, AllowDirect: true,
		Replicas: b.options.Replicas, MaxBytes: s.share(cmp.Or(b.options.Room, defaultRoom)),
		RePublish: &jetstream.RePublish{Source: s.subject(">"), Destination: wakeSubject(s.subject(">")), HeadersOnly: true},
	}
	if config.Replicas == 0 && b.conn.ConnectedClusterName() != "" {
		config.Replicas = 3
	}
	if s == rawStream {
		config.MaxMsgsPerSubject, config.DiscardNewPerSubject = rawQuota, true
	}
	return config
}

// Feeds lists the feeds that have a log, in order of name.
func (b *Bus) Feeds(ctx context.Context) ([]string, error) {
	counts, err := b.counts(ctx)
	return slices.Sorted(maps.Keys(counts)), err
}

// counts returns how many messages each feed has in the log.
func (b *Bus) counts(ctx context.Context) (map[string]uint64, error) {
	prefix := logStream.subject("")
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	// Info writes to the handle that it is called on, so the shared one will not do.
	handle, err := b.js.Stream(ctx, logStream.name())
	if err != nil {
		return nil, err
	}
	info, err := handle.Info(ctx, jetstream.WithSubjectFilter(prefix+"*"))
	if err != nil {
		return nil, err
	}
	counts := map[string]uint64{}
	for subject, count := range info.State.Subjects {
		if feed := strings.TrimPrefix(subject, prefix); store.CheckFeedName(feed) == nil {
			counts[feed] = count
		}
	}
	return counts, nil
}

// trim removes a subject's messages below a sequence.
func (b *Bus) trim(ctx context.Context, s stream, subject string, below uint64) error {
	if below <= 1 { // to the server, zero means everything
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	// To purge by subject the server reads every block, whereas it drops the front of a stream unread.
	// A subject that comes later starts above this sequence, so it is safe either way.
	if b.options.Alone && s != rawStream {
		if handle, err := b.js.Stream(ctx, s.name()); err == nil && handle.CachedInfo().State.NumSubjects == 1 {
			return handle.Purge(ctx, jetstream.WithPurgeSequence(below))
		}
	}
	return b.streams[s].Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(below))
}

// ErrFull says that a stream, a feed's quota in it, or a server's disk has no room.
var ErrFull = errors.New("no room in the stream")

// publish stores a message, and returns its sequence.
func (b *Bus) publish(ctx context.Context, message *nats.Msg, options ...jetstream.PublishOpt) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	ack, err := b.js.PublishMsg(ctx, message, options...)
	if err == nil {
		return ack.Sequence, nil
	}
	const storeFailed, noResources, noStorage, accountFull = 10077, 10023, 10047, 10002
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		switch refusal.ErrorCode {
		case storeFailed, noResources, noStorage, accountFull:
			return 0, fmt.Errorf("%w: %s", ErrFull, refusal.Description)
		}
	}
	return 0, err
}

// waitsOut reports whether an error only says that no server answered. A stage then keeps its
// state and asks again: to take every feed up afresh would add to the load of a server that is slow.
func (b *Bus) waitsOut(ctx context.Context, err error) bool {
	silent := err != nil && ctx.Err() == nil && slices.ContainsFunc([]error{
		nats.ErrTimeout, context.DeadlineExceeded, nats.ErrNoResponders, jetstream.ErrNoStreamResponse, nats.ErrReconnectBufExceeded,
	}, func(cause error) bool { return errors.Is(err, cause) })
	if silent {
		b.silences.Do(func() { b.log.Warn().Err(err).Msg("NATS does not answer; trying again") })
	}
	return silent
}

func randomID() string { return strings.ToLower(rand.Text()[:10]) }

// sleep returns early, with an error, once ctx is done.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Ping reports whether the log's stream answers.
func (b *Bus) Ping(ctx context.Context) error {
	if _, err := b.js.Stream(ctx, logStream.name()); err != nil {
		return fmt.Errorf("NATS: %w", err)
	}
	return nil
}

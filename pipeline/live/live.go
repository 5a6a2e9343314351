// Package live takes readings from MQTT, HTTP and NATS into the feeds' logs, and sends events to a webhook.
//
//	input → door → spool → raw stream → dispatcher → feed (gate → Writer) → log
//	          └→ set aside ←─────────────────────────────┘
//
// An input acknowledges a message once the spool has made it durable. Any number of processes may
// serve one queue: all of them take HTTP, and one at a time subscribes and makes the rows.
package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/buffet-io/buffet/internal/access"
	"github.com/buffet-io/buffet/internal/input"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/live/gate"
)

// The default limits.
const (
	DefaultMaxBytes = 16 << 20
	DefaultMaxRate  = 100_000
	DefaultMaxFeeds = 2000
)

// defaultName is that of a feed, and of a queue, that nothing else names.
const defaultName = "live"

// Options says where readings come from, and what becomes of them.
type Options struct {
	// Feed takes the readings that name no feed. Without it they go to their InfluxDB bucket, or to "live".
	Feed string
	// Passing is for a pipeline that will not run again: Feed takes every reading, and brokers keep no session.
	Passing bool
	// FeedTag is the tag or field that names a reading's feed, and FeedLevel the level of its topic, from 1.
	FeedTag   string
	FeedLevel int
	// TopicPrefix is left out of the names of channels.
	TopicPrefix string
	// Queue names the queue in the raw stream, and the sessions on brokers. It is Feed by default.
	Queue string

	// Each input is off if its field is zero.
	MQTT MQTT
	NATS NATS
	HTTP *access.Listener

	Input  input.Flags
	Gate   gate.Options
	Writer pipeline.WriterOptions

	// MaxBytes bounds a message, MaxRate the messages a second, and MaxFeeds the pipeline's feeds. Zero takes the default.
	MaxBytes, MaxRate, MaxFeeds int

	Log zerolog.Logger
	// OnListening, if set, is told of each input once it takes readings.
	OnListening func(what string)
}

// NATS says which subjects to subscribe to.
type NATS struct {
	Conn     *nats.Conn
	Subjects []string
}

// Check refuses options that could never work.
func (o Options) Check() error {
	for _, name := range []string{o.Feed, o.Queue} {
		if name != "" && store.CheckFeedName(name) != nil {
			return store.CheckFeedName(name)
		}
	}
	if min(o.FeedLevel, o.MaxBytes, o.MaxRate, o.MaxFeeds) < 0 || min(o.Gate.Wait, o.Gate.Quiet) < 0 {
		return errors.New("--feed-level, --wait, --quiet and the limits cannot be negative")
	}
	_, err := input.NewMessageParser(o.Input, o.FeedTag)
	return cmp.Or(err, o.MQTT.check())
}

func (o Options) listening(format string, args ...any) {
	if o.OnListening != nil {
		o.OnListening(fmt.Sprintf(format, args...))
	}
}

// finishTime is how long each of the spool and the feeds may take to finish. What is left waits in the raw stream.
const finishTime = 8 * time.Second

// Run takes readings until ctx ends. It then writes the rows that are complete, and leaves the rest for the next run.
func Run(ctx context.Context, bus *pipeline.Bus, options Options) (Tally, error) {
	if err := options.Check(); err != nil {
		return Tally{}, err
	}
	options.Queue = cmp.Or(options.Queue, options.Feed, defaultName)
	raw, err := bus.Raw(options.Queue)
	if err != nil {
		return Tally{}, err
	}
	aside := newAside(bus, options.Log)
	spool := newSpool(raw, aside, options.Log)
	door, err := newDoor(ctx, bus, spool, options)
	if err != nil {
		return Tally{}, err
	}
	// The parts stop in the order in which readings flow: inputs, spool, rows.
	var parts errgroup.Group
	taking, stopTaking := context.WithCancel(ctx)
	defer stopTaking()
	spooling, stopSpooling := pipeline.Grace(taking, finishTime)
	defer stopSpooling()
	parts.Go(func() error { spool.run(spooling); return nil })
	served, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	parts.Go(func() error {
		defer stopServing()
		defer stopTaking()
		if options.HTTP == nil {
			<-taking.Done()
			return nil
		}
		options.listening("HTTP on %s", options.HTTP.URL())
		return options.HTTP.Serve(taking, door.routes())
	})
	err = bus.Lead(taking, "live-"+options.Queue, func(leading context.Context) error {
		d := newDispatcher(bus, raw, spool, aside, options)
		return d.run(leading, func(ctx context.Context) error {
			err := door.subscribe(ctx)
			if taking.Err() != nil {
				<-served.Done()
			}
			return cmp.Or(err, spool.flush(spooling))
		})
	})
	stopTaking()
	<-served.Done()
	stopSpooling()
	return aside.tally(), cmp.Or(err, parts.Wait())
}

// subscribe runs the inputs that only one process may, until ctx ends or one cannot start.
func (d *door) subscribe(ctx context.Context) error {
	inputs, ctx := errgroup.WithContext(ctx)
	if d.options.MQTT.URL != "" {
		inputs.Go(func() error { return d.takeMQTT(ctx) })
	}
	for _, subject := range d.options.NATS.Subjects {
		inputs.Go(func() error { return d.takeNATS(ctx, subject) })
	}
	<-ctx.Done()
	return inputs.Wait()
}

// pause returns early, with an error, once ctx is done.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

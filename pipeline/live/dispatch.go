package live

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/live/gate"
	"github.com/buffet-io/buffet/schema"
)

const (
	// idlePoll is how often the clock moves on while nothing arrives.
	idlePoll = 100 * time.Millisecond
	// readInterval is the least time between reads, so that the many small messages of a busy queue share them.
	readInterval = 3 * time.Millisecond
	// inFlight allows for a reading that has been stamped, but is not yet in the raw stream.
	inFlight = 20 * time.Millisecond
	// longestTick is the most that a break in listening counts for.
	longestTick = time.Second

	trimInterval, trimBytes = 10 * time.Second, 32 << 20
)

// dispatcher reads a queue, and hands each part to its feed. It never waits for a feed.
type dispatcher struct {
	bus     *pipeline.Bus
	raw     pipeline.Raw
	spool   *spool
	aside   *aside
	options Options

	// now is the time up to which all that arrived has been handed to the feeds.
	now atomic.Pointer[gate.Now]
	// waiting is the bytes in all the feeds' inboxes.
	waiting atomic.Int64
	// leftOpen counts the readings that were still waiting for their rows at the finish.
	leftOpen atomic.Int64
	// finish is closed once the last part has been handed over.
	finish chan struct{}

	feeds   map[string]*feed
	running sync.WaitGroup
	// through is the last message read, and trimmed the last that was trimmed.
	through, trimmed uint64
}

func newDispatcher(bus *pipeline.Bus, raw pipeline.Raw, spool *spool, aside *aside, options Options) *dispatcher {
	d := &dispatcher{bus: bus, raw: raw, spool: spool, aside: aside, options: options, finish: make(chan struct{}), feeds: map[string]*feed{}}
	d.now.Store(&gate.Now{})
	return d
}

// positionKey is where a feed's log keeps the gate.
func (d *dispatcher) positionKey() string { return "live/" + d.options.Queue }

// run makes rows beside inputs, which returns once it has stored its last reading after ctx ends.
func (d *dispatcher) run(ctx context.Context, inputs func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	working, abandon := pipeline.Grace(ctx, finishTime)
	defer d.running.Wait()
	defer abandon()
	if err := d.resume(working); err != nil {
		return err
	}
	reader, err := d.raw.Follow(0)
	if err != nil {
		return err
	}
	defer reader.Close()
	ended := make(chan error, 1)
	go func() {
		defer stop()
		ended <- inputs(ctx)
	}()
	err = d.read(working, reader, func() bool { return len(ended) > 0 })
	stop()
	close(d.finish)
	d.running.Wait()
	if working.Err() != nil {
		d.options.Log.Warn().Msg("stopping with readings that are not yet rows; they are stored, and the next start takes them up")
		return nil
	}
	if open := d.leftOpen.Load(); open > 0 && d.options.Passing {
		d.options.Log.Warn().Int64("readings", open).Msg("leaving out the readings of rows that are still open")
	} else if open > 0 {
		d.options.Log.Warn().Int64("readings", open).Msg("some readings are not yet rows; they are stored, and the next start takes them up")
	}
	d.trim(working)
	return cmp.Or(err, <-ended)
}

// resume starts the feeds that this queue has written, so that their silence is noticed, and so
// that settings which contradict them are refused at once.
func (d *dispatcher) resume(ctx context.Context) error {
	names, err := d.bus.Feeds(ctx)
	if err != nil {
		return err
	}
	feeds := make([]*feed, len(names))
	var opening errgroup.Group
	opening.SetLimit(8)
	for i, name := range names {
		opening.Go(func() error {
			head, err := d.bus.Head(ctx, name)
			if err != nil || head.Positions[d.positionKey()] == nil && name != d.options.Feed {
				return err
			}
			feeds[i] = newFeed(d, name)
			return feeds[i].open(ctx)
		})
	}
	err = opening.Wait()
	for _, f := range feeds {
		if f != nil && err == nil {
			d.start(ctx, f)
		} else if f != nil {
			f.close()
		}
	}
	return err
}

func (d *dispatcher) start(ctx context.Context, f *feed) *feed {
	d.feeds[f.name] = f
	d.running.Go(func() { f.run(ctx) })
	return f
}

// read returns once the inputs have ended and the queue is empty.
func (d *dispatcher) read(ctx context.Context, reader *pipeline.RawReader, ended func() bool) error {
	warnings := rate.Sometimes{Interval: warnInterval}
	ticked, trimmedAt, untrimmed := time.Now(), time.Now(), 0
	for read := (time.Time{}); ; {
		time.Sleep(readInterval - time.Since(read))
		read = time.Now()
		last, asked := ended(), read
		messages, err := reader.Next(ctx, idlePoll)
		if err != nil {
			if err := pause(ctx, idlePoll); err != nil {
				return err
			}
			warnings.Do(func() { d.options.Log.Warn().Err(err).Msg("cannot read the raw stream") })
			ticked = time.Now()
			continue
		}
		if err := d.hand(ctx, messages); err != nil {
			return err
		}
		for _, message := range messages {
			asked, untrimmed = message.Stored, untrimmed+len(message.Data)
		}
		now := *d.now.Load()
		if now.Pressed = d.spool.stuck.Load(); !now.Pressed {
			now.Wall, now.Listened = max(now.Wall, asked.Add(-inFlight).UnixNano()), now.Listened+min(time.Since(ticked), longestTick)
		}
		if d.spool.cutOff.Load() {
			now.CutOff = now.Listened
		}
		d.now.Store(&now)
		if ticked = time.Now(); last && len(messages) == 0 {
			return nil
		}
		if since := time.Since(trimmedAt); since >= trimInterval || since >= idlePoll && (untrimmed >= trimBytes || d.spool.stuck.Load()) {
			d.trim(ctx)
			trimmedAt, untrimmed = time.Now(), 0
		}
	}
}

// piece is a part of a raw message, still encoded.
type piece struct {
	sequence uint64
	data     []byte
}

func eachPiece(messages []pipeline.Message, visit func(feed []byte, p piece)) error {
	for _, message := range messages {
		err := schema.EachPart(message.Data, func(feed, readings []byte) { visit(feed, piece{message.Sequence, readings}) })
		if err != nil {
			return fmt.Errorf("the raw stream at sequence %d: %w", message.Sequence, err)
		}
	}
	return nil
}

// hand gives each feed all its parts of some messages at once.
func (d *dispatcher) hand(ctx context.Context, messages []pipeline.Message) error {
	shares := map[*feed][]piece{}
	err := eachPiece(messages, func(name []byte, p piece) {
		f := d.feeds[string(name)]
		if f == nil {
			f = d.start(ctx, newFeed(d, string(name)))
		}
		p.data = bytes.Clone(p.data) // so that one slow feed does not keep whole messages
		shares[f] = append(shares[f], p)
	})
	if err != nil {
		return err
	}
	for f, pieces := range shares {
		f.offer(pieces)
	}
	if len(messages) > 0 {
		d.through = messages[len(messages)-1].Sequence
	}
	return nil
}

// trim removes the messages that every feed's log has taken in. If it fails, the next will do.
func (d *dispatcher) trim(ctx context.Context) {
	through := d.through
	for _, f := range d.feeds {
		if needed := f.needs(); needed != 0 {
			through = min(through, needed-1)
		}
	}
	if through > d.trimmed && d.raw.Trim(ctx, through) == nil {
		d.trimmed = through
	}
}

package live

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/live/gate"
	"github.com/buffet-io/buffet/schema"
)

const (
	// A feed whose inbox outgrows inboxBytes, or fairBytes while all together hold allBytes, reads the queue for itself.
	inboxBytes, fairBytes, allBytes = 8 << 20, 64 << 10, 128 << 20
	// entryInterval is the least time between a feed's entries, so that a fast feed's rows share them.
	entryInterval = 10 * time.Millisecond
	// saveCheck is how often a feed with unsaved readings looks whether it should save them.
	saveCheck = 2 * time.Second
)

// feed makes one feed's rows, in a goroutine of its own.
type feed struct {
	*dispatcher
	name string
	wake chan struct{}

	mu    sync.Mutex
	inbox []piece
	bytes int64 // in the inbox
	// behind says that the inbox is shut, and offered is the last message that had a part for the feed.
	behind  bool
	offered uint64
	// needed is the first raw message that a restart would need, or 0.
	needed uint64

	writer *pipeline.Writer // nil until it is open
	gate   *gate.Gate
	// compared says that the live channels have been set beside the history's.
	compared bool
	// taken is the last raw message that the gate has been given.
	taken uint64
	// lost is the time that the feed has spent unable to read, which its timeouts leave out.
	lost time.Duration
}

func newFeed(d *dispatcher, name string) *feed {
	return &feed{dispatcher: d, name: name, wake: make(chan struct{}, 1)}
}

func (f *feed) offer(pieces []piece) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.offered = pieces[len(pieces)-1].sequence; f.needed == 0 {
		f.needed = pieces[0].sequence
	}
	f.behind = f.behind || f.bytes > inboxBytes || f.bytes > fairBytes && f.waiting.Load() > allBytes
	if !f.behind {
		f.inbox = append(f.inbox, pieces...)
		for _, p := range pieces {
			f.bytes += int64(len(p.data))
			f.waiting.Add(int64(len(p.data)))
		}
	}
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

func (f *feed) needs() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.needed
}

// empty takes what is in the inbox. With shut, it takes nothing more until the feed has caught up.
func (f *feed) empty(shut bool) (pieces []piece, behind bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waiting.Add(-f.bytes)
	pieces, f.inbox, f.bytes, f.behind = f.inbox, nil, 0, f.behind || shut
	return pieces, f.behind
}

// release lets go of the raw messages that the log now covers.
func (f *feed) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.needed = max(f.needed, f.gate.From); f.offered < f.gate.From {
		f.needed = 0
	}
}

func (f *feed) clock() gate.Now {
	now := *f.now.Load()
	now.Listened, now.CutOff = now.Listened-f.lost, now.CutOff-f.lost
	return now
}

func (f *feed) open(ctx context.Context) error {
	writer, err := f.bus.Writer(ctx, f.name, f.options.Writer)
	if err != nil {
		return err
	}
	head := writer.Head()
	history := gate.History{Rows: head.FirstRow, LatestTime: head.LatestTime, Step: head.Step}
	if saved := head.Positions[f.positionKey()]; saved == nil {
		f.gate = gate.New(f.options.Gate, history, f.clock())
	} else if f.gate, err = gate.Restore(saved, f.options.Gate, history, f.clock()); err != nil {
		writer.Close()
		return fmt.Errorf("feed %s: %w", f.name, err)
	}
	f.writer, f.taken = writer, f.gate.From-1
	return nil
}

func (f *feed) close() {
	if f.writer != nil {
		f.writer.Close()
		f.writer = nil
	}
}

// run starts again from the log after any failure, until the dispatcher finishes.
func (f *feed) run(ctx context.Context) {
	defer f.close()
	for delay := idlePoll; ; delay = min(2*delay, warnInterval) {
		err := f.serve(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		f.options.Log.Warn().Err(err).Str("feed", f.name).Msg("cannot write the feed's rows; its readings wait in the raw stream")
		f.close()
		f.empty(true)
		select {
		case <-time.After(delay):
		case <-f.finish:
			return
		case <-ctx.Done():
			return
		}
	}
}

// serve turns a panic into an error, so that one feed cannot take the others down.
func (f *feed) serve(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	if f.writer == nil {
		if err := f.open(ctx); err != nil {
			return err
		}
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for last := false; !last; {
		select {
		case <-f.wake:
		case <-timer.C:
		case <-f.finish:
			last = true
		case <-ctx.Done():
			return ctx.Err()
		}
		started, now := time.Now(), f.clock() // read first, so that the inbox holds all that came before it
		pieces, behind := f.empty(false)
		err := f.add(pieces, now)
		if err == nil && behind {
			err = f.catchUp(ctx, now)
		}
		if err != nil {
			return err
		}
		next, err := f.write(ctx, now, last)
		if err != nil {
			return err
		}
		if stalled := f.clock().Listened - now.Listened; stalled > longestTick {
			f.lost += stalled - longestTick
		}
		if f.gate.Through >= f.gate.From {
			next = min(next, saveCheck)
		}
		timer.Reset(max(next, idlePoll/2))
		time.Sleep(entryInterval - time.Since(started))
	}
	if open := f.gate.Open(); open > 0 {
		f.leftOpen.Add(int64(open))
	}
	return f.writer.End(ctx)
}

func (f *feed) add(pieces []piece, now gate.Now) error {
	before := f.taken
	for _, p := range pieces {
		if p.sequence <= before {
			continue
		}
		readings, err := schema.DecodeReadings(p.data)
		if err != nil {
			return fmt.Errorf("the raw stream at sequence %d: %w", p.sequence, err)
		}
		f.gate.Add(readings, p.sequence, now)
		f.taken = p.sequence
	}
	return nil
}

var errRawGone = errors.New("the raw stream lacks readings that it held before")

// catchUp reads the queue until the feed has all that the dispatcher has seen, and opens the inbox again.
func (f *feed) catchUp(ctx context.Context, now gate.Now) error {
	reader, err := f.raw.Follow(f.taken)
	if err != nil {
		return err
	}
	defer reader.Close()
	for empty := 0; !f.rejoin(); {
		messages, err := reader.Next(ctx, idlePoll)
		if err != nil {
			return err
		}
		if len(messages) == 0 { // a replica may lag
			if empty++; empty == 50 {
				return errRawGone
			}
			continue
		}
		var pieces []piece
		err = eachPiece(messages, func(name []byte, p piece) {
			if string(name) == f.name {
				pieces = append(pieces, p)
			}
		})
		then := gate.Now{Wall: messages[len(messages)-1].Stored.Add(-inFlight).UnixNano(), Listened: now.Listened}
		if err := errors.Join(err, f.add(pieces, then)); err != nil {
			return err
		}
		if _, err := f.write(ctx, then, false); err != nil {
			return err
		}
	}
	return nil
}

func (f *feed) rejoin() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.behind = f.taken < f.offered
	return !f.behind
}

// write closes what rows it can, and puts them in the log with the gate's state. It returns how long that can wait next time.
func (f *feed) write(ctx context.Context, now gate.Now, last bool) (time.Duration, error) {
	next := f.gate.Close(now, last)
	if err := f.aside.keep(ctx, asideReadings(f.name, f.gate.Refused())); err != nil {
		return 0, err
	}
	for {
		rows := pipeline.Rows{Readings: f.gate.NextRows(pipeline.BatchCells), Notices: f.gate.Notices(), Input: f.positionKey(), Live: true, Step: f.gate.Grid.Step}
		if rows.Readings.Rows() == 0 && rows.Notices == nil && !f.gate.Overdue(now, last) {
			f.release()
			return next, nil
		}
		f.compareChannels(rows.Readings.Channels)
		var err error
		if rows.Position, err = f.gate.Save(now); err != nil {
			return 0, err
		}
		if err := f.writer.Append(ctx, rows); err != nil {
			return 0, err
		}
	}
}

// compareChannels warns once if the live readings seem to call the history's channels by other names.
func (f *feed) compareChannels(channels []string) {
	if f.compared || len(channels) == 0 {
		return
	}
	f.compared = true
	first := f.writer.Head().FirstChannels
	if len(first) > 0 && !slices.ContainsFunc(f.gate.Names(), func(name string) bool { return slices.Contains(first, name) }) {
		f.options.Log.Warn().Str("feed", f.name).Strs("before", first).Strs("now", channels[:min(len(channels), len(first))]).
			Msg("the live channels have other names than the feed's first rows, so they count as new; --topic-prefix or --channels can match them")
	}
}

package pipeline

import (
	"context"
	"time"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// Head returns where a feed's log stands, as [Writer.Head] does. Its Serial is zero if there is no such feed.
func (b *Bus) Head(ctx context.Context, feed string) (schema.EntryHead, error) {
	_, last, err := b.lastEntry(ctx, feed)
	if err != nil {
		return schema.EntryHead{}, err
	}
	return headAfter(last), nil
}

// Tap reads a feed's log beside its worker. It holds nothing back, so one that falls behind a trim fails with [ErrGap].
type Tap struct {
	chain    chain
	follower *follower // nil until the log has an entry
	last     uint64    // where the last entry that was read starts
}

// Tap starts at the oldest entry that a feed's log still holds. The feed need not exist yet.
func (b *Bus) Tap(feed string) (*Tap, error) {
	return &Tap{chain: b.chain(logStream, feed)}, store.CheckFeedName(feed)
}

// Next returns the next few entries, which must not be changed. If there are none it waits for at most limit.
func (t *Tap) Next(ctx context.Context, limit time.Duration) ([]*schema.Entry, error) {
	if t.follower == nil {
		oldest, _, err := t.chain.bus.fetch(ctx, logStream, query{Next: t.chain.subject, From: 1})
		if err != nil {
			return nil, err
		} else if len(oldest) == 0 {
			return nil, sleep(ctx, limit)
		}
		if t.follower, err = t.chain.from(oldest[0].Sequence).follow(); err != nil {
			return nil, err
		}
	}
	if err := t.follower.await(ctx, limit); err != nil {
		return nil, err
	}
	for polled := false; !polled || len(t.follower.ready) == 0 && t.follower.more; polled = true {
		if err := t.follower.poll(ctx); err != nil {
			return nil, err
		}
	}
	var entries []*schema.Entry
	for r, ok := t.follower.pop(); ok; r, ok = t.follower.pop() {
		entry, err := r.asEntry()
		if err != nil {
			return nil, err
		}
		entries, t.last = append(entries, entry), r.First
	}
	return entries, nil
}

// Trim removes the entries that have been read. It is only for a log that no worker reads.
func (t *Tap) Trim(ctx context.Context) error { return t.chain.trim(ctx, t.last) }

// Close stops reading.
func (t *Tap) Close() {
	if t.follower != nil {
		t.follower.close()
	}
}

// Label adds a label after the rows appended so far, as a replay must. The model may still refuse it.
func (w *Writer) Label(ctx context.Context, label online.Label) error {
	data, err := encodeLabel(label)
	if err != nil {
		return err
	}
	sequence, err := w.bus.labels(w.feed).Publish(ctx, nil, data)
	for err == nil && w.Head().LabelsTaken < sequence {
		err = sleep(ctx, time.Millisecond)
	}
	return err
}

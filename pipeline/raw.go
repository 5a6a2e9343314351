package pipeline

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/buffet-io/buffet/internal/store"
)

// Raw is a queue in the raw stream, where what has arrived is durable while it waits for
// a feed's [Writer]. Any number of processes may publish to it. What a message holds is its input's affair.
type Raw struct {
	bus     *Bus
	subject string
}

const rawReadings, rawLabels = "readings.", "labels."

// Raw returns a queue of live readings, which is named as a feed is.
func (b *Bus) Raw(queue string) (Raw, error) {
	return Raw{b, rawStream.subject(rawReadings + queue)}, store.CheckFeedName(queue)
}

func (b *Bus) labels(feed string) Raw { return Raw{b, rawStream.subject(rawLabels + feed)} }

// MaxBytes returns the most that one message may hold.
func (r Raw) MaxBytes() int { return int(r.bus.conn.MaxPayload()) - headerRoom }

// Publish returns a message's sequence once it is durable, or [ErrFull] at once. After any other
// error it may or may not be stored. The header may be nil; a Nats-Msg-Id in it makes retries safe for two minutes.
func (r Raw) Publish(ctx context.Context, header nats.Header, data []byte) (uint64, error) {
	return r.bus.publish(ctx, &nats.Msg{Subject: r.subject, Header: header, Data: data})
}

// Trim removes the messages up to and including a sequence. Call it only for what the log holds.
func (r Raw) Trim(ctx context.Context, through uint64) error {
	return r.bus.trim(ctx, rawStream, r.subject, through+1)
}

// RawReader follows a raw queue. It is not safe for concurrent use.
type RawReader struct {
	raw   Raw
	watch *watch
	last  uint64
	more  bool
}

// Follow starts reading after a sequence.
func (r Raw) Follow(after uint64) (*RawReader, error) {
	w, err := r.bus.watch(wakeSubject(r.subject))
	return &RawReader{r, w, after, true}, err
}

// Next returns the next few messages in order. If there are none it waits for at most limit, and
// may return none sooner. After an error it can be called again.
func (r *RawReader) Next(ctx context.Context, limit time.Duration) ([]Message, error) {
	if !r.more {
		if err := r.watch.wait(ctx, r.last, limit); err != nil {
			return nil, err
		}
	}
	messages, more, err := r.raw.bus.fetchAfter(ctx, rawStream, r.raw.subject, r.last)
	if r.more = more; len(messages) > 0 {
		r.last = lastSequence(messages)
		r.watch.advanced()
	}
	return messages, err
}

// Close stops following.
func (r *RawReader) Close() { r.watch.close() }

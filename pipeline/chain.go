package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/buffet-io/buffet/schema"
)

// A chain is one feed's subject in one stream, as a list of records. A record that is larger than
// the server's payload is cut into parts. Each part is published on condition that the one before
// it is still the last, and names it in its link, so a writer is fenced and a reader sees any gap.
// The parts of a record that was never finished are passed over.
type chain struct {
	bus     *Bus
	stream  stream
	subject string
}

func (b *Bus) chain(s stream, feed string) chain { return chain{b, s, s.subject(feed)} }

var (
	// ErrGap says that messages that were still needed are gone from a stream.
	ErrGap = errors.New("a gap in the stream")
	// ErrDamaged says that a message is not what was written.
	ErrDamaged = errors.New("a damaged message")
)

// link is the header of one part.
type link struct {
	previous    uint64
	part, parts int
	// whole is where the last finished record starts. It is zero if that is this very message, or none.
	whole uint64
	bytes int64 // written to the chain so far, this part included
	sum   uint64
}

const (
	linkHeader = "Buffet-Link"
	linkFormat = "v1 %d %d/%d %d %d %x"
	// headerRoom is left free in each payload, for these headers and the server's.
	headerRoom = 4 << 10
)

func (l link) String() string {
	return fmt.Sprintf(linkFormat, l.previous, l.part, l.parts, l.whole, l.bytes, l.sum)
}

func (c chain) linkOf(message Message) (l link, err error) {
	text := message.Header.Get(linkHeader)
	if _, err := fmt.Sscanf(text, linkFormat, &l.previous, &l.part, &l.parts, &l.whole, &l.bytes, &l.sum); err != nil {
		return l, fmt.Errorf("%w, or one from a newer Buffet: %s at sequence %d has the link %q", ErrDamaged, c.subject, message.Sequence, text)
	}
	if xxhash.Sum64(message.Data) != l.sum {
		return l, fmt.Errorf("%w: %s at sequence %d fails its checksum", ErrDamaged, c.subject, message.Sequence)
	}
	return l, nil
}

type record struct {
	schema.Span
	previous uint64
	stored   time.Time
	size     int
	// Either data is set, or else entry for a record from the [handoff].
	data  []byte
	entry *schema.Entry
}

// asEntry reads a record of the log. The entry may be shared, and must not be changed.
func (r record) asEntry() (entry *schema.Entry, err error) {
	if r.entry != nil {
		return r.entry, nil
	}
	if entry, err = schema.DecodeEntry(r.data); err != nil {
		return nil, fmt.Errorf("the log's entry at sequence %d: %w", r.First, err)
	}
	return entry, nil
}

// tail is the end of a chain, as a writer last knew it.
type tail struct {
	chain
	last  uint64 // the last message, finished or not
	whole uint64 // the start of the last finished record
	bytes int64
}

// end returns the chain's tail and its last finished record, which is zero if there is none.
func (c chain) end(ctx context.Context) (*tail, record, error) {
	messages, _, err := c.bus.fetch(ctx, c.stream, query{Last: c.subject})
	if err != nil || len(messages) == 0 {
		return &tail{chain: c}, record{}, err
	}
	message := messages[0]
	l, err := c.linkOf(message)
	if err != nil {
		return nil, record{}, err
	}
	t := &tail{c, message.Sequence, l.whole, l.bytes}
	if l.parts == 1 {
		t.whole = t.last
		return t, record{Span: schema.Span{First: t.last, Last: t.last}, data: message.Data}, nil
	}
	if l.whole == 0 {
		return t, record{}, nil
	}
	last, err := c.from(l.whole).next(ctx)
	return t, last, err
}

// append adds a record, waiting for as long as the stream is full or silent. After an error
// the record may or may not be there, and the tail must be read again.
func (t *tail) append(ctx context.Context, data []byte) (schema.Span, error) {
	size := max(int(t.bus.conn.MaxPayload())-headerRoom, headerRoom)
	parts := (len(data) + size - 1) / size
	var span schema.Span
	for part := range parts {
		piece := data[part*size : min((part+1)*size, len(data))]
		l := link{t.last, part + 1, parts, t.whole, t.bytes + int64(len(piece)), xxhash.Sum64(piece)}
		if l.part == parts {
			l.whole = span.First
		}
		sequence, err := t.publish(ctx, l, piece)
		if err != nil {
			return schema.Span{}, fmt.Errorf("write %s: %w", t.subject, err)
		}
		if t.last, t.bytes, span.Last = sequence, l.bytes, sequence; part == 0 {
			span.First = sequence
		}
	}
	t.whole = span.First
	return span, nil
}

func (t *tail) publish(ctx context.Context, l link, data []byte) (uint64, error) {
	for unsure := false; ; {
		message := &nats.Msg{Subject: t.subject, Header: nats.Header{linkHeader: {l.String()}}, Data: data}
		sequence, err := t.bus.publish(ctx, message, jetstream.WithExpectLastSequencePerSubject(l.previous))
		switch {
		case errors.Is(err, ErrFull):
			t.bus.pressAll(ctx, fmt.Errorf("%s: %w", t.stream.name(), err))
		case t.bus.waitsOut(ctx, err):
			unsure = true
		case err != nil && unsure:
			// The condition may have failed on an earlier try of this very part.
			landed, _, readErr := t.bus.fetch(ctx, t.stream, query{Next: t.subject, From: l.previous + 1})
			if readErr == nil && len(landed) > 0 && landed[0].Header.Get(linkHeader) == l.String() {
				return landed[0].Sequence, nil
			}
			return 0, err
		default:
			return sequence, err
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return 0, err
		}
	}
}

// trim removes the records before the one that starts at first. The last record always stays,
// since the fence would start again from zero without it.
func (c chain) trim(ctx context.Context, first uint64) error {
	if err := c.bus.trim(ctx, c.stream, c.subject, first); !c.bus.waitsOut(ctx, err) {
		return err
	}
	return nil // the next trim covers this one
}

// cursor reads a chain in order.
type cursor struct {
	chain
	last uint64 // the last message fetched
	// anchored says that the next message is at last+1, whatever came before it.
	anchored bool
	// more says that the last fetch left messages on the server.
	more       bool
	unfinished record
	ready      []record
}

// after starts at the record after the message with that sequence.
func (c chain) after(last uint64) *cursor { return &cursor{chain: c, last: last} }

// from starts at the record that begins at that sequence.
func (c chain) from(first uint64) *cursor { return &cursor{chain: c, last: first - 1, anchored: true} }

// poll fetches once, unless records are ready.
func (c *cursor) poll(ctx context.Context) error {
	if len(c.ready) > 0 {
		return nil
	}
	if !c.anchored {
		if c.ready = c.bus.handoff.following(place{c.subject, c.last}); len(c.ready) > 0 {
			c.last, c.more = c.ready[len(c.ready)-1].Last, false
			return nil
		}
	}
	messages, more, err := c.bus.fetchAfter(ctx, c.stream, c.subject, c.last)
	for c.bus.waitsOut(ctx, err) && sleep(ctx, 250*time.Millisecond) == nil {
		messages, more, err = c.bus.fetchAfter(ctx, c.stream, c.subject, c.last)
	}
	if err != nil {
		return err
	}
	c.more = more
	for _, message := range messages {
		if err := c.take(message); err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) take(message Message) error {
	l, err := c.linkOf(message)
	if err != nil {
		return err
	}
	if c.anchored && message.Sequence != c.last+1 || !c.anchored && l.previous != c.last {
		return fmt.Errorf("%w: %s goes on at sequence %d, and what came between that and %d is gone", ErrGap, c.subject, message.Sequence, c.last)
	}
	c.last, c.anchored = message.Sequence, false
	if l.part == 1 {
		c.unfinished = record{Span: schema.Span{First: c.last}, previous: l.previous, stored: message.Stored, data: message.Data}
	} else {
		c.unfinished.data = append(c.unfinished.data, message.Data...)
	}
	if l.part == l.parts {
		c.unfinished.Last, c.unfinished.size = c.last, len(c.unfinished.data)
		c.ready, c.unfinished = append(c.ready, c.unfinished), record{}
	}
	return nil
}

// pop returns the next record that is ready.
func (c *cursor) pop() (r record, ok bool) {
	if len(c.ready) == 0 {
		return r, false
	}
	r, c.ready[0], c.ready = c.ready[0], record{}, c.ready[1:]
	return r, true
}

// idle reports whether everything that the server was known to hold has been popped.
func (c *cursor) idle() bool { return len(c.ready) == 0 && !c.more }

// next returns a record that is known to have been written, and allows for a replica that lags.
func (c *cursor) next(ctx context.Context) (record, error) {
	for delay := time.Millisecond; delay < 2*time.Second; {
		if err := c.poll(ctx); err != nil {
			return record{}, err
		}
		if r, ok := c.pop(); ok {
			return r, nil
		}
		if !c.more {
			if err := sleep(ctx, delay); err != nil {
				return record{}, err
			}
			delay *= 2
		}
	}
	return record{}, fmt.Errorf("%w: %s ends at sequence %d, before a record that was written", ErrGap, c.subject, c.last)
}

// follower is a cursor that can wait for more.
type follower struct {
	*cursor
	*watch
	fresh bool // nothing has been fetched yet
}

func (c *cursor) follow() (*follower, error) {
	w, err := c.bus.watch(wakeSubject(c.subject))
	return &follower{c, w, true}, err
}

// await returns once a poll is worth making, or after at most limit.
func (f *follower) await(ctx context.Context, limit time.Duration) error {
	if f.fresh || !f.idle() {
		f.fresh = false
		return ctx.Err()
	}
	return f.wait(ctx, f.last, limit)
}

func (f *follower) poll(ctx context.Context) error {
	before := f.last
	err := f.cursor.poll(ctx)
	if f.last > before {
		f.advanced()
	}
	return err
}

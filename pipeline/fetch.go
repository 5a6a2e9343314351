package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// fetcher reads subjects by JetStream's batched direct get. That needs no consumer, so a server
// holds no state for a thousand readers, and each feed is pulled at its own pace.
type fetcher struct {
	inbox string
	// slots bounds the bytes in flight below what a server allows a connection.
	slots chan struct{}

	mu      sync.Mutex
	serial  uint64
	waiting map[string]chan *nats.Msg
}

const (
	fetchMessages = 256
	fetchBytes    = 2 << 20
)

func newFetcher(conn *nats.Conn) (*fetcher, error) {
	f := &fetcher{inbox: conn.NewInbox() + ".", slots: make(chan struct{}, 16), waiting: map[string]chan *nats.Msg{}}
	subscription, err := conn.Subscribe(f.inbox+"*", func(reply *nats.Msg) {
		f.mu.Lock()
		defer f.mu.Unlock()
		select {
		case f.waiting[reply.Subject] <- reply:
		default: // its request has timed out
		}
	})
	if err != nil {
		return nil, err
	}
	return f, subscription.SetPendingLimits(-1, -1)
}

func (f *fetcher) expect(count int) (inbox string, replies chan *nats.Msg) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.serial++
	inbox, replies = f.inbox+strconv.FormatUint(f.serial, 36), make(chan *nats.Msg, count)
	f.waiting[inbox] = replies
	return inbox, replies
}

func (f *fetcher) forget(inbox string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.waiting, inbox)
}

// query asks for either a subject's last message, or a batch of those from a sequence on.
type query struct {
	Last     string `json:"last_by_subj,omitempty"`
	Next     string `json:"next_by_subj,omitempty"`
	From     uint64 `json:"seq,omitempty"`
	Batch    int    `json:"batch,omitempty"`
	MaxBytes int    `json:"max_bytes,omitempty"`
}

// Message is a stored message.
type Message struct {
	Sequence uint64
	// Stored is when the server took it, by the server's clock.
	Stored time.Time
	Header nats.Header
	Data   []byte
}

// fetch returns the messages that answer q, and whether the subject has more. A replica
// may answer, so the newest messages may be missing.
func (b *Bus) fetch(ctx context.Context, s stream, q query) (messages []Message, more bool, err error) {
	request, err := json.Marshal(q)
	if err != nil {
		return nil, false, err
	}
	select {
	case b.fetcher.slots <- struct{}{}:
		defer func() { <-b.fetcher.slots }()
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
	inbox, replies := b.fetcher.expect(q.Batch + 1)
	defer b.fetcher.forget(inbox)
	if err := b.conn.PublishRequest(jetstream.DefaultAPIPrefix+"DIRECT.GET."+s.name(), inbox, request); err != nil {
		return nil, false, err
	}
	deadline := time.NewTimer(b.timeout)
	defer deadline.Stop()
	for {
		var reply *nats.Msg
		select {
		case reply = <-replies:
		case <-deadline.C:
			return nil, false, fmt.Errorf("read %s: %w", s.name(), nats.ErrTimeout)
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
		switch status := reply.Header.Get("Status"); status {
		case "":
		case "204": // the end of a batch
			return messages, reply.Header.Get("Nats-Num-Pending") != "0", nil
		case "404":
			return nil, false, nil
		case "503":
			return nil, false, fmt.Errorf("read %s: %w", s.name(), nats.ErrNoResponders)
		default:
			return nil, false, fmt.Errorf("read %s: the server answered %s %s", s.name(), status, reply.Header.Get("Description"))
		}
		message := Message{Header: reply.Header, Data: reply.Data}
		if message.Sequence, err = strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64); err != nil {
			return nil, false, fmt.Errorf("read %s: %w", s.name(), err)
		}
		// A reply lost on the way must not pass for the end of the subject, or for a trimmed message.
		if q.Batch > 0 && reply.Header.Get("Nats-Last-Sequence") != strconv.FormatUint(lastSequence(messages), 10) {
			return nil, false, fmt.Errorf("read %s: a reply was lost: %w", s.name(), nats.ErrTimeout)
		}
		message.Stored, _ = time.Parse(time.RFC3339Nano, reply.Header.Get(jetstream.TimeStampHeaer))
		if messages = append(messages, message); q.Batch == 0 {
			return messages, false, nil
		}
	}
}

func lastSequence(messages []Message) uint64 {
	if len(messages) == 0 {
		return 0
	}
	return messages[len(messages)-1].Sequence
}

// fetchAfter returns the next few messages of a subject.
func (b *Bus) fetchAfter(ctx context.Context, s stream, subject string, after uint64) ([]Message, bool, error) {
	return b.fetch(ctx, s, query{Next: subject, From: after + 1, Batch: fetchMessages, MaxBytes: fetchBytes})
}

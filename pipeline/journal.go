package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Journal is a stream of JSON for people and their programs. No stage depends on it, so unlike
// the pipeline's own streams it drops its oldest messages when it is full. It is made on first use.
type Journal string

const (
	// Events holds an [Announcement] for each event of live rows, on buffet.events.FEED.KIND.
	Events Journal = "events"
	// Aside holds what live inputs could not use, as JSON lines on buffet.aside.all.
	Aside Journal = "aside"

	journalRoom = 256 << 20
	journalAge  = 30 * 24 * time.Hour
)

// Subject returns one of the journal's subjects.
func (j Journal) Subject(rest string) string { return stream(j).subject(rest) }

// Journal returns a journal's stream.
func (b *Bus) Journal(ctx context.Context, j Journal) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	handle, err := b.js.Stream(ctx, stream(j).name())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		handle, err = b.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: stream(j).name(), Subjects: []string{j.Subject(">")}, Storage: jetstream.FileStorage, AllowDirect: true,
			Replicas: b.streams[logStream].CachedInfo().Config.Replicas, MaxBytes: journalRoom, MaxAge: journalAge,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", stream(j).name(), err)
	}
	b.journals.Store(j, true)
	return handle, nil
}

// Enter returns once a message is durable in a journal. One with the same id in the next two minutes is dropped.
func (b *Bus) Enter(ctx context.Context, j Journal, subject, id string, data []byte) error {
	if _, exists := b.journals.Load(j); !exists {
		if _, err := b.Journal(ctx, j); err != nil {
			return err
		}
	}
	_, err := b.publish(ctx, &nats.Msg{Subject: j.Subject(subject), Data: data}, jetstream.WithMsgID(id))
	if err != nil {
		b.journals.Delete(j)
	}
	return err
}

// ReadJournal hands each message that a journal holds to visit, oldest first.
func (b *Bus) ReadJournal(ctx context.Context, j Journal, visit func(data []byte) error) error {
	if _, err := b.Journal(ctx, j); err != nil {
		return err
	}
	for after, more := uint64(0), true; more; {
		messages, rest, err := b.fetchAfter(ctx, stream(j), j.Subject(">"), after)
		if err != nil {
			return err
		}
		for _, message := range messages {
			if err := visit(message.Data); err != nil {
				return err
			}
		}
		after, more = lastSequence(messages), rest
	}
	return nil
}

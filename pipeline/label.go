package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// rawLabel is a label as it waits in the raw stream.
type rawLabel struct {
	Version string
	online.Label
}

const longestLabel = 200

func encodeLabel(label online.Label) ([]byte, error) {
	if !utf8.ValidString(label.Name) || utf8.RuneCountInString(label.Name) > longestLabel || strings.ContainsFunc(label.Name, unicode.IsControl) {
		return nil, fmt.Errorf("a name must be one line of at most %d characters", longestLabel)
	}
	return json.Marshal(rawLabel{schema.Version, label})
}

// Label applies a label to a feed through its log, so that it survives failover and replay. It
// returns once a worker has applied or refused it. If ctx ends first, a label that was queued still applies later.
func (b *Bus) Label(ctx context.Context, feed string, label online.Label) error {
	if err := store.CheckFeedName(feed); err != nil {
		return err
	}
	data, err := encodeLabel(label)
	if err != nil {
		return err
	}
	if counts, err := b.counts(ctx); err != nil {
		return err
	} else if counts[feed] == 0 {
		return fmt.Errorf("the pipeline has no feed %s", feed)
	}
	sequence, err := b.labels(feed).Publish(ctx, nil, data)
	if err != nil {
		return err
	}
	// A writer takes the waiting labels as it opens. One that is already writing the feed may get
	// there first, and is not fenced by an entry that holds only a label.
	for {
		writer, err := b.Writer(ctx, feed, WriterOptions{})
		if err == nil {
			defer writer.Close()
			return b.awaitLabel(ctx, feed, sequence)
		}
		if !errors.Is(err, ErrFenced) {
			return fmt.Errorf("the label is queued, but not yet in the log: %w", err)
		}
	}
}

func (b *Bus) awaitLabel(ctx context.Context, feed string, sequence uint64) error {
	for delay := 5 * time.Millisecond; ; delay = min(2*delay, 250*time.Millisecond) {
		if _, head, err := b.lastOutput(ctx, feed); err == nil && head.LabelsTaken >= sequence {
			for _, refusal := range head.Refusals {
				if refusal.Label == sequence {
					return errors.New(refusal.Reason)
				}
			}
			return nil
		}
		if err := sleep(ctx, delay); err != nil {
			return fmt.Errorf("the label is queued, and will apply once a worker reaches it: %w", err)
		}
	}
}

// startLabels takes the labels that are waiting, and then those that come until the writer is closed.
func (w *Writer) startLabels(ctx context.Context) error {
	reader, err := w.bus.labels(w.feed).Follow(w.head.LabelsTaken)
	if err != nil {
		return err
	}
	for reader.more {
		if err := w.takeLabels(ctx, reader); err != nil {
			reader.Close()
			return err
		}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		defer reader.Close()
		for {
			if err := w.takeLabels(ctx, reader); errors.Is(err, ErrFenced) || err != nil && sleep(ctx, time.Second) != nil {
				return
			}
		}
	})
	w.stop = func() {
		cancel()
		running.Wait()
	}
	return nil
}

func (w *Writer) takeLabels(ctx context.Context, reader *RawReader) error {
	messages, err := reader.Next(ctx, longestPoll)
	if err != nil || len(messages) == 0 {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, message := range messages {
		var raw rawLabel
		if err := json.Unmarshal(message.Data, &raw); err != nil || raw.Version != schema.Version || w.head.Serial == 0 {
			w.bus.Metrics.Reject(w.feed, "label")
			w.bus.log.Error().Err(err).Str("feed", w.feed).Msg("passing over a label that is damaged, of another version, or for a feed without rows")
			continue
		}
		if message.Sequence <= w.head.LabelsTaken {
			continue
		}
		entry := &schema.Entry{EntryHead: w.head}
		entry.Label, entry.LabelsTaken = &raw.Label, message.Sequence
		if err := w.write(ctx, entry, true); err != nil {
			reader.last = w.head.LabelsTaken
			return err
		}
	}
	return reader.raw.Trim(ctx, w.head.LabelsTaken)
}

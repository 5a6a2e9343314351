package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/schema"
)

// Sink is the stage that stores results beside their readings, and then trims the streams.
// All sinks must share one store.
type Sink struct {
	*Stage
	// urgent asks for a commit now, so that an alarm does not wait for the next tick.
	urgent chan struct{}

	mu     sync.Mutex
	writer *store.Writer
	// unstored holds when the rows behind each event that awaits its commit entered the log.
	unstored []time.Time
	failure  error // of the last commit that failed
}

const commitInterval = 100 * time.Millisecond

// NewSink returns the sink stage. The name is for people.
func (b *Bus) NewSink(name string, results *store.Store) *Sink {
	s := &Sink{Stage: b.newStage(sinkRole, name), urgent: make(chan struct{}, 1), writer: results.NewWriter()}
	if b.handoff != nil {
		b.handoff.wanted.Store(true)
	}
	s.serve = func(ctx context.Context, duty *duty) error {
		job := &storing{sink: s, bus: b, duty: duty}
		return job.run(ctx)
	}
	return s
}

// Run stores this sink's share of the feeds until ctx ends. The next sink reads again what was not committed.
func (s *Sink) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var commits sync.WaitGroup
	defer commits.Wait()
	defer cancel()
	commits.Go(func() {
		tick := time.NewTicker(commitInterval)
		defer tick.Stop()
		for ctx.Err() == nil {
			select {
			case <-tick.C:
			case <-s.urgent:
			case <-ctx.Done():
			}
			if err := s.commit(ctx, (*store.Writer).Commit); err != nil && ctx.Err() == nil {
				s.bus.log.Warn().Err(err).Msg("cannot store results; their feeds will be read again")
			}
		}
	})
	return s.Stage.Run(ctx)
}

// commit stores all feeds' results in one transaction. The feeds that fail find out by their cursors.
func (s *Sink) commit(ctx context.Context, how func(*store.Writer, context.Context) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := how(s.writer, ctx)
	s.failure = cmp.Or(err, s.failure)
	if err == nil {
		for _, since := range s.unstored {
			s.bus.Metrics.latency.Observe(time.Since(since).Seconds())
		}
	}
	s.unstored = s.unstored[:0]
	return err
}

// flush puts every row that the sink has taken in a file, and trims the streams behind it.
func (s *Sink) flush(ctx context.Context) error {
	if err := s.commit(ctx, (*store.Writer).Flush); err != nil {
		return err
	}
	for feed := range s.Progress() {
		tail, head, err := s.bus.lastOutput(ctx, feed)
		if err != nil {
			return err
		}
		cursor, err := s.cursor(feed)
		if err == nil && cursor >= lastPiece(tail.whole) {
			err = s.bus.trimBehind(ctx, feed, mark{tail.whole, head.Entry.First}, head.Checkpoint.Entry.First)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cursor returns the last piece of a feed that is wholly stored.
func (s *Sink) cursor(feed string) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	cursor, claimed := s.writer.Cursor(feed)
	if !claimed {
		return 0, fmt.Errorf("a commit failed: %w", cmp.Or(s.failure, store.ErrStale))
	}
	return cursor.Rows, nil
}

// storing is one sink's hold on one feed.
type storing struct {
	sink    *Sink
	bus     *Bus
	duty    *duty
	results *follower
	log     *cursor
	resumed uint64            // the store's cursor at the claim
	head    schema.OutputHead // of the last output taken

	// pending lists the outputs that are taken but not known to be stored, and stored is the last that is.
	pending []mark
	stored  mark
	// trimmedAt is the checkpoint behind which the log was last trimmed, and untrimmed the bytes of results since.
	trimmedAt uint64
	untrimmed int
	pressed   bool
}

// mark is where an output, and the last entry that it answers, start.
type mark struct{ output, entry uint64 }

func (j *storing) run(ctx context.Context) error {
	defer func() {
		j.sink.mu.Lock()
		defer j.sink.mu.Unlock()
		j.sink.writer.Release(j.duty.feed)
	}()
	if err := j.duty.turn(ctx, j.claim); err != nil {
		return err
	}
	defer j.results.close()
	for {
		limit := longestPoll
		if len(j.pending) > 0 && j.wantsTrim() {
			limit = commitInterval / 2
		} else if len(j.pending) > 0 {
			limit = shortestPoll
		}
		if err := j.results.await(ctx, limit); err != nil {
			return err
		}
		if err := j.duty.turn(ctx, j.step); err != nil {
			return err
		}
	}
}

func (j *storing) claim(ctx context.Context) error {
	j.sink.mu.Lock()
	cursor, err := j.sink.writer.Claim(ctx, j.duty.feed)
	j.sink.mu.Unlock()
	if err != nil {
		return err
	}
	// The output under the cursor is read again: it may be stored only in part, and it says where the log stands.
	results := j.bus.chain(resultStream, j.duty.feed)
	if j.resumed = cursor.Rows; j.resumed == 0 {
		j.results, err = results.after(0).follow()
	} else {
		j.results, err = results.from(outputOf(j.resumed)).follow()
	}
	return err
}

func (j *storing) step(ctx context.Context) error {
	if err := j.results.poll(ctx); errors.Is(err, ErrGap) {
		return fmt.Errorf("%w. Is this the store that the feed's earlier results went to?", err)
	} else if err != nil {
		return err
	}
	for size := 0; size < outputBytes; {
		r, ok := j.results.pop()
		if !ok {
			break
		}
		if err := j.take(ctx, r); err != nil {
			return err
		}
		size += r.size
	}
	if err := j.trim(ctx); err != nil {
		return err
	}
	j.duty.report(j.head.Rows, j.head.Entry.Last, j.results.idle() && len(j.pending) == 0)
	return nil
}

// take joins an output to the entries that it answers, and hands both to the store.
func (j *storing) take(ctx context.Context, r record) error {
	out, err := schema.DecodeOutput(r.data)
	if err != nil {
		return fmt.Errorf("the output at sequence %d: %w", r.First, err)
	}
	j.head, j.pending, j.untrimmed = out.OutputHead, append(j.pending, mark{r.First, out.Entry.First}), j.untrimmed+r.size
	if lastPiece(r.First) <= j.resumed {
		return nil
	}
	if j.log == nil {
		j.log = j.bus.chain(logStream, j.duty.feed).after(out.After)
	}
	var entries []*schema.Entry
	arrived := r.stored
	for last := out.After; last < out.Entry.Last; {
		logged, err := j.log.next(ctx)
		if err != nil {
			return err
		}
		entry, err := logged.asEntry()
		if err != nil {
			return err
		}
		j.bus.handoff.release(place{j.log.subject, logged.previous})
		if entries, last = append(entries, entry), logged.Last; len(entries) == 1 {
			arrived = logged.stored
		}
	}
	if err := j.announce(ctx, r, out, entries); err != nil {
		return err
	}
	j.sink.mu.Lock()
	defer j.sink.mu.Unlock()
	for _, piece := range pieces(r.First, out, entries) {
		if err := j.sink.writer.Add(ctx, j.duty.feed, piece); err != nil {
			return err
		}
	}
	j.bus.Metrics.stored(j.duty.feed, len(out.Results.Score), time.Since(arrived))
	if len(out.Results.Events) > 0 {
		j.sink.unstored = append(j.sink.unstored, arrived)
		select {
		case j.sink.urgent <- struct{}{}:
		default:
		}
	}
	return nil
}

func (j *storing) wantsTrim() bool {
	return j.pressed || j.head.Checkpoint.Entry.First != j.trimmedAt || j.untrimmed >= checkpointBytes
}

// trim frees what both the store and a checkpoint cover.
func (j *storing) trim(ctx context.Context) error {
	cursor, err := j.sink.cursor(j.duty.feed)
	if err != nil {
		return err
	}
	moved := false
	for len(j.pending) > 0 && lastPiece(j.pending[0].output) <= cursor {
		j.stored, j.pending, moved = j.pending[0], j.pending[1:], true
	}
	pressed := j.results.pressed.Swap(false)
	j.pressed = j.pressed || pressed
	checkpoint := j.head.Checkpoint.Entry.First
	if !j.wantsTrim() || !moved && !pressed && len(j.pending) > 0 {
		return nil
	}
	if err := j.bus.trimBehind(ctx, j.duty.feed, j.stored, checkpoint); err != nil {
		return err
	}
	if j.untrimmed, j.pressed = 0, j.pressed && len(j.pending) > 0 && !moved; j.stored.entry >= checkpoint {
		j.trimmedAt = checkpoint
	}
	return nil
}

func (b *Bus) trimBehind(ctx context.Context, feed string, stored mark, checkpoint uint64) error {
	if err := b.chain(logStream, feed).trim(ctx, min(stored.entry, checkpoint)); err != nil {
		return err
	}
	_ = b.conn.Publish(trimmedSubject(feed), nil) // a waiting writer also looks for itself
	return b.chain(resultStream, feed).trim(ctx, stored.output)
}

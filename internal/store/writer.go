package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/buffet-io/buffet/internal/frame"
)

// ErrStale says that another writer has claimed the feed.
var ErrStale = errors.New("another sink has claimed the feed")

// pacing says when rows move on: from memory to the database while they are few, and to a file once they are many.
type pacing struct {
	maxDelay      time.Duration // that a row stays in memory, unseen
	maxRecentAge  time.Duration // that a row stays in the database
	minFileBytes  int           // that are worth a file
	maxFileBytes  int           // that one feed keeps in memory
	maxTotalBytes int           // that all feeds together keep in memory
}

var defaultPacing = pacing{500 * time.Millisecond, time.Hour, 8 << 20, 24 << 20, 64 << 20}

// Writer stores the outputs of any number of feeds. It is not safe for concurrent use.
//
// A feed for which a call fails is dropped with all that it had not committed, and must be
// claimed again. The other feeds go on.
type Writer struct {
	store  *Store
	pacing pacing
	now    func() time.Time
	claims map[string]*claim
	// waiting holds the claims that have anything in memory, and bytes counts their rows.
	waiting map[*claim]bool
	bytes   int
	// nextAgeCheck is when to look again for a feed whose recent rows have waited too long for a file.
	nextAgeCheck time.Time

	// Memory that one file after another is built in.
	spare  Chunk
	frames []frame.Frame
}

// NewWriter returns a writer that has claimed no feed.
func (s *Store) NewWriter() *Writer {
	return &Writer{store: s, pacing: defaultPacing, now: time.Now, claims: map[string]*claim{}, waiting: map[*claim]bool{}}
}

// Claim makes this the feed's only writer, and returns how much of it is stored.
// Outputs must then be added from the one after the cursor's Rows.
func (w *Writer) Claim(ctx context.Context, feed string) (Cursor, error) {
	w.Release(feed)
	c, err := w.store.claim(ctx, feed, false)
	if err != nil {
		return Cursor{}, err
	}
	w.claims[feed] = c
	return c.cursor, nil
}

// Release drops a feed with all that it has not committed.
func (w *Writer) Release(feed string) {
	if c := w.claims[feed]; c != nil {
		w.bytes -= c.buffer.bytes()
		delete(w.waiting, c)
		delete(w.claims, feed)
	}
}

// Cursor returns how much of a feed is committed, and whether the feed is still claimed.
func (w *Writer) Cursor(feed string) (cursor Cursor, claimed bool) {
	if c := w.claims[feed]; c != nil {
		return c.cursor, true
	}
	return Cursor{}, false
}

// Add copies what is not yet stored of an output. It refuses a gap in the rows,
// and commits if the writer's memory is full.
func (w *Writer) Add(ctx context.Context, feed string, output Output) error {
	c := w.claims[feed]
	if c == nil {
		return fmt.Errorf("feed %s is not claimed", feed)
	}
	if cap(c.buffer.Times) == 0 && len(w.spare.Readings) == len(c.feed.Channels) {
		w.spare.reset(c.buffer.First)
		c.buffer, w.spare = w.spare, Chunk{}
	}
	before := c.buffer.bytes()
	err := c.add(ctx, output, w.now())
	w.bytes += c.buffer.bytes() - before
	if err != nil {
		return w.drop(c, err)
	}
	if c.sequence > c.cursor.Rows {
		w.waiting[c] = true
	}
	if c.buffer.bytes() >= w.pacing.maxFileBytes || w.bytes >= w.pacing.maxTotalBytes || c.staged != nil && c.staged.ready() {
		return w.Commit(ctx)
	}
	return nil
}

// Commit stores all events and posteriors, and the rows that are due, in one transaction.
// It costs next to nothing when nothing is due, and should be called several times a second.
func (w *Writer) Commit(ctx context.Context) error {
	now := w.now()
	aged := w.agedClaim(now)
	if aged != nil {
		w.waiting[aged] = true
	}
	// Once any feed's rows are due, those that are half due go too, so that slow feeds share transactions.
	delay := w.pacing.maxDelay
	for c := range w.waiting {
		if now.Sub(c.bufferSince) >= w.pacing.maxDelay {
			delay = w.pacing.maxDelay / 2
		}
	}
	return w.commit(ctx, now, func(c *claim) step {
		full := c.buffer.bytes() >= w.pacing.maxFileBytes
		due := full || now.Sub(c.bufferSince) >= delay || w.bytes >= w.pacing.maxTotalBytes
		switch {
		case c.staged != nil && (due || c.staged.ready()):
			return step{rows: toFile}
		case full:
			return step{stage: true}
		case c == aged || due && c.recentBytes+c.buffer.bytes() >= w.pacing.minFileBytes:
			return step{true, toFile}
		case due:
			return step{rows: toDatabase}
		}
		return step{}
	})
}

// agedClaim returns one feed whose recent rows have waited too long for a file. It picks few
// in a second, since feeds that started together age together and alarms must not wait for them all.
func (w *Writer) agedClaim(now time.Time) *claim {
	if now.Before(w.nextAgeCheck) {
		return nil
	}
	w.nextAgeCheck = now.Add(250 * time.Millisecond)
	var oldest *claim
	for _, c := range w.claims {
		if c.recentBytes > 0 && c.staged == nil && now.Sub(c.recentSince) >= w.pacing.maxRecentAge && (oldest == nil || c.recentSince.Before(oldest.recentSince)) {
			oldest = c
		}
	}
	return oldest
}

// Flush commits everything, and puts every claimed feed's rows in files.
func (w *Writer) Flush(ctx context.Context) error {
	err := w.commit(ctx, w.now(), func(c *claim) step {
		if c.staged != nil {
			return step{rows: toFile}
		}
		return step{}
	})
	for _, c := range w.claims {
		if c.recentBytes > 0 {
			w.waiting[c] = true
		}
	}
	return errors.Join(err, w.commit(ctx, w.now(), func(c *claim) step {
		if c.recentBytes+c.buffer.bytes() > 0 {
			return step{true, toFile}
		}
		return step{rows: toDatabase}
	}))
}

// step says what a commit does with a feed's rows: whether it first stages them, and which it stores.
type step struct {
	stage bool
	rows  destination
}

// commit stores the waiting feeds' events and posteriors, and the rows that plan chooses.
func (w *Writer) commit(ctx context.Context, now time.Time, plan func(*claim) step) error {
	var (
		commits  []*commit
		failures []error
	)
	// All are planned first, since staging one feed relieves the memory that the plan goes by.
	steps := make(map[*claim]step)
	for c := range w.waiting {
		if next := plan(c); next != (step{}) || c.hasNews() {
			steps[c] = next
		}
	}
	for c, next := range steps {
		if next.stage {
			if err := c.stage(ctx, &w.frames); err != nil {
				failures = append(failures, w.drop(c, err))
				continue
			}
			w.recycle(c)
			c.bufferSince = now
		}
		if next.rows != noRows || c.hasNews() {
			commits = append(commits, &commit{claim: c, rows: next.rows})
		}
	}
	commits = slices.DeleteFunc(commits, func(c *commit) bool {
		err := c.prepare()
		if err != nil {
			failures = append(failures, w.drop(c.claim, err))
		}
		return err != nil
	})
	if len(commits) == 0 {
		return errors.Join(failures...)
	}
	// Writers that lock feeds in the same order cannot deadlock.
	slices.SortFunc(commits, func(a, b *commit) int { return strings.Compare(a.feed.Name, b.feed.Name) })
	err := w.store.update(ctx, func(tx *transaction) error {
		for _, c := range commits {
			c.write(tx, now)
		}
		return nil
	})
	if err != nil {
		for _, c := range commits {
			w.Release(c.feed.Name)
		}
		return errors.Join(append(failures, fmt.Errorf("commit results: %w", err))...)
	}
	for _, c := range commits {
		if err := c.finish(now); err != nil {
			failures = append(failures, w.drop(c.claim, err))
		} else if c.rows == toDatabase {
			w.recycle(c.claim)
		}
		if c.rows != noRows && c.cursor.Rows == c.sequence {
			delete(w.waiting, c.claim)
		}
	}
	return errors.Join(failures...)
}

// recycle empties a buffer that is staged or committed. The writer keeps the memory of one, so an idle feed holds none.
func (w *Writer) recycle(c *claim) {
	w.bytes -= c.buffer.bytes()
	if cap(c.buffer.Times) >= cap(w.spare.Times) {
		w.spare = c.buffer
	}
	c.buffer = Chunk{First: c.buffer.Span().To}
}

func (w *Writer) drop(c *claim, cause error) error {
	w.Release(c.feed.Name)
	return fmt.Errorf("store feed %s: %w", c.feed.Name, cause)
}

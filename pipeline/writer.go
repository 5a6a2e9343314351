package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// BatchCells is the most readings, times included, that keep an entry within one NATS message of the default size.
const BatchCells = 110_000

// DefaultQuota is the bytes of the log that a feed may hold before its writer waits.
const DefaultQuota = 64 << 20

// ErrFenced says that another writer has added to the feed's log. Open a new [Writer], and resume from its position.
var ErrFenced = errors.New("another process is writing this feed")

// WriterOptions says how a feed is to be modelled and written.
type WriterOptions struct {
	// Settings holds what was asked for. Zero fields take their defaults on a new feed, and the stored values otherwise.
	Settings schema.Settings
	// Start is the model that a new feed starts from.
	Start schema.Start
	// Rehearsal holds rows that Start's draw was fitted to. The feed warms up on them, and not on its own.
	Rehearsal table.Batch
	// Step is the time between rows, for settings given as durations. Zero takes it from the first rows.
	Step time.Duration
	// Quota is [DefaultQuota] if zero.
	Quota int64
}

// Writer is the one writer of a feed's log. While it is open it also moves the feed's labels
// there from the raw stream. It is safe for concurrent use.
type Writer struct {
	bus     *Bus
	feed    string
	id      string
	options WriterOptions
	trims   *watch
	stop    func()

	mu   sync.Mutex
	tail *tail
	// head is the last entry's, with FirstRow moved past its rows. Serial is zero on a new feed.
	head    schema.EntryHead
	trimmed int64 // of tail.bytes, as last seen
	checked []string
	fenced  error
}

// Rows is one addition to a feed's log.
type Rows struct {
	// Readings may be empty. It is not kept.
	Readings table.Batch
	// owned says that the caller is done with Readings, so it may be kept after all.
	owned bool
	// Position is where the input named Input stands after these rows. It is stored with them, and
	// [Writer.Position] gives it back after a restart. Other inputs' positions are carried along.
	Input    string
	Position []byte
	// Notices are events to record after the rows. The worker sets their Row.
	Notices []online.Event
	// Live has the rows' events announced. Step is the time between rows, if the input knows it.
	Live bool
	Step time.Duration
}

// Writer opens a feed's log at its end, and refuses settings that contradict it.
func (b *Bus) Writer(ctx context.Context, feed string, options WriterOptions) (*Writer, error) {
	if err := store.CheckFeedName(feed); err != nil {
		return nil, err
	}
	w := &Writer{bus: b, feed: feed, id: randomID(), options: options}
	tail, last, err := b.lastEntry(ctx, feed)
	if err != nil {
		return nil, err
	}
	w.tail, w.head = tail, headAfter(last)
	if last.Serial > 0 {
		w.options.Start = schema.Start{}
		w.head.Settings, err = reconcile(feed, last, options.Settings)
	} else if options.Settings.HalfLife == 0 && options.Settings.MinAlarm == 0 || options.Step != 0 {
		_, err = options.Settings.Resolved(options.Step, nil)
	}
	if err != nil {
		return nil, err
	}
	if w.trims, err = b.watch(trimmedSubject(feed)); err != nil {
		return nil, err
	}
	if err := w.startLabels(ctx); err != nil {
		w.trims.close()
		return nil, err
	}
	return w, nil
}

// lastEntry returns an entry with a zero Serial if the feed has none.
func (b *Bus) lastEntry(ctx context.Context, feed string) (*tail, *schema.Entry, error) {
	tail, last, err := b.chain(logStream, feed).end(ctx)
	if err != nil || last.Last == 0 {
		return tail, &schema.Entry{EntryHead: schema.EntryHead{LatestTime: table.NoTime}}, err
	}
	entry, err := last.asEntry()
	return tail, entry, err
}

func headAfter(entry *schema.Entry) schema.EntryHead {
	head := entry.EntryHead
	head.FirstRow, head.Label = entry.Rows(), nil
	return head
}

// Close stops taking labels. All that was appended is already durable.
func (w *Writer) Close() {
	w.stop()
	w.trims.close()
}

// Head returns where the log stands: FirstRow is the number of rows in it. It must not be changed.
func (w *Writer) Head() schema.EntryHead {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.head
}

// Position returns the last position that an input stored, or nil.
func (w *Writer) Position(input string) []byte { return w.Head().Positions[input] }

// Append returns once the rows are durable. It waits while the feed is over its quota, the stream
// is full or the servers are away. After an error the rows may or may not be in the log: call End or Close, and no more.
func (w *Writer) Append(ctx context.Context, rows Rows) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.check(rows.Readings.Channels); err != nil {
		return err
	}
	if w.head.FirstRow == 0 && rows.Readings.Rows() > 0 && len(rows.Readings.Channels) == 0 {
		return fmt.Errorf("the first rows of feed %s have no channels", w.feed)
	}
	entry := &schema.Entry{EntryHead: w.head, Readings: rows.Readings, Notices: rows.Notices}
	if entry.Live, entry.Step = rows.Live, cmp.Or(rows.Step, w.options.Step, entry.Step); entry.Step == 0 {
		entry.Step = schema.MedianStep(rows.Readings.Times)
	}
	if channels := rows.Readings.Channels; entry.FirstRow == 0 {
		entry.FirstChannels = slices.Clone(channels[:min(len(channels), 4)])
	}
	if entry.Serial == 0 {
		var err error
		if entry.Settings, err = w.options.Settings.Resolved(entry.Step, nil); err != nil {
			return err
		}
		if entry.Start, err = w.options.start(entry.Settings.Config, rows.Readings.Channels); err != nil {
			return err
		}
	}
	if len(rows.Readings.Times) > 0 {
		entry.LatestTime = max(entry.LatestTime, slices.Max(rows.Readings.Times))
	} else if rows.Readings.Rows() > 0 && entry.LatestTime == table.NoTime && slices.ContainsFunc(entry.Settings.NoLearn, func(p schema.Period) bool { return p.Timed }) {
		return errors.New("--no-learn gives times, but these rows have none: give row numbers, or name the time column with --time")
	}
	if rows.Input != "" {
		entry.Positions = map[string][]byte{}
		maps.Copy(entry.Positions, w.head.Positions)
		entry.Positions[rows.Input] = rows.Position
	}
	entry.Serial, entry.Writer, entry.End = entry.Serial+1, w.id, false
	if err := w.write(ctx, entry, rows.owned); err != nil {
		return err
	}
	if entry.Serial == 1 {
		_ = w.bus.conn.Publish(newFeedSubject, []byte(w.feed)) // the stages also look for themselves
	}
	w.bus.Metrics.rows.WithLabelValues("ingest", w.feed).Add(float64(rows.Readings.Rows()))
	return nil
}

// End marks that the input has stopped for now, which brings the stored model up to date and frees the log.
func (w *Writer) End(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	// An Append that was cancelled may have landed, and then passes for the first try at this entry.
	for !w.head.End && w.head.Serial > 0 {
		entry := &schema.Entry{EntryHead: w.head}
		entry.Serial, entry.Writer, entry.End = entry.Serial+1, w.id, true
		if err := w.write(ctx, entry, true); err != nil {
			return err
		}
	}
	return nil
}

// check refuses what the engine would, since an entry in the log cannot be taken back.
func (w *Writer) check(channels []string) error {
	if slices.Equal(channels, w.checked) {
		return nil
	}
	if len(channels) > online.MaxChannels {
		return fmt.Errorf("feed %s has %d channels; the most is %d", w.feed, len(channels), online.MaxChannels)
	}
	sorted := slices.Sorted(slices.Values(channels))
	for i, name := range sorted {
		if name == "" || i > 0 && name == sorted[i-1] {
			return fmt.Errorf("feed %s has a channel name that is empty or repeated: %q", w.feed, name)
		}
	}
	w.checked = slices.Clone(channels)
	return nil
}

// encodings lends the memory that a message is built in.
var encodings = sync.Pool{New: func() any { return new([]byte) }}

// appendTo encodes a message and adds it to a chain.
func appendTo(ctx context.Context, t *tail, encode func([]byte) ([]byte, error)) (schema.Span, error) {
	buffer := encodings.Get().(*[]byte)
	defer encodings.Put(buffer)
	data, err := encode((*buffer)[:0])
	if err != nil {
		return schema.Span{}, unencodable{err}
	}
	*buffer = data
	return t.append(ctx, data)
}

// unencodable is an error that no retry will cure.
type unencodable struct{ error }

// write adds an entry exactly once. After a failed publish it reads the log's end, which shows
// whether the entry landed, labels came between, or another writer has taken over.
func (w *Writer) write(ctx context.Context, entry *schema.Entry, owned bool) error {
	for w.fenced == nil {
		err := w.awaitQuota(ctx)
		if err == nil {
			var span schema.Span
			settle := w.bus.handoff.offer(ctx, place{w.tail.subject, w.tail.last}, *entry, owned)
			span, err = appendTo(ctx, w.tail, entry.Append)
			settle(span)
		}
		if err == nil {
			w.head = headAfter(entry)
			return nil
		}
		if _, hopeless := errors.AsType[unencodable](err); hopeless {
			return err
		}
		last, err := w.reread(ctx, err)
		if err != nil {
			return err
		}
		isLabel := entry.Label != nil
		switch {
		case !isLabel && last.Serial == entry.Serial && last.Writer == w.id:
			w.head = headAfter(last)
			return nil
		case last.Serial < w.head.Serial: // an old answer from a replica; the next publish will fail
		case last.Serial != w.head.Serial || last.Writer != w.head.Writer:
			w.fenced = fmt.Errorf("feed %s: %w", w.feed, ErrFenced)
		case isLabel && last.LabelsTaken >= entry.LabelsTaken:
			w.head.LabelsTaken = last.LabelsTaken
			return nil
		case !isLabel:
			entry.LabelsTaken = max(entry.LabelsTaken, last.LabelsTaken)
		}
	}
	return w.fenced
}

// reread moves the tail to the log's end, for as long as that takes.
func (w *Writer) reread(ctx context.Context, cause error) (*schema.Entry, error) {
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if errors.Is(cause, ErrDamaged) || errors.Is(cause, schema.ErrVersion) || w.bus.conn.IsClosed() {
			return nil, cause
		}
		w.bus.log.Warn().Err(cause).Str("feed", w.feed).Msg("reading the log's end again")
		if err := sleep(ctx, delay); err != nil {
			return nil, err
		}
		tail, last, err := w.bus.lastEntry(ctx, w.feed)
		if cause = err; err == nil {
			if tail.last > w.tail.last {
				w.tail = tail
			}
			return last, nil
		}
	}
}

// awaitQuota waits until the feed holds less of the log than its quota, or only its last entry.
func (w *Writer) awaitQuota(ctx context.Context) error {
	quota := cmp.Or(w.options.Quota, DefaultQuota)
	for since, warned := time.Now(), false; w.tail.bytes-w.trimmed > quota; {
		w.trims.pressed.Store(false)
		oldest, _, err := w.bus.fetch(ctx, logStream, query{Next: w.tail.subject, From: 1})
		if err != nil || len(oldest) == 0 {
			return err
		}
		l, err := w.tail.linkOf(oldest[0])
		if err != nil {
			return err
		}
		if w.trimmed = l.bytes; w.tail.bytes-w.trimmed <= quota || oldest[0].Sequence >= w.tail.whole {
			break
		}
		if quota < DefaultQuota || time.Since(since) > time.Second {
			w.bus.Metrics.pushbacks.Inc()
			w.bus.press(w.feed)
		}
		if !warned && time.Since(since) > 10*time.Second {
			warned = true
			w.bus.log.Warn().Str("feed", w.feed).Msg("the feed's log is at its quota, so its input waits; nothing is lost. Check that a worker and a sink are running")
		}
		if err := w.trims.wait(ctx, 0, time.Second); err != nil {
			return err
		}
	}
	return nil
}

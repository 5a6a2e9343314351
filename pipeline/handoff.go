package pipeline

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/schema"
)

// handoff keeps the entries that this process has just written to the log, so that its own worker
// and sink need not read them back from the server and decode them. It is only a cache: an entry
// is given out once it is durable, and what is not here is fetched. A nil handoff holds nothing.
type handoff struct {
	// wanted says that the process has a sink, without which nothing would leave.
	wanted atomic.Bool

	mu      sync.Mutex
	parcels map[place]*parcel
	bytes   int
	freed   chan struct{}
}

// place is where a record follows on a chain.
type place struct {
	subject  string
	previous uint64
}

type parcel struct {
	record
	// settled is closed once the write is over. The record's Span is zero if it failed.
	settled chan struct{}
}

const (
	handoffBytes = 16 << 20
	// Both waits here are bounded, so that the cache can slow a feed down but never stop it.
	roomPatience, settlePatience = 2 * time.Second, 200 * time.Millisecond
)

func newHandoff() *handoff {
	return &handoff{parcels: map[place]*parcel{}, freed: make(chan struct{}, 1)}
}

// offer takes an entry that is about to be written, and copies its readings unless they are owned.
// Call settle with the outcome.
func (h *handoff) offer(ctx context.Context, at place, entry schema.Entry, owned bool) (settle func(schema.Span)) {
	if h == nil || !h.wanted.Load() || entry.Start.State != nil || entry.Start.Draw != nil || len(entry.Notices) > 0 {
		return func(schema.Span) {}
	}
	const overhead = 1 << 10
	size := overhead + (len(entry.Readings.Columns)+1)*(8*entry.Readings.Rows()+64)
	h.makeRoom(ctx, size)
	if !owned {
		entry.Readings = cloneBatch(entry.Readings)
	}
	p := &parcel{record{previous: at.previous, size: size, entry: &entry}, make(chan struct{})}
	h.release(at)
	h.mu.Lock()
	h.parcels[at], h.bytes = p, h.bytes+size
	h.mu.Unlock()
	return func(span schema.Span) {
		if p.Span, p.stored = span, time.Now(); span.Last == 0 {
			h.release(at)
		}
		close(p.settled)
	}
}

func cloneBatch(r table.Batch) table.Batch {
	r.Channels, r.Units, r.Times, r.Columns = slices.Clone(r.Channels), slices.Clone(r.Units), slices.Clone(r.Times), slices.Clone(r.Columns)
	for i, column := range r.Columns {
		r.Columns[i] = slices.Clone(column)
	}
	return r
}

// makeRoom lets the sink catch up. If it is slow to, everything here is left to be fetched.
func (h *handoff) makeRoom(ctx context.Context, size int) {
	patience := time.NewTimer(roomPatience)
	defer patience.Stop()
	for h.held()+size > max(handoffBytes, size) {
		select {
		case <-h.freed:
		case <-ctx.Done():
			return
		case <-patience.C:
			h.mu.Lock()
			clear(h.parcels)
			h.bytes = 0
			h.mu.Unlock()
		}
	}
}

func (h *handoff) held() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.bytes
}

// following returns the durable records that follow a place. It waits only for the first of them,
// since the server may announce a write before the writer hears of it.
func (h *handoff) following(at place) (records []record) {
	for h != nil {
		h.mu.Lock()
		p := h.parcels[at]
		h.mu.Unlock()
		if p == nil || !p.await(len(records) == 0) || p.Last == 0 {
			break
		}
		records, at.previous = append(records, p.record), p.Last
	}
	return records
}

func (p *parcel) await(patient bool) (settled bool) {
	select {
	case <-p.settled:
		return true
	default:
	}
	if patient {
		select {
		case <-p.settled:
			return true
		case <-time.After(settlePatience):
		}
	}
	return false
}

// release drops the record at a place, which its last reader has taken.
func (h *handoff) release(at place) {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.parcels[at]; p != nil {
		h.bytes -= p.size
		delete(h.parcels, at)
		select {
		case h.freed <- struct{}{}:
		default:
		}
	}
}

package live

import (
	"context"
	"crypto/rand"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/schema"
)

// parcel is what one message adds to the raw stream and sets aside.
type parcel struct {
	parts [][]byte
	aside []SetAside
	// stored is called once all of it is durable, in the order of arrival. It must not block for long.
	stored func()
}

func (p *parcel) weight() int64 {
	size := 0
	for _, part := range p.parts {
		size += len(part)
	}
	for _, line := range p.aside {
		size += len(line.Text) + len(line.Bytes)
	}
	return int64(min(size, spoolBytes))
}

const (
	spoolParcels, spoolBytes = 4096, 32 << 20
	// rawBytes bounds a raw message even where the server would take more, so that rows follow promptly.
	rawBytes = 1 << 20
)

// spool writes parcels to the raw stream. All that arrive during one synced write share the next.
type spool struct {
	raw      pipeline.Raw
	aside    *aside
	log      zerolog.Logger
	maxBytes int // of the parts in one raw message
	queue    chan parcel
	room     *semaphore.Weighted
	// stuck is set while a write keeps failing, as when the stream is full or the servers are away.
	stuck atomic.Bool
	// cutOff is set while a broker that should feed the spool is out of reach.
	cutOff   atomic.Bool
	warnings rate.Sometimes
	id       string
	serial   uint64
}

func newSpool(raw pipeline.Raw, aside *aside, log zerolog.Logger) *spool {
	return &spool{
		raw: raw, aside: aside, log: log, maxBytes: min(raw.MaxBytes(), rawBytes) - schema.RawHeadBytes, id: rand.Text()[:10],
		queue: make(chan parcel, spoolParcels), room: semaphore.NewWeighted(spoolBytes), warnings: rate.Sometimes{Interval: warnInterval},
	}
}

// put waits until there is room for a parcel, but not until it is stored.
func (s *spool) put(ctx context.Context, p parcel) error {
	if err := s.room.Acquire(ctx, p.weight()); err != nil {
		return err
	}
	select {
	case s.queue <- p:
		return nil
	case <-ctx.Done():
		s.room.Release(p.weight())
		return ctx.Err()
	}
}

// store returns once a parcel is durable. After an error it may still be stored.
func (s *spool) store(ctx context.Context, p parcel) error {
	stored := make(chan struct{})
	p.stored = func() { close(stored) }
	if err := s.put(ctx, p); err != nil {
		return err
	}
	select {
	case <-stored:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// flush waits until all that was put is stored and acknowledged.
func (s *spool) flush(ctx context.Context) error { return s.store(ctx, parcel{}) }

func (s *spool) run(ctx context.Context) {
	for {
		select {
		case first := <-s.queue:
			group := []parcel{first}
			for size := first.weight(); size < int64(s.maxBytes) && len(s.queue) > 0; size += group[len(group)-1].weight() {
				group = append(group, <-s.queue)
			}
			if s.write(ctx, group) != nil {
				return
			}
			for _, p := range group {
				s.room.Release(p.weight())
				p.stored()
			}
		case <-ctx.Done():
			return
		}
	}
}

// write fails only if ctx ends.
func (s *spool) write(ctx context.Context, group []parcel) error {
	var (
		parts []byte
		lines []SetAside
	)
	for _, p := range group {
		for _, part := range p.parts {
			if len(parts)+len(part) > s.maxBytes {
				if err := s.publish(ctx, parts); err != nil {
					return err
				}
				parts = parts[:0]
			}
			parts = append(parts, part...)
		}
		lines = append(lines, p.aside...)
	}
	if err := s.publish(ctx, parts); err != nil {
		return err
	}
	return s.insist(ctx, func() error { return s.aside.keep(ctx, lines) })
}

func (s *spool) publish(ctx context.Context, parts []byte) error {
	if len(parts) == 0 {
		return nil
	}
	s.serial++
	header, message := nats.Header{jetstream.MsgIDHeader: {s.id + strconv.FormatUint(s.serial, 36)}}, schema.SealRaw(parts)
	return s.insist(ctx, func() error {
		_, err := s.raw.Publish(ctx, header, message)
		return err
	})
}

func (s *spool) insist(ctx context.Context, try func() error) error {
	defer s.stuck.Store(false)
	for {
		err := try()
		if err == nil || ctx.Err() != nil {
			return err
		}
		s.stuck.Store(true)
		s.warnings.Do(func() {
			s.log.Warn().Err(err).Msg("cannot store live readings, so their senders must wait; nothing that was acknowledged is lost")
		})
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

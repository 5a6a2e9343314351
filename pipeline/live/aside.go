package live

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/rs/zerolog"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/live/gate"
	"github.com/buffet-io/buffet/schema"
)

// Reason says why something was set aside.
type Reason = gate.Reason

// The reasons for which a message is set aside. The gate has those for a reading.
const (
	Unreadable   Reason = "unreadable"
	TooLarge     Reason = "too_large"
	TooManyFeeds Reason = "too_many_feeds"
	Retained     Reason = "retained"
)

// Tally counts what was set aside, by reason.
type Tally map[Reason]int64

// SetAside is one line of the [pipeline.Aside] journal: a message, or a reading, that is in no row.
type SetAside struct {
	Version  string     `json:"version"`
	Received store.Time `json:"received"`
	Feed     string     `json:"feed"`
	Reason   Reason     `json:"reason"`
	Detail   string     `json:"detail,omitempty"`

	// A message has these. Its start is in Text if that is UTF-8, and otherwise in Bytes.
	Topic string `json:"topic,omitempty"`
	Text  string `json:"text,omitempty"`
	Bytes []byte `json:"bytes,omitempty"`

	// A reading has these.
	Time    *store.Time `json:"time,omitempty"`
	Channel string      `json:"channel,omitempty"`
	Value   *float64    `json:"value,omitempty"`
}

const (
	// keptBytes is how much of a message is kept, and keptText how much of its topic and of the error.
	keptBytes, keptText = 64 << 10, 4 << 10
	// asideBytes is when a message of the journal is full. One more line still fits a server's default payload.
	asideBytes   = 256 << 10
	warnInterval = 10 * time.Second
)

// aside keeps and counts what is set aside. It is safe for concurrent use.
type aside struct {
	bus *pipeline.Bus
	log zerolog.Logger

	mu     sync.Mutex
	counts Tally
	warned map[Reason]time.Time
}

func newAside(bus *pipeline.Bus, log zerolog.Logger) *aside {
	return &aside{bus: bus, log: log, counts: Tally{}, warned: map[Reason]time.Time{}}
}

func asideMessage(feed string, reason Reason, detail, topic string, payload []byte) SetAside {
	line := SetAside{Feed: feed, Reason: reason, Detail: detail[:min(len(detail), keptText)], Topic: topic[:min(len(topic), keptText)]}
	if kept := payload[:min(len(payload), keptBytes)]; utf8.Valid(kept) {
		line.Text = string(kept)
	} else {
		line.Bytes = append(line.Bytes, kept...)
	}
	return line
}

func asideReadings(feed string, refused []gate.Refused) []SetAside {
	lines := make([]SetAside, len(refused))
	for i, r := range refused {
		lines[i] = SetAside{Feed: feed, Reason: r.Reason, Time: new(store.Time(r.Time)), Channel: r.Channel, Value: &r.Value}
	}
	return lines
}

// keep returns once the lines are durable.
func (a *aside) keep(ctx context.Context, lines []SetAside) error {
	var data []byte
	for i, line := range lines {
		line.Version, line.Received = schema.Version, store.Time(time.Now().UnixNano())
		text, err := json.Marshal(line)
		if err != nil {
			return err
		}
		if data = append(append(data, text...), '\n'); len(data) >= asideBytes || i == len(lines)-1 {
			if err := a.bus.Enter(ctx, pipeline.Aside, "all", rand.Text(), data); err != nil {
				return err
			}
			data = data[:0]
		}
	}
	a.count(lines)
	return nil
}

func (a *aside) count(lines []SetAside) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	for _, line := range lines {
		a.counts[line.Reason]++
		a.bus.Metrics.Reject(line.Feed, string(line.Reason))
		if line.Reason != Retained && now.Sub(a.warned[line.Reason]) >= warnInterval {
			a.warned[line.Reason] = now
			a.log.Warn().Str("feed", line.Feed).Str("reason", string(line.Reason)).Str("what", line.Topic+line.Channel).Str("detail", line.Detail).
				Int64("so_far", a.counts[line.Reason]).Msg("set aside; `buffet aside` lists it")
		}
	}
}

func (a *aside) tally() Tally {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.counts)
}

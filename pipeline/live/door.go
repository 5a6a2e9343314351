package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/time/rate"

	"github.com/buffet-io/buffet/internal/input"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/schema"
)

// door turns the messages of every input into parcels, within the limits. It is safe for concurrent use.
type door struct {
	options Options
	spool   *spool
	// session names this queue of this pipeline to a broker.
	session string
	limiter *rate.Limiter
	parsers sync.Pool
	// stamped is the last time of receipt given out.
	stamped atomic.Int64

	mu    sync.Mutex
	feeds map[string]bool
}

func newDoor(ctx context.Context, bus *pipeline.Bus, spool *spool, options Options) (*door, error) {
	options.MaxBytes, options.MaxFeeds = cmp.Or(options.MaxBytes, DefaultMaxBytes), cmp.Or(options.MaxFeeds, DefaultMaxFeeds)
	perSecond := cmp.Or(options.MaxRate, DefaultMaxRate)
	d := &door{options: options, spool: spool, limiter: rate.NewLimiter(rate.Limit(perSecond), perSecond), feeds: map[string]bool{}}
	identity, err := bus.Identity(ctx)
	if err != nil {
		return nil, err
	}
	d.session = fmt.Sprintf("buffet%x", xxhash.Sum64String(identity+options.Queue))
	feeds, err := bus.Feeds(ctx)
	for _, feed := range feeds {
		d.feeds[feed] = true
	}
	return d, err
}

// message is what an input has received.
type message struct {
	input.Message
	// topic says where it came from. feed, which may be empty, takes the readings that no tag sends elsewhere.
	topic, feed string
}

// onTopic returns a message whose topic has levels with that separator.
func (d *door) onTopic(topic, separator string, payload []byte) message {
	m := message{Message: input.Message{Payload: payload, Name: strings.TrimPrefix(topic, d.options.TopicPrefix)}, topic: topic}
	if level := d.options.FeedLevel - 1; level >= 0 {
		if levels := strings.Split(topic, separator); level < len(levels) {
			m.feed = levels[level]
			m.Name = strings.TrimPrefix(strings.Join(slices.Delete(levels, level, level+1), separator), d.options.TopicPrefix)
		}
	}
	m.Name = strings.TrimPrefix(m.Name, separator)
	return m
}

func (d *door) defaultFeed() string { return cmp.Or(d.options.Feed, defaultName) }

// refuse returns the parcel of a message that is set aside whole.
func (d *door) refuse(m message, reason Reason, detail string) parcel {
	return parcel{aside: []SetAside{asideMessage(d.knownFeed(m.feed), reason, detail, m.topic, m.Payload)}}
}

// parser is what one goroutine needs to read a message.
type parser struct {
	*input.MessageParser
	payload []byte // a copy, since parsing may change it
}

// pack reads a message. What it cannot use is set aside in the parcel.
func (d *door) pack(m message) parcel {
	if len(m.Payload) > d.options.MaxBytes {
		return d.refuse(m, TooLarge, d.tooLarge())
	}
	p, ok := d.parsers.Get().(*parser)
	if !ok {
		p = &parser{}
		p.MessageParser, _ = input.NewMessageParser(d.options.Input, d.options.FeedTag) // the options have been checked
		if p.MessageParser == nil {
			return d.refuse(m, Unreadable, "the channels file can no longer be read")
		}
	}
	defer d.parsers.Put(p)
	p.payload = append(p.payload[:0], m.Payload...)
	parsed, err := p.Parse(input.Message{Payload: p.payload, Name: m.Name, Precision: m.Precision})
	if err != nil {
		return d.refuse(m, Unreadable, err.Error())
	}
	var packed parcel
	if n := len(parsed.Rejected); n > 0 {
		packed = d.refuse(m, Unreadable, fmt.Sprintf("records left out: %d; %v", n, errors.Join(parsed.Rejected[:min(n, 10)]...)))
	}
	if err := d.split(m, parsed, &packed); err != nil {
		return d.refuse(m, Unreadable, err.Error())
	}
	return packed
}

func (d *door) tooLarge() string {
	return fmt.Sprintf("the message is larger than the limit of %d bytes; see --max-message", d.options.MaxBytes)
}

// The most bytes that a part takes for each reading, record and channel, names aside.
const readingBytes, recordBytes, channelBytes = 14, 16, 24

// part gathers one feed's readings from one message.
type part struct {
	schema.Readings
	feed  string // empty if it is refused
	bytes int
	// places gives each of the message's channels its place in the part, and last is the message's index of the last.
	places map[int]int32
	last   int
}

// split sorts readings by feed into parts that each fit a raw message, and stamps those without a time.
func (d *door) split(m message, parsed input.Parsed, packed *parcel) error {
	var (
		parts   = map[string]*part{}
		order   []*part
		current *part
		key     string
	)
	seal := func(p *part) error {
		data, err := p.AppendPart(make([]byte, 0, p.bytes+len(p.feed)+32), p.feed)
		packed.parts, *p = append(packed.parts, data), part{feed: p.feed, places: map[int]int32{}}
		return err
	}
	for i, r := range parsed.Readings {
		name := m.feed
		if i < len(parsed.Feeds) {
			name = cmp.Or(parsed.Feeds[i], name)
		}
		if current == nil || name != key {
			if key, current = name, parts[name]; current == nil {
				current = &part{feed: d.admit(name), places: map[int]int32{}}
				if parts[name], order = current, append(order, current); current.feed == "" && !slices.ContainsFunc(packed.aside, func(s SetAside) bool { return s.Reason == TooManyFeeds }) {
					detail := fmt.Sprintf("the feed %q would be one more than the limit of %d; see --max-feeds", name[:min(len(name), 200)], d.options.MaxFeeds)
					packed.aside = append(packed.aside, asideMessage(d.defaultFeed(), TooManyFeeds, detail, m.topic, m.Payload))
				}
			}
		}
		if current.feed == "" {
			continue
		}
		if current.bytes > d.spool.maxBytes/2 {
			if err := seal(current); err != nil {
				return err
			}
		}
		d.add(current, parsed, r.Channel, r.Time, r.Value)
	}
	for _, p := range order {
		if len(p.Values) > 0 {
			if err := seal(p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *door) add(p *part, parsed input.Parsed, channel int, at int64, value float64) {
	place, known := p.places[channel]
	if !known {
		c := parsed.Channels[channel]
		place = int32(len(p.Channels))
		p.places[channel], p.Channels = place, append(p.Channels, schema.Channel{Name: c.Name, Unit: c.Unit, Hold: c.Hold, Counter: c.Counter})
		p.bytes += channelBytes + len(c.Name) + len(c.Unit)
	}
	// A record ends where the time changes, or where the channels start again.
	n, stamped := len(p.Records), at == table.NoTime
	if n == 0 || p.Records[n-1].Stamped != stamped || !stamped && p.Records[n-1].Time != at || known && channel <= p.last {
		if stamped {
			at = d.stamp()
		}
		p.Records, p.bytes = append(p.Records, schema.Record{Time: at, Stamped: stamped}), p.bytes+recordBytes
	}
	p.Records[len(p.Records)-1].Count++
	p.Channel, p.Values, p.last, p.bytes = append(p.Channel, place), append(p.Values, value), channel, p.bytes+readingBytes
}

// stamp returns the time now, and never the same one twice.
func (d *door) stamp() int64 {
	for {
		last := d.stamped.Load()
		if now := max(time.Now().UnixNano(), last+1); d.stamped.CompareAndSwap(last, now) {
			return now
		}
	}
}

var notInFeedName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// feedNamed returns the feed that some text stands for.
func (d *door) feedNamed(text string) string {
	if text == "" {
		return d.defaultFeed()
	}
	const longest = 200
	name := notInFeedName.ReplaceAllString(text[:min(len(text), 4*longest)], "_")
	return name[:min(len(name), longest)]
}

// admit returns the feed that some text stands for, or "" if that would be one too many.
func (d *door) admit(text string) string {
	if text == "" || d.options.Passing {
		text = d.defaultFeed()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.feeds[text] {
		return text
	}
	feed := d.feedNamed(text)
	if !d.feeds[feed] && len(d.feeds) >= d.options.MaxFeeds {
		return ""
	}
	d.feeds[feed] = true
	return feed
}

// knownFeed returns the feed to count a bad message under, so that bad messages make no new metrics.
func (d *door) knownFeed(text string) string {
	feed := d.feedNamed(text)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.feeds[feed] {
		return feed
	}
	return d.defaultFeed()
}

// pass hands a subscription's message on. It waits while the rate is over its limit or the spool is full.
func (d *door) pass(ctx context.Context, p parcel, stored func()) {
	if p.stored = stored; d.limiter.Wait(ctx) == nil {
		_ = d.spool.put(ctx, p) // it fails only at the end, and leaves the message unacknowledged
	}
}

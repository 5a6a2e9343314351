package gate

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// channel is what the gate knows of how one channel reports.
type channel struct {
	_    struct{} `cbor:",toarray"`
	Spec schema.Channel
	// Last is its latest time, and Stamped says that this is a time of receipt.
	Last    int64
	Stamped bool
	// Gap is the running mean of the time between its readings, and Jitter that of their distance from it.
	Gap, Jitter time.Duration
	Gaps        uint8
	// Pace is about the longest that it has lately kept us waiting, which differs from Gap if it sends in bursts.
	Pace  time.Duration
	Quiet bool

	heard time.Duration
	// record and row are the last that held it.
	record, row uint64
	// closed is its last reading that went into an aligned row.
	closed reading
}

// channel returns a channel's index, or -1 if the feed has too many.
func (g *Gate) channel(spec schema.Channel, now Now) int32 {
	c, known := g.index[spec.Name]
	if !known {
		if len(g.Channels) == online.MaxChannels {
			return -1
		}
		c = int32(len(g.Channels))
		g.index[spec.Name], g.Channels = c, append(g.Channels, channel{Last: table.NoTime, heard: now.Listened})
	}
	if spec.Unit == "" {
		spec.Unit = g.Channels[c].Spec.Unit
	}
	g.Channels[c].Spec = spec
	return c
}

// trustedGaps is how many gaps a channel must have shown before the next is foreseen.
const trustedGaps = 3

const longestGap = 366 * 24 * time.Hour

func (c *channel) saw(t int64, stamped bool) {
	if t <= c.Last {
		return
	}
	if gap := time.Duration(t - c.Last); c.Last != table.NoTime && gap > 0 {
		if c.Gaps == 0 {
			c.Gap = min(gap, longestGap)
		}
		gap = min(gap, 2*c.Gap) // an outage says little of the next gap
		c.Jitter += ((gap - c.Gap).Abs() - c.Jitter) / time.Duration(min(c.Gaps+1, 8))
		c.Gap = min(c.Gap+(gap-c.Gap)/time.Duration(min(c.Gaps+1, 8)), longestGap)
		c.Gaps = min(c.Gaps+1, 8)
	}
	c.Last, c.Stamped = t, stamped
}

// doneUntil returns the time before which the channel is expected to add nothing.
func (c *channel) doneUntil(now Now) int64 {
	switch {
	case c.Quiet || c.Last == table.NoTime:
		return math.MaxInt64
	case c.Stamped:
		return now.Wall
	case c.Gaps < trustedGaps:
		return c.Last
	}
	return c.Last + int64(max(c.Gap-5*c.Jitter, 0))
}

// leastQuiet keeps a short break in a fast feed from being news.
const leastQuiet = 30 * time.Second

// patience returns how long a channel may be silent. One that holds its value may be silent for as long.
func (g *Gate) patience(c *channel) time.Duration {
	if g.options.Quiet != 0 {
		return max(g.options.Quiet, c.Spec.Hold)
	}
	return max(leastQuiet, 5*g.Grid.Step, 5*c.Gap, 3*c.Pace, c.Spec.Hold)
}

// hear notes that a message held these channels.
func (g *Gate) hear(channels []int32, now Now) {
	if g.heard = now.Listened; g.Quiet {
		g.Quiet, g.notices = false, append(g.notices, online.Event{Kind: schema.FeedResumed})
		for c := range g.Channels {
			g.Channels[c].heard = now.Listened
		}
	}
	var resumed []string
	for _, index := range channels {
		if index < 0 {
			continue
		}
		c := &g.Channels[index]
		if c.Quiet {
			resumed = append(resumed, c.Spec.Name)
		}
		if gap := now.Listened - c.heard; gap > 0 {
			c.Pace = max(min(gap, g.patience(c)), c.Pace-c.Pace/16)
		}
		c.heard, c.Quiet = now.Listened, false
	}
	if resumed != nil {
		g.notices = append(g.notices, online.Event{Kind: schema.ChannelResumed, Channels: resumed})
	}
}

// noticeSilence raises an event for the feed if all of it is overdue, and otherwise for the channels
// that are while others still report. It returns when the feed will be overdue.
func (g *Gate) noticeSilence(now Now) time.Duration {
	if g.Quiet || g.Rows == 0 {
		return never
	}
	var quiet []string
	least := never
	for i := range g.Channels {
		if c := &g.Channels[i]; !c.Quiet && g.heard-c.heard > g.patience(c) {
			c.Quiet, quiet = true, append(quiet, c.Spec.Name)
		} else if !c.Quiet {
			least = min(least, g.patience(c))
		}
	}
	if quiet != nil {
		g.notices = append(g.notices, online.Event{Kind: schema.ChannelQuiet, Channels: quiet})
	}
	if now.Listened-g.heard < least {
		return g.heard + least
	}
	g.Quiet, g.notices = true, append(g.notices, online.Event{Kind: schema.FeedQuiet})
	return never
}

// Names returns the channels that have been heard from.
func (g *Gate) Names() []string { return slices.Collect(maps.Keys(g.index)) }

package schema

import "github.com/buffet-io/buffet/online"

// The events that a live input writes to the log. Those of channels set Channels.
const (
	ChannelQuiet   online.EventKind = "channel_quiet"
	ChannelResumed online.EventKind = "channel_resumed"
	FeedQuiet      online.EventKind = "feed_quiet"
	FeedResumed    online.EventKind = "feed_resumed"
)

// IsSilence reports whether a kind of event is one of those above.
func IsSilence(kind online.EventKind) bool {
	return kind == ChannelQuiet || kind == ChannelResumed || kind == FeedQuiet || kind == FeedResumed
}

// BetweenRows reports whether a kind of event comes from an entry of the log, rather than from a row.
func BetweenRows(kind online.EventKind) bool { return kind == online.Labelled || IsSilence(kind) }

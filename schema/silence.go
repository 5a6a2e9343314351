package schema

import "github.com/buffet-io/buffet/online"

// The events that a live input writes to the log. Those of channels set Channels.
const (
	ChannelQuiet   online.EventKind = "channel_quiet"
	ChannelResumed online.EventKind = "channel_resumed"
	FeedQuiet      online.EventKind = "feed_quiet"
	FeedResumed    online.EventKind = "feed_resumed"
)

package store

import (
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
)

// Output is one message of a feed's results. Every part but Sequence is optional.
type Output struct {
	// Sequence is the message's place in the results stream. It rises, perhaps with gaps.
	Sequence uint64
	// Channels is the list that the indices in Results refer to: [online.Stream.Channels].
	// If it is nil, the channels are taken in their order of appearance in Readings.
	Channels []string
	// Readings holds the rows that Results is about. Its channels are matched by name.
	Readings table.Batch
	// Results may hold events of any kind, also without rows.
	Results online.Results
	// Summary replaces the feed's latest model. It joins the history if Draw is set too.
	Summary *online.Summary
	Draw    *online.Draw
}

// Cursor says how much of a feed's results is durable, by [Output.Sequence].
// Events run ahead, so that alarms are prompt while files are large.
type Cursor struct {
	Events uint64 // events, alarms, labels, posteriors and draws
	Rows   uint64 // everything; reading resumes after it, and the stream may be trimmed up to it
}

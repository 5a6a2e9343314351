package online

// Batch is a run of consecutive rows, by column. Channels are matched by name:
// they may come in any order, and one that is left out counts as missing.
type Batch struct {
	Channels []string
	// Columns holds one slice of equal length for each channel. NaN is a missing reading.
	Columns [][]float64
	// NoLearn has the rows scored but not learned from.
	NoLearn bool
}

// Results says what a [Stream] made of one batch. Rows count from the stream's
// start, and channels are indices into [Stream.Channels]. Every list is in row
// order. [Stream.Observe] reuses the slices.
type Results struct {
	FirstRow   int64
	Score      []float32 // higher is odder; NaN during warm-up
	Alarm      []bool
	TopChannel []int32 // the oddest channel, or -1

	Activations []Activation
	Fills       []Fill
	Events      []Event
}

// Activation is a source that is on in a row. Value times the source's loading
// is its effect on the channels.
type Activation struct {
	Row         int64
	Source      int32 // its id
	Probability float32
	Value       float32
}

// Fill is what a missing reading would have been, with a 90% interval.
type Fill struct {
	Row              int64
	Channel          int32
	Value, Low, High float64
}

// EventKind says what happened.
type EventKind string

// The kinds of event, with the fields of [Event] that each sets.
const (
	WarmedUp       EventKind = "warmed_up"
	SourceBorn     EventKind = "source_born"     // Source, Channels: those it moves most
	SourceMerged   EventKind = "source_merged"   // Source, Into
	SourceRetired  EventKind = "source_retired"  // Source
	SourceDormant  EventKind = "source_dormant"  // Source, Name
	SourceReturned EventKind = "source_returned" // Source, Name
	Labelled       EventKind = "labelled"        // Name, Fault, and Source or Start
	AlarmStarted   EventKind = "alarm_started"   // Score, Blame; for a known fault Name, and Source if it is one
	AlarmNamed     EventKind = "alarm_named"     // Start, Name, Source: an open alarm is recognised as a known fault
	AlarmEnded     EventKind = "alarm_ended"     // Start, Name, and Score and Blame at its peak; Row is the first row after it
	LevelShifted   EventKind = "level_shifted"   // Blame: Observed is the new level, Expected the old
	ChannelAdded   EventKind = "channel_added"   // Channels
	ChannelStuck   EventKind = "channel_stuck"   // Blame
	ChannelFreed   EventKind = "channel_freed"   // Channels: a stuck sensor moves again
)

// Event is something that happened at a row.
type Event struct {
	Row      int64
	Kind     EventKind
	Source   int // a source's id, or 0
	Into     int
	Name     string
	Fault    bool
	Start    int64 // the first row of an alarm
	Score    float64
	Channels []string
	Blame    []Blame // worst first
}

// Blame sets a channel's reading beside what was expected, in its own units.
type Blame struct {
	Channel            string
	Observed, Expected float64
}

// Label names a source, or a past alarm. A fault alarms by its name whenever it returns.
type Label struct {
	Source   int   // the source's id, or 0 to name an alarm
	AlarmRow int64 // any row of the alarm
	Name     string
	Fault    bool
}

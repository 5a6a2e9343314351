package watch

// Output collects results. [Monitor.Observe] appends to every list.
type Output struct {
	Score      []float32
	Alarm      []bool
	TopChannel []int32 // -1 for a row with no reading
	Events     []Event // in row order
}

// Kind says what happened. The values are those of the library's public events.
type Kind string

// The kinds of event, with the fields of [Event] that each sets.
const (
	AlarmStarted Kind = "alarm_started" // Score, Blame; for a known fault Name, and Source if it is one
	AlarmNamed   Kind = "alarm_named"   // Start, Name, Source
	AlarmEnded   Kind = "alarm_ended"   // Start, Name, Source, and Score and Blame at its peak
	LevelShifted Kind = "level_shifted" // Blame: Observed is the new level, Expected the old
	ChannelStuck Kind = "channel_stuck" // Blame
	ChannelFreed Kind = "channel_freed" // Channels
)

// Event is something that happened at a row.
type Event struct {
	Row      int64
	Kind     Kind
	Source   int
	Name     string
	Start    int64
	Score    float64
	Channels []int32
	Blame    []Blame // worst first
}

// Blame sets a channel's reading beside what was expected, both standardised.
type Blame struct {
	Channel            int32
	Observed, Expected float32
}

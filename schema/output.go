package schema

import (
	"github.com/apache/arrow/go/v15/arrow"

	"github.com/buffet-io/buffet/online"
)

// Output is one message of a feed's results. It holds no readings: it names the entries of the log
// that it answers, and the sink joins the two.
type Output struct {
	OutputHead
	// Results numbers its channels in their order of appearance in the log, unless Channels is set.
	Results online.Results
	// Channels is the engine's list of channels. Each worker sends it once, and again whenever it grows.
	Channels   []string
	Posteriors []Posterior
}

// Span is the stream sequences of the first and last part of a message. The zero Span is no message.
type Span struct{ First, Last uint64 }

// OutputHead holds all that the next worker needs to take over, so only the last output need be kept.
type OutputHead struct {
	Worker string
	// The output answers the log's entries after sequence After, up to and including Entry.
	After uint64
	Entry Span
	// Rows counts the feed's rows up to the end of this output.
	Rows int64
	// Digest is a running hash of every score so far, by which a replay shows that it agrees.
	Digest     uint64
	Checkpoint CheckpointPointer
	// LabelsTaken is as in [EntryHead]. Refusals lists the last few labels that the model refused.
	LabelsTaken uint64    `json:",omitempty"`
	Refusals    []Refusal `json:",omitempty"`
	// Sources and InAlarm say how the feed stands, for monitoring.
	Sources int
	InAlarm bool `json:",omitempty"`
	// End is as in [EntryHead].
	End bool `json:",omitempty"`
}

// CheckpointPointer names a checkpoint, and says where it was taken.
type CheckpointPointer struct {
	At, Entry Span
	Digest    uint64
}

// Refusal says why the label with that sequence in the raw stream was not applied.
type Refusal struct {
	Label  uint64
	Reason string
}

// ReplayDiffered is the event raised when a replay from a checkpoint does not give the scores that
// were published, as after an upgrade. What was published stands.
const ReplayDiffered online.EventKind = "replay_differed"

type scoredRow struct {
	score float32
	alarm bool
	top   int32
}

var scoredRows = layout[scoredRow]{"rows", []column[scoredRow]{
	field("score", float32s, func(r *scoredRow) *float32 { return &r.score }),
	field("alarm", bools, func(r *scoredRow) *bool { return &r.alarm }),
	field("top_channel", int32s, func(r *scoredRow) *int32 { return &r.top }),
}}

var channelNames = layout[string]{"channels", []column[string]{
	field("name", texts, func(name *string) *string { return name }),
}}

var activations = layout[online.Activation]{"activations", []column[online.Activation]{
	field("row", int64s, func(a *online.Activation) *int64 { return &a.Row }),
	field("source", int32s, func(a *online.Activation) *int32 { return &a.Source }),
	field("probability", float32s, func(a *online.Activation) *float32 { return &a.Probability }),
	field("value", float32s, func(a *online.Activation) *float32 { return &a.Value }),
}}

var fills = layout[online.Fill]{"fills", []column[online.Fill]{
	field("row", int64s, func(f *online.Fill) *int64 { return &f.Row }),
	field("channel", int32s, func(f *online.Fill) *int32 { return &f.Channel }),
	field("value", float64s, func(f *online.Fill) *float64 { return &f.Value }),
	field("low", float64s, func(f *online.Fill) *float64 { return &f.Low }),
	field("high", float64s, func(f *online.Fill) *float64 { return &f.High }),
}}

var events = layout[online.Event]{"events", []column[online.Event]{
	field("row", int64s, func(e *online.Event) *int64 { return &e.Row }),
	field("kind", words[online.EventKind](), func(e *online.Event) *online.EventKind { return &e.Kind }),
	field("source", ints, func(e *online.Event) *int { return &e.Source }),
	field("into", ints, func(e *online.Event) *int { return &e.Into }),
	field("name", texts, func(e *online.Event) *string { return &e.Name }),
	field("fault", bools, func(e *online.Event) *bool { return &e.Fault }),
	field("start", int64s, func(e *online.Event) *int64 { return &e.Start }),
	field("score", float64s, func(e *online.Event) *float64 { return &e.Score }),
	field("channels", lists(texts), func(e *online.Event) *[]string { return &e.Channels }),
	field("blame", lists(structs(
		field("channel", texts, func(b *online.Blame) *string { return &b.Channel }),
		field("observed", float64s, func(b *online.Blame) *float64 { return &b.Observed }),
		field("expected", float64s, func(b *online.Blame) *float64 { return &b.Expected }),
	)), func(e *online.Event) *[]online.Blame { return &e.Blame }),
}}

// Append encodes the output after dst.
func (o *Output) Append(dst []byte) ([]byte, error) {
	e, r := newEncoder(dst, o.OutputHead), &o.Results
	scoredRows.write(e, tabulate(len(r.Score), func(i int) scoredRow { return scoredRow{r.Score[i], r.Alarm[i], r.TopChannel[i]} }))
	channelNames.write(e, o.Channels)
	activations.write(e, r.Activations)
	fills.write(e, r.Fills)
	events.write(e, r.Events)
	posteriors.write(e, o.Posteriors)
	return e.out.Bytes(), e.err
}

// DecodeOutput reads a message from a feed's results.
func DecodeOutput(message []byte) (*Output, error) {
	var (
		o    Output
		rows []scoredRow
	)
	r := &o.Results
	err := decode(message, &o.OutputHead, func(name string, table arrow.Record) error {
		switch name {
		case scoredRows.name:
			return scoredRows.read(table, &rows)
		case channelNames.name:
			return channelNames.read(table, &o.Channels)
		case activations.name:
			return activations.read(table, &r.Activations)
		case fills.name:
			return fills.read(table, &r.Fills)
		case events.name:
			return events.read(table, &r.Events)
		case posteriors.name:
			return posteriors.read(table, &o.Posteriors)
		}
		return errUnknownTable
	})
	r.FirstRow = o.Rows - int64(len(rows))
	r.Score, r.Alarm, r.TopChannel = make([]float32, len(rows)), make([]bool, len(rows)), make([]int32, len(rows))
	for i, row := range rows {
		r.Score[i], r.Alarm[i], r.TopChannel[i] = row.score, row.alarm, row.top
	}
	return &o, err
}

// DecodeOutputHead reads only the head of a message from a feed's results.
func DecodeOutputHead(message []byte) (head OutputHead, err error) {
	err = decode(message, &head, func(string, arrow.Record) error { return nil })
	return head, err
}

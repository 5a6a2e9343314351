package schema

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
)

// Entry is one message of a feed's log. Its table "readings" has a row for each channel, with a list
// of values, and "times" has a row for each of the feed's rows, if they have times. NaN is a missing
// reading, and the smallest int64 a missing time. A column for each channel would cost more than
// the readings themselves when a feed is slow or wide.
type Entry struct {
	EntryHead
	Readings table.Batch
	// Notices are events that the input saw, such as silence. They follow the entry's rows.
	Notices []online.Event
	// Start may be set on a feed's first entry.
	Start Start
}

// Start is a model that a feed starts from: a fit's draw, a stream's whole state, or neither.
type Start struct {
	Draw  *online.Draw
	State []byte
}

// EntryHead holds all that the log's writer needs to resume, so only the last entry need be kept.
type EntryHead struct {
	FirstRow int64
	Settings Settings
	// Positions says where each kind of input stands after this entry.
	Positions map[string][]byte `json:",omitempty"`
	// LatestTime is the greatest time of any row so far.
	LatestTime int64
	// Step is the usual time between rows, once that is known.
	Step time.Duration `json:",omitempty"`
	// FirstChannels names a few of the first rows' channels, by which a later input sees whether it has the same.
	FirstChannels []string `json:",omitempty"`
	// Live says that the last rows came as they were measured, so that their events are news.
	Live bool `json:",omitempty"`
	// Serial counts the entries that are not labels, and Writer identifies who wrote the last of them.
	Serial uint64
	Writer string
	// LabelsTaken is the sequence, in the raw stream, of the last label in the log.
	LabelsTaken uint64        `json:",omitempty"`
	Label       *online.Label `json:",omitempty"`
	// End says that the input has stopped for now, so all results should reach the store.
	End bool `json:",omitempty"`
}

// Rows returns the number of rows in the log up to the end of this entry.
func (e *Entry) Rows() int64 { return e.FirstRow + int64(e.Readings.Rows()) }

type channelReadings struct {
	name, unit string
	values     []float64
}

var readings = layout[channelReadings]{"readings", []column[channelReadings]{
	field("channel", texts, func(c *channelReadings) *string { return &c.name }),
	field("unit", texts, func(c *channelReadings) *string { return &c.unit }),
	field("values", lists(float64s), func(c *channelReadings) *[]float64 { return &c.values }),
}}

var times = layout[int64]{"times", []column[int64]{
	field("time", instants, func(at *int64) *int64 { return at }),
}}

func checkShape(batch table.Batch) error {
	if len(batch.Columns) != len(batch.Channels) || batch.Units != nil && len(batch.Units) != len(batch.Channels) {
		return errors.New("a batch needs one column, and one unit if any, for each channel")
	}
	if len(batch.Times) > 0 && len(batch.Times) != batch.Rows() || slices.ContainsFunc(batch.Columns, func(c []float64) bool { return len(c) != batch.Rows() }) {
		return errors.New("a batch's columns differ in length")
	}
	return nil
}

// Append encodes the entry after dst.
func (e *Entry) Append(dst []byte) ([]byte, error) {
	batch := e.Readings
	if err := checkShape(batch); err != nil {
		return nil, err
	}
	out := newEncoder(dst, e.EntryHead)
	readings.write(out, tabulate(len(batch.Columns), func(i int) channelReadings {
		return channelReadings{batch.Channels[i], batch.Unit(i), batch.Columns[i]}
	}))
	times.write(out, batch.Times)
	events.write(out, e.Notices)
	if e.Start.Draw != nil {
		draws.write(out, []online.Draw{*e.Start.Draw})
	}
	if e.Start.State != nil {
		states.write(out, [][]byte{e.Start.State})
	}
	return out.out.Bytes(), out.err
}

// DecodeEntry reads a message from a feed's log.
func DecodeEntry(message []byte) (*Entry, error) {
	var (
		e       Entry
		columns []channelReadings
	)
	err := decode(message, &e.EntryHead, func(name string, record arrow.Record) (err error) {
		switch name {
		case readings.name:
			err = readings.read(record, &columns)
		case times.name:
			err = times.read(record, &e.Readings.Times)
		case events.name:
			err = events.read(record, &e.Notices)
		case draws.name:
			e.Start.Draw = new(online.Draw)
			*e.Start.Draw, err = draws.readOne(record)
		case states.name:
			e.Start.State, err = states.readOne(record)
		default:
			err = errUnknownTable
		}
		return err
	})
	batch := &e.Readings
	batch.Channels = tabulate(len(columns), func(i int) string { return columns[i].name })
	batch.Columns = tabulate(len(columns), func(i int) []float64 { return columns[i].values })
	if slices.ContainsFunc(columns, func(c channelReadings) bool { return c.unit != "" }) {
		batch.Units = tabulate(len(columns), func(i int) string { return columns[i].unit })
	}
	return &e, cmp.Or(err, checkShape(*batch))
}

package schema

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
)

// Entry is one message of a feed's log. Its table "readings" has a timestamp column "time" if any
// row has a time, and then one float64 column for each channel, with "unit" in the field's
// metadata. NaN is a missing reading, and the smallest int64 a missing time.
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

const (
	readingsTable = "readings"
	unitKey       = "unit"
)

// Append encodes the entry after dst.
func (e *Entry) Append(dst []byte) ([]byte, error) {
	batch := e.Readings
	if len(batch.Columns) != len(batch.Channels) || batch.Units != nil && len(batch.Units) != len(batch.Channels) {
		return nil, errors.New("a batch needs one column, and one unit if any, for each channel")
	}
	fields, columns := make([]arrow.Field, 0, len(batch.Columns)+1), make([]arrow.Array, 0, len(batch.Columns)+1)
	if len(batch.Times) > 0 {
		fields, columns = append(fields, arrow.Field{Name: "time", Type: instants.arrowType}), append(columns, instants.encode(batch.Times))
	}
	for i, name := range batch.Channels {
		channel := arrow.Field{Name: name, Type: float64s.arrowType}
		if batch.Units != nil && batch.Units[i] != "" {
			channel.Metadata = arrow.NewMetadata([]string{unitKey}, batch.Units[i:i+1])
		}
		fields, columns = append(fields, channel), append(columns, float64s.encode(batch.Columns[i]))
	}
	if slices.ContainsFunc(columns, func(column arrow.Array) bool { return column.Len() != batch.Rows() }) {
		return nil, errors.New("a batch's columns differ in length")
	}
	out := newEncoder(dst, e.EntryHead)
	out.table(readingsTable, batch.Rows(), fields, columns)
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
	var e Entry
	err := decode(message, &e.EntryHead, func(name string, record arrow.Record) (err error) {
		switch name {
		case readingsTable:
			e.Readings, err = readings(record)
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
	return &e, err
}

func readings(record arrow.Record) (table.Batch, error) {
	width := int(record.NumCols())
	batch := table.Batch{Channels: make([]string, 0, width), Columns: make([][]float64, 0, width)}
	for i, column := range record.Columns() {
		field := record.Schema().Field(i)
		switch {
		case column.NullN() > 0:
			return batch, fmt.Errorf("column %q has nulls; a missing reading is NaN", field.Name)
		case i == 0 && arrow.TypeEqual(field.Type, instants.arrowType):
			batch.Times = instants.decode(column)
			width--
		case field.Type.ID() == arrow.FLOAT64:
			if unit, known := field.Metadata.GetValue(unitKey); known {
				if batch.Units == nil {
					batch.Units = make([]string, width)
				}
				batch.Units[len(batch.Channels)] = unit
			}
			batch.Channels, batch.Columns = append(batch.Channels, field.Name), append(batch.Columns, float64s.decode(column))
		default:
			return batch, fmt.Errorf("column %q is %s, not float64", field.Name, field.Type)
		}
	}
	return batch, nil
}

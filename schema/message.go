// Package schema defines every message on the wire.
//
// A message is one or more Arrow IPC streams, back to back, with one record batch each:
//
//	| table | table | ...
//
// Each schema's metadata gives "buffet.version" and the table's name in "buffet.table". The first
// also holds the message's few scalar fields, as JSON in "buffet.head". A table without rows may be
// left out. An Arrow client reads a message by opening one stream after another on the same buffer.
package schema

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
)

// Version is the version of every schema here. A message of another version is refused.
const Version = "1"

const (
	versionKey = "buffet.version"
	tableKey   = "buffet.table"
	headKey    = "buffet.head"
)

// ErrVersion says that a message was written by another version of Buffet.
var ErrVersion = errors.New("unknown message version; upgrade this process")

// encoder appends tables to a message. Its first error sticks.
type encoder struct {
	out  *bytes.Buffer
	head []byte // goes out with the first table
	err  error
}

func newEncoder[Head any](dst []byte, head Head) *encoder {
	text, err := json.Marshal(head)
	return &encoder{out: bytes.NewBuffer(dst), head: text, err: err}
}

func (e *encoder) table(name string, rows int, fields []arrow.Field, columns []arrow.Array) {
	if e.err != nil {
		return
	}
	keys, values := []string{versionKey, tableKey}, []string{Version, name}
	if e.head != nil {
		keys, values, e.head = append(keys, headKey), append(values, string(e.head)), nil
	}
	metadata := arrow.NewMetadata(keys, values)
	schema := arrow.NewSchema(fields, &metadata)
	writer := ipc.NewWriter(e.out, ipc.WithSchema(schema))
	e.err = errors.Join(writer.Write(array.NewRecord(schema, columns, int64(rows))), writer.Close())
}

// decode fills head, and hands each table to visit in order. The message must have passed a
// checksum, since Arrow's reader trusts the lengths inside it.
func decode[Head any](message []byte, head *Head, visit func(name string, table arrow.Record) error) error {
	source := &messageReader{rest: message}
	for first := true; first || len(source.rest) > 0; first = false {
		reader, err := ipc.NewReaderFromMessageReader(source)
		if err != nil {
			return err
		}
		metadata := reader.Schema().Metadata()
		if version, _ := metadata.GetValue(versionKey); version != Version {
			return fmt.Errorf("version %q: %w", version, ErrVersion)
		}
		if first {
			text, _ := metadata.GetValue(headKey)
			if err := json.Unmarshal([]byte(text), head); err != nil {
				return fmt.Errorf("%s: %w", headKey, err)
			}
		}
		name, _ := metadata.GetValue(tableKey)
		for reader.Next() {
			reader.Record().Retain()
			if err := visit(name, reader.Record()); err != nil {
				return fmt.Errorf("table %q: %w", name, err)
			}
		}
		if reader.Err() != nil {
			return reader.Err()
		}
	}
	return nil
}

// messageReader frames IPC messages in place. Arrow's own would copy each body, and takes a
// truncated stream for a whole one.
type messageReader struct{ rest []byte }

var errTruncated = errors.New("the message is cut short")

func (r *messageReader) take(n int64) ([]byte, error) {
	if n < 0 || n > int64(len(r.rest)) {
		return nil, errTruncated
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken, nil
}

func (r *messageReader) Message() (*ipc.Message, error) {
	prefix, err := r.take(8) // a continuation mark and the metadata's length
	if err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint32(prefix[4:])
	if length == 0 {
		return nil, io.EOF
	}
	metadata, err := r.take(int64(length))
	if err != nil {
		return nil, err
	}
	meta := memory.NewBufferBytes(metadata)
	body, err := r.take(ipc.NewMessage(meta, memory.NewBufferBytes(nil)).BodyLen())
	return ipc.NewMessage(meta, memory.NewBufferBytes(body)), err
}

func (*messageReader) Retain()  {}
func (*messageReader) Release() {}

// layout maps a slice of structs to a table, so that one list of columns serves both directions.
type layout[Row any] struct {
	name    string
	columns []column[Row]
}

type column[Row any] struct {
	field arrow.Field
	write func([]Row) arrow.Array
	read  func(arrow.Array, []Row)
}

func (l layout[Row]) write(e *encoder, rows []Row) {
	if len(rows) == 0 && e.head == nil {
		return
	}
	fields, arrays := make([]arrow.Field, len(l.columns)), make([]arrow.Array, len(l.columns))
	for i, c := range l.columns {
		fields[i], arrays[i] = c.field, c.write(rows)
	}
	e.table(l.name, len(rows), fields, arrays)
}

// read appends the table's rows.
func (l layout[Row]) read(table arrow.Record, rows *[]Row) error {
	if !slices.EqualFunc(l.columns, table.Schema().Fields(), func(c column[Row], f arrow.Field) bool {
		return c.field.Name == f.Name && arrow.TypeEqual(c.field.Type, f.Type)
	}) {
		return errors.New("its columns are not those of this version")
	}
	start := len(*rows)
	*rows = append(*rows, make([]Row, table.NumRows())...)
	for i, c := range l.columns {
		c.read(table.Column(i), (*rows)[start:])
	}
	return nil
}

// readOne reads a table of exactly one row.
func (l layout[Row]) readOne(table arrow.Record) (row Row, err error) {
	var rows []Row
	if err := l.read(table, &rows); err != nil {
		return row, err
	}
	if len(rows) != 1 {
		return row, fmt.Errorf("it has %d rows instead of one", len(rows))
	}
	return rows[0], nil
}

var errUnknownTable = errors.New("this kind of message has no such table")

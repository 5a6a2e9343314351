// Package arrowguard checks Arrow IPC from outside. The Arrow library trusts every length that it
// reads, so a few wrong bytes can make it allocate without bound, which no recover catches.
package arrowguard

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// MaxMetadata bounds the metadata of one message, in bytes.
const MaxMetadata = 64 << 20

// PrefixBytes is the length of the marker and size that start each message.
const PrefixBytes = 8

// Kind is a message's kind, numbered as in Arrow's Message.fbs.
type Kind uint8

// The kinds of message in a stream.
const (
	SchemaMessage Kind = iota + 1
	DictionaryMessage
	BatchMessage
)

// ErrCutShort says that the input ends inside a message.
var ErrCutShort = errors.New("it is cut short")

// Message is the metadata of one message.
type Message struct {
	Kind Kind
	// BodyBytes is the length of the body that follows the metadata. Check it before allocating.
	BodyBytes int64

	meta   metadata
	header object
}

// MetadataBytes returns the length of the metadata after a prefix, which is 0 at the stream's end.
func MetadataBytes(prefix []byte) (int, error) {
	if len(prefix) < PrefixBytes {
		return 0, ErrCutShort
	}
	if binary.LittleEndian.Uint32(prefix) != 0xFFFFFFFF {
		return 0, errors.New("a message does not start with Arrow's marker")
	}
	length := binary.LittleEndian.Uint32(prefix[4:])
	if length > MaxMetadata {
		return 0, errMetadata
	}
	return int(length), nil
}

// Parse reads a message's metadata, which it goes on pointing into.
func (m *Message) Parse(data []byte) error {
	m.meta = metadata{data: data}
	root := m.meta.objectAt(0)
	m.Kind, m.header, m.BodyBytes = Kind(root.integer(1, 1, 0)), root.object(2), root.integer(3, 8, 0)
	root.keyValues(4)
	if m.meta.bad || m.header.m == nil || m.BodyBytes < 0 || m.Kind < SchemaMessage || m.Kind > BatchMessage {
		return errMetadata
	}
	const version4, version5 = 3, 4
	if version := root.integer(0, 2, 0); version < version4 || version > version5 {
		return fmt.Errorf("its metadata has version %d, and only 4 and 5 can be read", version+1)
	}
	return nil
}

// Rows returns the number of rows that a BatchMessage claims.
func (m *Message) Rows() int64 { return m.header.integer(0, 8, 0) }

// Dictionary returns the type of a DictionaryMessage's values, its id, and whether it adds to the last.
func (m *Message) Dictionary(schema *Schema) (values *Field, id int64, delta bool, err error) {
	id = m.header.integer(0, 8, 0)
	if values = schema.Dictionaries[id]; values == nil {
		return nil, 0, false, errors.New("it has a dictionary that no column uses")
	}
	return values, id, m.header.integer(2, 1, 0) != 0, nil
}

// Check reports whether data is one whole IPC stream that the Arrow library can decode in bounded
// memory: its buffers take at most maxBytes in all, once decompressed.
func Check(data []byte, maxBytes int64) error {
	if err := check(data, maxBytes); err != nil {
		return fmt.Errorf("not a sound Arrow stream: %w", err)
	}
	return nil
}

func check(data []byte, maxBytes int64) error {
	var (
		message Message
		schema  *Schema
		batch   Batch
	)
	for len(data) > 0 || schema == nil {
		length, err := MetadataBytes(data)
		if err != nil || length == 0 && schema != nil {
			return err
		}
		if data = data[PrefixBytes:]; length > len(data) {
			return ErrCutShort
		}
		if err := message.Parse(data[:length]); err != nil {
			return err
		}
		if data = data[length:]; message.BodyBytes > int64(len(data)) {
			return ErrCutShort
		}
		body := data[:message.BodyBytes]
		data = data[len(body):]
		switch {
		case schema == nil:
			schema, err = message.Schema()
		case message.Kind == BatchMessage:
			err = batch.Load(&message, schema.Fields, body, maxBytes)
		case message.Kind == DictionaryMessage:
			var values *Field
			if values, _, _, err = message.Dictionary(schema); err == nil {
				err = batch.Load(&message, []Field{*values}, body, maxBytes)
			}
		default:
			err = errors.New("it has a second schema")
		}
		if err != nil {
			return err
		}
		maxBytes -= batch.Bytes
	}
	return nil
}

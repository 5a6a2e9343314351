package schema

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/fxamacker/cbor/v2"
)

// A message of the raw stream holds live readings as they arrived, for any number of feeds, so that
// one synced write serves all that came while the last was under way. Most of its parts are a
// single reading, which an Arrow table would dwarf.
//
//	| "raw1" | xxHash64 of the rest | part | part | ...
//	part: | varint length | feed | varint length | Readings in CBOR |
const (
	rawMagic = "raw" + Version
	// RawHeadBytes is what a raw message takes besides its parts.
	RawHeadBytes = len(rawMagic) + 8
)

// Readings is what one live message, or a piece of a large one, held for one feed.
type Readings struct {
	_        struct{} `cbor:",toarray"`
	Channels []Channel
	Records  []Record
	// Channel and Values hold the records' readings one after another. Channel indexes Channels.
	Channel []int32
	Values  []float64
}

// Channel says what a live channel is called, and how its readings become rows.
type Channel struct {
	_          struct{} `cbor:",toarray"`
	Name, Unit string
	Hold       time.Duration
	Counter    bool
}

// Record is some readings with one time.
type Record struct {
	_    struct{} `cbor:",toarray"`
	Time int64
	// Stamped says that the record had no time, and Time is when it was received.
	Stamped bool
	Count   int
}

// AppendPart encodes a part of a raw message after dst.
func (r *Readings) AppendPart(dst []byte, feed string) ([]byte, error) {
	body, err := cbor.Marshal(r)
	dst = append(binary.AppendUvarint(dst, uint64(len(feed))), feed...)
	return append(binary.AppendUvarint(dst, uint64(len(body))), body...), err
}

// SealRaw makes a raw message of parts.
func SealRaw(parts []byte) []byte {
	message := append(make([]byte, 0, RawHeadBytes+len(parts)), rawMagic...)
	return append(binary.LittleEndian.AppendUint64(message, xxhash.Sum64(parts)), parts...)
}

var errDamagedRaw = errors.New("the raw message is damaged")

// EachPart hands each part of a raw message to visit, still encoded.
func EachPart(message []byte, visit func(feed, readings []byte)) error {
	if len(message) < RawHeadBytes || !bytes.HasPrefix(message, []byte(rawMagic)) {
		return fmt.Errorf("a raw message starts with %q: %w", message[:min(len(message), len(rawMagic))], ErrVersion)
	}
	rest := message[RawHeadBytes:]
	if xxhash.Sum64(rest) != binary.LittleEndian.Uint64(message[len(rawMagic):]) {
		return errDamagedRaw
	}
	for len(rest) > 0 {
		var fields [2][]byte
		for i := range fields {
			length, n := binary.Uvarint(rest)
			if n <= 0 || length > uint64(len(rest)-n) {
				return errDamagedRaw
			}
			fields[i], rest = rest[n:n+int(length)], rest[n+int(length):]
		}
		visit(fields[0], fields[1])
	}
	return nil
}

// DecodeReadings reads what [EachPart] gave. The result's lengths and indices agree with one another.
func DecodeReadings(data []byte) (*Readings, error) {
	var r Readings
	if err := cbor.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamagedRaw, err)
	}
	left := len(r.Values)
	sound := len(r.Channel) == left
	for _, record := range r.Records {
		sound = sound && record.Count > 0 && record.Count <= left
		left -= record.Count
	}
	for _, channel := range r.Channel {
		sound = sound && channel >= 0 && int(channel) < len(r.Channels)
	}
	if !sound || left != 0 {
		return nil, errDamagedRaw
	}
	return &r, nil
}

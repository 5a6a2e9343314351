package online

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/fxamacker/cbor/v2"
)

// A saved stream is
//
//	"BUFS" | version, uint32 | CRC-32C of the rest, uint32 | the state as CBOR
//
// with little-endian numbers.
const (
	savedMagic   = "BUFS"
	savedVersion = 1
	savedHeader  = len(savedMagic) + 8
)

// ErrSaved is wrapped by every error about a saved stream.
var ErrSaved = errors.New("cannot restore the stream")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// MarshalBinary saves the whole state in a versioned form. Equal states give equal bytes.
func (s *Stream) MarshalBinary() ([]byte, error) {
	s.state.Chain.Settle()
	encoder, err := cbor.EncOptions{Sort: cbor.SortCoreDeterministic, NilContainers: cbor.NilContainerAsEmpty}.UserBufferEncMode()
	if err != nil {
		return nil, err
	}
	buffer := bytes.NewBuffer(make([]byte, savedHeader))
	if err := encoder.MarshalToBuffer(&s.state, buffer); err != nil {
		return nil, err
	}
	data := buffer.Bytes()
	binary.LittleEndian.PutUint32(data[copy(data, savedMagic):], savedVersion)
	binary.LittleEndian.PutUint32(data[savedHeader-4:], crc32.Checksum(data[savedHeader:], castagnoli))
	return data, nil
}

// UnmarshalBinary restores a saved state, also into a zero Stream. After an error the stream is as it was.
func (s *Stream) UnmarshalBinary(data []byte) error {
	if len(data) < savedHeader || !bytes.HasPrefix(data, []byte(savedMagic)) {
		return fmt.Errorf("%w: this is not a saved stream", ErrSaved)
	}
	if version := binary.LittleEndian.Uint32(data[len(savedMagic):]); version != savedVersion {
		return fmt.Errorf("%w: it has format %d, and this release reads format %d; upgrade Buffet", ErrSaved, version, savedVersion)
	}
	if binary.LittleEndian.Uint32(data[savedHeader-4:]) != crc32.Checksum(data[savedHeader:], castagnoli) {
		return fmt.Errorf("%w: it is damaged or cut short", ErrSaved)
	}
	decoder, err := cbor.DecOptions{MaxArrayElements: 1 << 24, UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	if err != nil {
		return err
	}
	var restored state
	if err := decoder.Unmarshal(data[savedHeader:], &restored); err != nil {
		return fmt.Errorf("%w: %w", ErrSaved, err)
	}
	*s = Stream{state: restored}
	return nil
}

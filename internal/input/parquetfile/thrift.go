package parquetfile

import (
	"encoding/binary"
	"errors"

	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/buffet-io/buffet/internal/input/frame"
)

var errDamaged = errors.New("its lengths do not agree")

// input is bytes read from the front. After a read past the end, all reads give zeros.
type input struct {
	data []byte
	bad  bool
}

func (in *input) take(n uint64) []byte {
	if n > uint64(len(in.data)) {
		in.data, in.bad = nil, true
		return nil
	}
	taken := in.data[:n]
	in.data = in.data[n:]
	return taken
}

// fixed reads a little-endian integer of up to eight bytes.
func (in *input) fixed(size uint64) uint64 {
	var word [8]byte
	copy(word[:], in.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

func (in *input) varint() uint64 {
	value, n := binary.Uvarint(in.data)
	if n <= 0 {
		in.data, in.bad = nil, true
		return 0
	}
	in.data = in.data[n:]
	return value
}

func (in *input) zigzag() uint64 {
	value := in.varint()
	return value>>1 ^ -(value & 1)
}

// The types of Thrift's compact protocol.
const (
	thriftTrue = iota + 1
	thriftFalse
	thriftByte
	thriftI16
	thriftI32
	thriftI64
	thriftDouble
	thriftBinary
	thriftList
	thriftSet
	_ // map
	thriftStruct
)

// skipThrift walks a value, so that every length in it is known to be backed by bytes.
func (in *input) skipThrift(kind uint64, depth int) {
	switch in.bad = in.bad || depth > frame.MaxNesting; kind {
	case thriftTrue, thriftFalse, thriftByte:
		in.take(1)
	case thriftI16, thriftI32, thriftI64:
		in.varint()
	case thriftDouble:
		in.take(8)
	case thriftBinary:
		in.take(in.varint())
	case thriftList, thriftSet:
		header := in.fixed(1)
		count := header >> 4
		if count == 15 {
			count = in.varint()
		}
		// Each struct costs the library hundreds of bytes, so empty ones cannot be free.
		before := len(in.data)
		for i := uint64(0); i < count && !in.bad; i++ {
			in.skipThrift(header&15, depth+1)
		}
		in.bad = in.bad || header&15 == thriftStruct && count > 64 && uint64(before-len(in.data)) < 3*count
	case thriftStruct:
		for header := in.fixed(1); header != 0 && !in.bad; header = in.fixed(1) {
			if header>>4 == 0 {
				in.varint()
			}
			if field := header & 15; field != thriftTrue && field != thriftFalse {
				in.skipThrift(field, depth+1)
			}
		}
	default: // Parquet uses no maps
		in.bad = true
	}
}

// unmarshal decodes the struct that data starts with, and returns its length.
func unmarshal[T any](data []byte, into *T) (int, error) {
	in := input{data: data}
	if in.skipThrift(thriftStruct, 0); in.bad {
		return 0, errDamaged
	}
	length := len(data) - len(in.data)
	if err := thrift.Unmarshal(new(thrift.CompactProtocol), data[:length], into); err != nil {
		return 0, errors.New(err.Error()) // not wrapped: an EOF here is no end of input
	}
	return length, nil
}

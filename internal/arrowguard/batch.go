package arrowguard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const (
	maxRows       = 1 << 31
	maxZstdWindow = 128 << 20
)

// Array is a checked array: its buffers are long enough, and its offsets lie within its data.
type Array struct {
	Len int
	// Validity is nil if no value is null.
	Validity []byte
	// Values holds the values, offsets or views, and Data what the last two point into.
	Values []byte
	Data   [][]byte
}

// Batch is a checked record batch or dictionary. It points into the message's body, and can be
// loaded again and again without allocating.
type Batch struct {
	Rows int
	// Arrays holds one array for each field, each followed by those of its children.
	Arrays []Array
	// Bytes is the size of the buffers, decompressed.
	Bytes int64

	nodes, buffers, variadic, body []byte
	codec                          int64 // -1 for none
	maxBytes                       int64
	inflated                       []bytes.Buffer
	used                           int
	lz4                            *lz4.Reader
	zstd                           *zstd.Decoder
}

var errLengths = errors.New("its lengths do not agree")

// Load checks a message that holds the given fields, and whose buffers may take up to maxBytes.
func (b *Batch) Load(m *Message, fields []Field, body []byte, maxBytes int64) error {
	header := m.header
	if m.Kind == DictionaryMessage {
		header = header.object(1)
	}
	rows := header.integer(0, 8, 0)
	b.nodes, _ = header.vector(1, 16)
	b.buffers, _ = header.vector(2, 16)
	b.variadic, _ = header.vector(4, 8)
	b.codec = -1
	if compression := header.object(3); compression.m != nil {
		b.codec = compression.integer(0, 1, 0)
	}
	if header.m == nil || m.meta.bad || rows < 0 || rows >= maxRows || b.codec > 1 {
		return errMetadata
	}
	b.Rows, b.Arrays, b.Bytes, b.body, b.maxBytes, b.used = int(rows), b.Arrays[:0], 0, body, maxBytes, 0
	for i := range fields {
		if err := b.load(&fields[i], rows); err != nil {
			return fmt.Errorf("column %q: %w", fields[i].Name, err)
		}
	}
	// A decoder that counts a type's buffers differently could reach one that has not been checked.
	if len(b.buffers) > 0 {
		return errors.New("it has more buffers than its columns use")
	}
	// Rows of null or empty columns take no room here, but will once decoded.
	if rows > max(8*b.Bytes, 1<<20) {
		return errLengths
	}
	return nil
}

func pair(data []byte) (first, second int64, rest []byte) {
	return int64(binary.LittleEndian.Uint64(data)), int64(binary.LittleEndian.Uint64(data[8:])), data[16:]
}

// load checks the next array, which must have at least atLeast values.
func (b *Batch) load(f *Field, atLeast int64) error {
	count := f.buffers
	if f.Type == BinaryView || f.Type == Utf8View {
		if len(b.variadic) == 0 {
			return errMetadata
		}
		count, b.variadic = count+int(min(binary.LittleEndian.Uint64(b.variadic), maxRows-3)), b.variadic[8:]
	}
	if len(b.nodes) == 0 || len(b.buffers)/16 < count {
		return errMetadata
	}
	var length, nulls int64
	if length, nulls, b.nodes = pair(b.nodes); length < atLeast || length >= maxRows || nulls < 0 || nulls > length {
		return errLengths
	}
	b.Arrays = slices.Grow(b.Arrays, 1)[:len(b.Arrays)+1]
	a := &b.Arrays[len(b.Arrays)-1]
	a.Len, a.Validity, a.Values, a.Data = int(length), nil, nil, a.Data[:0]
	for i := range count {
		buffer, err := b.buffer()
		switch {
		case err != nil:
			return err
		case i == 0 && nulls > 0 && f.Type != Union:
			if a.Validity = buffer; int64(len(buffer))*8 < length {
				return errLengths
			}
		case i == 1:
			if a.Values = buffer; length > 0 && int64(len(buffer))*8/length < int64(f.Bits) {
				return errLengths
			}
		case i > 1:
			a.Data = append(a.Data, buffer)
		}
	}
	return b.loadNested(f, a)
}

func (b *Batch) loadNested(f *Field, a *Array) error {
	var childLength int64
	switch f.Type {
	case Binary, Utf8, LargeBinary, LargeUtf8:
		if end, ok := a.lastOffset(f.Bits); !ok || end > int64(len(a.Data[0])) {
			return errLengths
		}
	case BinaryView, Utf8View:
		for i := range a.Len {
			if _, ok := a.View(i); !ok && a.Valid(i) {
				return errLengths
			}
		}
	case List, Map, LargeList:
		var ok bool
		if childLength, ok = a.lastOffset(f.Bits); !ok {
			return errLengths
		}
	case FixedSizeList:
		childLength = int64(a.Len) * f.listSize
	case Struct:
		childLength = int64(a.Len)
	}
	for i := range f.Children {
		if err := b.load(&f.Children[i], childLength); err != nil {
			return err
		}
	}
	return nil
}

func (b *Batch) buffer() ([]byte, error) {
	var offset, length int64
	if offset, length, b.buffers = pair(b.buffers); offset < 0 || length < 0 || length > int64(len(b.body))-offset {
		return nil, errors.New("a buffer lies outside its message")
	}
	buffer := b.body[offset : offset+length]
	packed := b.codec >= 0 && length > 0
	if packed {
		if length < 8 {
			return nil, errLengths
		}
		if length, buffer = int64(binary.LittleEndian.Uint64(buffer)), buffer[8:]; length == -1 {
			length, packed = int64(len(buffer)), false
		}
	}
	if length < 0 || length > b.maxBytes-b.Bytes {
		return nil, fmt.Errorf("the batch takes more than the limit of %d MiB", b.maxBytes>>20)
	}
	if b.Bytes += length; packed {
		return b.inflate(buffer, length)
	}
	return buffer, nil
}

// inflate takes memory only as the bytes come, as the stated length may be false.
func (b *Batch) inflate(packed []byte, length int64) ([]byte, error) {
	var reader io.Reader
	var err error
	if b.codec == 0 {
		if b.lz4 == nil {
			b.lz4 = lz4.NewReader(nil)
		}
		b.lz4.Reset(bytes.NewReader(packed))
		reader = b.lz4
	} else {
		if b.zstd == nil {
			if b.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow)); err != nil {
				return nil, err
			}
		}
		reader, err = b.zstd, b.zstd.Reset(bytes.NewReader(packed))
	}
	if b.used++; b.used > len(b.inflated) {
		b.inflated = append(b.inflated, bytes.Buffer{})
	}
	out := &b.inflated[b.used-1]
	out.Reset()
	out.Grow(int(min(length, 16*int64(len(packed)))) + bytes.MinRead)
	if err == nil {
		_, err = io.CopyN(out, reader, length)
	}
	if err != nil {
		return nil, fmt.Errorf("a compressed buffer is damaged: %s", err.Error()) // not wrapped: an EOF here is no end of input
	}
	return out.Bytes(), nil
}

// Valid reports whether a value is not null.
func (a *Array) Valid(i int) bool { return a.Validity == nil || a.Validity[i/8]>>(i%8)&1 != 0 }

// Integer returns the i-th value or offset, given its width.
func (a *Array) Integer(i, bits int, signed bool) int64 {
	var value uint64
	switch bits {
	case 8:
		value = uint64(a.Values[i])
	case 16:
		value = uint64(binary.LittleEndian.Uint16(a.Values[2*i:]))
	case 32:
		value = uint64(binary.LittleEndian.Uint32(a.Values[4*i:]))
	default:
		value = binary.LittleEndian.Uint64(a.Values[8*i:])
	}
	if signed {
		return int64(value<<(64-bits)) >> (64 - bits)
	}
	return int64(value)
}

// lastOffset reports whether the offsets are all there and never fall.
func (a *Array) lastOffset(bits int) (last int64, ok bool) {
	if len(a.Values)/(bits/8) <= a.Len {
		return 0, a.Len == 0
	}
	for i := range a.Len + 1 {
		offset := a.Integer(i, bits, true)
		if offset < last {
			return 0, false
		}
		last = offset
	}
	return last, true
}

// View returns the i-th value of an array of views.
func (a *Array) View(i int) ([]byte, bool) {
	length, buffer, offset := a.Integer(4*i, 32, false), a.Integer(4*i+2, 32, false), a.Integer(4*i+3, 32, false)
	if length <= 12 {
		return a.Values[16*i+4:][:length], true
	}
	if buffer >= int64(len(a.Data)) || offset+length > int64(len(a.Data[buffer])) {
		return nil, false
	}
	return a.Data[buffer][offset : offset+length], true
}

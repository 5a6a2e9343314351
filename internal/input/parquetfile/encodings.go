package parquetfile

import (
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/buffet-io/buffet/internal/input/frame"
)

// value is a number's bits, or the bytes of any type that is not one.
type value struct {
	bits  uint64
	bytes []byte
}

// unpack returns the i-th integer of a given width, with zeros past the end of the data.
func unpack(data []byte, i, width uint64) uint64 {
	at, shift := i*width/8, i*width%8
	var word [9]byte
	copy(word[:], data[min(at, uint64(len(data))):])
	return (binary.LittleEndian.Uint64(word[:])>>shift | uint64(word[8])<<(64-shift)) & (1<<width - 1)
}

// runs decodes the hybrid of run lengths and bit packing.
type runs struct {
	in                 *input
	width              uint64
	count, used, value uint64
	packed             []byte
	isPacked           bool
}

func (r *runs) next() uint64 {
	for r.used == r.count && !r.in.bad {
		header := r.in.varint()
		r.used, r.count, r.isPacked = 0, min(header>>1, 1<<32), header&1 == 1
		if r.isPacked { // some writers leave out the last group's padding
			r.count, r.packed = 8*r.count, r.in.take(min(r.count*r.width, uint64(len(r.in.data))))
		} else {
			r.value = r.in.fixed((r.width + 7) / 8)
		}
	}
	if r.used++; !r.isPacked {
		return r.value
	}
	r.in.bad = r.in.bad || r.used*r.width > 8*uint64(len(r.packed))
	return unpack(r.packed, r.used-1, r.width)
}

// deltas decodes DELTA_BINARY_PACKED.
type deltas struct {
	in                        *input
	perBlock, blocks, left    uint64
	value, least, width, used uint64
	widths, packed            []byte
	started                   bool
}

func newDeltas(in *input) *deltas {
	size, blocks := in.varint(), in.varint()
	d := &deltas{in: in, blocks: blocks, perBlock: size / max(1, blocks), left: in.varint(), value: in.zigzag()}
	in.bad = in.bad || blocks == 0 || d.perBlock == 0 || d.perBlock%8 != 0 || size > 1<<20
	d.used = d.perBlock
	return d
}

func (d *deltas) nextBlock() {
	if len(d.widths) == 0 {
		d.least = d.in.zigzag()
		d.widths = d.in.take(d.blocks)
	}
	if d.in.bad = d.in.bad || d.widths[0] > 64; !d.in.bad {
		d.width, d.widths, d.used = uint64(d.widths[0]), d.widths[1:], 0
		d.packed = d.in.take(min(d.perBlock*d.width/8, uint64(len(d.in.data))))
	}
}

func (d *deltas) next() uint64 {
	if d.in.bad = d.in.bad || d.left == 0; d.started && !d.in.bad {
		if d.used == d.perBlock {
			d.nextBlock()
		}
		d.value += d.least + unpack(d.packed, d.used, d.width)
		d.used++
	}
	d.left, d.started = d.left-1, true
	return d.value
}

// splitDeltas returns a decoder of the deltas that the input starts with, and moves it past them.
func splitDeltas(in *input) *deltas {
	own := *in
	passed := newDeltas(in)
	for left := max(passed.left, 1) - 1; left > 0 && !in.bad; left -= min(left, passed.perBlock) {
		passed.nextBlock()
	}
	return newDeltas(&own)
}

// sizes holds the bytes of each physical type of fixed size.
var sizes = map[format.Type]uint64{format.Int32: 4, format.Int64: 8, format.Int96: 12, format.Float: 4, format.Double: 8}

// values returns a function that decodes the next value. Damage shows in in.bad.
func (c *column) values(encoding format.Encoding, in *input) (func() value, error) {
	fixed := func(data []byte) value {
		if c.size == 8 && len(data) == 8 && c.physical != format.FixedLenByteArray {
			return value{bits: binary.LittleEndian.Uint64(data)}
		} else if c.size == 4 && len(data) == 4 && c.physical != format.FixedLenByteArray {
			return value{bits: uint64(binary.LittleEndian.Uint32(data))}
		}
		return value{bytes: data}
	}
	var i uint64
	switch {
	case encoding == format.Plain && c.physical == format.Boolean:
		return func() value {
			i++
			in.bad = in.bad || i > 8*uint64(len(in.data))
			return value{bits: unpack(in.data, i-1, 1)}
		}, nil
	case encoding == format.Plain && c.physical == format.ByteArray:
		return func() value { return value{bytes: in.take(in.fixed(4))} }, nil
	case encoding == format.Plain:
		return func() value { return fixed(in.take(c.size)) }, nil
	case encoding == format.RLE && c.physical == format.Boolean:
		in.take(4)
		bits := runs{in: in, width: 1}
		return func() value { return value{bits: bits.next() & 1} }, nil
	case encoding == format.PlainDictionary || encoding == format.RLEDictionary: //nolint:staticcheck // older writers use the first
		indices := runs{in: in}
		if len(in.data) > 0 { // a page of nulls may have none
			indices.width = min(in.fixed(1), 32)
		}
		return func() value { return c.dictionary.at(indices.next(), in, fixed) }, nil
	case encoding == format.ByteStreamSplit && c.size > 0:
		count := uint64(len(in.data)) / c.size
		var word [8]byte
		return func() value {
			if in.bad = in.bad || i == count; in.bad {
				return value{}
			}
			joined := word[:min(c.size, 8)]
			if c.physical == format.FixedLenByteArray || c.size > 8 {
				joined = make([]byte, c.size)
			}
			for b := range joined {
				joined[b] = in.data[uint64(b)*count+i]
			}
			i++
			return fixed(joined)
		}, nil
	case len(in.data) == 0:
		return func() value { in.bad = true; return value{} }, nil
	case encoding == format.DeltaBinaryPacked && (c.physical == format.Int32 || c.physical == format.Int64):
		numbers := newDeltas(in)
		return func() value { return value{bits: numbers.next() & (1<<(8*c.size) - 1)} }, nil
	case encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray:
		return deltaTexts(in, encoding == format.DeltaByteArray), nil
	}
	return nil, fmt.Errorf("the encoding %s of %s cannot be read", encoding, c.physical)
}

func deltaTexts(in *input, prefixed bool) func() value {
	var prefixes *deltas
	if prefixed {
		prefixes = splitDeltas(in)
	}
	lengths := splitDeltas(in)
	var last []byte
	return func() value {
		text := in.take(uint64(uint32(lengths.next())))
		if prefixed {
			// Only a name's worth is kept, or each value could repeat a huge prefix.
			shared := min(uint64(uint32(prefixes.next())), uint64(len(last)))
			text = append(last[:shared:shared], text[:min(uint64(len(text)), frame.MaxNameBytes-shared)]...)
			last, in.bad = text, in.bad || prefixes.in.bad
		}
		in.bad = in.bad || lengths.in.bad
		return value{bytes: text}
	}
}

// dictionary is a page of plain values.
type dictionary struct {
	data   []byte
	size   uint64
	starts []uint32 // of each text, if size is 0
}

func newDictionary(data []byte, size uint64) dictionary {
	d := dictionary{data: data, size: size}
	for in := (input{data: data}); size == 0 && len(in.data) > 0; in.take(in.fixed(4)) {
		d.starts = append(d.starts, uint32(len(data)-len(in.data)))
	}
	return d
}

func (d *dictionary) at(index uint64, of *input, fixed func([]byte) value) value {
	switch {
	case d.size > 0 && (index+1)*d.size <= uint64(len(d.data)):
		return fixed(d.data[index*d.size:][:d.size])
	case index < uint64(len(d.starts)):
		in := input{data: d.data[d.starts[index]:]}
		return value{bytes: in.take(in.fixed(4))}
	}
	of.bad = true
	return value{}
}

package arrowfile

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/x448/float16"
	"golang.org/x/sys/cpu"

	"github.com/buffet-io/buffet/internal/arrowguard"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/table"
)

// fill gives a column the rows of the current Read.
func (d *decoder) fill(column *frame.Column, l *leaf) {
	f, a, n := l.field, &d.batch.Arrays[l.array], d.frame.Len
	if f.Type == arrowguard.Float && f.Bits == 64 && column.Want == frame.Numbers && a.Validity == nil && l.parents == nil {
		if first := unsafe.Pointer(&a.Values[8*d.first]); uintptr(first)%8 == 0 && !cpu.IsBigEndian {
			column.Numbers = unsafe.Slice((*float64)(first), n)
			return
		}
	}
	column.Numbers = l.numbers
	column.Size(n)
	l.numbers, l.texts = column.Numbers, l.texts[:0]
	for record := range n {
		i := d.first + record
		valid := a.Valid(i) && f.Type != arrowguard.Null
		for _, parent := range l.parents {
			valid = valid && d.batch.Arrays[parent].Valid(i)
		}
		switch wantsNumbers := column.Want == frame.Numbers; {
		case wantsNumbers && column.Stamped:
			if column.Times[record] = table.NoTime; valid {
				column.Times[record] = timeOf(f, a, i)
			}
		case !valid:
			column.Blank(record)
		case f.Encoded:
			if values, index := d.dictionaries[f.Dictionary], a.Integer(i, f.Bits, f.Signed); uint64(index) < uint64(len(values)) {
				column.Set(record, values[index], d.frame.Mark)
			} else {
				column.Set(record, []byte("(not in its dictionary)"), d.frame.Mark)
			}
		case wantsNumbers && isNumber(f):
			column.Numbers[record] = numberOf(f, a, i)
		default:
			var text []byte
			text, l.texts = textOf(l.texts, f, a, i)
			column.Set(record, text, d.frame.Mark)
		}
	}
}

func isNumber(f *arrowguard.Field) bool {
	return f.Type == arrowguard.Float || f.Type == arrowguard.Int || f.Type == arrowguard.Bool || f.Type == arrowguard.Decimal || f.Type == arrowguard.Duration
}

func timeOf(f *arrowguard.Field, a *arrowguard.Array, i int) int64 {
	return frame.Nanoseconds(a.Integer(i, f.Bits, true), f.Nanoseconds)
}

func numberOf(f *arrowguard.Field, a *arrowguard.Array, i int) float64 {
	switch {
	case f.Type == arrowguard.Float && f.Bits == 64:
		return math.Float64frombits(binary.LittleEndian.Uint64(a.Values[8*i:]))
	case f.Type == arrowguard.Float && f.Bits == 32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(a.Values[4*i:])))
	case f.Type == arrowguard.Float:
		return float64(float16.Frombits(binary.LittleEndian.Uint16(a.Values[2*i:])).Float32())
	case f.Type == arrowguard.Bool:
		return float64(a.Values[i/8] >> (i % 8) & 1)
	case f.Type == arrowguard.Decimal:
		return frame.Decimal(a.Values[i*f.Bits/8:][:f.Bits/8], false, f.Scale)
	case f.Type == arrowguard.Duration:
		return float64(a.Integer(i, 64, true)) * float64(f.Nanoseconds) / 1e9
	case f.Signed:
		return float64(a.Integer(i, f.Bits, true))
	}
	return float64(uint64(a.Integer(i, f.Bits, false)))
}

// textOf spells a value, in place or at the end of room.
func textOf(room []byte, f *arrowguard.Field, a *arrowguard.Array, i int) (text, grown []byte) {
	switch f.Type {
	case arrowguard.Utf8, arrowguard.LargeUtf8, arrowguard.Binary, arrowguard.LargeBinary:
		return a.Data[0][a.Integer(i, f.Bits, true):a.Integer(i+1, f.Bits, true)], room
	case arrowguard.Utf8View, arrowguard.BinaryView:
		text, _ = a.View(i)
		return text, room
	case arrowguard.Timestamp, arrowguard.Date:
		grown = frame.AppendTime(room, timeOf(f, a, i), f.Zoned)
	case arrowguard.Time:
		grown = frame.AppendTimeOfDay(room, timeOf(f, a, i))
	case arrowguard.Int:
		grown = frame.AppendInteger(room, a.Integer(i, f.Bits, f.Signed), f.Signed)
	default:
		if !isNumber(f) {
			return []byte(frame.Nested), room
		}
		grown = frame.AppendNumber(room, numberOf(f, a, i))
	}
	return grown[len(room):], grown
}

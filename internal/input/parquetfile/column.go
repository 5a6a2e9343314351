package parquetfile

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"

	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/table"
)

// meaning is what a column's values stand for.
type meaning uint8

const (
	plain meaning = iota
	unsigned
	decimal
	half
	moment
	timeOfDay
	repeated // a list's or a map's, which are not read
)

// column is a leaf of the schema.
type column struct {
	pages
	physical format.Type
	size     uint64 // of a value, or 0 if it varies
	depth    uint64 // the definition level of a value that is not null
	meaning  meaning
	unit     int64 // nanoseconds
	scale    int
	zoned    bool

	// decoded and present hold the rows from the decoder's place on.
	decoded []value
	present []bool
	texts   []byte
}

func newColumn(e *format.SchemaElement, depth uint64) *column {
	c := &column{physical: e.Type.V, size: sizes[e.Type.V], depth: depth, scale: int(e.Scale.V)}
	if c.physical == format.FixedLenByteArray {
		c.size = uint64(max(1, e.TypeLength.V))
	}
	if e.ConvertedType.Valid {
		c.adoptConverted(e.ConvertedType.V)
	}
	switch logical := e.LogicalType.Value.(type) {
	case *format.TimestampType:
		c.meaning, c.unit, c.zoned = moment, unitOf(logical.Unit), logical.IsAdjustedToUTC
	case *format.TimeType:
		c.meaning, c.unit = timeOfDay, unitOf(logical.Unit)
	case *format.DateType:
		c.meaning, c.unit = moment, int64(24*time.Hour)
	case *format.DecimalType:
		c.meaning, c.scale = decimal, int(logical.Scale)
	case *format.Float16Type:
		c.meaning = half
	case *format.IntType:
		if !logical.IsSigned {
			c.meaning = unsigned
		}
	}
	if c.physical == format.Int96 {
		c.meaning = moment
	}
	return c
}

func (c *column) adoptConverted(converted deprecated.ConvertedType) {
	switch converted {
	case deprecated.TimestampMillis:
		c.meaning, c.unit, c.zoned = moment, 1e6, true
	case deprecated.TimestampMicros:
		c.meaning, c.unit, c.zoned = moment, 1e3, true
	case deprecated.TimeMillis:
		c.meaning, c.unit = timeOfDay, 1e6
	case deprecated.TimeMicros:
		c.meaning, c.unit = timeOfDay, 1e3
	case deprecated.Date:
		c.meaning, c.unit = moment, int64(24*time.Hour)
	case deprecated.Decimal:
		c.meaning = decimal
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		c.meaning = unsigned
	}
}

func unitOf(unit format.TimeUnit) int64 {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return 1e6
	case *format.MicroSeconds:
		return 1e3
	}
	return 1
}

// fill gives a frame's column the first n decoded rows.
func (c *column) fill(into *frame.Column, n int, mark byte) {
	into.Size(n)
	c.texts = c.texts[:0]
	isText := c.physical >= format.ByteArray && c.meaning != decimal && c.meaning != half
	for record := range n {
		switch wantsNumbers := into.Want == frame.Numbers; {
		case c.meaning == repeated:
			into.Set(record, []byte(frame.Nested), mark)
		case wantsNumbers && into.Stamped:
			if into.Times[record] = table.NoTime; c.present[record] {
				into.Times[record] = c.time(c.decoded[record])
			}
		case !c.present[record]:
			into.Blank(record)
		case isText:
			into.Set(record, c.decoded[record].bytes, mark)
		case wantsNumbers:
			into.Numbers[record] = c.number(c.decoded[record])
		default:
			start := len(c.texts)
			c.texts = c.spell(c.texts, c.decoded[record])
			into.Set(record, c.texts[start:], mark)
		}
	}
}

func (c *column) integer(v value) int64 {
	if c.physical == format.Int32 && c.meaning != unsigned {
		return int64(int32(v.bits))
	}
	return int64(v.bits)
}

func (c *column) time(v value) int64 {
	const julianDayOf1970 = 2440588
	if len(v.bytes) != 12 {
		return frame.Nanoseconds(c.integer(v), c.unit)
	}
	day := frame.Nanoseconds(int64(binary.LittleEndian.Uint32(v.bytes[8:]))-julianDayOf1970, int64(24*time.Hour))
	if day == table.NoTime {
		return day
	}
	return day + int64(binary.LittleEndian.Uint64(v.bytes))
}

func (c *column) number(v value) float64 {
	switch {
	case c.physical == format.Double:
		return math.Float64frombits(v.bits)
	case c.physical == format.Float:
		return float64(math.Float32frombits(uint32(v.bits)))
	case c.meaning == half && len(v.bytes) == 2:
		return float64(float16.Frombits(binary.LittleEndian.Uint16(v.bytes)).Float32())
	case c.meaning == decimal && v.bytes != nil:
		return frame.Decimal(v.bytes[:min(len(v.bytes), 64)], true, c.scale)
	case c.meaning == decimal:
		return float64(c.integer(v)) / math.Pow10(c.scale)
	case c.meaning == unsigned:
		return float64(v.bits)
	}
	return float64(c.integer(v))
}

func (c *column) spell(text []byte, v value) []byte {
	switch {
	case c.meaning == moment:
		return frame.AppendTime(text, c.time(v), c.zoned)
	case c.meaning == timeOfDay:
		return frame.AppendTimeOfDay(text, c.time(v))
	case c.meaning != decimal && (c.physical == format.Int32 || c.physical == format.Int64):
		return frame.AppendInteger(text, c.integer(v), c.meaning != unsigned)
	}
	return frame.AppendNumber(text, c.number(v))
}

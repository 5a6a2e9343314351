package frame

import (
	"math"
	"strconv"
	"time"

	"github.com/buffet-io/buffet/internal/table"
)

// Formats with types spell their values when texts are wanted, so that one set of rules finds the
// layout of every format.

// Nested is the text of a value that is neither a number, a time nor text, such as a list.
const Nested = "(nested)"

// AppendNumber spells a number exactly.
func AppendNumber(text []byte, number float64) []byte {
	if size := math.Abs(number); size >= 1 && size < 1e21 {
		return strconv.AppendFloat(text, number, 'f', -1, 64)
	}
	return strconv.AppendFloat(text, number, 'g', -1, 64)
}

// AppendInteger spells the bits of an integer.
func AppendInteger(text []byte, bits int64, signed bool) []byte {
	if signed {
		return strconv.AppendInt(text, bits, 10)
	}
	return strconv.AppendUint(text, uint64(bits), 10)
}

// AppendTime spells an instant, or what a local clock showed.
func AppendTime(text []byte, nanoseconds int64, zoned bool) []byte {
	if nanoseconds == table.NoTime {
		return text
	}
	if text = time.Unix(0, nanoseconds).UTC().AppendFormat(text, time.RFC3339Nano); !zoned {
		return text[:len(text)-1]
	}
	return text
}

// AppendTimeOfDay spells the time since midnight.
func AppendTimeOfDay(text []byte, nanoseconds int64) []byte {
	return time.Unix(0, nanoseconds).UTC().AppendFormat(text, "15:04:05.999999999")
}

// Nanoseconds returns a count of some unit as a time, or table.NoTime if it is out of range.
func Nanoseconds(count, unit int64) int64 {
	if unit > 1 && (count > math.MaxInt64/unit || count < math.MinInt64/unit) {
		return table.NoTime
	}
	return count * unit
}

// Decimal returns a two's-complement integer divided by ten to the power of scale.
func Decimal(integer []byte, bigEndian bool, scale int) float64 {
	var value float64
	for i := range integer {
		digit := integer[len(integer)-1-i]
		if bigEndian {
			digit = integer[i]
		}
		if value = 256*value + float64(digit); i == 0 {
			value = float64(int8(digit))
		}
	}
	return value / math.Pow10(scale)
}

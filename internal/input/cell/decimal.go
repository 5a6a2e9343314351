package cell

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"unsafe"
)

// Eight bytes are worked on at once, with the first in the low bits of a word.
const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
	zeros    = '0' * lowBits
)

// exactPowers holds the powers of ten that a float64 holds exactly. One multiplication or division
// of such a power and an integer below 2^53 rounds correctly.
var exactPowers = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// divisors is indexed by the sign times 8 plus the number of decimals.
var divisors = [16]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, -1, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7}

// firstZero has its lowest set bit in the word's first zero byte, and is 0 if there is none.
func firstZero(word uint64) uint64 { return (word - lowBits) &^ word & highBits }

// Run parses the cells of data[at:end] into columns[0][row], columns[1][row] and so on, while they
// are plain decimals or empty. It returns how many it parsed and where the next cell starts, which
// is end+1 after the line's last. Bytes of data past end are looked at but have no effect.
func Run(data []byte, at, end int, delimiter, mark byte, columns [][]float64, row int) (count, next int) {
	for count < len(columns) && at <= end {
		var n int
		n, at = shortRun(data, at, end, uint64(delimiter)*lowBits, uint64(mark^'0')*lowBits, columns[count:], row)
		if count += n; count == len(columns) || at > end {
			break
		}
		value, length := math.NaN(), 0
		if at < end && data[at] != delimiter {
			if value, length = Prefix(data[at:end], mark); length == 0 || at+length < end && data[at+length] != delimiter {
				break
			}
		}
		columns[count][row] = value
		count, at = count+1, at+length+1
	}
	return count, at
}

// shortRun is Run for cells of a sign and up to eight more bytes. No branch depends on a cell's
// length or sign, and a cell's end is found without waiting for its value.
func shortRun(data []byte, at, end int, delimiters, marks uint64, columns [][]float64, row int) (count, next int) {
	for count = range columns {
		if at >= end || at+10 > len(data) {
			return count, at
		}
		cell := (*[10]byte)(data[at:])
		negative := 0
		if cell[0] == '-' {
			negative = 1
		}
		word := binary.LittleEndian.Uint64(cell[negative:])
		at += negative
		length := min(bits.TrailingZeros64(firstZero(word^delimiters))>>3, end-at)
		if length == 0 || cell[negative+length] != byte(delimiters) && at+length != end {
			return count, at - negative
		}
		// Move the cell to the top of the word, behind zeros, then close up its decimal mark.
		digits := (word ^ zeros) << (uint(64-8*length) & 63)
		found := firstZero(digits ^ marks)
		through := found ^ (found - 1)
		if found == 0 {
			through = 0
		}
		digits = digits&^through | digits<<8&through
		if (digits+0x76*lowBits|digits)&highBits != 0 || length == 1 && found != 0 {
			return count, at - negative
		}
		decimals := (63 - bits.TrailingZeros64(found|1<<63)) >> 3
		digits = (digits * (10<<8 + 1) >> 8) & 0x00FF00FF00FF00FF
		digits = (digits * (100<<16 + 1) >> 16) & 0x0000FFFF0000FFFF
		digits = digits * (10000<<32 + 1) >> 32
		columns[count][row] = float64(int64(digits)) / divisors[(negative<<3|decimals)&15]
		at += length + 1
	}
	return len(columns), at
}

// Prefix parses the decimal number that text starts with, correctly rounded. The length is 0 if
// there is none. A number too large for a float64 is infinite.
func Prefix(text []byte, mark byte) (value float64, length int) {
	i := 0
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		i++
	}
	start := i
	mantissa, i := appendDigits(0, text, i)
	count, exponent, markAt := i-start, 0, -1
	if i < len(text) && text[i] == mark {
		markAt = i
		mantissa, i = appendDigits(mantissa, text, i+1)
		exponent = markAt + 1 - i
		count -= exponent
	}
	if count == 0 {
		return 0, 0
	}
	power, i := scanExponent(text, i)
	exponent += power
	if count > 19 || mantissa >= 1<<53 || exponent < -22 || exponent > 22 {
		return parseLong(text[:i], markAt), i
	}
	if value = float64(int64(mantissa)); exponent < 0 {
		value /= exactPowers[-exponent]
	} else {
		value *= exactPowers[exponent]
	}
	if text[0] == '-' {
		value = -value
	}
	return value, i
}

func appendDigits(number uint64, text []byte, i int) (uint64, int) {
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		number = number*10 + uint64(text[i]-'0')
	}
	return number, i
}

// scanExponent also takes Fortran's D for E.
func scanExponent(text []byte, at int) (power, end int) {
	if at+1 >= len(text) || text[at]|0x20 != 'e' && (text[at] != 'D' || text[at+1] != '-' && text[at+1] != '+') {
		return 0, at
	}
	first := at + 1
	if text[first] == '-' || text[first] == '+' {
		first++
	}
	for end = first; end < len(text) && text[end]-'0' <= 9; end++ {
		power = min(power*10+int(text[end]-'0'), 1e6)
	}
	if end == first {
		return 0, at
	}
	if text[at+1] == '-' {
		power = -power
	}
	return power, end
}

func parseLong(number []byte, markAt int) float64 {
	if markAt < 0 || number[markAt] == '.' {
		if value, err := strconv.ParseFloat(unsafe.String(&number[0], len(number)), 64); err == nil {
			return value
		}
	}
	plain := append(make([]byte, 0, 32), number...)
	for i, c := range plain {
		if i == markAt {
			plain[i] = '.'
		} else if c == 'D' {
			plain[i] = 'e'
		}
	}
	value, _ := strconv.ParseFloat(string(plain), 64) // its only error is the range's, with an infinity
	return value
}

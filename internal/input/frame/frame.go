// Package frame is what the decoders of all formats produce: records by column, before anything
// is known of what the columns mean.
package frame

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/buffet-io/buffet/internal/input/cell"
)

// Limits on every format.
const (
	MaxColumns     = 65536
	MaxRecordBytes = 16 << 20
	MaxNesting     = 32
	MaxNameBytes   = 1024
)

// ErrLimit is wrapped by the faults of records that are past a limit, which no later bytes can mend.
var ErrLimit = errors.New("the limit")

// ErrTooManyColumns refuses an input that is wider than MaxColumns.
var ErrTooManyColumns = fmt.Errorf("more than %w of %d columns or channels", ErrLimit, MaxColumns)

// Decoder reads one input's records.
type Decoder interface {
	// Frame returns the frame that Read fills. A decoder may add columns to it in any Read.
	Frame() *Frame
	// Read decodes up to limit records from the current place, and does not move on. It yields at
	// least one record or an error, which is io.EOF at the end. It waits only while it has none.
	Read(limit int) error
	// Advance moves past the first n records of the last Read, n rising from call to call.
	// The frame stays valid until the next Read.
	Advance(n int)
	// Count returns the decoder's own measure of its place, such as lines.
	Count() int64
	// Resume moves on to a place that an earlier decoder of the same bytes had reached.
	Resume(offset, count int64) error
	// Where names a record of the last Read, as in "line 7".
	Where(record int) string
}

// Frame holds the records of one Read.
type Frame struct {
	// Format describes the input for people.
	Format  string
	Columns []*Column
	Len     int
	// Faults lists the records that could not be decoded, in order. Their cells mean nothing.
	Faults []Fault
	// OpenEnded is set if the input stops without ending its last line, which may be half written.
	OpenEnded bool
	// Mark is the decimal mark.
	Mark byte
	// Fresh is what is wanted of columns that the decoder adds.
	Fresh Want
	// Declared is set if each column's Role is known from the format.
	Declared bool
	// Clean is set if the readings have been masked before, as a recording's have.
	Clean bool
	// Notes holds sentences on anything that the decoder passed over.
	Notes []string
}

// Fault is a record that could not be decoded.
type Fault struct {
	Record int
	Err    error
	// Remark is set for a line that may be a footer, which is no error at the end of an input.
	Remark bool
}

// Want is the form in which a column's cells are wanted.
type Want uint8

// The forms. A column that is Stamped gives Times instead of Numbers.
const (
	Texts Want = iota
	Numbers
	Nothing
)

// Role is what a column means.
type Role uint8

// The roles.
const (
	Channel Role = iota
	Latent       // a channel from its first reading on
	Time
	Tag
	Unit
	Ignored
)

// Column is one column of a frame.
type Column struct {
	// Name is empty if the input gives none.
	Name, Unit string
	Role       Role
	Want       Want
	// Stamped is set if the format types the column as times, and Zoned if they are instants
	// rather than readings of a local clock.
	Stamped, Zoned bool

	Numbers []float64
	Texts   [][]byte
	Times   []int64

	// Unreadable counts the cells wanted as numbers that held other text, the first being Example.
	Unreadable int64
	Example    string
}

// Size gives the wanted cells a length, keeping those that are there.
func (c *Column) Size(n int) {
	switch {
	case c.Want == Texts:
		c.Texts = resize(c.Texts, n)
	case c.Want == Numbers && c.Stamped:
		c.Times = resize(c.Times, n)
	case c.Want == Numbers:
		c.Numbers = resize(c.Numbers, n)
	}
}

func resize[T float64 | int64 | []byte](cells []T, n int) []T {
	if n > cap(cells) {
		// The odd length keeps columns from sharing the processor's cache sets.
		return slices.Grow(cells, n+n/8+8-len(cells))[:n]
	}
	return cells[:n]
}

// Set stores a cell in the wanted form. The text is not copied.
func (c *Column) Set(record int, text []byte, mark byte) {
	switch c.Want {
	case Texts:
		c.Texts[record] = cell.Trim(text)
	case Numbers:
		value := cell.Parse(text, mark)
		if value.Kind == cell.Quantity && string(value.Unit) != c.Unit {
			value.Number *= cell.Factor(string(value.Unit), c.Unit)
		}
		if value.Kind >= cell.Quantity && math.IsNaN(value.Number) {
			if c.Unreadable == 0 {
				c.Example = Excerpt(text)
			}
			c.Unreadable++
		}
		c.Numbers[record] = value.Number
	}
}

// Blank stores an empty cell.
func (c *Column) Blank(record int) {
	switch c.Want {
	case Texts:
		c.Texts[record] = nil
	case Numbers:
		c.Numbers[record] = math.NaN()
	}
}

// Excerpt quotes the start of some input for a message.
func Excerpt(text []byte) string {
	if len(text) > 60 {
		return strconv.Quote(strings.ToValidUTF8(string(text[:60]), "") + "…")
	}
	return strconv.Quote(string(text))
}

// CleanName returns a name as valid, composed text on one line, of bounded length.
func CleanName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '\ufeff' {
			return ' '
		}
		return r
	}, name[:min(len(name), MaxNameBytes)])
	return norm.NFC.String(strings.TrimSpace(name))
}

// Gather moves the cells of the given records, which are in order, to the front.
func (c *Column) Gather(records []int) {
	for i, record := range records {
		switch {
		case c.Want == Texts:
			c.Texts[i] = c.Texts[record]
		case c.Want == Numbers && !c.Stamped:
			c.Numbers[i] = c.Numbers[record]
		}
	}
}

// Package parquetfile decodes Parquet files. The metadata is parquet-go's to decode, once its
// lengths are checked. Pages are decoded here, a value at a time, because that library allocates
// whatever a page or a run claims, and on a damaged LZ4 page doubles its buffer without end.
package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"

	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/input/origin"
)

// Magic starts and ends a file.
const Magic = "PAR1"

// Limits on the footer, and on the pages that are open at once, decompressed.
const (
	MaxFooterBytes = 64 << 20
	MaxHeldBytes   = 2 << 30
)

// decoder implements frame.Decoder. Its Count is in rows.
type decoder struct {
	name    string
	file    io.ReaderAt
	size    int64
	frame   frame.Frame
	columns []*column
	groups  []format.RowGroup
	zstd    *zstd.Decoder
	held    int64
	// row is the first row of the last Read, of which advanced are done. groupEnd ends its row group.
	row, groupEnd int64
	advanced      int
}

// New reads the footer. A position in a Parquet file stands for all its bytes, so New consumes them.
func New(stream *origin.Stream) (frame.Decoder, error) {
	file, size, err := stream.RandomAccess()
	if err != nil {
		return nil, err
	}
	d := &decoder{name: stream.Name, file: file, size: size, frame: frame.Frame{Format: "Parquet", Mark: '.'}}
	if err := d.readFooter(); err != nil {
		return nil, d.damaged(err)
	}
	return d, nil
}

func (d *decoder) damaged(err error) error {
	return fmt.Errorf("%s: cannot read Parquet data after row %d: %s", d.name, d.row, err.Error()) // not wrapped: an EOF here is no end of input
}

func (d *decoder) read(at, length int64) ([]byte, error) {
	if at < 0 || length < 0 || length > d.size-at {
		return nil, errDamaged
	}
	data := make([]byte, length)
	_, err := d.file.ReadAt(data, at)
	return data, err
}

func (d *decoder) readFooter() error {
	tail, err := d.read(d.size-8, 8)
	if err != nil || string(tail[4:]) != Magic {
		return errors.New("it has no footer, so it is cut short or encrypted")
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	if length > MaxFooterBytes {
		return fmt.Errorf("its footer is past the limit of %d MiB", MaxFooterBytes>>20)
	}
	footer, err := d.read(d.size-8-length, length)
	if err != nil {
		return err
	}
	var metadata format.FileMetaData
	if _, err := unmarshal(footer, &metadata); err != nil {
		return err
	}
	if d.groups = metadata.RowGroups; len(metadata.Schema) == 0 {
		return errDamaged
	}
	_, err = d.addColumns(metadata.Schema[1:], int(metadata.Schema[0].NumChildren.V), ancestry{})
	return err
}

// ancestry is what a field takes over from the groups above it.
type ancestry struct {
	prefix   string
	optional uint64
	nesting  int
	repeated bool
}

// addColumns flattens count fields, and returns the elements after them.
func (d *decoder) addColumns(elements []format.SchemaElement, count int, above ancestry) (_ []format.SchemaElement, err error) {
	if above.nesting > frame.MaxNesting {
		return nil, fmt.Errorf("it is nested more deeply than the limit of %d", frame.MaxNesting)
	}
	for range count {
		if len(elements) == 0 {
			return nil, errDamaged
		}
		e, own := &elements[0], above
		if elements = elements[1:]; e.RepetitionType.V == format.Optional {
			own.optional++
		}
		name := frame.CleanName(above.prefix + e.Name)
		own.prefix, own.nesting, own.repeated = name+".", own.nesting+1, own.repeated || e.RepetitionType.V == format.Repeated
		if !e.Type.Valid || e.NumChildren.V > 0 {
			if elements, err = d.addColumns(elements, int(e.NumChildren.V), own); err != nil {
				return nil, err
			}
			continue
		}
		if len(d.columns) == frame.MaxColumns {
			return nil, frame.ErrTooManyColumns
		}
		c := newColumn(e, own.optional)
		if own.repeated {
			c.meaning = repeated
		}
		d.columns, d.frame.Columns = append(d.columns, c), append(d.frame.Columns, &frame.Column{Name: name, Stamped: c.meaning == moment, Zoned: c.zoned})
	}
	return elements, nil
}

func (d *decoder) nextGroup() error {
	if len(d.groups) == 0 {
		return io.EOF
	}
	group := &d.groups[0]
	if group.NumRows < 0 || group.NumRows > 1<<40 || len(group.Columns) != len(d.columns) {
		return d.damaged(errDamaged)
	}
	d.groups, d.row, d.groupEnd, d.held = d.groups[1:], d.groupEnd, d.groupEnd+group.NumRows, 0
	for i, c := range d.columns {
		chunk := &group.Columns[i].MetaData
		start := chunk.DataPageOffset
		if chunk.DictionaryPageOffset > 0 {
			start = min(start, chunk.DictionaryPageOffset)
		}
		c.pages, c.decoded, c.present = pages{at: start, end: start + chunk.TotalCompressedSize, codec: chunk.Codec}, c.decoded[:0], c.present[:0]
	}
	return nil
}

func (d *decoder) Frame() *frame.Frame { return &d.frame }

// drop forgets the rows that have been advanced past.
func (d *decoder) drop() {
	for _, c := range d.columns {
		done := min(d.advanced, len(c.decoded))
		c.decoded, c.present = append(c.decoded[:0], c.decoded[done:]...), append(c.present[:0], c.present[done:]...)
	}
	d.row, d.advanced, d.frame.Len = d.Count(), 0, 0
}

func (d *decoder) Read(limit int) error {
	d.drop()
	for d.row == d.groupEnd {
		if err := d.nextGroup(); err != nil {
			return err
		}
	}
	n, backed := int(min(int64(limit), d.groupEnd-d.row)), false
	for i, c := range d.columns {
		into := d.frame.Columns[i]
		if into.Want == frame.Nothing {
			continue
		}
		if c.meaning != repeated {
			if err := d.decode(c, n); err != nil {
				return d.damaged(fmt.Errorf("column %q: %w", into.Name, err))
			}
			backed = true
		}
		c.fill(into, n, d.frame.Mark)
	}
	if !backed { // nothing vouches for the number of rows
		return io.EOF
	}
	d.frame.Len = n
	return nil
}

// decode makes sure that a column has n decoded rows.
func (d *decoder) decode(c *column, n int) error {
	for len(c.decoded) < n {
		if c.left == 0 {
			if err := d.nextPage(c); err != nil {
				return err
			}
		}
		for ; c.left > 0 && len(c.decoded) < n; c.left-- {
			var v value
			present := c.depth == 0 || c.levels.next() == c.depth
			if present {
				v = c.next()
			}
			c.decoded, c.present = append(c.decoded, v), append(c.present, present)
		}
		if c.data.bad || c.levels.in.bad {
			return errDamaged
		}
	}
	return nil
}

func (d *decoder) Advance(n int) { d.advanced = n }

func (d *decoder) Count() int64 { return d.row + int64(d.advanced) }

// Resume passes over whole row groups unread.
func (d *decoder) Resume(_, count int64) error {
	for d.Count() < count {
		var err error
		if count >= d.groupEnd {
			d.row, d.advanced = d.groupEnd, 0
			err = d.nextGroup()
		} else if err = d.Read(int(min(count-d.Count(), 1024))); err == nil {
			d.Advance(d.frame.Len)
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	d.drop()
	return nil
}

func (d *decoder) Where(record int) string { return fmt.Sprintf("row %d", d.row+int64(record)) }

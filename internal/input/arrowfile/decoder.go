// Package arrowfile decodes Arrow IPC streams and files, Feather included. It reads the arrays that
// arrowguard has checked where they lie, as the Arrow library would copy each one twice.
package arrowfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/buffet-io/buffet/internal/arrowguard"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/input/origin"
	"github.com/buffet-io/buffet/internal/recording"
)

// MaxBatchBytes bounds one record batch, decompressed, and all the dictionaries together.
const MaxBatchBytes = 1 << 30

// The starts of a file and of a stream.
const (
	FileMagic   = "ARROW1"
	StreamMagic = "\xff\xff\xff\xff"
)

// decoder implements frame.Decoder. Its Count is in rows.
type decoder struct {
	stream *origin.Stream
	isFile bool
	frame  frame.Frame
	schema *arrowguard.Schema
	leaves []leaf
	// dictionaries holds each dictionary's values as text.
	dictionaries    map[int64][][]byte
	dictionaryBytes int64
	dictionaryBatch arrowguard.Batch // reused, as each has a decompressor's window

	message arrowguard.Message
	batch   arrowguard.Batch
	// before counts the rows of earlier batches, and first and next are rows of this one.
	before      int64
	first, next int
	// resumeAt is the first row that is wanted.
	resumeAt int64
}

// leaf ties a frame's column to a field, which may lie inside structs.
type leaf struct {
	field   *arrowguard.Field
	array   int
	parents []int
	numbers []float64
	texts   []byte
}

// New reads the schema.
func New(stream *origin.Stream) (frame.Decoder, error) {
	d := &decoder{stream: stream, dictionaries: map[int64][][]byte{}, frame: frame.Frame{Format: "Arrow IPC", Mark: '.'}}
	if d.isFile = bytes.HasPrefix(stream.Window(), []byte(FileMagic)); d.isFile {
		_ = stream.Fill(128, origin.Forever) // a short file fails below
		window := stream.Window()
		stream.Consume(len(window) - len(bytes.TrimLeft(window[len(FileMagic):], "\x00")))
	}
	_, err := d.nextMessage()
	if errors.Is(err, io.EOF) {
		err = d.damaged(arrowguard.ErrCutShort)
	}
	if err != nil {
		return nil, err
	}
	if d.schema, err = d.message.Schema(); err != nil {
		return nil, d.damaged(err)
	}
	if d.addColumns(d.schema.Fields, "", nil, 0); len(d.leaves) > frame.MaxColumns {
		return nil, fmt.Errorf("%s: %w", stream.Name, frame.ErrTooManyColumns)
	}
	if version, recorded := d.schema.Metadata[recording.VersionKey]; recorded {
		if version != recording.Version {
			return nil, fmt.Errorf("%s is a recording of version %q, and this Buffet reads version %s: upgrade it", stream.Name, version, recording.Version)
		}
		d.declare()
	}
	return d, nil
}

// addColumns flattens structs, and returns the index of the array after those of the fields.
func (d *decoder) addColumns(fields []arrowguard.Field, prefix string, parents []int, array int) int {
	for i := range fields {
		f := &fields[i]
		if f.Type == arrowguard.Struct {
			array = d.addColumns(f.Children, prefix+f.Name+".", append(parents[:len(parents):len(parents)], array), array+1)
			continue
		}
		d.leaves = append(d.leaves, leaf{field: f, array: array, parents: parents})
		d.frame.Columns = append(d.frame.Columns, &frame.Column{
			Name: frame.CleanName(prefix + f.Name), Unit: frame.CleanName(f.Metadata[recording.UnitKey]),
			Stamped: f.Type == arrowguard.Timestamp || f.Type == arrowguard.Date, Zoned: f.Zoned,
		})
		array += countArrays(f)
	}
	return array
}

func countArrays(f *arrowguard.Field) int {
	n := 1
	for i := range f.Children {
		n += countArrays(&f.Children[i])
	}
	return n
}

// declare gives a recording's columns their roles, unless another program has changed its shape.
func (d *decoder) declare() {
	for c, l := range d.leaves {
		if l.field.Type != arrowguard.Float && (c > 0 || l.field.Type != arrowguard.Timestamp) {
			return
		}
	}
	d.frame.Format, d.frame.Declared, d.frame.Clean = "a recording", true, true
	if len(d.leaves) > 0 && d.frame.Columns[0].Stamped {
		d.frame.Columns[0].Role = frame.Time
	}
}

func (d *decoder) damaged(err error) error {
	return fmt.Errorf("%s: cannot read Arrow data after row %d: %w", d.stream.Name, d.before, err)
}

func (d *decoder) need(n int) error {
	err := d.stream.Fill(n, origin.Forever)
	if errors.Is(err, io.EOF) {
		return d.damaged(arrowguard.ErrCutShort)
	}
	return err
}

// nextMessage consumes a message and returns its body, which stays in place until the next call.
func (d *decoder) nextMessage() ([]byte, error) {
	// A stream may simply stop between messages, but a file has a footer.
	if err := d.stream.Fill(1, origin.Forever); errors.Is(err, io.EOF) && !d.isFile {
		return nil, err
	}
	if err := d.need(arrowguard.PrefixBytes); err != nil {
		return nil, err
	}
	length, err := arrowguard.MetadataBytes(d.stream.Window())
	if err == nil && length == 0 || err != nil && d.atFooter() {
		return nil, io.EOF
	} else if err != nil {
		return nil, d.damaged(err)
	}
	start := arrowguard.PrefixBytes + length
	if err := d.need(start); err != nil {
		return nil, err
	}
	if err := d.message.Parse(d.stream.Window()[arrowguard.PrefixBytes:start]); err != nil {
		return nil, d.damaged(err)
	}
	if d.message.BodyBytes > MaxBatchBytes {
		return nil, d.damaged(fmt.Errorf("a batch takes more than the limit of %d MiB", MaxBatchBytes>>20))
	}
	end := start + int(d.message.BodyBytes)
	if err := d.need(end); err != nil {
		return nil, err
	}
	window := d.stream.Window()
	d.stream.Consume(end)
	return window[start:end], d.message.Parse(window[arrowguard.PrefixBytes:start]) // the window may have moved
}

// atFooter reports whether the rest of a file is its footer. Some writers, Go's among them, put no
// end marker before it.
func (d *decoder) atFooter() bool {
	if !d.isFile || !errors.Is(d.stream.Fill(arrowguard.MaxMetadata, origin.Forever), io.EOF) {
		return false
	}
	rest, found := bytes.CutSuffix(d.stream.Window(), []byte(FileMagic))
	return found && len(rest) > 4 && int(binary.LittleEndian.Uint32(rest[len(rest)-4:])) == len(rest)-4
}

func (d *decoder) nextBatch() error {
	d.before += int64(d.batch.Rows)
	d.batch.Rows, d.next = 0, 0
	body, err := d.nextMessage()
	if err != nil {
		return err
	}
	switch rows := d.message.Rows(); {
	case d.message.Kind == arrowguard.DictionaryMessage:
		err = d.loadDictionary(body)
	case d.message.Kind != arrowguard.BatchMessage:
		err = errors.New("it has a second schema")
	case rows > 0 && rows <= d.resumeAt-d.before:
		d.before += rows
	default:
		err = d.batch.Load(&d.message, d.schema.Fields, body, MaxBatchBytes)
		d.next = int(max(0, d.resumeAt-d.before))
	}
	if err != nil {
		d.batch.Rows = 0
		return d.damaged(err)
	}
	return nil
}

func (d *decoder) loadDictionary(body []byte) error {
	field, id, delta, err := d.message.Dictionary(d.schema)
	if err != nil {
		return err
	}
	batch := &d.dictionaryBatch
	if err := batch.Load(&d.message, []arrowguard.Field{*field}, body, MaxBatchBytes); err != nil {
		return err
	}
	if !delta {
		for _, text := range d.dictionaries[id] {
			d.dictionaryBytes -= entryBytes(text)
		}
		d.dictionaries[id] = nil
	}
	for i := range batch.Rows {
		var text []byte
		if batch.Arrays[0].Valid(i) {
			text, _ = textOf(nil, field, &batch.Arrays[0], i)
		}
		if d.dictionaryBytes += entryBytes(text); d.dictionaryBytes > MaxBatchBytes {
			return fmt.Errorf("its dictionaries take more than the limit of %d MiB", MaxBatchBytes>>20)
		}
		d.dictionaries[id] = append(d.dictionaries[id], bytes.Clone(text))
	}
	return nil
}

func entryBytes(text []byte) int64 { return int64(len(text)) + 128 }

func (d *decoder) Frame() *frame.Frame { return &d.frame }

func (d *decoder) Read(limit int) error {
	for d.next >= d.batch.Rows {
		if err := d.nextBatch(); err != nil {
			return err
		}
	}
	d.first, d.frame.Len = d.next, min(limit, d.batch.Rows-d.next)
	for c, column := range d.frame.Columns {
		if column.Want != frame.Nothing {
			d.fill(column, &d.leaves[c])
		}
	}
	return nil
}

func (d *decoder) Advance(n int) { d.next = d.first + n }

func (d *decoder) Count() int64 { return d.before + int64(d.next) }

func (d *decoder) Resume(_, count int64) error {
	d.resumeAt, d.next = count, int(min(count-d.before, int64(d.batch.Rows)))
	d.first = d.next
	return nil
}

func (d *decoder) Where(record int) string {
	return fmt.Sprintf("row %d", d.before+int64(d.first+record))
}

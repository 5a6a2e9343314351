package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/buffet-io/buffet/internal/arrowguard"
	"github.com/buffet-io/buffet/internal/table"
)

// NotesKey is where the schema in a [Journal]'s footer keeps its notes.
const NotesKey = "buffet.notes"

// Journal writes a recording that is a whole Arrow IPC file at every instant, so that any reader
// can open it while it grows, or after its writer was killed.
//
//	| magic | schema | batch ... | end mark | room | footer, its list of batches, room | length | magic |
//
// A batch and its entry in the list are written into the rooms, where no reader looks, and a
// write of a few bytes then makes them count. When a room runs out, the footer moves further on.
// An Arrow file has one schema, so a new channel has the file written again and renamed.
type Journal struct {
	path    string
	pending table.Builder
	notes   string
	file    *journalFile
}

// NewJournal starts a recording that replaces any file at path with the first Commit.
func NewJournal(path string) *Journal { return &Journal{path: path} }

// Add copies rows, to be written by the next Commit.
func (j *Journal) Add(batch table.Batch) { j.pending.Append(batch) }

// PendingCells returns the number of readings that wait for Commit.
func (j *Journal) PendingCells() int { return j.pending.Rows() * len(j.pending.Batch().Channels) }

// Commit makes the rows added so far durable, and replaces the notes before them.
func (j *Journal) Commit(notes string) error {
	batch := j.pending.Batch()
	defer j.pending.Clear()
	if j.file == nil || !j.file.schema.Equal(Schema(batch)) {
		if err := j.rewrite(batch, notes); err != nil {
			return err
		}
	} else if notes != j.notes {
		if err := j.file.moveFooter(notes, 0); err != nil {
			return err
		}
	}
	j.notes = notes
	return j.file.append(batch, notes)
}

// rewrite puts a file with the schema of like, and all the rows so far, in the old one's place.
func (j *Journal) rewrite(like table.Batch, notes string) (err error) {
	temporary, err := os.CreateTemp(filepath.Dir(j.path), "."+filepath.Base(j.path)+".*")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			temporary.Close()
			os.Remove(temporary.Name())
		}
	}()
	next := &journalFile{File: temporary, schema: Schema(like)}
	if err := next.start(); err != nil {
		return err
	}
	if old := j.file; old != nil {
		var widened table.Builder
		widened.Append(like.Slice(0, 0))
		write := func() error {
			defer widened.Clear()
			return next.appendUnseen(widened.Batch())
		}
		source := part{file: old.File, channels: like.Channels[:old.channels]}
		err := source.replay(func(batch table.Batch) error {
			if widened.Append(batch); widened.Rows()*len(like.Channels) < batchCells {
				return nil
			}
			return write()
		})
		if err := errors.Join(err, write(), old.Close()); err != nil {
			return err
		}
	}
	if err := errors.Join(next.moveFooter(notes, 0), temporary.Chmod(0o644), temporary.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary.Name(), j.path); err != nil { // closed first, as Windows demands
		return err
	}
	next.File, err = os.OpenFile(j.path, os.O_RDWR, 0)
	j.file, next.channels = next, len(like.Channels)
	return err
}

// Close gives back the rooms. Rows that were not committed are dropped.
func (j *Journal) Close() error {
	if j.file == nil {
		return nil
	}
	return errors.Join(j.file.shrink(j.notes), j.file.Close())
}

const (
	fileMagic = "ARROW1"
	endMark   = "\xff\xff\xff\xff\x00\x00\x00\x00"
	// trailerBytes is the footer's length and the magic.
	trailerBytes = 4 + len(fileMagic)
	// blockBytes is one entry of the footer's list: a batch's offset and its two lengths.
	blockBytes = 24
	leastRoom  = 1 << 20
	// spareBlocks is the least room that a new footer leaves in its list.
	spareBlocks = 1024
)

// journalFile is a Journal's file while its schema stays the same. All its offsets are multiples of 8.
type journalFile struct {
	*os.File
	schema   *arrow.Schema
	channels int
	blocks   []byte
	// The end mark, the footer, the footer's first block and the trailer start at these offsets.
	end, footer, list, trailer int64
}

// emptyFile returns the head and the footer of an Arrow file without batches.
func emptyFile(schema *arrow.Schema) (head, footer []byte, err error) {
	var file, stream bytes.Buffer
	writer, err := ipc.NewFileWriter(positioned{&file}, ipc.WithSchema(schema))
	if err != nil {
		return nil, nil, err
	}
	if err := errors.Join(writer.Close(), ipc.NewWriter(&stream, ipc.WithSchema(schema)).Close()); err != nil {
		return nil, nil, err
	}
	body := file.Bytes()[:file.Len()-trailerBytes]
	length := int(binary.LittleEndian.Uint32(file.Bytes()[len(body):]))
	return append([]byte(fileMagic+"\x00\x00"), stream.Bytes()[:stream.Len()-len(endMark)]...), body[len(body)-length:], nil
}

// positioned answers the Arrow library's only use of Seek, which is to ask where it is.
type positioned struct{ *bytes.Buffer }

func (p positioned) Seek(int64, int) (int64, error) { return int64(p.Len()), nil }

func (f *journalFile) start() error {
	head, _, err := emptyFile(f.schema)
	if err != nil {
		return err
	}
	f.end = int64(len(head))
	return f.put(0, append(head, endMark...))
}

func (f *journalFile) put(at int64, data []byte) error {
	_, err := f.WriteAt(data, at)
	return err
}

// commit writes a few bytes that never cross a page, once all that they make visible is on the disk.
func (f *journalFile) commit(at int64, data []byte) error {
	if err := f.Sync(); err != nil {
		return err
	}
	return f.put(at, data)
}

// encode returns a batch's message followed by an end mark, and its entry in the list.
func (f *journalFile) encode(batch table.Batch) (message, block []byte, err error) {
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(f.schema))
	if err := errors.Join(writer.Write(Record(f.schema, batch)), writer.Close()); err != nil {
		return nil, nil, err
	}
	metadataBytes := func(message []byte) int { return 8 + int(binary.LittleEndian.Uint32(message[4:])) }
	message = stream.Bytes()[metadataBytes(stream.Bytes()):] // after the schema's, which has no body
	for _, field := range []int{int(f.end), metadataBytes(message), len(message) - len(endMark) - metadataBytes(message)} {
		block = binary.LittleEndian.AppendUint64(block, uint64(field))
	}
	return message, block, nil
}

// appendUnseen adds a batch to a file that has no footer yet.
func (f *journalFile) appendUnseen(batch table.Batch) error {
	if batch.Rows() == 0 {
		return nil
	}
	message, block, err := f.encode(batch)
	if err != nil {
		return err
	}
	at := f.end
	f.end, f.blocks = f.end+int64(len(message)-len(endMark)), append(f.blocks, block...)
	return f.put(at, message)
}

func (f *journalFile) append(batch table.Batch, notes string) error {
	if batch.Rows() == 0 {
		return nil
	}
	message, block, err := f.encode(batch)
	if err != nil {
		return err
	}
	if f.end+int64(len(message)) > f.footer || f.list+int64(len(f.blocks)+blockBytes) > f.trailer {
		if err := f.moveFooter(notes, int64(len(message))); err != nil {
			return err
		}
	}
	if err := errors.Join(f.put(f.end+int64(len(endMark)), message[len(endMark):]), f.put(f.list+int64(len(f.blocks)), block)); err != nil {
		return err
	}
	// Readers of the stream see the batch once its start replaces the end mark, and the others once it is counted.
	if err := f.commit(f.end, message[:len(endMark)]); err != nil {
		return err
	}
	f.end, f.blocks = f.end+int64(len(message)-len(endMark)), append(f.blocks, block...)
	return f.commit(f.list-4, uint32Bytes(int64(len(f.blocks)/blockBytes)))
}

func uint32Bytes(n int64) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }

// buildFooter returns a footer that ends with its list. The library's own has an empty list
// elsewhere, and the field that points to that is pointed here instead.
func (f *journalFile) buildFooter(notes string) ([]byte, error) {
	metadata := arrow.NewMetadata([]string{VersionKey, NotesKey}, []string{Version, notes})
	_, footer, err := emptyFile(arrow.NewSchema(f.schema.Fields(), &metadata))
	if err != nil {
		return nil, err
	}
	const batchesSlot = 3 // of table Footer in Arrow's File.fbs
	root := int(binary.LittleEndian.Uint32(footer))
	vtable := root - int(int32(binary.LittleEndian.Uint32(footer[root:])))
	pointer := root + int(binary.LittleEndian.Uint16(footer[vtable+4+2*batchesSlot:]))
	footer = append(footer, make([]byte, -len(footer)&7+4)...)
	copy(footer[pointer:], uint32Bytes(int64(len(footer)-pointer)))
	return slices.Concat(footer, uint32Bytes(int64(len(f.blocks)/blockBytes)), f.blocks), nil
}

// moveFooter writes a new footer where it leaves room for a message of some size.
func (f *journalFile) moveFooter(notes string, message int64) error {
	footer, err := f.buildFooter(notes)
	if err != nil {
		return err
	}
	size := int64(len(footer) + max(spareBlocks*blockBytes, len(f.blocks)/2&^7))
	at := f.end + message + leastRoom
	if at+size > f.footer { // it would not fit before the old one
		at = max(at, f.list+int64(len(f.blocks)))
	}
	if trailer := (at + size + 15) &^ 15; trailer > f.trailer {
		if err := f.put(trailer, append(uint32Bytes(trailer-f.footer), fileMagic...)); err != nil {
			return err
		}
		f.trailer = trailer
	}
	return f.switchFooter(at, footer)
}

func (f *journalFile) switchFooter(at int64, footer []byte) error {
	if err := errors.Join(f.Sync(), f.put(at, footer)); err != nil {
		return err
	}
	f.footer, f.list = at, at+int64(len(footer)-len(f.blocks))
	return errors.Join(f.commit(f.trailer, uint32Bytes(f.trailer-at)), f.Sync())
}

// shrink leaves the file as any Arrow writer would.
func (f *journalFile) shrink(notes string) error {
	footer, err := f.buildFooter(notes)
	if err != nil {
		return err
	}
	footer = slices.Concat(footer, uint32Bytes(int64(len(footer))), []byte(fileMagic))
	at := f.end + int64(len(endMark))
	if at+int64(len(footer)) > f.footer {
		if err := f.moveFooter(notes, int64(len(footer)+7)&^7); err != nil {
			return err
		}
	}
	if err := errors.Join(f.put(at, footer), f.Sync()); err != nil {
		return err
	}
	return errors.Join(f.Truncate(at+int64(len(footer))), f.Sync())
}

// ReadNotes returns the notes of the Journal in a file of some size, or "" if it is another kind of file.
func ReadNotes(file io.ReaderAt, size int64) (string, error) {
	if size < int64(trailerBytes) {
		return "", nil
	}
	trailer := make([]byte, trailerBytes)
	if _, err := file.ReadAt(trailer, size-int64(trailerBytes)); err != nil || string(trailer[4:]) != fileMagic {
		return "", err
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	if length > min(size-int64(trailerBytes), 4*arrowguard.MaxMetadata) {
		return "", errors.New("its footer is damaged")
	}
	footer := make([]byte, length)
	if _, err := file.ReadAt(footer, size-int64(trailerBytes)-length); err != nil {
		return "", err
	}
	metadata, err := arrowguard.FooterMetadata(footer)
	return metadata[NotesKey], err
}

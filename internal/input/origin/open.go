package origin

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on compressed input. Real logs shrink by 5 to 100 times, and gzip by 1,032 at the most.
const (
	MaxExpansion  = 5000
	freeExpansion = 256 << 20 // bytes to which any input may expand
	MaxZstdWindow = 128 << 20
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Options says how to open a path.
type Options struct {
	Stdin io.Reader
	// Encoding is that of text without a byte-order mark. Nil is UTF-8.
	Encoding encoding.Encoding
	// Follow makes the stream end only when the file is rotated.
	Follow bool
	Hash   bool
}

// file is what lies under a stream.
type file struct {
	reader  io.Reader
	handle  *os.File // nil for standard input
	size    int64    // -1 unless the file is regular
	plain   bool     // neither compressed nor re-encoded
	taken   atomic.Int64
	release []func()
}

func (f *file) Read(into []byte) (int, error) {
	n, err := f.reader.Read(into)
	f.taken.Add(int64(n))
	return n, err
}

// Open opens a file, a named pipe or standard input. Reads fail once ctx is done.
func Open(ctx context.Context, path string, options Options) (*Stream, error) {
	ctx, cancel := context.WithCancel(ctx)
	f := &file{reader: options.Stdin, size: -1, release: []func(){cancel}}
	s := &Stream{Name: path, file: f}
	if options.Hash {
		s.digest = xxhash.New()
	}
	if path == Stdin {
		s.Name = "standard input"
	} else if err := f.open(path); err != nil {
		s.Close()
		return nil, err
	}
	if options.Follow && f.size >= 0 {
		f.reader, f.size = &follower{ctx: ctx, path: path, file: f.handle}, -1
	}
	if s.Live = f.size < 0; s.Live {
		s.feed = startPump(ctx, func() (io.Reader, error) { return unwrap(f, options.Encoding) })
		return s, nil
	}
	reader, err := unwrap(f, options.Encoding)
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	_, f.plain = reader.(*bufio.Reader)
	s.feed = direct{ctx, reader}
	return s, nil
}

func (f *file) open(path string) error {
	handle, err := os.Open(path)
	if err != nil {
		return err
	}
	f.reader, f.handle = handle, handle
	f.release = append(f.release, func() { handle.Close() })
	info, err := handle.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a folder: name the files in it", path)
	case info.Mode().IsRegular():
		f.size = info.Size()
	}
	return nil
}

// unwrap removes compression and turns text into UTF-8. It returns a *bufio.Reader if there was
// nothing to do, so that large reads go straight to the file.
func unwrap(f *file, text encoding.Encoding) (io.Reader, error) {
	raw := bufio.NewReaderSize(f, 16<<10)
	content := raw
	switch magic, _ := raw.Peek(2); string(magic) {
	case "\x1f\x8b":
		reader, err := gzip.NewReader(raw)
		if err != nil {
			return nil, damaged(err)
		}
		content = bufio.NewReader(&expansion{reader: reader, from: f})
	case "\x28\xb5", "P*": // a zstd frame, or the skippable one that pzstd puts first
		if magic, _ = raw.Peek(4); !bytes.HasSuffix(magic, []byte("\x2f\xfd")) && !bytes.HasSuffix(magic, []byte("M\x18")) {
			break
		}
		reader, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxZstdWindow))
		if err != nil {
			return nil, damaged(err)
		}
		content = bufio.NewReader(&expansion{reader: reader, from: f})
	}
	if text != nil || startsUTF16(content) {
		if text == nil {
			text = unicode.UTF8
		}
		return transform.NewReader(content, unicode.BOMOverride(text.NewDecoder())), nil
	}
	if content != raw {
		return struct{ io.Reader }{content}, nil
	}
	return raw, nil
}

func startsUTF16(content *bufio.Reader) bool {
	mark, _ := content.Peek(2)
	return string(mark) == "\xff\xfe" || string(mark) == "\xfe\xff"
}

func damaged(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the compressed data is cut short")
	}
	return fmt.Errorf("the compressed data is damaged: %w", err)
}

// expansion refuses a decompression bomb.
type expansion struct {
	reader io.Reader
	from   *file
	given  int64
	failed error
}

func (e *expansion) Read(into []byte) (int, error) {
	if e.failed != nil {
		return 0, e.failed
	}
	n, err := e.reader.Read(into)
	e.given += int64(n)
	switch {
	case e.given > freeExpansion+MaxExpansion*e.from.taken.Load():
		e.failed = fmt.Errorf("it expands by more than the limit of %d times: if that is right, decompress it first", MaxExpansion)
	case err != nil && !errors.Is(err, io.EOF):
		e.failed = damaged(err)
	default:
		e.failed = err
	}
	return n, e.failed
}

// RandomAccess consumes the stream and returns all its bytes, from a temporary file if they are not
// those of a regular file.
func (s *Stream) RandomAccess() (io.ReaderAt, int64, error) {
	switch {
	case s.file == nil:
		return bytes.NewReader(s.buffer), int64(len(s.buffer)), nil
	case s.file.plain && s.digest == nil:
		return s.file.handle, s.file.size, nil
	case s.file.plain:
		return s.file.handle, s.file.size, s.SkipTo(s.file.size, Forever)
	}
	spool, err := os.CreateTemp("", "buffet-input-")
	if err != nil {
		return nil, 0, err
	}
	os.Remove(spool.Name()) // where the system allows it, so that a kill leaves nothing behind
	s.file.release = append(s.file.release, func() { spool.Close(); os.Remove(spool.Name()) })
	for err == nil {
		err = s.Fill(1<<20, Forever)
		if _, err := spool.Write(s.Window()); err != nil {
			return nil, 0, err
		}
		s.Consume(len(s.Window()))
	}
	if !errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	return spool, s.offset, nil
}

// Taken returns the number of the file's own bytes that have been read.
func (s *Stream) Taken() int64 {
	if s.file == nil {
		return s.offset
	}
	return s.file.taken.Load()
}

// Close releases the file.
func (s *Stream) Close() {
	if s.file == nil {
		return
	}
	for _, release := range s.file.release {
		release()
	}
}

// Package origin supplies the bytes of a file, a pipe or a message, and knows how far they have
// been read.
package origin

import (
	"errors"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"
)

// ErrIdle says that a pipe or a followed file has no more bytes yet.
var ErrIdle = errors.New("no input yet")

// Stream is a window on decompressed, decoded bytes. Decoders work on the window in place.
type Stream struct {
	// Name is the input's name in messages.
	Name string
	// Live is set if more bytes may be long in coming.
	Live bool
	// Changed is set once the bytes have not been as Expect was told.
	Changed error

	feed       supply
	buffer     []byte
	start, end int
	offset     int64
	digest     *xxhash.Digest // nil if nobody wants a position
	head       []byte         // the first bytes consumed, if hashing
	expected   expectation
	ended      error
	file       *file
}

// supply reads bytes like an io.Reader, but fails with ErrIdle if none come within its patience.
type supply interface {
	read(into []byte, patience Patience) (int, error)
}

// Patience is how long to wait for a live input.
type Patience int

// The lengths of patience.
const (
	NoWait Patience = iota
	Briefly
	Forever
)

// FromBytes returns a stream of data, which it does not copy.
func FromBytes(name string, data []byte) *Stream {
	return &Stream{Name: name, buffer: data, end: len(data), ended: io.EOF}
}

// Window returns the bytes that have arrived and are not yet consumed. They stay in place until
// the next Fill.
func (s *Stream) Window() []byte { return s.buffer[s.start:s.end] }

// Offset returns the number of bytes consumed.
func (s *Stream) Offset() int64 { return s.offset }

// Hash returns the hash of the bytes consumed, or 0 if the stream was opened without hashing.
func (s *Stream) Hash() uint64 {
	if s.digest == nil {
		return 0
	}
	return s.digest.Sum64()
}

// HeadBytes bounds the start of an input by which it is first recognised.
const HeadBytes = 64 << 10

// HeadHash returns the hash of the first n bytes consumed, n being at most HeadBytes.
func (s *Stream) HeadHash(n int) uint64 { return xxhash.Sum64(s.head[:min(n, len(s.head))]) }

// Consume drops the first n bytes of the window.
func (s *Stream) Consume(n int) {
	if until := s.expected.offset - s.offset; 0 < until && until <= int64(n) {
		s.consume(int(until))
		if n -= int(until); s.Hash() != s.expected.hash {
			s.end, s.ended, s.Changed = s.start+n, s.expected.otherwise, s.expected.otherwise
		}
	}
	s.consume(n)
}

type expectation struct {
	offset    int64
	hash      uint64
	otherwise error
}

// Expect makes the stream fail unless the bytes up to an offset have a hash. It serves a pipe,
// which cannot be checked before it is read.
func (s *Stream) Expect(offset int64, hash uint64, otherwise error) {
	s.expected = expectation{offset, hash, otherwise}
}

func (s *Stream) consume(n int) {
	if s.digest != nil {
		s.head = append(s.head, s.buffer[s.start:][:min(n, HeadBytes-len(s.head))]...)
		_, _ = s.digest.Write(s.buffer[s.start : s.start+n]) // never fails
	}
	s.start += n
	s.offset += int64(n)
}

// Fill reads until the window holds n bytes, and no further. Otherwise it returns io.EOF, ErrIdle
// or a failure. Memory grows with the bytes that arrive, not with n.
func (s *Stream) Fill(n int, patience Patience) error {
	for s.end-s.start < n {
		if s.ended != nil {
			return s.ended
		}
		s.makeRoom(n)
		count, err := s.feed.read(s.buffer[s.end:min(len(s.buffer), s.start+n)], patience)
		s.end += count
		if errors.Is(err, ErrIdle) {
			return err
		}
		if err != nil && !errors.Is(err, io.EOF) {
			err = fmt.Errorf("%s: %w", s.Name, err)
		}
		s.ended = err
	}
	return nil
}

// Extend waits for the window to grow at all, then takes what else is ready, up to n bytes in all.
func (s *Stream) Extend(n int) error {
	if err := s.Fill(len(s.Window())+1, Forever); err != nil {
		return err
	}
	_ = s.Fill(n, NoWait) // an end or a failure is met again by the next call
	return nil
}

func (s *Stream) makeRoom(n int) {
	if s.start+n <= len(s.buffer) {
		return
	}
	window := s.Window()
	if size := min(n, max(4*len(window), 1<<20)); size > len(s.buffer) && (2*len(window) >= len(s.buffer) || n <= 1<<20) {
		s.buffer = make([]byte, size+size/8)
	} else if s.start == 0 {
		return
	}
	s.start, s.end = 0, copy(s.buffer, window)
}

// SkipTo consumes bytes up to an offset, or returns io.EOF if the input ends before it.
func (s *Stream) SkipTo(offset int64, patience Patience) error {
	for s.offset < offset {
		n := int(min(offset-s.offset, 256<<10))
		err := s.Fill(n, patience)
		s.Consume(min(n, len(s.Window())))
		if err != nil {
			return err
		}
	}
	return nil
}

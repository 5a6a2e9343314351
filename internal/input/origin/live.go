package origin

import (
	"context"
	"errors"
	"io"
	"os"
	"time"
)

const (
	briefWait    = 300 * time.Millisecond
	pollInterval = 50 * time.Millisecond
)

// direct supplies a regular file, which never keeps its reader waiting.
type direct struct {
	ctx    context.Context
	reader io.Reader
}

func (d direct) read(into []byte, _ Patience) (int, error) {
	if err := d.ctx.Err(); err != nil {
		return 0, err
	}
	return d.reader.Read(into)
}

// pump reads ahead in a goroutine, so that a wait can be cut short.
type pump struct {
	ctx     context.Context
	chunks  chan chunk
	spare   chan []byte
	current chunk
	used    int
}

type chunk struct {
	data []byte
	err  error
}

const (
	pumpChunks    = 16
	pumpChunkSize = 64 << 10
)

func startPump(ctx context.Context, open func() (io.Reader, error)) *pump {
	p := &pump{ctx: ctx, chunks: make(chan chunk, pumpChunks), spare: make(chan []byte, pumpChunks)}
	for range pumpChunks {
		p.spare <- make([]byte, pumpChunkSize)
	}
	go func() {
		reader, err := open()
		for err == nil {
			select {
			case <-ctx.Done():
				return
			case data := <-p.spare:
				var n int
				n, err = reader.Read(data[:cap(data)])
				p.chunks <- chunk{data: data[:n]}
			}
		}
		select {
		case <-ctx.Done():
		case p.chunks <- chunk{err: err}:
		}
	}()
	return p
}

func (p *pump) read(into []byte, patience Patience) (int, error) {
	if p.current.data == nil {
		if err := p.await(patience); err != nil {
			return 0, err
		}
	}
	n := copy(into, p.current.data[p.used:])
	if p.used += n; p.used == len(p.current.data) {
		p.spare <- p.current.data
		p.current, p.used = chunk{}, 0
	}
	return n, nil
}

func (p *pump) await(patience Patience) error {
	var giveUp <-chan time.Time
	switch {
	case len(p.chunks) > 0:
	case patience == NoWait:
		return ErrIdle
	case patience == Briefly:
		giveUp = time.After(briefWait)
	}
	select {
	case <-p.ctx.Done():
		return p.ctx.Err()
	case <-giveUp:
		return ErrIdle
	case p.current = <-p.chunks:
		return p.current.err
	}
}

// follower reads a file that is still being written. It ends when the file is truncated, or when
// its path names another file that has begun to fill.
type follower struct {
	ctx    context.Context
	path   string
	file   *os.File
	offset int64
	// last holds the last bytes read, to notice a file that was truncated and has grown again.
	last []byte
}

func (f *follower) Read(into []byte) (int, error) {
	for {
		// Look first and read after, so that a last write before the rotation is not lost.
		replaced := f.replaced()
		if f.truncated() {
			return 0, io.EOF
		}
		n, err := f.file.ReadAt(into, f.offset)
		if n > 0 {
			f.offset += int64(n)
			f.last = append(f.last[:0], into[max(0, n-256):n]...)
			return n, nil
		}
		if replaced || !errors.Is(err, io.EOF) {
			return 0, err
		}
		select {
		case <-f.ctx.Done():
			return 0, f.ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

func (f *follower) replaced() bool {
	mine, err := f.file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(f.path)
	return err == nil && !os.SameFile(mine, named) && named.Size() > 0
}

func (f *follower) truncated() bool {
	now := make([]byte, len(f.last))
	n, _ := f.file.ReadAt(now, f.offset-int64(len(now)))
	return string(now[:n]) != string(f.last)
}

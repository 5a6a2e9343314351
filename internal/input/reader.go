// Package input reads files of sensor readings as one feed.
//
// Bytes come from origin. A decoder for their format cuts them into a frame of records, and layout
// says what its columns mean. A sheet yields the sound records, which become rows as they are
// (wide) or by way of single readings (aligned).
package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/buffet-io/buffet/internal/input/origin"
	"github.com/buffet-io/buffet/internal/table"
)

const defaultBatchCells = 32 << 10

// Options says how a feed's files are opened.
type Options struct {
	Flags Flags
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Follow waits at the end of the last file for more rows, also across rotation.
	Follow bool
	// Track makes Position available, at the cost of hashing what is read.
	Track bool
	// Resume is the Position after the last batch that was stored, or nil for a new feed.
	Resume []byte
	// BatchCells bounds a batch's rows times channels, though a batch holds at least one row.
	// Zero picks a size that stays in the processor's cache.
	BatchCells int
	// Measure fills in Report.Channels.
	Measure bool
}

// Reader reads files as one feed. It is not safe for concurrent use.
type Reader struct {
	ctx      context.Context
	options  Options
	settings *settings
	position *position
	report   Report

	// groups holds the files that are still to be read, those that are joined together.
	groups  [][]*member
	current source // reads groups[0], or is nil
	piped   map[*fileState]bool
	// done and total are in bytes, the first for the groups that are finished.
	done, total int64
	// barren is why a file gave no rows, which is an error if no file ever gives any.
	barren error
	// encoded is the position after the last batch.
	encoded []byte
	yielded bool
}

// source yields the rows of one group of files.
type source interface {
	next() (table.Batch, error)
	sheets() []*sheet
	close()
}

// Open starts reading after options.Resume. It fails if a file has changed in its already-read part.
// Once ctx is done, Next returns its error.
func Open(ctx context.Context, paths []string, options Options) (r *Reader, err error) {
	r = &Reader{ctx: ctx, options: options, piped: map[*fileState]bool{}, encoded: options.Resume}
	if r.position, err = decodePosition(options.Resume); err != nil {
		return nil, err
	}
	if r.settings, err = newSettings(r.position.carry(options.Flags)); err != nil {
		return nil, err
	}
	members, err := r.members(paths)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(members, func(m *member) bool { return m.pipe || m.followed }) {
		for _, m := range members {
			r.total += m.size
		}
	}
	if r.groups, err = r.plan(members); err != nil {
		return nil, err
	}
	return r, nil
}

// Next returns at least one row, or io.EOF after the last. Rows before a bad line come first, and
// its error with the next call. The batch is lent until the next call and must not be changed.
// Channels may differ from one batch to the next. On a pipe or a followed file, Next returns the
// rows that have arrived, and blocks only while there is none.
func (r *Reader) Next() (table.Batch, error) {
	for len(r.groups) > 0 {
		batch, err := r.nextOfGroup()
		if err == nil {
			r.yielded = true
			if r.options.Track {
				r.position.include(r.groups[0][0].file)
				r.encoded = r.position.encode()
			}
			return batch, nil
		}
		if !errors.Is(err, io.EOF) {
			return table.Batch{}, err
		}
		r.finishGroup()
	}
	if !r.yielded && len(r.options.Resume) == 0 && r.barren != nil {
		return table.Batch{}, r.barren
	}
	return table.Batch{}, io.EOF
}

func (r *Reader) nextOfGroup() (table.Batch, error) {
	err := r.ctx.Err()
	if err == nil && r.current == nil {
		r.current, err = r.start(r.groups[0])
	}
	if err != nil {
		return table.Batch{}, err
	}
	batch, err := r.current.next()
	for _, s := range r.current.sheets() {
		if s.stream.Changed != nil {
			return table.Batch{}, s.stream.Changed
		}
	}
	return batch, err
}

func (r *Reader) start(group []*member) (source, error) {
	first := group[0]
	if !slices.ContainsFunc(group, func(m *member) bool { return !m.finished }) {
		return nil, io.EOF
	}
	if len(group) > 1 {
		return nonNil(r.newAligned(group, nil))
	}
	s, err := r.openSheet(first, &r.report, r.options.Track, first.followed)
	if err != nil {
		return nil, err
	}
	aligns := s.isLong() || r.settings.Step > 0 || first.file.Alignment != nil
	switch {
	case aligns && !s.layout.Timed():
		err = fmt.Errorf("%s has no times to align its readings by: name their column with --time", s.stream.Name)
	case aligns && first.file.Offset > 0 && first.file.Alignment == nil:
		err = fmt.Errorf("%s has been read row by row, and would now be aligned: leave out --step, give --tags none, or start afresh with another --feed or --out", s.stream.Name)
	case aligns && s.stream.Live:
		return nonNil(r.newAligned(group, s))
	case aligns:
		s.stream.Close()
		return nonNil(r.newAligned(group, nil))
	default:
		var w *wide
		if w, err = r.newWide(s, first.file); err == nil {
			return w, nil
		}
	}
	s.close()
	return nil, err
}

// nonNil keeps a nil pointer out of the interface.
func nonNil(a *aligned, err error) (source, error) {
	if err != nil {
		return nil, err
	}
	return a, nil
}

func (r *Reader) finishGroup() {
	group := r.groups[0]
	if r.barren == nil {
		r.barren = fmt.Errorf("%s has no rows", group[0].path)
		if r.current != nil && len(r.current.sheets()) > 0 {
			r.barren = r.current.sheets()[0].whyBarren()
		}
	}
	r.Close()
	for _, m := range group {
		if r.done += m.size; m.file != nil {
			m.file.Done = true
		}
	}
	if m := group[0]; m.followed { // it has been rotated, so the path names a new file
		m.file.Path, m.file = 0, &fileState{Path: pathHash(m.path)}
		return
	}
	r.groups = r.groups[1:]
}

func (r *Reader) openStream(path string, hash, follow bool) (*origin.Stream, error) {
	return origin.Open(r.ctx, path, origin.Options{Stdin: r.options.Stdin, Encoding: r.settings.encoding, Hash: hash, Follow: follow})
}

// openSheet returns io.EOF for an input without records.
func (r *Reader) openSheet(m *member, report *Report, hash, follow bool) (*sheet, error) {
	stream, err := r.openStream(m.path, hash, follow)
	if err != nil {
		return nil, err
	}
	again := func() (*origin.Stream, error) { return r.openStream(m.path, false, false) }
	if m.pipe {
		again, m.file = nil, r.matchPipe(stream)
		stream.Expect(m.file.Offset, m.file.Hash, changed(stream.Name))
	}
	s, err := r.settings.newSheet(stream, again, report)
	if err != nil {
		stream.Close()
		return nil, err
	}
	s.member = m
	s.nameAfter(m.path, m.joined)
	return s, nil
}

func (r *Reader) batchCells() int {
	if r.options.BatchCells > 0 {
		return r.options.BatchCells
	}
	return defaultBatchCells
}

// Position says where the feed stands after the last batch. Store it with that batch, and pass it
// as Options.Resume. It is opaque, versioned and the caller's to keep. It needs Options.Track.
func (r *Reader) Position() []byte { return r.encoded }

// Progress returns the bytes read so far, those before Options.Resume included, and the size of
// all the files, which is 0 if unknown.
func (r *Reader) Progress() (done, total int64) {
	if done = r.done; r.current != nil {
		for _, s := range r.current.sheets() {
			done += s.stream.Taken()
		}
	}
	return done, r.total
}

// Report says what this Reader has skipped or masked so far.
func (r *Reader) Report() Report {
	report := r.report.clone()
	if r.current != nil {
		for _, s := range r.current.sheets() {
			s.describe(&report)
		}
	}
	if r.yielded {
		r.settings.noteIdleNames(&report)
	}
	return report
}

// Close releases the files.
func (r *Reader) Close() error {
	if r.current != nil {
		r.current.close()
		r.current = nil
	}
	return nil
}

// ReadAll returns the whole feed as one table, with NaN where a channel was absent.
func ReadAll(ctx context.Context, paths []string, options Options) (table.Batch, Report, error) {
	reader, err := Open(ctx, paths, options)
	if err != nil {
		return table.Batch{}, Report{}, err
	}
	defer reader.Close()
	var all table.Builder
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return all.Batch(), reader.Report(), nil
		} else if err != nil {
			return table.Batch{}, reader.Report(), err
		}
		all.Append(batch)
	}
}

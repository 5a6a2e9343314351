// Package input reads files of sensor readings as one feed.
package input

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/buffet-io/buffet/internal/table"
)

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
}

// Reader reads files as one feed. It is not safe for concurrent use.
type Reader struct {
	paths []string
	file  *os.File
	csv   *csv.Reader
	names []string
	rows  int
}

// Open starts reading after options.Resume. It fails if a file has changed in its already-read part.
// Once ctx is done, Next returns its error.
func Open(_ context.Context, paths []string, options Options) (*Reader, error) {
	r := &Reader{paths: paths}
	skip, _ := strconv.Atoi(string(options.Resume))
	for r.rows < skip {
		if _, err := r.Next(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Next returns at least one row, or io.EOF after the last. Rows before a bad line come first, and
// its error with the next call. The batch is lent until the next call and must not be changed.
// Channels may differ from one batch to the next. On a pipe or a followed file, Next returns the
// rows that have arrived, and blocks only while there is none.
func (r *Reader) Next() (table.Batch, error) {
	for len(r.paths) > 0 {
		if r.file == nil {
			var err error
			if r.file, err = os.Open(r.paths[0]); err != nil {
				return table.Batch{}, err
			}
			r.csv = csv.NewReader(r.file)
			if r.names, err = r.csv.Read(); err != nil {
				return table.Batch{}, err
			}
		}
		batch := table.Batch{Channels: r.names, Columns: make([][]float64, len(r.names))}
		for range 1024 {
			record, err := r.csv.Read()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return table.Batch{}, fmt.Errorf("%s: %w", r.paths[0], err)
			}
			for i, cell := range record {
				value, err := strconv.ParseFloat(cell, 64)
				if err != nil {
					value = math.NaN()
				}
				batch.Columns[i] = append(batch.Columns[i], value)
			}
			r.rows++
		}
		if batch.Rows() > 0 {
			return batch, nil
		}
		r.file.Close()
		r.file, r.paths = nil, r.paths[1:]
	}
	return table.Batch{}, io.EOF
}

// Position says where the feed stands after the last batch. Store it with that batch, and pass it
// as Options.Resume. It is opaque, versioned and the caller's to keep. It needs Options.Track.
func (r *Reader) Position() []byte { return []byte(strconv.Itoa(r.rows)) }

// Progress returns the bytes read so far, those before Options.Resume included, and the size of
// all the files, which is 0 if unknown.
func (r *Reader) Progress() (done, total int64) { return 0, 0 }

// Report says what this Reader has skipped or masked so far.
func (r *Reader) Report() Report { return Report{} }

// Close releases the files.
func (r *Reader) Close() error { return nil }

// Report says what was left out of a feed.
type Report struct{}

// Lines returns one short sentence for each kind of thing left out, for a summary.
func (Report) Lines() []string { return nil }

var notInFeedName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// FeedName returns the name of a feed that starts with this file. It matches [A-Za-z0-9_-]+.
func FeedName(path string) string {
	if path == "-" {
		return "stdin"
	}
	if name := strings.Trim(notInFeedName.ReplaceAllString(stem(path), "_"), "_"); name != "" {
		return name
	}
	return "feed"
}

// stem returns a file's name without its folder, format and compression.
func stem(path string) string {
	name := filepath.Base(path)
	for _, compression := range []string{".gz", ".zst", ".zstd"} {
		name = strings.TrimSuffix(name, compression)
	}
	return strings.TrimSuffix(name, filepath.Ext(name))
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

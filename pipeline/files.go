package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/buffet-io/buffet/internal/input"
)

// Files is the ingest stage for files: it reads them into a feed's log, from where the log says it stopped.
type Files struct {
	Paths []string
	// Options needs no Track, Resume or BatchCells.
	Options input.Options
	// OnBatch, if set, is told the log's rows and the files' bytes after each batch. The total is 0 if unknown.
	OnBatch func(rows, done, total int64)
}

const filesInput = "files"

// Ingest returns at the end of the files, or at the first bad line; the rows before that are kept.
func (f Files) Ingest(ctx context.Context, w *Writer) (input.Report, error) {
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	options := f.Options
	options.Track, options.Resume, options.BatchCells = true, w.Position(filesInput), BatchCells
	if w.bus.conn.MaxPayload() >= 2<<20 {
		options.BatchCells *= 2 // half as many syncs
	}
	reader, err := input.Open(reading, f.Paths, options)
	if err != nil {
		return input.Report{}, err
	}
	defer reader.Close()
	// What a followed file holds at the start is history, and what is added to it is live.
	var history int64
	for _, path := range f.Paths {
		if file, err := os.Stat(path); err == nil {
			history += file.Size()
		}
	}

	// The next batch is read while the last is being synced.
	batches := make(chan fileBatch)
	var readErr, writeErr error
	go func() {
		defer close(batches)
		readErr = readBatches(reader, batches)
	}()
	for batch := range batches {
		if writeErr != nil {
			continue
		}
		batch.Live = options.Follow && (batch.done > history || w.Head().Live)
		if writeErr = w.Append(ctx, batch.Rows); writeErr != nil {
			stopReading()
		} else if f.OnBatch != nil {
			f.OnBatch(w.Head().FirstRow, batch.done, batch.total)
		}
	}
	return reader.Report(), cmp.Or(writeErr, readErr)
}

type fileBatch struct {
	Rows
	done, total int64
}

func readBatches(reader *input.Reader, batches chan<- fileBatch) error {
	for {
		lent, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		done, total := reader.Progress()
		batches <- fileBatch{Rows{Readings: cloneBatch(lent), owned: true, Input: filesInput, Position: reader.Position()}, done, total}
	}
}

// Grace returns a context for finishing work, which ends a while after ctx does, or after this call if that is later.
func Grace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	finishing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = sleep(finishing, grace)
		cancel()
	})
	return finishing, func() {
		stop()
		cancel()
	}
}

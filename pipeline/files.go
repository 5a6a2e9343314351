package pipeline

import (
	"context"
	"errors"
	"io"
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
	options := f.Options
	options.Track, options.Resume, options.BatchCells = true, w.Position(filesInput), BatchCells
	reader, err := input.Open(ctx, f.Paths, options)
	if err != nil {
		return input.Report{}, err
	}
	defer reader.Close()
	// What a followed file holds at the start is history, and what is added to it is live.
	_, history := reader.Progress()
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return reader.Report(), nil
		}
		done, total := reader.Progress()
		if err == nil {
			live := options.Follow && (done > history || w.Head().Live)
			err = w.Append(ctx, Rows{Readings: batch, Input: filesInput, Position: reader.Position(), Live: live})
		}
		if err != nil {
			return reader.Report(), err
		}
		if f.OnBatch != nil {
			f.OnBatch(w.Head().FirstRow, done, total)
		}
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

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/buffet-io/buffet/internal/input"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/local"
	"github.com/buffet-io/buffet/pipeline/replay"
	"github.com/buffet-io/buffet/schema"
)

// finishRecording is how long a recording may take to reach the log's end after an interrupt.
const finishRecording = 20 * time.Second

// record has fill write a feed's recording, and says what came of it.
func (c *recordCommand) record(console console, feed string, fill func(*replay.Recorder) error) error {
	recorder := replay.NewRecorder(c.To, feed)
	if err := errors.Join(fill(recorder), recorder.Close()); err != nil {
		return err
	}
	if recorder.Rows() == 0 {
		return fmt.Errorf("no rows came for the feed %s, so there is no recording", feed)
	}
	fmt.Fprintf(console.Err, "Recorded %s in %s\n", counted(recorder.Rows(), "row"), c.To)
	if first := recorder.FirstRow(); first > 0 {
		fmt.Fprintf(console.Err, "  It starts at row %d of the feed, since the rows before are no longer there.\n", first)
	}
	return nil
}

// recordStored records a feed from a directory of results, running or not.
func (c *recordCommand) recordStored(ctx context.Context, console console, dir string) error {
	results, err := storedResults{dir, c.Database}.open(ctx)
	if err != nil {
		return err
	}
	defer results.Close()
	feed, err := chooseFeed(ctx, results, c.Feed)
	if err != nil {
		return err
	}
	source := somePipeline{Dir: dir, Database: c.Database}
	if c.Inputs.NATS.URL != "" {
		source = somePipeline{NATS: c.Inputs.NATS}
	}
	var head schema.EntryHead
	err = source.visit(ctx, func(ctx context.Context, bus *pipeline.Bus) (err error) {
		head, err = bus.Head(ctx, feed)
		return err
	})
	if err != nil {
		return err
	}
	return c.record(console, feed, func(recorder *replay.Recorder) error { return recorder.FromStore(ctx, results, head) })
}

// recordLog records one of the services' feeds as it goes on.
func (c *recordCommand) recordLog(ctx context.Context, console console) error {
	if c.Inputs.NATS.URL == "" || c.Feed == "" {
		return errors.New("give files, a directory of results, a live input, or --nats and --feed for one of the services' feeds")
	}
	finishing, cancel := pipeline.Grace(ctx, finishRecording)
	defer cancel()
	return c.Inputs.NATS.Visit(finishing, func(finishing context.Context, bus *pipeline.Bus) error {
		fmt.Fprintf(console.Err, "Recording the feed %s. Ctrl-C stops.\n", printable(c.Feed))
		return c.record(console, c.Feed, func(recorder *replay.Recorder) error { return recorder.FromLog(finishing, bus, ctx.Done(), false) })
	})
}

// recordLive records live inputs through a pipeline of its own, which makes rows and nothing more.
func (c *recordCommand) recordLive(ctx context.Context, console console) error {
	if len(c.Files) > 0 || c.Inputs.Live.FeedTag != "" || c.Inputs.Live.FeedLevel != 0 {
		return errors.New("a recording of live inputs holds them alone, as one feed: leave out files, --feed-tag and --feed-level")
	}
	feed := cmp.Or(c.Feed, input.FeedName(c.To))
	defer c.Inputs.close()
	if err := c.Inputs.open(feed, c.Input, pipeline.WriterOptions{}, console); err != nil {
		return err
	}
	c.Inputs.options.Passing = true
	dir, err := os.MkdirTemp(filepath.Dir(c.To), "."+filepath.Base(c.To)+".*")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	p, err := local.Open(ctx, store.Options{Dir: dir}, warnings(console))
	if err != nil {
		return err
	}
	defer p.Close()
	var notes []string
	err = c.record(console, feed, func(recorder *replay.Recorder) error {
		taking, stop := context.WithCancel(ctx)
		finishing, cancel := pipeline.Grace(taking, finishRecording)
		defer cancel()
		taken := make(chan struct{})
		var inputErr error
		go func() {
			defer close(taken)
			notes, inputErr = c.Inputs.take(taking, p.Bus)
		}()
		err := recorder.FromLog(finishing, p.Bus, taken, true)
		stop()
		<-taken
		return cmp.Or(inputErr, err)
	})
	for _, note := range notes {
		fmt.Fprintln(console.Err, " ", note)
	}
	return err
}

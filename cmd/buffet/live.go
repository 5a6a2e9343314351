package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/input"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/live"
)

// liveInputs is the live inputs of a command with an embedded pipeline. Its NATS servers are outside ones.
type liveInputs struct {
	Live flags.Live `embed:""`
	NATS flags.NATS `embed:""`

	options live.Options
}

// open binds and connects. Call close even if it fails.
func (l *liveInputs) open(feed string, reading input.Flags, writer pipeline.WriterOptions, console console) (err error) {
	if !l.Live.Given() {
		return nil
	}
	if l.options, err = l.Live.Open(feed, reading, writer); err != nil {
		return err
	}
	l.options.Log = warnings(console)
	l.options.OnListening = func(what string) {
		fmt.Fprintf(console.Err, "Taking readings from %s. Ctrl-C stops.\n", printable(what))
	}
	if l.NATS.URL != "" || len(l.Live.Subject) > 0 {
		l.options.NATS.Conn, err = l.NATS.Dial(l.options.Log)
	}
	return err
}

func (l *liveInputs) close() {
	if l.options.HTTP != nil {
		l.options.HTTP.Close()
	}
	l.options.NATS.Conn.Close()
}

// forward passes a pipeline's events and scores on to the outside servers, if there are any, until stop is called.
func (l *liveInputs) forward(bus *pipeline.Bus) (stop func(), err error) {
	if l.options.NATS.Conn == nil {
		return func() {}, nil
	}
	return live.Forward(bus, l.options.NATS.Conn)
}

// take runs the inputs until ctx ends, and returns a note on what they set aside, if anything.
func (l *liveInputs) take(ctx context.Context, bus *pipeline.Bus) (notes []string, err error) {
	tally, err := live.Run(ctx, bus, l.options)
	var counts []string
	for _, reason := range slices.Sorted(maps.Keys(tally)) {
		counts = append(counts, humanize.Comma(tally[reason])+" "+strings.ReplaceAll(string(reason), "_", " "))
	}
	if counts != nil {
		notes = []string{"Set aside: " + strings.Join(counts, ", ") + "."}
	}
	return notes, err
}

// finishLive prints the summary of a live run: in full for one feed, and in brief for several.
func (s runSummary) finishLive(ctx context.Context, out io.Writer, bus *pipeline.Bus, results *store.Store) error {
	feeds, err := results.Feeds(ctx)
	if err != nil {
		return err
	}
	if feeds = slices.DeleteFunc(feeds, func(feed store.Feed) bool { return feed.Rows == 0 }); len(feeds) == 1 {
		s.feed = feeds[0].Name
		if s.head, err = bus.Head(ctx, s.feed); err != nil {
			return err
		}
		return s.print(ctx, out, results)
	}
	var rows int64
	for _, feed := range feeds {
		rows += feed.Rows
	}
	fmt.Fprintf(out, "%s of %s in all\n", counted(int64(len(feeds)), "feed"), counted(rows, "row"))
	for _, note := range s.notes {
		fmt.Fprintln(out, " ", note)
	}
	return nil
}

type asideCommand struct {
	Pipeline somePipeline `embed:""`
}

func (c asideCommand) Run(ctx context.Context, console console) error {
	return c.Pipeline.visit(ctx, func(ctx context.Context, bus *pipeline.Bus) error {
		return bus.ReadJournal(ctx, pipeline.Aside, func(lines []byte) error {
			_, err := console.Out.Write(lines)
			return err
		})
	})
}

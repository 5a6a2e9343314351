package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/buffet-io/buffet/internal/export"
	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/input"
	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online"
)

type benchCommand struct {
	Files []string `arg:"" name:"file" help:"Files of readings, or - for standard input."`

	Stream flags.Stream `embed:""`
	Input  input.Flags  `embed:""`
}

func (c *benchCommand) Run(ctx context.Context, console console) error {
	reader, err := input.Open(ctx, c.Files, input.Options{Flags: c.Input, Stdin: console.In})
	if err != nil {
		return err
	}
	defer reader.Close()
	var (
		stream  *online.Stream
		results online.Results
		busy    time.Duration
	)
	started := time.Now()
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if stream == nil {
			settings, err := c.Stream.Settings().Resolved(c.Input.Step, batch.Times)
			if err != nil {
				return err
			}
			if stream, err = online.NewStream(settings.Config); err != nil {
				return err
			}
		}
		before := time.Now()
		if err := stream.Observe(online.Batch{Channels: batch.Channels, Columns: batch.Columns}, &results); err != nil {
			return err
		}
		busy += time.Since(before)
	}
	if stream == nil {
		return fmt.Errorf("%s has no rows", c.Files[0])
	}
	rows := float64(stream.Rows())
	fmt.Fprintf(console.Err, "%d rows of %d channels on %v kernels: %.0f rows a second in the engine, %.0f with reading\n",
		stream.Rows(), len(stream.Channels()), kernel.Active(), rows/busy.Seconds(), rows/time.Since(started).Seconds())
	return export.Model(console.Out, input.FeedName(c.Files[0]), stream.Summary(), nil)
}

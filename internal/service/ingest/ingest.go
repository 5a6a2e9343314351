// Package ingest is the service that writes readings to a feed's log.
package ingest

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/service"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/live"
)

type command struct {
	Feed    flags.Feed    `embed:""`
	Live    flags.Live    `embed:""`
	Service flags.Service `embed:""`
}

// Main runs the service, and returns the exit code.
func Main() int {
	var c command
	return service.Main("ingest", "Writes readings to a Buffet feed's log. The same command again resumes where it stopped.", &c, &c.Service)
}

func (c *command) Serve(ctx context.Context, process service.Process) error {
	if err := c.Feed.CheckInputs(c.Live); err != nil {
		return err
	}
	options, err := c.Feed.WriterOptions()
	if err != nil {
		return err
	}
	if len(c.Feed.Files) > 0 {
		err = service.Retry(ctx, process.Log, "resuming from the log", func() error { return c.ingestFiles(ctx, process, options) })
	}
	if err != nil || !c.Live.Given() {
		return err
	}
	return service.Retry(ctx, process.Log, "starting the live inputs again", func() error { return c.ingestLive(ctx, process, options) })
}

func (c *command) ingestLive(ctx context.Context, process service.Process, writer pipeline.WriterOptions) error {
	options, err := c.Live.Open(c.Feed.Name(), c.Feed.Input, writer)
	if err != nil {
		return err
	}
	if options.HTTP != nil {
		defer options.HTTP.Close()
	}
	options.NATS.Conn, options.Log = process.Bus.Conn(), process.Log
	options.OnListening = func(what string) { process.Log.Info().Str("from", what).Msg("taking readings") }
	_, err = live.Run(ctx, process.Bus, options)
	return err
}

func (c *command) ingestFiles(ctx context.Context, process service.Process, options pipeline.WriterOptions) error {
	writer, err := process.Bus.Writer(ctx, c.Feed.Name(), options)
	if err != nil {
		return err
	}
	defer writer.Close()
	report, err := c.Feed.Ingest(os.Stdin).Ingest(ctx, writer)
	for _, line := range report.Lines() {
		process.Log.Info().Str("feed", c.Feed.Name()).Msg(line)
	}
	finishing, cancel := pipeline.Grace(ctx, 5*time.Second)
	defer cancel()
	if errors.Is(err, pipeline.ErrFenced) && slices.Contains(c.Feed.Files, "-") {
		// To resume would leave out the rows that were read but not written.
		return errors.New("another process is writing this feed, and standard input cannot be read again")
	}
	return errors.Join(err, writer.End(finishing))
}

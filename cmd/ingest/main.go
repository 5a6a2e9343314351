// Command ingest writes readings to a feed's log.
package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/service"
	"github.com/buffet-io/buffet/pipeline"
)

type command struct {
	Feed    flags.Feed    `embed:""`
	Service flags.Service `embed:""`
}

func main() {
	var c command
	os.Exit(service.Main("ingest", "Writes readings to a Buffet feed's log. The same command again resumes where it stopped.", &c, &c.Service))
}

func (c *command) Serve(ctx context.Context, process service.Process) error {
	if len(c.Feed.Files) == 0 {
		return errors.New("give the files to read, or - for standard input")
	}
	options, err := c.Feed.WriterOptions()
	if err != nil {
		return err
	}
	return service.Retry(ctx, process.Log, "resuming from the log", func() error { return c.ingestFiles(ctx, process, options) })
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
	return errors.Join(err, writer.End(finishing))
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/buffet-io/buffet/internal/export"
	"github.com/buffet-io/buffet/internal/input"
	"github.com/buffet-io/buffet/internal/recording"
)

type recordCommand struct {
	Files    []string `arg:"" optional:"" name:"file" help:"Files to read as one feed, - for standard input, or a directory of results."`
	To       string   `required:"" placeholder:"X.arrow" help:"The recording to write."`
	Follow   bool     `help:"Keep reading the last file as it grows, until interrupted."`
	Feed     string   `placeholder:"NAME" help:"The feed to record, from a directory of results or from the services at --nats."`
	Database string   `env:"BUFFET_DATABASE" placeholder:"URL" help:"The PostgreSQL database, if the directory's results are not in SQLite."`

	Input  input.Flags `embed:""`
	Inputs liveInputs  `embed:""`
}

func (c *recordCommand) Run(ctx context.Context, console console) error {
	if format, err := export.FormatOf(c.To); err == nil && format != export.Arrow {
		return fmt.Errorf("--to %s: a recording is an Arrow file, so end its name in .arrow", c.To)
	}
	if len(c.Files) > 0 && !c.Inputs.Live.Given() {
		if source, err := os.Stat(c.Files[0]); err == nil && source.IsDir() && len(c.Files) == 1 {
			return c.recordStored(ctx, console, c.Files[0])
		}
		return c.recordFiles(ctx, console)
	}
	if _, err := os.Stat(c.To); err == nil {
		return fmt.Errorf("%s exists, and a live feed cannot be recorded twice: choose another name, or remove it", c.To)
	}
	if c.Inputs.Live.Given() {
		return c.recordLive(ctx, console)
	}
	return c.recordLog(ctx, console)
}

// recordFiles keeps the rows that came before a bad line or an interruption.
func (c *recordCommand) recordFiles(ctx context.Context, console console) error {
	if target, err := os.Stat(c.To); err == nil {
		for _, path := range c.Files {
			if source, err := os.Stat(path); err == nil && os.SameFile(source, target) {
				return fmt.Errorf("--to %s would replace an input: choose another name", c.To)
			}
		}
	}
	reader, err := input.Open(ctx, c.Files, input.Options{Flags: c.Input, Stdin: console.In, Follow: c.Follow})
	if err != nil {
		return err
	}
	defer reader.Close()
	writer := recording.NewWriter(c.To)
	defer writer.Discard()
	rows := 0
	batch, stopped := reader.Next()
	for ; stopped == nil; batch, stopped = reader.Next() {
		if err := writer.Write(batch); err != nil {
			return err
		}
		rows += batch.Rows()
	}
	if rows == 0 {
		return stopped
	}
	if err := writer.Close(); err != nil {
		return err
	}
	fmt.Fprintf(console.Err, "Recorded %d rows in %s\n", rows, c.To)
	for _, line := range reader.Report().Lines() {
		fmt.Fprintln(console.Err, " ", line)
	}
	if errors.Is(stopped, io.EOF) || c.Follow && ctx.Err() != nil {
		return nil
	}
	return stopped
}

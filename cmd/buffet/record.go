package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/buffet-io/buffet/internal/input"
	"github.com/buffet-io/buffet/internal/recording"
)

type recordCommand struct {
	Files  []string    `arg:"" name:"file" help:"Files to read as one feed, or - for standard input."`
	To     string      `required:"" placeholder:"X.arrow" help:"The recording to write."`
	Follow bool        `help:"Keep reading the last file as it grows, until interrupted."`
	Input  input.Flags `embed:""`
}

// Run keeps the rows that came before a bad line or an interruption.
func (c *recordCommand) Run(ctx context.Context, console console) error {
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

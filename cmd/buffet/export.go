package main

import (
	"context"
	"io"

	"github.com/buffet-io/buffet/internal/export"
)

type exportCommand struct {
	Results storedResults `embed:""`
	What    string        `arg:"" enum:"model,rows,activations,fills,filled,readings,events,alarms,draws,diagnostics" help:"One of ${enum}."`
	Feed    string        `help:"The feed, if the store holds several."`
	To      string        `placeholder:"FILE" help:"Write to a .csv, .parquet or .arrow file instead of standard output."`
}

func (c exportCommand) Run(ctx context.Context, console console) error {
	results, err := c.Results.open(ctx)
	if err != nil {
		return err
	}
	defer results.Close()
	feed, err := chooseFeed(ctx, results, c.Feed)
	if err != nil {
		return err
	}
	if c.To == "" {
		return export.Write(ctx, console.Out, results, feed, c.What, export.Default)
	}
	format, err := export.FormatOf(c.To)
	if err != nil {
		return err
	}
	return replaceFile(c.To, func(file io.Writer) error { return export.Write(ctx, file, results, feed, c.What, format) })
}

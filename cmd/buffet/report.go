package main

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/buffet-io/buffet/internal/dashboard"
)

type reportCommand struct {
	Results storedResults `embed:""`
	Feed    string        `help:"The feed, if the store holds several."`
	To      string        `placeholder:"FILE" help:"Write to this file instead of standard output."`
}

func (c reportCommand) Run(ctx context.Context, console console) error {
	results, err := c.Results.open(ctx)
	if err != nil {
		return err
	}
	defer results.Close()
	feed, err := chooseFeed(ctx, results, c.Feed)
	if err != nil {
		return err
	}
	write := func(out io.Writer) error {
		buffered := bufio.NewWriter(out)
		return errors.Join(dashboard.Report(ctx, buffered, results, feed), buffered.Flush())
	}
	if c.To == "" {
		return write(console.Out)
	}
	return replaceFile(c.To, write)
}

package main

import (
	"context"
	"fmt"

	"github.com/buffet-io/buffet/internal/dashboard"
	"github.com/buffet-io/buffet/internal/flags"
)

type serveCommand struct {
	Results   storedResults   `embed:""`
	Dashboard flags.Dashboard `embed:""`
}

func (c serveCommand) Run(ctx context.Context, console console) error {
	results, err := c.Results.open(ctx)
	if err != nil {
		return err
	}
	defer results.Close()
	listener, err := c.Dashboard.Listen()
	if err != nil {
		return err
	}
	fmt.Fprintln(console.Err, "The dashboard is at", listener.URL())
	return listener.Serve(ctx, dashboard.Dashboard{Store: results}.Handler())
}

package main

import (
	"context"
	"fmt"

	"github.com/buffet-io/buffet/internal/access"
	"github.com/buffet-io/buffet/internal/dashboard"
)

type serveCommand struct {
	Results   storedResults `embed:""`
	Dashboard string        `default:"127.0.0.1:8080"`
}

func (c serveCommand) Run(ctx context.Context, console console) error {
	results, err := c.Results.open(ctx)
	if err != nil {
		return err
	}
	defer results.Close()
	listener, err := access.Listen(c.Dashboard, "")
	if err != nil {
		return err
	}
	fmt.Fprintln(console.Err, "The dashboard is at", listener.URL())
	return listener.Serve(ctx, dashboard.Dashboard{Store: results}.Handler())
}

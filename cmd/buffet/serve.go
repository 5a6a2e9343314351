package main

import (
	"context"
	"fmt"
	"io"

	"github.com/buffet-io/buffet/internal/access"
	"github.com/buffet-io/buffet/internal/dashboard"
	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/local"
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
	shown := dashboard.Dashboard{Store: results}
	if local.Exists(c.Results.Dir) {
		// The directory is held only for the moment of each label, so `buffet run` can still add to it.
		shown.Label = func(ctx context.Context, feed string, label online.Label) error {
			return local.Visit(ctx, c.Results.options(), func(ctx context.Context, bus *pipeline.Bus) error {
				return dashboard.LabelThrough(bus)(ctx, feed, label)
			})
		}
	}
	announce(console.Err, listener, "")
	return listener.Serve(ctx, shown.Handler())
}

// runner has the form of [local.Pipeline.Run].
type runner func(ctx context.Context, ingest func(context.Context) error) error

// withDashboard returns the pipeline's Run, which also serves the dashboard if an address was given.
// It replaces that address with the one that was bound.
func withDashboard(p *local.Pipeline, asked *flags.Dashboard, out io.Writer) (runner, error) {
	if asked.Dashboard == "" {
		return p.Run, nil
	}
	listener, err := asked.Listen()
	if err != nil {
		return nil, err
	}
	asked.Dashboard = listener.Addr().String()
	announce(out, listener, "")
	return func(ctx context.Context, ingest func(context.Context) error) error {
		handler := dashboard.Attach(p.Store, p.Bus).Handler()
		return listener.ServeDuring(ctx, handler, func(ctx context.Context) error { return p.Run(ctx, ingest) })
	}, nil
}

func announce(out io.Writer, listener *access.Listener, path string) {
	fmt.Fprintf(out, "The dashboard is at %s%s (Ctrl-C stops it).\n", listener.URL(), path)
}

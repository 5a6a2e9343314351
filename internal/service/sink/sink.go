// Package sink is the service that stores the results of its share of the feeds.
package sink

import (
	"context"

	"github.com/buffet-io/buffet/internal/dashboard"
	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/service"
	"github.com/buffet-io/buffet/internal/store"
)

type command struct {
	Out       flags.Out       `embed:""`
	Webhook   flags.Webhook   `embed:""`
	Dashboard flags.Dashboard `embed:""`
	Service   flags.Service   `embed:""`
}

// Main runs the service, and returns the exit code.
func Main() int {
	var c command
	return service.Main("sink", "Stores the results of a share of Buffet's feeds. All sinks must share one store.", &c, &c.Service)
}

func (c *command) Serve(ctx context.Context, process service.Process) error {
	var results *store.Store
	err := service.Retry(ctx, process.Log, "waiting for the database", func() (err error) {
		results, err = store.Create(ctx, c.Out.Options())
		return err
	})
	if err != nil {
		return err
	}
	defer results.Close()
	process.ReadyIf(results.Ping)
	var stopWebhook func()
	err = service.Retry(ctx, process.Log, "waiting for NATS", func() (err error) {
		stopWebhook, err = c.Webhook.Start(ctx, process.Bus, process.Log)
		return err
	})
	if err != nil {
		return err
	}
	defer stopWebhook()
	sink := process.Bus.NewSink(process.Name, results)
	if c.Dashboard.Dashboard == "" {
		return sink.Run(ctx)
	}
	listener, err := c.Dashboard.Listen()
	if err != nil {
		return err
	}
	process.Log.Info().Str("url", listener.URL()).Msg("serving the dashboard")
	return listener.ServeDuring(ctx, dashboard.Attach(results, process.Bus).Handler(), sink.Run)
}

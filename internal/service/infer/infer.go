// Package infer is the service that models its share of the feeds.
package infer

import (
	"context"

	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/service"
)

type command struct {
	Service flags.Service `embed:""`
}

// Main runs the service, and returns the exit code.
func Main() int {
	var c command
	return service.Main("infer", "Models a share of Buffet's feeds. Each feed's settings come from its log.", &c, &c.Service)
}

func (*command) Serve(ctx context.Context, process service.Process) error {
	return process.Bus.NewWorker(process.Name).Run(ctx)
}

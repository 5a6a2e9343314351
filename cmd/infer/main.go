// Command infer is a worker: it models its share of the feeds.
package main

import (
	"context"
	"os"

	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/service"
)

type command struct {
	Service flags.Service `embed:""`
}

func main() {
	var c command
	os.Exit(service.Main("infer", "Models a share of Buffet's feeds. Each feed's settings come from its log.", &c, &c.Service))
}

func (*command) Serve(ctx context.Context, process service.Process) error {
	return process.Bus.NewWorker(process.Name).Run(ctx)
}

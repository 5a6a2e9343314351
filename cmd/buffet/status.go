package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"text/tabwriter"

	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/local"
)

// somePipeline is either the pipeline of a directory, running or not, or that of the services.
type somePipeline struct {
	Dir      string     `arg:"" optional:"" help:"The directory that was given to run's --out. Leave it out for the services' pipeline."`
	Database string     `env:"BUFFET_DATABASE" placeholder:"URL" help:"The PostgreSQL URL that run was given, if any."`
	NATS     flags.NATS `embed:""`
}

func (p somePipeline) visit(ctx context.Context, visit func(context.Context, *pipeline.Bus) error) error {
	switch {
	case p.Dir != "":
		return local.Visit(ctx, store.Options{Dir: p.Dir, Database: p.Database}, visit)
	case p.NATS.URL != "":
		return p.NATS.Visit(ctx, visit)
	}
	return errors.New("give the directory of a run, or the services' servers with --nats")
}

type statusCommand struct {
	Pipeline somePipeline `embed:""`
	JSON     bool         `help:"Print one JSON object for each feed."`
}

func (c statusCommand) Run(ctx context.Context, console console) error {
	var feeds []pipeline.FeedStatus
	err := c.Pipeline.visit(ctx, func(ctx context.Context, bus *pipeline.Bus) (err error) {
		feeds, err = bus.Status(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if c.JSON {
		for _, feed := range feeds {
			if err := json.NewEncoder(console.Out).Encode(feed); err != nil {
				return err
			}
		}
		return nil
	}
	table := tabwriter.NewWriter(console.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FEED\tROWS\tLAG\tSOURCES\tWORKER\tSINK\tSTATE")
	for _, feed := range feeds {
		state := string(feed.State)
		if feed.State == pipeline.WarmingUp {
			state += fmt.Sprintf(": %d of %d rows", feed.Scored, online.WarmUpRows)
		} else if feed.Error != "" {
			state += ": " + printable(feed.Error)
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\t%s\t%s\n", feed.Feed, feed.Rows, feed.Lag, feed.Sources,
			printable(cmp.Or(feed.Worker, "-")), printable(cmp.Or(feed.Sink, "-")), state)
	}
	return table.Flush()
}

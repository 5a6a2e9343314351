package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline"
)

type labelCommand struct {
	Pipeline somePipeline  `embed:""`
	Feed     string        `help:"The feed, if there are several."`
	Source   int           `placeholder:"ID" help:"The source to name."`
	Alarm    *int64        `placeholder:"ROW" help:"Any row of the past alarm to name. It alarms by that name whenever it returns."`
	Name     string        `required:"" help:"The name. An empty one takes a label off."`
	Fault    bool          `help:"Mark the source as a fault, so that it alarms by name whenever it is on."`
	Wait     time.Duration `default:"30s" help:"How long to wait for a worker to apply the label."`
}

func (c labelCommand) Run(ctx context.Context, console console) error {
	if c.Source < 0 || (c.Source > 0) == (c.Alarm != nil) {
		return errors.New("give either --source ID or --alarm ROW")
	}
	label, what := online.Label{Source: c.Source, Name: c.Name, Fault: c.Fault}, fmt.Sprintf("Source %d", c.Source)
	if c.Alarm != nil {
		label.AlarmRow, label.Fault, what = *c.Alarm, c.Name != "", fmt.Sprintf("The alarm at row %d", *c.Alarm)
	}
	err := c.Pipeline.visit(ctx, func(ctx context.Context, bus *pipeline.Bus) error {
		ctx, cancel := context.WithTimeout(ctx, c.Wait)
		defer cancel()
		if c.Feed != "" {
			return bus.Label(ctx, c.Feed, label)
		}
		feeds, err := bus.Feeds(ctx)
		if err != nil {
			return err
		}
		if len(feeds) != 1 {
			return fmt.Errorf("there are %d feeds; choose one with --feed: %s", len(feeds), strings.Join(feeds[:min(len(feeds), 20)], ", "))
		}
		return bus.Label(ctx, feeds[0], label)
	})
	if err != nil {
		return err
	}
	switch {
	case c.Name == "":
		fmt.Fprintf(console.Err, "%s now has no name.\n", what)
	case label.Fault:
		fmt.Fprintf(console.Err, "%s is now the fault %q, and alarms by that name whenever it returns.\n", what, c.Name)
	default:
		fmt.Fprintf(console.Err, "%s is now %q.\n", what, c.Name)
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"os"

	"github.com/buffet-io/buffet/internal/dashboard"
	"github.com/buffet-io/buffet/internal/demo"
	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/pipeline/local"
)

type demoCommand struct {
	Rate      flags.Positive  `default:"200" placeholder:"ROWS" help:"How many of the plant's minutes pass in a second; 200 by default."`
	Dashboard flags.Dashboard `embed:""`
}

func (c demoCommand) Run(ctx context.Context, console console) (err error) {
	listener, err := c.Dashboard.Listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	dir, err := os.MkdirTemp("", "buffet-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	p, err := local.Open(ctx, store.Options{Dir: dir}, warnings(console))
	if err != nil {
		return err
	}
	defer p.Close()
	story := demo.NewStory(p.Bus, p.Store, console.Err)
	shown := dashboard.Attach(p.Store, p.Bus)
	shown.Note = story.Line
	announce(console.Err, listener, "/feeds/"+demo.Feed)
	err = listener.ServeDuring(ctx, shown.Handler(), func(ctx context.Context) error {
		return p.Run(ctx, func(ctx context.Context) error { return story.Play(ctx, float64(c.Rate)) })
	})
	if ctx.Err() != nil { // which is how the demo is meant to end
		return nil
	}
	return err
}

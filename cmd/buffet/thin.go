package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/buffet-io/buffet/internal/store"
)

type thinCommand struct {
	Results  storedResults `embed:""`
	KeepDays uint16        `required:"" placeholder:"N" help:"Keep everything from the last N days, by the rows' own times."`
	Feed     string        `help:"Thin this feed only."`
}

func (c thinCommand) Run(ctx context.Context, console console) error {
	if c.KeepDays == 0 {
		return errors.New("--keep-days must be at least 1")
	}
	results, err := c.Results.open(ctx)
	if err != nil {
		return err
	}
	defer results.Close()
	feeds := []store.Feed{{Name: c.Feed}}
	if c.Feed == "" {
		if feeds, err = results.Feeds(ctx); err != nil {
			return err
		}
	}
	before := time.Now().AddDate(0, 0, -int(c.KeepDays))
	for _, feed := range feeds {
		thinned, err := results.Thin(ctx, feed.Name, before)
		if err != nil {
			return err
		}
		fmt.Fprintf(console.Err, "%s: removed %d rows and %d posteriors from before %s\n",
			feed.Name, thinned.Rows, thinned.Posteriors, before.Format(time.DateOnly))
	}
	return nil
}

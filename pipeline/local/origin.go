package local

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline"
)

// StartFrom makes a new feed start from the model stored in a directory. A fit gives its last draw, and its last rows to warm up on.
// A stream gives its whole state, so its ids, labels, alarm thresholds and settings carry over.
// The feed may be left out if the directory has only one.
func StartFrom(ctx context.Context, dir, feed string, options *pipeline.WriterOptions) error {
	where := store.Options{Dir: dir}
	results, err := store.Open(ctx, where)
	if err != nil {
		return err
	}
	defer results.Close()
	stored, err := originFeed(ctx, results, feed)
	if err != nil {
		return err
	}
	asked := options.Settings
	if stored.Fitted {
		err = startFromFit(ctx, results, stored.Name, options)
	} else {
		err = Visit(ctx, where, func(ctx context.Context, bus *pipeline.Bus) (err error) {
			options.Start.State, options.Settings, err = bus.State(ctx, stored.Name)
			return err
		})
		// The durations are already rows inside the state.
		options.Settings.HalfLife, options.Settings.MinAlarm, options.Settings.NoLearn = 0, 0, asked.NoLearn
	}
	if err != nil {
		return err
	}
	if problems := pipeline.Contradictions(options.Settings, asked); len(problems) > 0 {
		return fmt.Errorf("%w: the model in %s was given %s. Leave that out", pipeline.ErrContradiction, dir, strings.Join(problems, ", and "))
	}
	// The same command must resume even after the origin has moved on, so only its name counts.
	options.Settings.Origin = stored.Name
	return nil
}

func startFromFit(ctx context.Context, results *store.Store, feed string, options *pipeline.WriterOptions) error {
	draw, err := results.LastDraw(ctx, feed)
	if err != nil {
		return err
	}
	if options.Rehearsal, err = lastFitted(ctx, results, feed); err != nil {
		return err
	}
	summary, err := results.Model(ctx, feed)
	config := &options.Settings.Config
	options.Start.Draw, config.Model = &draw, summary.Model
	if _, unresolved := config.Resolved(); unresolved != nil && config.Sources == 0 {
		config.Sources = len(draw.IDs)
	}
	return err
}

// lastFitted returns a warm-up's worth of a fit's last rows. It returns none if there are fewer,
// or if the fit skipped rows, which hides how one row follows from another.
func lastFitted(ctx context.Context, results *store.Store, feed string) (table.Batch, error) {
	report, err := results.FitReport(ctx, feed)
	if err != nil || report.Every > 1 {
		return table.Batch{}, err
	}
	view, err := results.View(ctx, feed)
	if err != nil || view.Rows-view.FirstKept() < online.WarmUpRows {
		return table.Batch{}, err
	}
	var rows table.Builder
	span := store.Span{From: view.Rows - online.WarmUpRows, To: view.Rows}
	err = view.Scan(ctx, span, store.Selection{Tables: []store.Table{store.Readings}}, func(chunk *store.Chunk) error {
		rows.Append(table.Batch{Channels: view.Channels, Columns: chunk.Readings})
		return nil
	})
	return rows.Batch(), err
}

func originFeed(ctx context.Context, results *store.Store, name string) (store.Feed, error) {
	if name != "" {
		return results.Feed(ctx, name)
	}
	feeds, err := results.Feeds(ctx)
	if err != nil {
		return store.Feed{}, err
	}
	if len(feeds) != 1 {
		return store.Feed{}, errors.New("the directory given to --from does not hold exactly one feed: choose one with --from-feed")
	}
	return feeds[0], nil
}

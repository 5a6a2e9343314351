package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/local"
	"github.com/buffet-io/buffet/schema"
)

type runCommand struct {
	Out  flags.Out  `embed:""`
	Feed flags.Feed `embed:""`

	From     string `group:"Learning" placeholder:"DIR" help:"Start a new feed from the model that fit or run stored there."`
	FromFeed string `group:"Learning" placeholder:"NAME" help:"The feed to start from, if that directory holds several."`
	Frozen   bool   `group:"Learning" help:"With --from: score the rows, and leave the model as it is."`

	Inputs    liveInputs      `embed:""`
	Webhook   flags.Webhook   `embed:""`
	Dashboard flags.Dashboard `embed:""`
}

func (c *runCommand) Run(ctx context.Context, console console) error {
	if err := c.run(ctx, console); err != nil || c.Dashboard.Dashboard == "" || ctx.Err() != nil {
		return err
	}
	// The dashboard outlasts the input, but no longer holds the directory.
	return serveCommand{storedResults{c.Out.Out, c.Out.Database}, c.Dashboard}.Run(ctx, console)
}

func (c *runCommand) run(ctx context.Context, console console) error {
	if err := c.Feed.CheckInputs(c.Inputs.Live); err != nil {
		return err
	}
	options, err := c.writerOptions(ctx)
	if err != nil {
		return err
	}
	defer c.Inputs.close()
	if err := c.Inputs.open(c.Feed.Name(), c.Feed.Input, options, console); err != nil {
		return err
	}
	pipeline.TuneCollector()
	p, err := local.Open(ctx, c.Out.Options(), warnings(console))
	if err != nil {
		return err
	}
	defer p.Close()
	summary := runSummary{feed: c.Feed.Name(), dir: c.Out.Out, started: time.Now()}
	if stored, err := p.Store.Feed(ctx, summary.feed); err == nil && stored.Fitted {
		return fmt.Errorf("%s holds a fit of the feed %s: choose another --feed or --out", c.Out.Out, summary.feed)
	}
	runPipeline, err := withDashboard(p, &c.Dashboard, console.Err)
	if err != nil {
		return err
	}
	stopForwarding, err := c.Inputs.forward(p.Bus)
	if err != nil {
		return err
	}
	defer stopForwarding()
	stopWebhook, err := c.Webhook.Start(ctx, p.Bus, warnings(console))
	if err != nil {
		return err
	}
	defer stopWebhook()
	if feeds, err := p.Store.Feeds(ctx); err == nil && len(feeds) == 1 {
		summary.rowsBefore = feeds[0].Rows
	}
	progress := showProgress(console.Err, func() int64 { return p.Scored(summary.feed) })
	stopProgress := sync.OnceFunc(progress.stop)
	wentLive := false
	err = runPipeline(ctx, func(ingesting context.Context) error {
		if err := c.ingestFiles(ingesting, p.Bus, options, console, progress, &summary); err != nil || !c.Inputs.Live.Given() {
			return err
		}
		stopProgress()
		notes, err := c.Inputs.take(ingesting, p.Bus)
		summary.notes, wentLive = append(summary.notes, notes...), true
		return err
	})
	stopProgress()
	if wentLive && err != nil {
		return err
	} else if wentLive {
		return summary.finishLive(context.WithoutCancel(ctx), console.Err, p.Bus, p.Store)
	}
	return summary.finish(ctx, console.Err, p.Store, err, c.Feed.Follow)
}

func (c *runCommand) ingestFiles(ctx context.Context, bus *pipeline.Bus, options pipeline.WriterOptions, console console, progress *progressLine, summary *runSummary) error {
	if len(c.Feed.Files) == 0 {
		return nil
	}
	writer, err := bus.Writer(ctx, summary.feed, options)
	if err != nil {
		return err
	}
	defer writer.Close()
	summary.rowsBefore = writer.Head().FirstRow
	files := c.Feed.Ingest(console.In)
	files.OnBatch = progress.read
	report, err := files.Ingest(ctx, writer)
	summary.notes = report.Lines()
	finishing, cancel := pipeline.Grace(ctx, 5*time.Second)
	defer cancel()
	err = cmp.Or(err, writer.End(finishing))
	summary.head = writer.Head()
	return err
}

func (c *runCommand) writerOptions(ctx context.Context) (pipeline.WriterOptions, error) {
	options, err := c.Feed.WriterOptions()
	if err != nil {
		return options, err
	}
	if c.Frozen {
		options.Settings.NoLearn = append(options.Settings.NoLearn, schema.Period{To: math.MaxInt64})
	}
	if c.From != "" {
		err = local.StartFrom(ctx, c.From, c.FromFeed, &options)
	} else if c.Frozen || c.FromFeed != "" {
		err = errors.New("--frozen and --from-feed need --from DIR")
	}
	if err == nil && c.Feed.Name() != "" {
		err = store.CheckFeedName(c.Feed.Name())
	}
	return options, err
}

// warnings returns a log that tells a person only what is going wrong.
func warnings(console console) zerolog.Logger {
	return zerolog.New(zerolog.ConsoleWriter{
		Out: zerolog.SyncWriter(console.Err), NoColor: true, PartsExclude: []string{zerolog.TimestampFieldName},
	}).Level(zerolog.WarnLevel)
}

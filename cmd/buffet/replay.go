package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/input"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/local"
	"github.com/buffet-io/buffet/pipeline/replay"
)

type replayCommand struct {
	Recording string `arg:"" placeholder:"X.arrow" help:"The recording to send."`
	Out       string `placeholder:"DIR" help:"Run a pipeline for it, with the results in this directory. Leave it out to send to the services at --nats."`
	Database  string `env:"BUFFET_DATABASE" placeholder:"URL" help:"With --out: a PostgreSQL URL, to use instead of SQLite."`
	Feed      string `placeholder:"NAME" help:"The feed to send it to. By default it is the one that was recorded."`
	Speed     speed  `default:"1" placeholder:"X" help:"A multiple of the recording's own pace, or max for flat out."`
	Range     string `placeholder:"FROM..TO" help:"Send only these rows or times, both ends included. One end may be left out."`
	Announce  bool   `help:"Announce the events as those of a live feed, on NATS and to the webhook."`

	NoLearn []string `group:"Learning" placeholder:"FROM..TO" help:"Score a period without learning from it."`

	Stream    flags.Stream    `embed:""`
	Webhook   flags.Webhook   `embed:""`
	Dashboard flags.Dashboard `embed:""`
	NATS      flags.NATS      `embed:""`
}

// speed is a multiple of a recording's pace.
type speed float64

// UnmarshalText parses a flag's value.
func (s *speed) UnmarshalText(text []byte) error {
	multiple, err := math.Inf(1), error(nil)
	if string(text) != "max" {
		multiple, err = strconv.ParseFloat(strings.TrimSuffix(string(text), "x"), 64)
	}
	if *s = speed(multiple); err != nil || !(multiple > 0) {
		return fmt.Errorf("%q is neither a positive number nor max", text)
	}
	return nil
}

func (c *replayCommand) Run(ctx context.Context, console console) error {
	if c.Out == "" && c.NATS.URL == "" {
		return errors.New("give a directory for the results with --out, or the services' servers with --nats")
	} else if c.Out == "" && (c.Webhook.Webhook != "" || c.Dashboard.Dashboard != "") {
		return errors.New("--webhook and --dashboard need --out: among the services they are the sink's")
	}
	plan, err := c.plan()
	if err != nil {
		return err
	}
	summary := runSummary{feed: cmp.Or(c.Feed, input.FeedName(c.Recording)), dir: c.Out, started: time.Now()}
	if plan.Notes != nil {
		summary.feed = cmp.Or(c.Feed, plan.Notes.Feed)
		if !plan.Exact() {
			summary.notes = []string{"The model starts afresh and may differ from the recorded feed's, so no recorded label is applied."}
		}
	}
	if c.Speed == 1 {
		fmt.Fprintln(console.Err, "Replaying at the recording's own pace; --speed max goes flat out.")
	}
	if c.Out != "" {
		return c.toDirectory(ctx, console, plan, summary)
	}
	return c.NATS.Visit(ctx, func(ctx context.Context, bus *pipeline.Bus) error {
		err := sendReplay(ctx, bus, plan, &summary, &progressLine{})
		fmt.Fprintln(console.Err, strings.Join(append([]string{fmt.Sprintf("Sent %s to the feed %s", counted(summary.head.FirstRow-summary.rowsBefore, "row"), summary.feed)}, summary.notes...), "\n  "))
		return err
	})
}

func (c *replayCommand) plan() (replay.Replay, error) {
	plan := replay.Replay{Path: c.Recording, Speed: float64(c.Speed), Announce: c.Announce || c.Webhook.Webhook != ""}
	asked, err := flags.Feed{Stream: c.Stream, NoLearn: c.NoLearn}.WriterOptions()
	if err != nil {
		return plan, err
	}
	if plan.Asked = asked.Settings; c.Range != "" {
		period, err := flags.ParsePeriod(c.Range, time.UTC)
		if err != nil {
			return plan, fmt.Errorf("--range %s: %w", c.Range, err)
		}
		plan.Range = &period
	}
	plan.Notes, err = replay.ReadNotes(c.Recording)
	return plan, err
}

func (c *replayCommand) toDirectory(ctx context.Context, console console, plan replay.Replay, summary runSummary) error {
	p, err := local.Open(ctx, store.Options{Dir: c.Out, Database: c.Database}, warnings(console))
	if err != nil {
		return err
	}
	defer p.Close()
	runPipeline, err := withDashboard(p, &c.Dashboard, console.Err)
	if err != nil {
		return err
	}
	stopWebhook, err := c.Webhook.Start(ctx, p.Bus, warnings(console))
	if err != nil {
		return err
	}
	defer stopWebhook()
	progress := showProgress(console.Err, func() int64 { return p.Scored(summary.feed) })
	err = runPipeline(ctx, func(ctx context.Context) error { return sendReplay(ctx, p.Bus, plan, &summary, progress) })
	progress.stop()
	return summary.finish(ctx, console.Err, p.Store, err, false)
}

func sendReplay(ctx context.Context, bus *pipeline.Bus, plan replay.Replay, summary *runSummary, progress *progressLine) error {
	if head, err := bus.Head(ctx, summary.feed); err != nil {
		return err
	} else if head.Serial > 0 && !replay.Wrote(head) {
		return fmt.Errorf("the feed %s already has rows from another input, which the recording's would follow: choose another with --feed", summary.feed)
	}
	writer, err := bus.Writer(ctx, summary.feed, pipeline.WriterOptions{Settings: plan.Settings()})
	if err != nil {
		return err
	}
	defer writer.Close()
	summary.rowsBefore = writer.Head().FirstRow
	err = plan.To(ctx, writer, progress.read)
	finishing, cancel := pipeline.Grace(ctx, 5*time.Second)
	defer cancel()
	err = cmp.Or(err, writer.End(finishing))
	summary.head = writer.Head()
	return err
}

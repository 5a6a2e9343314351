package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/input"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
)

type fitCommand struct {
	Files    []string `arg:"" name:"file" help:"The table: files, or - for standard input."`
	Out      string   `required:"" placeholder:"DIR" help:"The directory of results. An earlier fit of the same feed is replaced."`
	Database string   `env:"BUFFET_DATABASE" placeholder:"URL" help:"A PostgreSQL database to use instead of SQLite."`
	Feed     string   `help:"The name to store the fit under. By default, the first file's."`
	Every    int      `default:"1" placeholder:"N" help:"Use every Nth row: for long tables, and for rows that follow one another closely."`

	Chains      int     `group:"Sampling" default:"4" help:"Chains to run, in parallel."`
	WarmUp      int     `group:"Sampling" default:"500" help:"Sweeps to discard from each chain."`
	Draws       int     `group:"Sampling" default:"500" help:"Draws to keep from each chain."`
	Thin        int     `group:"Sampling" default:"1" help:"Sweeps for each draw."`
	Activations bool    `group:"Sampling" help:"Also store Z and X, for export activations. Runs the kept sweeps twice."`
	HoldOut     float64 `group:"Sampling" placeholder:"SHARE" help:"Hide this share of the readings, such as 0.1, and report their log predictive density."`

	Model flags.Model `embed:""`
	Input input.Flags `embed:""`
}

// Validate refuses the zeros that the library would take for its defaults.
func (c fitCommand) Validate() error {
	if min(c.Every, c.Chains, c.WarmUp, c.Draws, c.Thin) < 1 {
		return errors.New("--every, --chains, --warm-up, --draws and --thin must each be at least 1")
	}
	return nil
}

func (c fitCommand) Run(ctx context.Context, console console) error {
	config, err := c.Model.Config().Resolved()
	if err != nil {
		return err
	}
	if c.Feed == "" {
		c.Feed = input.FeedName(c.Files[0])
	}
	if err := store.CheckFeedName(c.Feed); err != nil {
		return err
	}
	readings, err := c.read(ctx, console)
	if err != nil {
		return err
	}
	// Whatever would stop the fit from being stored should stop it before it samples.
	results, err := store.Create(ctx, store.Options{Dir: c.Out, Database: c.Database})
	if err != nil {
		return err
	}
	defer results.Close()
	if feed, err := results.Feed(ctx, c.Feed); err == nil && !feed.Fitted {
		return fmt.Errorf("feed %s in %s is a stream; give the fit another --feed or --out", c.Feed, c.Out)
	} else if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}

	progress, finish := sweepProgress(console.Err)
	columns := mat.NewDense(len(readings.Columns), readings.Rows(), slices.Concat(readings.Columns...))
	fit, err := online.Fit(ctx, config, readings.Channels, columns.T(), online.FitOptions{
		Chains: c.Chains, WarmUp: c.WarmUp, Draws: c.Draws, Thin: c.Thin,
		Activations: c.Activations, HoldOut: c.HoldOut, Progress: progress,
	})
	finish()
	if errors.Is(err, context.Canceled) {
		return errors.New("stopped before the chains finished, so nothing was stored")
	} else if err != nil {
		return err
	}
	fit.Report.Every = c.Every
	if err := results.SaveFit(ctx, c.Feed, readings, fit); err != nil {
		return err
	}
	printFit(console.Err, c.Feed, fit)
	fmt.Fprintf(console.Err, "\nSee more with: buffet report %s, or buffet export %[1]s model|draws|diagnostics\n", c.Out)
	return nil
}

// read returns the rows to fit. It stops reading as soon as they pass the limit.
func (c fitCommand) read(ctx context.Context, console console) (table.Batch, error) {
	reader, err := input.Open(ctx, c.Files, input.Options{Flags: c.Input, Stdin: console.In})
	if err != nil {
		return table.Batch{}, err
	}
	defer reader.Close()
	var kept table.Builder
	for seen := 0; ; {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return table.Batch{}, err
		}
		kept.Append(everyNthRow(batch, (c.Every-seen%c.Every)%c.Every, c.Every))
		seen += batch.Rows()
		if kept.Rows() > online.MaxFitRows || kept.Rows()*len(kept.Batch().Channels) > online.MaxFitCells {
			return table.Batch{}, fmt.Errorf("fit takes at most %d rows and %d readings; use fewer rows with --every, or stream them all with buffet run",
				online.MaxFitRows, online.MaxFitCells)
		}
	}
	for _, line := range reader.Report().Lines() {
		fmt.Fprintln(console.Err, line)
	}
	if kept.Rows() == 0 || len(kept.Batch().Channels) == 0 {
		return table.Batch{}, errors.New("there are no readings to fit")
	}
	return kept.Batch(), nil
}

func everyNthRow(batch table.Batch, first, step int) table.Batch {
	batch.Times, batch.Columns = everyNth(batch.Times, first, step), slices.Clone(batch.Columns)
	for d, column := range batch.Columns {
		batch.Columns[d] = everyNth(column, first, step)
	}
	return batch
}

func everyNth[T int64 | float64](values []T, first, step int) []T {
	var kept []T
	for i := first; i < len(values); i += step {
		kept = append(kept, values[i])
	}
	return kept
}

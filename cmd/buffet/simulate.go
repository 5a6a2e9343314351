package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/buffet-io/buffet/internal/export"
	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/frame"
	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/pipeline"
)

type simulateCommand struct {
	Rows      int64   `default:"10000" help:"How many rows; 0 never ends."`
	Rate      float64 `placeholder:"ROWS" help:"Rows a second; by default as fast as they are taken."`
	To        string  `placeholder:"FILE" help:"Write to a .csv, .parquet or .arrow file instead of standard output."`
	Truth     string  `placeholder:"FILE" help:"Also write the true channels, sources and fault rows, as JSON."`
	TruthRows string  `placeholder:"FILE" help:"Also write each row without its dropouts, and each source's activation, as a table."`

	Seed       uint64        `help:"Another seed gives other rows from the same plant."`
	Start      time.Time     `default:"2026-01-05T00:00:00Z" help:"The time of the first row."`
	Step       time.Duration `default:"1m" help:"The time between rows."`
	FaultStart int64         `default:"4000" help:"The row in which the fault first starts."`
	FaultRows  int64         `default:"400" help:"How many rows it lasts."`
	FaultEvery int64         `default:"2500" help:"The rows from one start to the next."`
	Healthy    bool          `help:"Leave the fault out."`

	NATS flags.NATS `embed:""`
	Feed string     `group:"NATS" env:"BUFFET_FEED" default:"plant" help:"With --nats, the feed to write to. One that exists is continued."`
}

func (c simulateCommand) Validate() error {
	first, last := time.Unix(0, math.MinInt64+1), time.Unix(0, math.MaxInt64)
	switch {
	case c.Rows < 0 || !(c.Rate >= 0):
		return errors.New("--rows and --rate cannot be negative")
	case c.Step <= 0 || c.FaultStart <= 0 || c.FaultRows <= 0 || c.FaultEvery <= 0:
		return errors.New("--step, --fault-start, --fault-rows and --fault-every must be positive")
	case c.NATS.URL != "" && c.To != "":
		return errors.New("give either --to or --nats")
	case c.Start.Before(first) || c.Start.After(last) || c.Rows > int64(last.Sub(c.Start)/c.Step):
		return fmt.Errorf("the rows' times must lie between the years %d and %d", first.Year()+1, last.Year()-1)
	}
	return nil
}

func (c simulateCommand) Run(ctx context.Context, console console) error {
	plant := simulate.NewPlant(simulate.PlantConfig{
		Seed: c.Seed, Start: c.Start, Step: c.Step,
		FaultStart: c.FaultStart, FaultRows: c.FaultRows, FaultEvery: c.FaultEvery, Healthy: c.Healthy,
	})
	if c.Truth != "" {
		if err := replaceFile(c.Truth, func(file io.Writer) error { return writeTruth(file, plant) }); err != nil {
			return err
		}
	}
	if c.TruthRows == "" {
		return c.write(ctx, console.Out, plant, func(simulate.PlantRows) error { return nil })
	}
	sources := plant.Truth().Sources
	truthFrame := func(rows simulate.PlantRows) frame.Frame {
		return append(timedFrame(rows.Times, rows.Channels, rows.Complete), timedFrame(nil, sources, rows.Activations)[1:]...)
	}
	return writeTable(nil, c.TruthRows, truthFrame(plant.Next(0)), func(table frame.Writer) error {
		return c.write(ctx, console.Out, plant, func(rows simulate.PlantRows) error { return table.Write(truthFrame(rows)) })
	})
}

// write puts the plant's rows where they were asked for, and shows each batch to also.
func (c simulateCommand) write(ctx context.Context, out io.Writer, plant *simulate.Plant, also func(simulate.PlantRows) error) error {
	if c.NATS.URL != "" {
		return c.NATS.Visit(ctx, func(ctx context.Context, bus *pipeline.Bus) error { return c.feed(ctx, bus, plant, also) })
	}
	readings := func(rows simulate.PlantRows) frame.Frame { return timedFrame(rows.Times, rows.Channels, rows.Columns) }
	return writeTable(out, c.To, readings(plant.Next(0)), func(table frame.Writer) error {
		return c.pace(ctx, plant, func(rows simulate.PlantRows) error {
			err := errors.Join(table.Write(readings(rows)), also(rows))
			if err == nil && c.To == "" {
				return table.Close() // only flushes CSV, so that a pipe gets each row on time
			}
			return err
		})
	})
}

func (c simulateCommand) feed(ctx context.Context, bus *pipeline.Bus, plant *simulate.Plant, also func(simulate.PlantRows) error) error {
	const input = "simulate"
	writer, err := bus.Writer(ctx, c.Feed, pipeline.WriterOptions{Step: c.Step})
	if err != nil {
		return err
	}
	defer writer.Close()
	// The plant's rows follow from its settings alone, so those are all that a restart must agree on.
	settings, rows := fmt.Appendf(nil, "%d %d %d", c.Seed, c.Start.UnixNano(), c.Step), writer.Head().FirstRow
	if rows > 0 && !bytes.Equal(writer.Position(input), settings) {
		return fmt.Errorf("feed %s was not made by this --seed, --start and --step: choose another --feed", c.Feed)
	}
	plant.Skip(rows)
	err = c.pace(ctx, plant, func(rows simulate.PlantRows) error {
		return cmp.Or(writer.Append(ctx, pipeline.Rows{Readings: rows.Batch, Input: input, Position: settings}), also(rows))
	})
	finishing, cancel := pipeline.Grace(ctx, 5*time.Second)
	defer cancel()
	return cmp.Or(err, writer.End(finishing))
}

// pace takes an interrupt as the proper end of an endless run.
func (c simulateCommand) pace(ctx context.Context, plant *simulate.Plant, emit func(simulate.PlantRows) error) error {
	err := plant.Pace(ctx, c.Rows, c.Rate, emit)
	if c.Rows == 0 && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// writeTable has fill write a table to the file at path, or as CSV to out if there is no path.
func writeTable(out io.Writer, path string, layout frame.Frame, fill func(frame.Writer) error) error {
	write := func(out io.Writer, format export.Format) error {
		table, err := export.NewWriter(out, layout, format)
		if err == nil {
			err = fill(table)
		}
		if err != nil {
			return err
		}
		return table.Close()
	}
	if path == "" {
		return write(out, export.CSV)
	}
	format, err := export.FormatOf(path)
	if err != nil {
		return err
	}
	return replaceFile(path, func(file io.Writer) error { return write(file, format) })
}

func timedFrame(times []int64, names []string, columns [][]float64) frame.Frame {
	table := frame.Frame{{Name: "time", Kind: frame.Time, Ints: times}}
	for i, name := range names {
		table = append(table, frame.Column{Name: name, Kind: frame.Float64, Floats: columns[i]})
	}
	return table
}

// writeTruth uses the names of the model's export, so that the two can be set side by side.
func writeTruth(out io.Writer, plant *simulate.Plant) error {
	type channel struct {
		Name    string  `json:"name"`
		Unit    string  `json:"unit"`
		Mean    float64 `json:"mean"`
		NoiseSD float64 `json:"noise_sd"`
	}
	type source struct {
		Name    string    `json:"name"`
		Loading []float64 `json:"loading"`
	}
	type fault struct {
		Source string `json:"source"`
		Start  int64  `json:"start_row"`
		Rows   int64  `json:"rows"`
		Every  int64  `json:"every_rows"`
	}
	var report struct {
		Channels []channel `json:"channels"`
		Sources  []source  `json:"sources"`
		Fault    *fault    `json:"fault,omitempty"`
	}
	truth, config := plant.Truth(), plant.Config()
	for d, name := range truth.Names {
		report.Channels = append(report.Channels, channel{name, truth.Units[d], truth.Levels[d], truth.NoiseSD[d]})
	}
	for k, name := range truth.Sources {
		if name == simulate.FaultName {
			if config.Healthy {
				continue
			}
			report.Fault = &fault{name, config.FaultStart, config.FaultRows, config.FaultEvery}
		}
		report.Sources = append(report.Sources, source{name, truth.Loadings[k]})
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", " ")
	return encoder.Encode(report)
}

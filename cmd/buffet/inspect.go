package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/buffet-io/buffet/internal/input"
	"github.com/buffet-io/buffet/internal/table"
)

type inspectCommand struct {
	Files []string    `arg:"" name:"file" help:"Files to read as one feed, or - for standard input."`
	JSON  bool        `name:"json" help:"Print JSON."`
	Input input.Flags `embed:""`
}

// inspection is what inspect prints.
type inspection struct {
	Format    string             `json:"format"`
	Rows      int64              `json:"rows"`
	Time      string             `json:"time_column,omitempty"`
	FirstTime string             `json:"first_time,omitempty"`
	LastTime  string             `json:"last_time,omitempty"`
	Step      string             `json:"step,omitempty"`
	Tags      []string           `json:"tags,omitempty"`
	Channels  []inspectedChannel `json:"channels"`
	Ignored   []input.Ignored    `json:"ignored"`
	Notes     []string           `json:"notes"`
}

// inspectedChannel has no mean or range if it has no values.
type inspectedChannel struct {
	Name   string   `json:"name"`
	Unit   string   `json:"unit,omitempty"`
	Values int64    `json:"values"`
	Mean   *float64 `json:"mean"`
	Min    *float64 `json:"min"`
	Max    *float64 `json:"max"`
}

func (c *inspectCommand) Run(ctx context.Context, console console) error {
	reader, err := input.Open(ctx, c.Files, input.Options{Flags: c.Input, Stdin: console.In, Measure: true})
	if err != nil {
		return err
	}
	defer reader.Close()
	found, err := inspect(reader)
	if err != nil {
		return err
	}
	if c.JSON {
		encoder := json.NewEncoder(console.Out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(found)
	}
	return found.print(console.Out)
}

func inspect(reader *input.Reader) (*inspection, error) {
	found := &inspection{}
	first, last := table.NoTime, table.NoTime
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		found.Rows += int64(batch.Rows())
		for _, t := range batch.Times {
			if t != table.NoTime {
				if last = t; first == table.NoTime {
					first = t
				}
			}
		}
	}
	if first != table.NoTime {
		found.FirstTime, found.LastTime = time.Unix(0, first).UTC().Format(time.RFC3339Nano), time.Unix(0, last).UTC().Format(time.RFC3339Nano)
	}
	report := reader.Report()
	found.Format, found.Time, found.Tags = report.Format, report.Time, report.Tags
	found.Ignored, found.Notes = append([]input.Ignored{}, report.Ignored...), append([]string{}, report.Notes()...)
	if report.Step > 0 {
		found.Step = report.Step.String()
	}
	for _, measured := range report.Channels {
		channel := inspectedChannel{Name: measured.Name, Unit: measured.Unit, Values: measured.Values}
		if measured.Values > 0 {
			channel.Mean, channel.Min, channel.Max = new(measured.Sum/float64(measured.Values)), &measured.Min, &measured.Max
		}
		found.Channels = append(found.Channels, channel)
	}
	return found, nil
}

func (in *inspection) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Format\t%s\nRows\t%d\n", in.Format, in.Rows)
	if in.FirstTime == "" {
		fmt.Fprintln(w, "Time\tnone")
	} else {
		fmt.Fprintf(w, "Time\t%s to %s, from %s\n", in.FirstTime, in.LastTime, in.Time)
	}
	if len(in.Tags) > 0 {
		fmt.Fprintf(w, "Series\tnamed by %s\n", strings.Join(in.Tags, ", "))
	}
	if in.Step != "" {
		fmt.Fprintf(w, "Step\t%s\n", in.Step)
	}
	fmt.Fprintln(w, "\nChannel\tUnit\tValues\tMean\tMin\tMax")
	for _, channel := range in.Channels {
		fmt.Fprintf(w, "%s\t%s\t%d\t", channel.Name, channel.Unit, channel.Values)
		if channel.Values > 0 {
			fmt.Fprintf(w, "%.6g\t%.6g\t%.6g\n", *channel.Mean, *channel.Min, *channel.Max)
		} else {
			fmt.Fprintln(w, "\t\t")
		}
	}
	if len(in.Ignored) > 0 {
		fmt.Fprintln(w, "\nNot a channel\tWhy")
	}
	for _, ignored := range in.Ignored {
		fmt.Fprintf(w, "%s\t%s\n", ignored.Name, ignored.Why)
	}
	if len(in.Notes) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(in.Notes, "\n"))
	}
	return w.Flush()
}

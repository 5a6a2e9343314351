// Package export writes a feed's stored results. Equal results give equal bytes, however they are stored.
package export

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/buffet-io/buffet/internal/frame"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
)

// Format is the form of an export.
type Format string

// The formats. Each is also a file's extension.
const (
	Default   Format = "" // JSON for the model, JSON lines for events, and CSV for the rest
	CSV       Format = "csv"
	Parquet   Format = "parquet"
	Arrow     Format = "arrow" // needs an [io.WriteSeeker]
	JSON      Format = "json"
	JSONLines Format = "jsonl"
)

// FormatOf picks a format by a file's extension.
func FormatOf(path string) (Format, error) {
	switch format := Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))); format {
	case CSV, Parquet, Arrow, JSON, JSONLines:
		return format, nil
	case "feather":
		return Arrow, nil
	}
	return Default, fmt.Errorf("%s must end in .csv, .parquet or .arrow, or in .json for the model and .jsonl for events", path)
}

// source is a feed in its store.
type source struct {
	store *store.Store
	*store.View
}

// tabular is an export as a table: produce loads the frame and calls emit, again and again.
type tabular struct {
	frame   frame.Frame
	produce func(ctx context.Context, emit func() error) error
}

var tabulars = map[string]func(source) tabular{
	"rows":        perRow(store.Rows),
	"activations": perRow(store.Activations),
	"fills":       perRow(store.Fills),
	"readings":    perRow(store.Readings),
	"filled":      filled,
	"events":      events,
	"alarms":      alarms,
	"draws":       draws,
	"diagnostics": diagnostics,
	"model":       loadings,
}

// Write writes one export of a feed.
func Write(ctx context.Context, out io.Writer, results *store.Store, feed, what string, format Format) error {
	view, err := results.View(ctx, feed)
	if err != nil {
		return err
	}
	switch {
	case tabulars[what] == nil:
		return fmt.Errorf("there is no export called %q", what)
	case what == "model" && (format == Default || format == JSON):
		summary, err := results.Model(ctx, feed)
		if err != nil {
			return err
		}
		return Model(out, feed, summary, view.Units)
	case what == "events" && (format == Default || format == JSONLines):
		lines := bufio.NewWriter(out)
		err := results.EachEvent(ctx, view.Feed, func(text []byte) error {
			_, err := lines.Write(append(text, '\n'))
			return err
		})
		return errors.Join(err, lines.Flush())
	}
	table := tabulars[what](source{results, view})
	writer, err := NewWriter(out, table.frame, format)
	if err != nil {
		return fmt.Errorf("export %s: %w", what, err)
	}
	if err := table.produce(ctx, func() error { return writer.Write(table.frame) }); err != nil {
		return err
	}
	return writer.Close()
}

// NewWriter returns a writer of tables in a format.
func NewWriter(out io.Writer, layout frame.Frame, format Format) (frame.Writer, error) {
	file, isFile := out.(io.WriteSeeker)
	switch {
	case format == Default || format == CSV:
		return frame.NewCSVWriter(out, layout), nil
	case format == Parquet:
		return frame.NewParquetWriter(out, layout), nil
	case format == Arrow && isFile:
		return frame.NewArrowWriter(file, layout)
	}
	return nil, fmt.Errorf("it cannot be written as .%s: use .csv, .parquet or .arrow", format)
}

// Model writes a posterior summary as JSON. Units is in the order of its channels, and may be nil.
func Model(out io.Writer, feed string, summary online.Summary, units []string) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", " ")
	return encoder.Encode(store.NewModelJSON(feed, summary, units))
}

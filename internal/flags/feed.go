package flags

import (
	"cmp"
	"fmt"
	"io"

	"github.com/buffet-io/buffet/internal/input"
	"github.com/buffet-io/buffet/internal/input/clock"
	"github.com/buffet-io/buffet/pipeline"
)

// Feed says which files make up a feed, how to read them and how to model them.
type Feed struct {
	Files  []string `arg:"" optional:"" name:"file" env:"BUFFET_FILES" help:"Files of readings, or - for standard input. Together they are one feed."`
	Feed   string   `env:"BUFFET_FEED" placeholder:"NAME" help:"The feed's name. By default it is that of the first file."`
	Follow bool     `group:"Input" env:"BUFFET_FOLLOW" help:"Wait for more rows at the end of the last file, also when it is rotated."`

	Input  input.Flags `embed:""`
	Stream Stream      `embed:""`

	NoLearn []string `group:"Learning" env:"BUFFET_NO_LEARN" placeholder:"FROM..TO" help:"Score a period without learning from it: rows or times, both ends included. One end may be left out."`
	Quota   Bytes    `group:"Streams" env:"BUFFET_QUOTA" placeholder:"SIZE" help:"How much of the log a feed may hold before its input waits; 64MiB by default."`
}

// Name returns the feed's name, or "" if there is neither a name nor a file.
func (f Feed) Name() string {
	if len(f.Files) == 0 {
		return f.Feed
	}
	return cmp.Or(f.Feed, input.FeedName(f.Files[0]))
}

// Ingest returns the stage that reads the files.
func (f Feed) Ingest(stdin io.Reader) pipeline.Files {
	return pipeline.Files{Paths: f.Files, Options: input.Options{Flags: f.Input, Stdin: stdin, Follow: f.Follow}}
}

// WriterOptions returns what the flags ask of the feed's log.
func (f Feed) WriterOptions() (pipeline.WriterOptions, error) {
	options := pipeline.WriterOptions{Settings: f.Stream.Settings(), Step: f.Input.Step, Quota: int64(f.Quota)}
	zone, err := clock.ParseZone(f.Input.Timezone)
	if err != nil {
		return options, err
	}
	for _, text := range f.NoLearn {
		period, err := ParsePeriod(text, zone)
		if err != nil {
			return options, fmt.Errorf("--no-learn %s: %w", text, err)
		}
		options.Settings.NoLearn = append(options.Settings.NoLearn, period)
	}
	return options, nil
}

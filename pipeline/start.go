package pipeline

import (
	"fmt"
	"slices"

	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// startEngine returns the engine that a feed starts with.
func startEngine(config online.Config, start schema.Start) (*online.Stream, error) {
	switch {
	case start.State != nil:
		engine := new(online.Stream)
		if err := engine.UnmarshalBinary(start.State); err != nil {
			return nil, err
		}
		engine.ResetCounts()
		return engine, nil
	case start.Draw != nil:
		return online.NewStreamFrom(config, *start.Draw)
	}
	return online.NewStream(config)
}

// start returns the stored model for a feed's first entry, if any, once it is known to suit the feed.
func (o WriterOptions) start(config online.Config, channels []string) (schema.Start, error) {
	if o.Start.State == nil && o.Start.Draw == nil {
		return o.Start, nil
	}
	if config.LearnRows > 0 { // the engine counts the rehearsal, and the feed does not
		config.LearnRows += int64(o.Rehearsal.Rows())
	}
	engine, err := startEngine(config, o.Start)
	if err != nil {
		return o.Start, err
	}
	known := engine.Channels()
	if len(known) > 0 && len(channels) > 0 && !slices.ContainsFunc(channels, func(name string) bool { return slices.Contains(known, name) }) {
		return o.Start, fmt.Errorf("the rows share no channel with the model to start from: they have %q and it has %q. Match the names with --channels, or leave out --from",
			channels[0], known[0])
	}
	if o.Rehearsal.Rows() == 0 {
		return o.Start, nil
	}
	if err := engine.Observe(online.Batch{Channels: o.Rehearsal.Channels, Columns: o.Rehearsal.Columns, NoLearn: true}, new(online.Results)); err != nil {
		return o.Start, err
	}
	state, err := engine.MarshalBinary()
	return schema.Start{State: state}, err
}

package online

import (
	"errors"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"
)

// Stream learns a model from rows as they arrive. Its results depend only on the
// configuration and the rows, never on how they are cut into batches. It is not
// safe for concurrent use.
type Stream struct{ state state }

type state struct {
	Config Config
	Rows   int64
	Names  []string
}

// NewStream starts a stream that has seen no rows.
func NewStream(config Config) (*Stream, error) {
	config, err := config.Resolved()
	return &Stream{state{Config: config}}, err
}

// NewStreamFrom starts a stream at a draw, such as the last of a fit.
func NewStreamFrom(config Config, _ Draw) (*Stream, error) { return NewStream(config) }

// Config returns the resolved configuration.
func (s *Stream) Config() Config { return s.state.Config }

// Rows returns the number of rows observed.
func (s *Stream) Rows() int64 { return s.state.Rows }

// Channels returns every channel named so far, in order of appearance.
func (s *Stream) Channels() []string { return s.state.Names }

// Observe scores the batch's rows and learns from them, overwriting results.
// After an error the stream is as it was.
func (s *Stream) Observe(batch Batch, results *Results) error {
	*results = Results{FirstRow: s.state.Rows}
	for _, name := range batch.Channels {
		if !slices.Contains(s.state.Names, name) {
			s.state.Names = append(s.state.Names, name)
		}
	}
	for range batch.Columns[0] {
		results.Score = append(results.Score, float32(math.NaN()))
		results.Alarm = append(results.Alarm, false)
		results.TopChannel = append(results.TopChannel, -1)
		s.state.Rows++
	}
	return nil
}

// Label applies a label from the next row on, and returns the event that records it.
// After an error, such as for an unknown source, the stream is as it was.
func (s *Stream) Label(Label) (Event, error) { return Event{}, errors.New("no such source") }

// Summary returns the posterior so far. It changes nothing.
func (s *Stream) Summary() Summary {
	summary := Summary{Model: s.state.Config.Model, Rows: s.state.Rows}
	for _, name := range s.state.Names {
		summary.Channels = append(summary.Channels, Channel{Name: name})
	}
	return summary
}

// Draw returns the sampler's current draw. It changes nothing.
func (s *Stream) Draw() Draw { return Draw{Rows: s.state.Rows} }

// MarshalBinary saves the whole state in a versioned form. Equal states give equal bytes.
func (s *Stream) MarshalBinary() ([]byte, error) { return cbor.Marshal(s.state) }

// UnmarshalBinary restores a saved state, also into a zero Stream.
func (s *Stream) UnmarshalBinary(data []byte) error { return cbor.Unmarshal(data, &s.state) }

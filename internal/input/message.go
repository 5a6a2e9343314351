package input

import (
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/buffet-io/buffet/internal/input/align"
	"github.com/buffet-io/buffet/internal/input/cell"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/input/origin"
	"github.com/buffet-io/buffet/internal/table"
)

// Message is one payload from a live input.
type Message struct {
	// Payload is a bare number or on/off, or a whole input in any format that a file may have,
	// uncompressed. Parse may change it.
	Payload []byte
	// Name, such as a topic, names a bare value and starts the names of other channels, except in
	// line protocol. It may be empty.
	Name string
	// Precision is the unit of line protocol's timestamps, or 0 to tell it from their size.
	Precision time.Duration
}

// Parsed holds a message's readings.
type Parsed struct {
	// Channels is what the readings refer to by index, with aliases resolved.
	Channels []align.Channel
	// Readings are finite. One with no time of its own has table.NoTime.
	Readings []align.Reading
	// Feeds holds each reading's value of the parser's feed tag, or is empty if the message has no such tag.
	Feeds []string
	// Rejected says why records were passed over. The others are read all the same.
	Rejected []error
}

// MessageParser reads single messages under the flags that files have. It is not safe for
// concurrent use.
type MessageParser struct {
	settings *settings
	parsed   Parsed
	report   Report
}

// NewMessageParser returns a parser. A tag or text field called feedTag, if that is not empty,
// selects the feed and is no part of a channel's name.
func NewMessageParser(flags Flags, feedTag string) (*MessageParser, error) {
	s, err := newSettings(flags)
	if err != nil {
		return nil, err
	}
	s.layout.Message, s.layout.Apart, s.lines.Apart = true, feedTag, feedTag
	return &MessageParser{settings: s}, nil
}

// Parse returns a message's readings, which may be none, and lends them until the next call. It
// fails if the message as a whole cannot be read.
func (p *MessageParser) Parse(message Message) (Parsed, error) {
	p.parsed = Parsed{p.parsed.Channels[:0], p.parsed.Readings[:0], p.parsed.Feeds[:0], nil}
	if value := cell.Parse(message.Payload, '.'); value.Kind != cell.Text && !slices.Contains(cell.Trim(message.Payload), '\n') {
		return p.bare(message.Name, value)
	}
	s := *p.settings
	if message.Precision != 0 {
		s.lines.Precision = message.Precision
	}
	sh, err := s.newSheet(origin.FromBytes("the message", message.Payload), nil, &p.report)
	if err == nil {
		defer sh.stream.Close()
		err = p.split(sh, message.Name)
	} else if errors.Is(err, io.EOF) {
		err = errors.New("the message is not a number, on or off, JSON, line protocol or a table: " + frame.Excerpt(message.Payload))
	}
	if err != nil {
		return Parsed{}, err
	}
	return p.parsed, nil
}

func (p *MessageParser) bare(name string, value cell.Value) (Parsed, error) {
	if name == "" {
		return Parsed{}, errors.New("a bare value needs a name, such as a topic")
	}
	values := [1]float64{value.Number}
	p.settings.mask(values[:], &p.report)
	if channel, wanted := p.settings.channel(frame.CleanName(name), string(value.Unit)); wanted && !math.IsNaN(values[0]) {
		p.parsed.Channels = append(p.parsed.Channels, channel)
		p.parsed.Readings = append(p.parsed.Readings, align.Reading{Time: table.NoTime, Value: values[0]})
	}
	return p.parsed, nil
}

func (p *MessageParser) split(s *sheet, name string) error {
	var channels registry
	source := newReadings(s, &channels)
	if source.queue = p.parsed.Readings; !s.frame.Declared {
		source.prefix = name
		s.nameAfter("value", false)
	}
	feed := ""
	for {
		if err := s.load(source.frameRecords()); errors.Is(err, io.EOF) {
			p.parsed.Channels, p.parsed.Readings, p.parsed.Rejected = channels.channels, source.queue, s.rejected
			return nil
		} else if err != nil {
			return err
		}
		for record := range s.count {
			if err := source.split(record); err != nil {
				return err
			}
			for c := s.layout.ApartColumn; c >= 0 && len(p.parsed.Feeds) < len(source.queue); {
				if text := s.frame.Columns[c].Texts[record]; string(text) != feed {
					feed = string(text)
				}
				p.parsed.Feeds = append(p.parsed.Feeds, feed)
			}
		}
	}
}

// Report counts the readings that have been masked so far.
func (p *MessageParser) Report() Report { return p.report.clone() }

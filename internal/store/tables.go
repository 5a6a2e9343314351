package store

import (
	"math"
	"slices"
	"strings"

	"github.com/buffet-io/buffet/internal/frame"
	"github.com/buffet-io/buffet/online"
)

// Table names one of the four tables that have lines for rows. Each has the same
// columns in its Parquet files and in its export, and begins with row and time.
type Table string

// The tables.
const (
	Readings    Table = "readings"
	Rows        Table = "rows"
	Activations Table = "activations"
	Fills       Table = "fills"
)

var tables = []Table{Readings, Rows, Activations, Fills}

// keyColumns is the number of columns that every table begins with.
const keyColumns = 2

// Layout returns the table's columns, empty.
func (t Table) Layout(channels []string) frame.Frame {
	f := frame.Frame{{Name: "row", Kind: frame.Int}, {Name: "time", Kind: frame.Time}}
	add := func(kind frame.Kind, names ...string) {
		for _, name := range names {
			f = append(f, frame.Column{Name: name, Kind: kind})
		}
	}
	switch t {
	case Readings:
		add(frame.Float64, columnNames(channels)...)
	case Rows:
		add(frame.Float32, "score")
		add(frame.Int, "alarm")
		add(frame.Text, "top_channel")
	case Activations:
		add(frame.Int, "source")
		add(frame.Float32, "probability", "value")
	case Fills:
		add(frame.Text, "channel")
		add(frame.Float64, "value", "low", "high")
	}
	return f
}

// columnNames adds underscores to a channel's name until it differs from every column before it.
func columnNames(channels []string) []string {
	names, taken := slices.Clone(channels), map[string]bool{"row": true, "time": true}
	for i := range names {
		for taken[names[i]] || strings.TrimSpace(names[i]) == "" {
			names[i] += "_"
		}
		taken[names[i]] = true
	}
	return names
}

// Load puts a chunk's lines into a frame that [Table.Layout] made. The readings are shared, not copied.
func (t Table) Load(f frame.Frame, c *Chunk, channels []string) {
	f.Reset()
	key := func(row int64) {
		f[0].Ints, f[1].Ints = append(f[0].Ints, row), append(f[1].Ints, c.Times[row-c.First])
	}
	switch t {
	case Readings:
		for i := range c.Times {
			key(c.First + int64(i))
		}
		for i := range f[keyColumns:] {
			var column []float64
			if i < len(c.Readings) && len(c.Readings[i]) > 0 {
				column = c.Readings[i]
			}
			f[keyColumns+i].Floats = pad(column, len(c.Times), math.NaN())
		}
	case Rows:
		for i, score := range c.Score {
			key(c.First + int64(i))
			alarm, top := int64(0), ""
			if c.Alarm[i] {
				alarm = 1
			}
			if c.TopChannel[i] >= 0 {
				top = channels[c.TopChannel[i]]
			}
			f[2].Floats, f[3].Ints, f[4].Texts = append(f[2].Floats, float64(score)), append(f[3].Ints, alarm), append(f[4].Texts, top)
		}
	case Activations:
		for _, a := range c.Activations {
			key(a.Row)
			f[2].Ints = append(f[2].Ints, int64(a.Source))
			f[3].Floats, f[4].Floats = append(f[3].Floats, float64(a.Probability)), append(f[4].Floats, float64(a.Value))
		}
	case Fills:
		for _, fill := range c.Fills {
			key(fill.Row)
			f[2].Texts, f[3].Floats = append(f[2].Texts, channels[fill.Channel]), append(f[3].Floats, fill.Value)
			f[4].Floats, f[5].Floats = append(f[4].Floats, fill.Low), append(f[5].Floats, fill.High)
		}
	}
}

// unload undoes [Table.Load], but for the times. Positions gives each channel's number.
func (t Table) unload(f frame.Frame, c *Chunk, positions map[string]int32) {
	switch t {
	case Readings:
		c.Readings = nil
		for _, column := range f[keyColumns:] {
			c.Readings = append(c.Readings, column.Floats)
		}
	case Rows:
		for i, score := range f[2].Floats {
			top, known := positions[f[4].Texts[i]]
			if !known {
				top = -1
			}
			c.Score, c.Alarm, c.TopChannel = append(c.Score, float32(score)), append(c.Alarm, f[3].Ints[i] == 1), append(c.TopChannel, top)
		}
	case Activations:
		for i, row := range f[0].Ints {
			c.Activations = append(c.Activations, online.Activation{
				Row: row, Source: int32(f[2].Ints[i]), Probability: float32(f[3].Floats[i]), Value: float32(f[4].Floats[i]),
			})
		}
	case Fills:
		for i, row := range f[0].Ints {
			c.Fills = append(c.Fills, online.Fill{
				Row: row, Channel: positions[f[2].Texts[i]], Value: f[3].Floats[i], Low: f[4].Floats[i], High: f[5].Floats[i],
			})
		}
	}
}

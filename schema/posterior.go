package schema

import (
	"github.com/apache/arrow/go/v15/arrow"
	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/online"
)

// Posterior is the model as it stood after Summary.Rows rows.
type Posterior struct {
	Summary online.Summary
	// Draw is set on the posteriors that form the feed's history, which are taken at fixed rows.
	// One without a draw only replaces the latest summary.
	Draw *online.Draw
}

var posteriors = layout[Posterior]{"posteriors", []column[Posterior]{
	field("model", words[online.Model](), func(p *Posterior) *online.Model { return &p.Summary.Model }),
	field("rows", int64s, func(p *Posterior) *int64 { return &p.Summary.Rows }),
	field("channels", lists(channels), func(p *Posterior) *[]online.Channel { return &p.Summary.Channels }),
	field("sources", lists(sources), func(p *Posterior) *[]online.Source { return &p.Summary.Sources }),
	field("draw", optional(structs(draws.columns...)), func(p *Posterior) **online.Draw { return &p.Draw }),
}}

var channels = structs(
	field("name", texts, func(c *online.Channel) *string { return &c.Name }),
	field("mean", float64s, func(c *online.Channel) *float64 { return &c.Mean }),
	field("noise_sd", float64s, func(c *online.Channel) *float64 { return &c.NoiseSD }),
	field("missing", int64s, func(c *online.Channel) *int64 { return &c.Missing }),
	field("masked", int64s, func(c *online.Channel) *int64 { return &c.Masked }),
	field("unwatched", bools, func(c *online.Channel) *bool { return &c.Unwatched }),
)

var sources = structs(
	field("id", ints, func(s *online.Source) *int { return &s.ID }),
	field("born_row", int64s, func(s *online.Source) *int64 { return &s.BornRow }),
	field("name", texts, func(s *online.Source) *string { return &s.Name }),
	field("fault", bools, func(s *online.Source) *bool { return &s.Fault }),
	field("dormant", bools, func(s *online.Source) *bool { return &s.Dormant }),
	field("activity", float64s, func(s *online.Source) *float64 { return &s.Activity }),
	field("explained", float64s, func(s *online.Source) *float64 { return &s.Explained }),
	field("loading", lists(float64s), func(s *online.Source) *[]float64 { return &s.Loading }),
	field("loading_sd", lists(float64s), func(s *online.Source) *[]float64 { return &s.LoadingSD }),
	field("strongest", lists(ints), func(s *online.Source) *[]int { return &s.Strongest }),
)

var draws = layout[online.Draw]{"draws", []column[online.Draw]{
	field("rows", int64s, func(d *online.Draw) *int64 { return &d.Rows }),
	field("channels", lists(texts), func(d *online.Draw) *[]string { return &d.Channels }),
	field("centre", lists(float64s), func(d *online.Draw) *[]float64 { return &d.Centre }),
	field("scale", lists(float64s), func(d *online.Draw) *[]float64 { return &d.Scale }),
	field("ids", lists(ints), func(d *online.Draw) *[]int { return &d.IDs }),
	field("g", matrices, func(d *online.Draw) **mat.Dense { return &d.G }),
	field("mean", lists(float64s), func(d *online.Draw) *[]float64 { return &d.Mean }),
	field("lambda", lists(float64s), func(d *online.Draw) *[]float64 { return &d.Lambda }),
	field("weight", lists(float64s), func(d *online.Draw) *[]float64 { return &d.Weight }),
	field("psi", lists(float64s), func(d *online.Draw) *[]float64 { return &d.Psi }),
	field("alpha", float64s, func(d *online.Draw) *float64 { return &d.Alpha }),
	field("log_joint", float64s, func(d *online.Draw) *float64 { return &d.LogJoint }),
}}

// matrices holds each matrix as a list of its rows.
var matrices = converted(lists(lists(float64s)),
	func(m *mat.Dense) [][]float64 {
		if m == nil {
			return nil
		}
		return tabulate(m.RawMatrix().Rows, m.RawRowView)
	},
	func(rows [][]float64) *mat.Dense {
		if len(rows) == 0 {
			return nil
		}
		m := mat.NewDense(len(rows), len(rows[0]), nil)
		for i, row := range rows {
			m.SetRow(i, row)
		}
		return m
	})

// optional holds a pointer as a list of no value or one.
func optional[V any](c codec[V]) codec[*V] {
	return converted(lists(c),
		func(v *V) []V {
			if v == nil {
				return nil
			}
			return []V{*v}
		},
		func(list []V) *V {
			if len(list) == 0 {
				return nil
			}
			return &list[0]
		})
}

// Checkpoint is a worker's whole state for one feed.
type Checkpoint struct {
	CheckpointHead
	// Engine is [online.Stream.MarshalBinary].
	Engine []byte
}

// CheckpointHead is what a worker keeps beside the engine.
type CheckpointHead struct {
	// RowOffset is how many rows the engine had seen of another feed before this one started from it.
	RowOffset int64
	// Restructured says that the sources have changed since the history's last posterior.
	Restructured bool
}

var states = layout[[]byte]{"state", []column[[]byte]{
	field("engine", lists(uint8s), func(state *[]byte) *[]byte { return state }),
}}

// Append encodes the checkpoint after dst.
func (c *Checkpoint) Append(dst []byte) ([]byte, error) {
	e := newEncoder(dst, c.CheckpointHead)
	states.write(e, [][]byte{c.Engine})
	return e.out.Bytes(), e.err
}

// DecodeCheckpoint reads a message from a feed's checkpoints.
func DecodeCheckpoint(message []byte) (*Checkpoint, error) {
	var c Checkpoint
	err := decode(message, &c.CheckpointHead, func(_ string, table arrow.Record) (err error) {
		c.Engine, err = states.readOne(table)
		return err
	})
	return &c, err
}

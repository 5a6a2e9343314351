package pipeline

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// model turns a feed's log into its results. What it gives depends on the entries' rows alone,
// never on how they were packed, so any worker can replay it.
type model struct {
	schema.CheckpointHead
	engine *online.Stream // nil before the first entry
	digest uint64
}

func restoreModel(checkpoint *schema.Checkpoint, digest uint64) (*model, error) {
	m := &model{checkpoint.CheckpointHead, new(online.Stream), digest}
	return m, m.engine.UnmarshalBinary(checkpoint.Engine)
}

func (m *model) checkpoint() (*schema.Checkpoint, error) {
	state, err := m.engine.MarshalBinary()
	return &schema.Checkpoint{CheckpointHead: m.CheckpointHead, Engine: state}, err
}

func (m *model) rows() int64 { return m.engine.Rows() - m.RowOffset }

func (m *model) start(entry *schema.Entry) (err error) {
	if m.engine, err = startEngine(entry.Settings.Config, entry.Start); err == nil {
		m.RowOffset = m.engine.Rows()
	}
	return err
}

// keptRefusals is how many refused labels an output remembers for those who wait on them.
const keptRefusals = 8

// apply adds an entry's results to out. Scratch is memory for the engine to reuse.
func (m *model) apply(entry *schema.Entry, out *schema.Output, scratch *online.Results) error {
	if m.engine == nil {
		if err := m.start(entry); err != nil {
			return err
		}
	}
	if entry.FirstRow != m.rows() {
		return fmt.Errorf("%w: the log goes on at row %d, but the model needs row %d", ErrGap, entry.FirstRow, m.rows())
	}
	if err := m.observe(entry, out, scratch); err != nil {
		return err
	}
	for _, notice := range entry.Notices {
		notice.Row = m.rows()
		out.Results.Events = append(out.Results.Events, notice)
	}
	if entry.Label != nil {
		label := *entry.Label
		if label.Source == 0 {
			label.AlarmRow += m.RowOffset
		}
		if event, err := m.engine.Label(label); err != nil {
			kept := out.Refusals[max(len(out.Refusals)+1-keptRefusals, 0):]
			out.Refusals = append(slices.Clone(kept), schema.Refusal{Label: entry.LabelsTaken, Reason: err.Error()})
		} else {
			m.record(event, out)
		}
	}
	out.Rows, out.Digest, out.LabelsTaken, out.End = m.rows(), m.digest, entry.LabelsTaken, entry.End
	return nil
}

// observe feeds the engine an entry's rows, cut where learning stops or starts and where the history may take a posterior.
func (m *model) observe(entry *schema.Entry, out *schema.Output, scratch *online.Results) error {
	readings := m.admitted(entry.Readings)
	batch := online.Batch{Channels: readings.Channels, Columns: make([][]float64, len(readings.Columns))}
	for from, rows := 0, entry.Readings.Rows(); from < rows; {
		grid := min(historyInterval(m.rows()), historyGrid)
		to := min(from+int(grid-m.rows()%grid), rows)
		batch.NoLearn, to = unlearned(entry, from, to)
		for i, column := range readings.Columns {
			batch.Columns[i] = column[from:to]
		}
		if err := m.engine.Observe(batch, scratch); err != nil {
			return err
		}
		m.collect(scratch, out)
		if row := m.rows(); row%historyInterval(row) == 0 || m.Restructured && row%grid == 0 {
			draw := m.engine.Draw()
			draw.Rows = row
			m.post(&draw, out)
			m.Restructured = false
		}
		from = to
	}
	return nil
}

// historyGrid is the longest that the history waits to take a posterior after the sources have changed.
const historyGrid = 2048

// historyInterval is the rows between posteriors in the history: 16 of them each time the feed doubles, within limits.
func historyInterval(row int64) int64 {
	return 1 << min(max(bits.Len64(uint64(row))-5, 8), 16)
}

// unlearned reports whether row from of the entry lies in a period that is not learned from, and up to which row the same holds.
func unlearned(entry *schema.Entry, from, limit int) (noLearn bool, to int) {
	periods := entry.Settings.NoLearn
	if len(periods) == 0 {
		return false, limit
	}
	held := func(i int) bool {
		at := table.NoTime
		if entry.Readings.Times != nil {
			at = entry.Readings.Times[i]
		}
		return slices.ContainsFunc(periods, func(p schema.Period) bool { return p.Holds(entry.FirstRow+int64(i), at) })
	}
	noLearn, to = held(from), from+1
	for to < limit && held(to) == noLearn {
		to++
	}
	return noLearn, to
}

// admitted leaves out the channels that come after the model is full; they are stored, but not
// modelled. Rows without any channel get one of missing readings, so that they still count.
func (m *model) admitted(batch table.Batch) table.Batch {
	known := m.engine.Channels()
	room := online.MaxChannels - len(known)
	if len(batch.Channels) > 0 && len(batch.Channels) <= room || batch.Rows() == 0 {
		return batch
	}
	modelled := make(map[string]bool, len(known))
	for _, name := range known {
		modelled[name] = true
	}
	var kept table.Batch
	for i, name := range batch.Channels {
		if !modelled[name] {
			if room--; room < 0 {
				continue
			}
		}
		kept.Channels, kept.Columns = append(kept.Channels, name), append(kept.Columns, batch.Columns[i])
	}
	if kept.Channels == nil {
		return table.Batch{Channels: known[:1], Columns: [][]float64{slices.Repeat([]float64{math.NaN()}, batch.Rows())}}
	}
	return kept
}

func (m *model) collect(results *online.Results, out *schema.Output) {
	const prime = 1099511628211 // FNV's
	for _, score := range results.Score {
		m.digest = (m.digest ^ uint64(math.Float32bits(score))) * prime
	}
	if m.RowOffset != 0 {
		for i := range results.Activations {
			results.Activations[i].Row -= m.RowOffset
		}
		for i := range results.Fills {
			results.Fills[i].Row -= m.RowOffset
		}
	}
	all := &out.Results
	all.Score, all.Alarm, all.TopChannel = append(all.Score, results.Score...), append(all.Alarm, results.Alarm...), append(all.TopChannel, results.TopChannel...)
	all.Activations, all.Fills = append(all.Activations, results.Activations...), append(all.Fills, results.Fills...)
	out.InAlarm = results.Alarm[len(results.Alarm)-1]
	for _, event := range results.Events {
		m.Restructured = m.Restructured || restructures(event)
		m.record(event, out)
	}
}

// restructures reports whether an event gives out a source's id or takes one away.
func restructures(event online.Event) bool {
	return event.Kind == online.SourceBorn || event.Kind == online.SourceMerged || event.Kind == online.SourceRetired
}

// feedRow turns one of the engine's rows into the feed's. What came before the feed counts as its row 0.
func (m *model) feedRow(row int64) int64 { return max(row-m.RowOffset, 0) }

func (m *model) record(event online.Event, out *schema.Output) {
	event.Row, event.Start = m.feedRow(event.Row), m.feedRow(event.Start)
	event.Channels, event.Blame = slices.Clone(event.Channels), slices.Clone(event.Blame)
	out.Results.Events = append(out.Results.Events, event)
}

// post adds the posterior as it stands to out. With a draw it joins the history.
func (m *model) post(draw *online.Draw, out *schema.Output) {
	summary := m.engine.Summary()
	summary.Rows = m.rows()
	for i := range summary.Sources {
		summary.Sources[i].BornRow = m.feedRow(summary.Sources[i].BornRow)
	}
	out.Posteriors, out.Sources = append(out.Posteriors, schema.Posterior{Summary: summary, Draw: draw}), len(summary.Sources)
}

package store

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/table"
)

// Quantity names something that can be drawn against the rows.
type Quantity string

// The quantities, with what an item of each is.
const (
	TimeOfRow  Quantity = "time"       // item 0, in Unix seconds
	Score      Quantity = "score"      // item 0
	InAlarm    Quantity = "alarm"      // item 0; the scores of the rows in alarm
	Reading    Quantity = "reading"    // a channel's number
	FillValue  Quantity = "fill"       // a channel's number
	FillBounds Quantity = "bounds"     // a channel's number; both ends of each interval
	Activation Quantity = "activation" // a source's id
)

// EveryItem asks for all the items of a quantity.
const EveryItem = -1

// storedStep is the number of rows in each stored bin. Outlines are stored as rows are
// written, so that a view of many rows reads none of them.
const storedStep = 256

// Bin summarises the finite values in a run of rows. Min and Max are zero if there are none.
type Bin struct {
	Min   float64 `json:"min"`
	Max   float64 `json:"max"`
	Count int64   `json:"count"`
}

// Merge takes in another bin's values.
func (b *Bin) Merge(other Bin) {
	switch {
	case b.Count == 0:
		*b = other
	case other.Count > 0:
		if other.Min < b.Min {
			b.Min = other.Min
		}
		if other.Max > b.Max {
			b.Max = other.Max
		}
		b.Count += other.Count
	}
}

// Outline holds a quantity in bins of Step rows, starting at row From, for each item that has any values.
type Outline struct {
	Span
	Step  int64         `json:"step"`
	Items map[int][]Bin `json:"items"`
}

// newOutline widens span to whole steps.
func newOutline(span Span, step int64) Outline {
	return Outline{Span{span.From / step * step, (span.To + step - 1) / step * step}, step, map[int][]Bin{}}
}

func (o Outline) bins(item int) []Bin {
	bins := o.Items[item]
	if bins == nil {
		bins = make([]Bin, o.Rows()/o.Step)
		o.Items[item] = bins
	}
	return bins
}

func (o Outline) addValue(bins []Bin, row int64, value float64) {
	if Number(value).Finite() {
		bins[(row-o.From)/o.Step].Merge(Bin{value, value, 1})
	}
}

// add takes in a chunk that lies within the outline's span.
func (o Outline) add(c *Chunk, quantity Quantity, item int) {
	wanted := func(candidate int) bool { return item == EveryItem || item == candidate }
	switch quantity {
	case TimeOfRow:
		bins := o.bins(0)
		for i, nanos := range c.Times {
			if nanos != table.NoTime {
				o.addValue(bins, c.First+int64(i), float64(nanos)/1e9)
			}
		}
	case Score, InAlarm:
		bins := o.bins(0)
		for i, score := range c.Score {
			if quantity == Score || c.Alarm[i] {
				o.addValue(bins, c.First+int64(i), float64(score))
			}
		}
	case Reading:
		for channel, column := range c.Readings {
			if wanted(channel) {
				o.addColumn(o.bins(channel), c.First, column)
			}
		}
	case FillValue, FillBounds:
		for _, fill := range c.Fills {
			switch channel := int(fill.Channel); {
			case !wanted(channel):
			case quantity == FillValue:
				o.addValue(o.bins(channel), fill.Row, fill.Value)
			default:
				o.addValue(o.bins(channel), fill.Row, fill.Low)
				o.addValue(o.bins(channel), fill.Row, fill.High)
			}
		}
	case Activation:
		for _, a := range c.Activations {
			if wanted(int(a.Source)) {
				o.addValue(o.bins(int(a.Source)), a.Row, float64(a.Value))
			}
		}
	}
}

// addColumn is addValue for consecutive rows. It runs on every reading that is stored.
func (o Outline) addColumn(bins []Bin, row int64, column []float64) {
	for len(column) > 0 {
		n := min(int64(len(column)), o.Step-row%o.Step)
		low, high, count := math.Inf(1), math.Inf(-1), n
		for _, value := range column[:n] {
			switch {
			case value >= low && value <= high:
			case Number(value).Finite():
				low, high = min(low, value), max(high, value)
			default:
				count--
			}
		}
		if count > 0 {
			bins[(row-o.From)/o.Step].Merge(Bin{low, high, count})
		}
		row, column = row+n, column[n:]
	}
}

// A stored bin is its minimum and maximum as float64 and its count as uint16, little-endian.
const storedBinBytes = 18

type storedOutline struct {
	quantity Quantity
	item     int
	bins     []byte
}

func outlinesOf(c *Chunk) (stored []storedOutline) {
	for _, quantity := range []Quantity{TimeOfRow, Score, InAlarm, Reading, FillValue, FillBounds, Activation} {
		outline := newOutline(c.Span(), storedStep)
		outline.add(c, quantity, EveryItem)
		for _, item := range slices.Sorted(maps.Keys(outline.Items)) {
			data := make([]byte, 0, storedBinBytes*len(outline.Items[item]))
			for _, bin := range outline.Items[item] {
				data = binary.LittleEndian.AppendUint64(data, math.Float64bits(bin.Min))
				data = binary.LittleEndian.AppendUint64(data, math.Float64bits(bin.Max))
				data = binary.LittleEndian.AppendUint16(data, uint16(bin.Count))
			}
			if len(bytes.Trim(data, "\x00")) > 0 {
				stored = append(stored, storedOutline{quantity, item, data})
			}
		}
	}
	return stored
}

// maxFilesRead is how many files an outline may read for finer bins than those stored.
const maxFilesRead = 12

// Step returns the number of rows in each bin of an outline of that span in about that many bins.
func (v *View) Step(span Span, bins int) int64 {
	step := max(1, (span.Rows()+int64(bins)-1)/int64(bins))
	files := 0
	for _, seg := range v.segments {
		if span.Within(seg.Span).Rows() > 0 {
			files++
		}
	}
	if step > storedStep/2 || files > maxFilesRead || span.From < v.FirstKept() {
		return (step + storedStep - 1) / storedStep * storedStep
	}
	return step
}

// Outline summarises one item of a quantity, or [EveryItem], with a step from [View.Step].
func (v *View) Outline(ctx context.Context, quantity Quantity, item int, span Span, step int64) (Outline, error) {
	outline := newOutline(span, step)
	unread := outline.Span
	if step%storedStep == 0 {
		if err := v.addStored(ctx, outline, quantity, item); err != nil {
			return outline, err
		}
		unread.From = max(unread.From, v.recent.First)
	}
	selection := Selection{Tables: tablesOf[quantity]}
	if item != EveryItem {
		selection.Channels = []int{item}
	}
	return outline, v.Scan(ctx, unread, selection, func(c *Chunk) error {
		outline.add(c, quantity, item)
		return nil
	})
}

var tablesOf = map[Quantity][]Table{
	Score: {Rows}, InAlarm: {Rows}, Reading: {Readings}, FillValue: {Fills}, FillBounds: {Fills}, Activation: {Activations},
}

func (v *View) addStored(ctx context.Context, outline Outline, quantity Quantity, item int) error {
	lastItem := item
	if item == EveryItem {
		lastItem = math.MaxInt32
	}
	return each(ctx, v.store.db, func(rows *sql.Rows) error {
		var (
			item int
			row  int64
			data sql.RawBytes
		)
		if err := rows.Scan(&item, &row, &data); err != nil {
			return err
		}
		bins := outline.bins(item)
		for ; len(data) >= storedBinBytes; row, data = row+storedStep, data[storedBinBytes:] {
			if row >= outline.From && row < outline.To {
				bins[(row-outline.From)/outline.Step].Merge(Bin{
					math.Float64frombits(binary.LittleEndian.Uint64(data)),
					math.Float64frombits(binary.LittleEndian.Uint64(data[8:])),
					int64(binary.LittleEndian.Uint16(data[16:])),
				})
			}
		}
		return nil
	}, `SELECT item, first_row, bins FROM outlines
		WHERE feed = $1 AND quantity = $2 AND item BETWEEN $3 AND $4 AND end_row > $5 AND first_row < $6`,
		v.Name, quantity, item, lastItem, outline.From, min(outline.To, v.recent.First))
}

package chart

import (
	"math"
	"sort"
	"time"

	"gonum.org/v1/plot"

	"github.com/buffet-io/buffet/internal/store"
)

// Rows draws charts against a span of rows. They all share one horizontal axis.
type Rows struct {
	Width int
	// Times is the outline of [store.TimeOfRow]. Every other outline must have its span and step.
	Times store.Outline
}

// plot labels the rows by their times if they all have one and the clock runs forward, and else by number.
func (r Rows) plot(yLabel string) *plot.Plot {
	p, count := newPlot("row", yLabel), max(2, r.Width/150)
	p.X.Min, p.X.Max = float64(r.Times.From), float64(r.Times.To)
	p.X.Tick.Marker = roundTicks{count, true}
	if ticks, label := r.timeTicks(count); len(ticks) > 0 {
		p.X.Tick.Marker, p.X.Label.Text = plot.ConstantTicks(ticks), label
	}
	return p
}

func (r Rows) timeTicks(count int) (ticks []plot.Tick, label string) {
	bins := r.Times.Items[0]
	for len(bins) > 0 && bins[len(bins)-1].Count == 0 {
		bins = bins[:len(bins)-1]
	}
	if len(bins) < 2 {
		return nil, ""
	}
	first, last, latest := bins[0].Min, bins[len(bins)-1].Max, math.Inf(-1)
	for _, bin := range bins {
		// A small step back, as when summer time ends, moves no tick far.
		if latest = max(latest, bin.Max); bin.Count == 0 || latest-bin.Max > (last-first)/20 {
			return nil, ""
		}
	}
	times, layout := roundTimes(fromSeconds(first), fromSeconds(last), count)
	gap, previous := float64(r.Times.Rows())/float64(2*count), math.Inf(-1)
	for _, at := range times {
		seconds := float64(at.UnixNano()) / 1e9
		i := sort.Search(len(bins)-1, func(i int) bool { return bins[i].Max >= seconds })
		row := float64(r.Times.From + int64(i)*r.Times.Step)
		if bin := bins[i]; seconds > bin.Min && bin.Max > bin.Min {
			row += float64(bin.Count-1) * (seconds - bin.Min) / (bin.Max - bin.Min)
		} else if bin.Min-seconds > (last-first)/float64(4*count) {
			continue // it falls in a pause, where there are no rows
		}
		if row-previous >= gap {
			ticks, previous = append(ticks, plot.Tick{Value: row, Label: at.Format(layout)}), row
		}
	}
	return ticks, "time (UTC), from " + fromSeconds(first).Format("2 Jan 2006 15:04")
}

func fromSeconds(seconds float64) time.Time {
	return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC()
}

const day = 24 * time.Hour

var timeSteps = []time.Duration{
	time.Millisecond, 10 * time.Millisecond, 50 * time.Millisecond, 200 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2 * time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 2 * day, 4 * day, 7 * day, 14 * day,
}

// roundTimes returns about count round times from first to last, and a layout that tells them apart.
func roundTimes(first, last time.Time, count int) (times []time.Time, layout string) {
	rough := last.Sub(first) / time.Duration(count+1)
	if i := sort.Search(len(timeSteps), func(i int) bool { return timeSteps[i] >= rough }); i < len(timeSteps) {
		step := timeSteps[i]
		for at := first.Add(step - 1).Truncate(step); !at.After(last); at = at.Add(step) {
			times = append(times, at)
		}
		switch {
		case step < time.Second:
			return times, "15:04:05.000"
		case step < time.Minute:
			return times, time.TimeOnly
		case step >= day:
			return times, "2 Jan"
		case first.YearDay() != last.YearDay():
			return times, "2 Jan 15:04"
		}
		return times, "15:04"
	}
	months := int(rough/(30*day)) + 1
	for 12%months != 0 && months%12 != 0 {
		months++
	}
	for at := time.Date(first.Year(), time.January, 1, 0, 0, 0, 0, time.UTC); !at.After(last); at = at.AddDate(0, months, 0) {
		if !at.Before(first) {
			times = append(times, at)
		}
	}
	return times, "Jan 2006"
}

package watch

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

const noiseSD = 0.2

var nan = float32(math.NaN())

// feed is a planted feed, with a stand-in for the sampler that knows its sources.
type feed struct {
	rng      *rand.Rand
	values   kernel.Matrix // NaN is a gap
	loadings kernel.Matrix // orthogonal rows
	settings Settings
	learn    int                   // how many rows are learned from
	named    func(row int) int     // how many channels are known by a row
	faults   map[int][]block.Fault // by row
}

// plant draws a feed whose sources and noise have the given autocorrelation.
func plant(seed uint64, rows, channels, sources int, rho float64) *feed {
	f := &feed{
		rng: rand.New(rand.NewPCG(seed, 7)), values: kernel.NewMatrix(rows, channels), loadings: kernel.NewMatrix(sources, channels),
		settings: Settings{AlarmRate: 0.001, MinAlarmRows: 1, HalfLife: 20_000}, learn: rows, named: func(int) int { return channels },
	}
	for k := range sources {
		for d := range channels {
			f.loadings.Row(k)[d] = float32(0.7 * math.Cos(math.Pi*float64(k+1)*(float64(d)+0.5)/float64(channels)))
		}
	}
	state := make([]float64, channels+sources)
	for i := -100; i < rows; i++ {
		for j := range state {
			state[j] = rho*state[j] + math.Sqrt(1-rho*rho)*f.rng.NormFloat64()
		}
		if i < 0 {
			continue
		}
		for d := range channels {
			f.values.Row(i)[d] = float32(noiseSD * state[d])
		}
		for k := range sources {
			addScaled(f.values.Row(i), f.loadings.Row(k), float32(state[channels+k]))
		}
	}
	return f
}

// bothKinds runs a test on a feed of independent rows and on a slow one.
func bothKinds(t *testing.T, rows int, test func(*testing.T, *feed)) {
	t.Run("independent", func(t *testing.T) { test(t, plant(1, rows, 20, 3, 0)) })
	t.Run("slow", func(t *testing.T) { test(t, plant(1, rows, 20, 3, 0.9)) })
}

// edit changes one channel in rows from to to−1.
func (f *feed) edit(channel, from, to int, change func(row int, value float32) float32) {
	for i := from; i < to; i++ {
		f.values.Row(i)[channel] = change(i, f.values.Row(i)[channel])
	}
}

func (f *feed) add(channel, from, to int, noiseSDs float32) {
	f.edit(channel, from, to, func(_ int, value float32) float32 { return value + noiseSDs*noiseSD })
}

func (f *feed) set(channel, from, to int, value float32) {
	f.edit(channel, from, to, func(int, float32) float32 { return value })
}

func (f *feed) drop(share float64) {
	for i := range f.values.Rows {
		for d := range f.values.Cols {
			if f.rng.Float64() < share {
				f.values.Row(i)[d] = nan
			}
		}
	}
}

// block explains some rows by least squares, leaving out gaps and one wild reading.
func (f *feed) block(from, to int) *block.Rows {
	n, channels := to-from, f.named(to-1)
	rows := &block.Rows{
		First: int64(from), Learn: from < f.learn, Values: f.values.Slice(from, to).Resized(n, channels), Residuals: kernel.NewMatrix(n, channels),
		NoiseSD: slices.Repeat([]float32{noiseSD}, kernel.Pad(channels)), Loadings: f.loadings.Resized(f.loadings.Rows, channels), Activations: kernel.NewMatrix(n, f.loadings.Rows),
	}
	for i := range n {
		values, residuals, activations := rows.Values.Row(i), rows.Residuals.Row(i), rows.Activations.Row(i)
		used := slices.Clone(values)
		f.explain(used, residuals, activations)
		if worst := slices.Index(residuals, slices.MaxFunc(residuals, bySize)); kernel.Abs(residuals[worst]) > 4*noiseSD {
			used[worst] = nan
			f.explain(used, residuals, activations)
			rows.Wild = append(rows.Wild, block.Cell{Row: int32(i), Channel: int32(worst)})
		}
		for d, value := range values {
			expected := f.expected(d, activations)
			if residuals[d] = value - expected; value != value {
				values[d], residuals[d] = expected, 0
				rows.Gaps = append(rows.Gaps, block.Cell{Row: int32(i), Channel: int32(d)})
			}
		}
		for _, fault := range f.faults[from+i] {
			fault.Row = int32(i)
			rows.Faults = append(rows.Faults, fault)
		}
	}
	return rows
}

func bySize(a, b float32) int { return int(math.Copysign(1, float64(kernel.Abs(a)-kernel.Abs(b)))) }

func (f *feed) expected(channel int, activations []float32) (sum float32) {
	for k, activation := range activations {
		sum += activation * f.loadings.Row(k)[channel]
	}
	return sum
}

func (f *feed) explain(values, residuals, activations []float32) {
	clear(activations)
	for d, value := range values {
		if residuals[d] = value; value != value {
			residuals[d] = 0
		}
	}
	for step := range 8 * len(activations) {
		k := step % len(activations)
		loading := f.loadings.Row(k)
		var pull, size float32 = 0, 1e-6
		for d, value := range values {
			if value == value {
				pull, size = pull+loading[d]*residuals[d], size+loading[d]*loading[d]
			}
		}
		activations[k] += pull / size
		for d, value := range values {
			if value == value {
				residuals[d] -= loading[d] * pull / size
			}
		}
	}
}

// watched is a monitor with its results so far, indexed by row.
type watched struct {
	*Monitor
	Output
	feed *feed
}

func (f *feed) start() *watched {
	warmUp := Output{Score: make([]float32, block.WarmUp), Alarm: make([]bool, block.WarmUp), TopChannel: make([]int32, block.WarmUp)}
	return &watched{New(f.settings), warmUp, f}
}

func (f *feed) watch() *watched { return f.start().until(f.values.Rows) }

func (w *watched) until(row int) *watched {
	for from := int(w.Rows); from < row; from = int(w.Rows) {
		to := min(row, (from/block.Span+1)*block.Span)
		if from < w.feed.learn {
			to = min(to, w.feed.learn)
		}
		w.Observe(w.feed.block(from, to), &w.Output)
	}
	return w
}

// share returns the share of rows from to to−1 that are in alarm.
func (w *watched) share(from, to int) float64 {
	count := 0
	for _, alarm := range w.Alarm[from:to] {
		if alarm {
			count++
		}
	}
	return float64(count) / float64(to-from)
}

func (w *watched) events(kind Kind, from, to int64) []Event {
	return slices.DeleteFunc(slices.Clone(w.Events), func(e Event) bool { return e.Kind != kind || e.Row < from || e.Row >= to })
}

// one returns the only event of a kind in rows from to to−1.
func (w *watched) one(t *testing.T, kind Kind, from, to int64) Event {
	t.Helper()
	events := w.events(kind, from, to)
	if len(events) != 1 {
		t.Fatalf("want one %s in rows %d to %d, got %+v", kind, from, to, events)
	}
	return events[0]
}

func (w *watched) requireQuiet(t *testing.T, from, to int) {
	t.Helper()
	if share := w.share(from, to); share > 0.005 {
		t.Errorf("%.4f of rows %d to %d are in alarm", share, from, to)
		for _, e := range w.events(AlarmEnded, int64(from), int64(to)) {
			t.Logf("%d to %d: %.2f on channel %d", e.Start, e.Row, e.Score, e.Blame[0].Channel)
		}
	}
	for _, kind := range []Kind{LevelShifted, ChannelStuck} {
		if events := w.events(kind, int64(from), int64(to)); len(events) > 0 {
			t.Errorf("unexpected %+v", events)
		}
	}
}

func (w *watched) requireBlamed(t *testing.T, row int, channel int32) {
	t.Helper()
	if !w.Alarm[row] || w.TopChannel[row] != channel {
		t.Errorf("row %d: alarm %v on channel %d with score %v; want an alarm on %d", row, w.Alarm[row], w.TopChannel[row], w.Score[row], channel)
	}
}

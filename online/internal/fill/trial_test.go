package fill

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online/internal/block"
)

// place picks cells.
type place func(row, channel int) bool

func everywhere(int, int) bool { return true }

func scattered(share float64) place {
	return func(row, channel int) bool {
		return rand.New(rand.NewPCG(uint64(row), uint64(channel))).Float64() < share
	}
}

// outages hides 24 rows in every 300, at different times in each channel.
func outages(row, channel int) bool { return (row+37*channel)%300 < 24 }

func either(a, b place) place {
	return func(row, channel int) bool { return a(row, channel) || b(row, channel) }
}

func inChannel(d, from, to int) place {
	return func(row, channel int) bool { return channel == d && row >= from && row < to }
}

// trial runs a filler behind a sampler that has found no source, so that all skill is the filler's.
type trial struct {
	truth   [][]float64
	hidden  place
	wild    func(row, channel int) float32 // if not 0, it is read in place of the truth
	width   func(row int) int              // changes only at multiples of block.Span
	noLearn func(row int) bool             // likewise
}

func slowFeed(rows, channels, sources int) [][]float64 {
	return simulate.Planted(simulate.Recipe{Seed: 1, Rows: rows, Channels: channels, Sources: sources, Slow: true, AlwaysOn: true}).Columns
}

func (tr trial) block(from, to int) *block.Rows {
	width := len(tr.truth)
	if tr.width != nil {
		width = tr.width(from)
	}
	rows := &block.Rows{
		First: int64(from), Learn: tr.noLearn == nil || !tr.noLearn(from),
		Values: kernel.NewMatrix(to-from, width), NoiseSD: slices.Repeat([]float32{1}, kernel.Pad(width)),
	}
	rows.Residuals = rows.Values
	for row := from; row < to; row++ {
		for d := range width {
			cell, value := block.Cell{Row: int32(row - from), Channel: int32(d)}, &rows.Values.Row(row - from)[d]
			switch {
			case tr.hidden(row, d):
				rows.Gaps = append(rows.Gaps, cell)
			case tr.wild != nil && tr.wild(row, d) != 0:
				rows.Wild, *value = append(rows.Wild, cell), tr.wild(row, d)
			default:
				*value = float32(tr.truth[d][row])
			}
		}
	}
	return rows
}

// filled is one gap's estimate beside the truth and the last reading.
type filled struct {
	Estimate
	row, channel int
	truth, last  float64
}

func (tr trial) run(t *testing.T, f *Filler) (fills []filled) {
	for from := 0; from < len(tr.truth[0]); from += block.Span {
		rows := tr.block(from, min(from+block.Span, len(tr.truth[0])))
		estimates := f.Observe(rows, nil)
		if from < block.WarmUp {
			require.Empty(t, estimates)
			continue
		}
		require.Len(t, estimates, len(rows.Gaps))
		for i, e := range estimates {
			row, d := from+int(rows.Gaps[i].Row), int(rows.Gaps[i].Channel)
			if !(e.Low < e.Value && e.Value < e.High && e.High-e.Low < 1e13) {
				t.Fatalf("row %d, channel %d: %+v", row, d, e)
			}
			fills = append(fills, filled{Estimate: e, row: row, channel: d, truth: tr.truth[d][row]})
		}
	}
	last, next := make([]float64, len(tr.truth)), 0
	for row := range tr.truth[0] {
		for ; next < len(fills) && fills[next].row == row; next++ {
			fills[next].last = last[fills[next].channel]
		}
		for d, column := range tr.truth {
			if !tr.hidden(row, d) {
				last[d] = column[row]
			}
		}
	}
	return fills
}

// score sums up some fills. Errors are root mean squares.
type score struct{ error, lastValueError, coverage, width float64 }

func scoreOf(t *testing.T, fills []filled, where place) (s score) {
	t.Helper()
	var n float64
	for _, f := range fills {
		if where(f.row, f.channel) {
			n++
			s.error = math.Hypot(s.error, float64(f.Value)-f.truth)
			s.lastValueError = math.Hypot(s.lastValueError, f.last-f.truth)
			s.width += float64(f.High - f.Low)
			if float64(f.Low) <= f.truth && f.truth <= float64(f.High) {
				s.coverage++
			}
		}
	}
	require.NotZero(t, n)
	s = score{s.error / math.Sqrt(n), s.lastValueError / math.Sqrt(n), s.coverage / n, s.width / n}
	t.Logf("%.0f fills: %+.3v", n, s)
	return s
}

// beats requires an error under a share of the last value's, and honest intervals.
func (s score) beats(t *testing.T, share float64) {
	t.Helper()
	assert.Less(t, s.error, share*s.lastValueError)
	assert.InDelta(t, 0.9, s.coverage, 0.05)
}

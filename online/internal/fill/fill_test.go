package fill

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/buffet-io/buffet/internal/simulate"
)

const halfLife = 20_000

func TestFillsUseBothPeersAndMemory(t *testing.T) {
	fills := trial{truth: slowFeed(8000, 12, 3), hidden: either(scattered(0.05), outages)}.run(t, New(halfLife))
	single := scoreOf(t, fills, func(row, d int) bool { return !outages(row, d) })
	single.beats(t, 0.35)
	assert.Less(t, single.error, 0.2, "the noise alone, which only memory can predict, is about 0.35")
	long := scoreOf(t, fills, outages)
	long.beats(t, 0.3)
	assert.Greater(t, long.width, 2*single.width)
}

func TestHalfOfAllReadingsMissing(t *testing.T) {
	fills := trial{truth: slowFeed(8000, 12, 3), hidden: scattered(0.5)}.run(t, New(halfLife))
	scoreOf(t, fills, everywhere).beats(t, 0.5)
}

func TestSingleChannelFollowsItsSlope(t *testing.T) {
	wave := make([]float64, 8000)
	for row, noise := range slowFeed(len(wave), 1, 0)[0] {
		wave[row] = math.Sin(float64(row)/15) + 0.05*noise
	}
	fills := trial{truth: [][]float64{wave}, hidden: either(scattered(0.1), outages)}.run(t, New(halfLife))
	scoreOf(t, fills, everywhere).beats(t, 0.3)
}

func TestShortCycleDoesNotMisleadAnOutage(t *testing.T) {
	cycle := simulate.Planted(simulate.Recipe{Rows: 20_000, Channels: 1}).Columns
	for row := range cycle[0] {
		cycle[0][row] += math.Sin(float64(row) * 2 * math.Pi / 12)
	}
	s := scoreOf(t, trial{truth: cycle, hidden: func(row, _ int) bool { return row%101 < 30 }}.run(t, New(halfLife)), everywhere)
	s.beats(t, 0.75)
}

func TestAwkwardChannels(t *testing.T) {
	const rows, duplicate, constant, binary, rounded, counter = 30_000, 6, 7, 8, 9, 10
	truth := slowFeed(rows, 6, 2)
	truth = append(truth, truth[0], slices.Repeat([]float64{0.3}, rows), make([]float64, rows), make([]float64, rows), make([]float64, rows))
	for row := range rows {
		truth[binary][row], truth[rounded][row] = max(math.Copysign(1, truth[1][row]), 0), math.Round(truth[2][row])
		truth[counter][row] = float64(row)/100 + 0.01*truth[3][row]
	}
	hidden := either(scattered(0.1), outages)
	fills := trial{truth: truth, hidden: hidden}.run(t, New(halfLife))

	twin := scoreOf(t, fills, func(row, d int) bool { return d == duplicate && !hidden(row, 0) })
	assert.Less(t, twin.error, 0.03*twin.lastValueError)
	both := scoreOf(t, fills, func(row, d int) bool { return d == duplicate && hidden(row, 0) })
	assert.Less(t, both.error, 0.4*both.lastValueError)
	assert.Greater(t, both.coverage, 0.85)
	flat := scoreOf(t, fills, inChannel(constant, 0, rows))
	assert.Less(t, flat.width, 1e-3)
	assert.Equal(t, 1.0, flat.coverage)
	scoreOf(t, fills, inChannel(binary, 0, rows)).beats(t, 0.8)
	scoreOf(t, fills, inChannel(rounded, 0, rows)).beats(t, 0.8)
	rising := scoreOf(t, fills, inChannel(counter, 0, rows))
	assert.Less(t, rising.error, 0.2*rising.lastValueError)
	assert.Greater(t, rising.coverage, 0.85)
	for _, f := range fills {
		if f.channel == binary && f.row > 1000 && (f.Value < 0 || f.Value > 1) {
			t.Fatalf("a binary channel was filled with %v", f.Value)
		}
	}
}

func TestEmptyRowsFallBackOnThePast(t *testing.T) {
	empty := func(row, _ int) bool { return row%50 >= 47 }
	for _, width := range []int{12, 80} {
		fills := trial{truth: slowFeed(6000, width, 3), hidden: empty}.run(t, New(halfLife))
		scoreOf(t, fills, everywhere).beats(t, 1.02)
	}
}

func TestVeryLongOutageSettlesOnThePeers(t *testing.T) {
	truth := slowFeed(40_000, 12, 3)
	fills := trial{truth: truth, hidden: either(inChannel(4, 3000, 35_000), scattered(0.02))}.run(t, New(halfLife))
	late := scoreOf(t, fills, inChannel(4, 20_000, 35_000))
	late.beats(t, 0.4)
	assert.Less(t, late.error, 0.6)
	scoreOf(t, fills, func(_, d int) bool { return d != 4 }).beats(t, 0.3)
	assert.Less(t, scoreOf(t, fills, inChannel(4, 35_100, 40_000)).error, 0.25)
}

func TestChannelsThatAppearLater(t *testing.T) {
	const appears = 80 * 256
	for _, widths := range [][2]int{{15, 17}, {63, 66}} {
		width := func(row int) int { return widths[min(row/appears, 1)] }
		fills := trial{truth: slowFeed(appears+3000, widths[1], 3), hidden: scattered(0.1), width: width}.run(t, New(halfLife))
		first := scoreOf(t, fills, inChannel(widths[0], appears+10, appears+300))
		assert.Less(t, first.error, 1.1*first.lastValueError)
		scoreOf(t, fills, inChannel(widths[0], appears+1000, math.MaxInt)).beats(t, 0.5)
		scoreOf(t, fills, func(row, d int) bool { return row >= appears && d < widths[0] }).beats(t, 0.4)
	}
}

func TestChannelThatReportsNowAndThen(t *testing.T) {
	for _, spacing := range []int{2, 10, 100} {
		truth := slowFeed(30_000, 4, 1)
		for row, noise := range truth[0] {
			truth[0][row] = 3*math.Sin(float64(row)/300) + 0.2*noise
		}
		fills := trial{truth: truth, hidden: func(row, d int) bool { return d == 0 && row%spacing != 0 }}.run(t, New(halfLife))
		s := scoreOf(t, fills, inChannel(0, 2000, math.MaxInt))
		assert.Less(t, s.error, 1.05*s.lastValueError)
		assert.Greater(t, s.coverage, 0.85)
		assert.Less(t, s.width, 5*s.error)
	}
}

func TestWildReadingsSpoilNothing(t *testing.T) {
	clean := trial{truth: slowFeed(8000, 12, 3), hidden: scattered(0.1)}
	spoilt := clean
	spoilt.wild = func(row, d int) float32 {
		if (row+41*d)%500 == 499 {
			return 1e6
		}
		return 0
	}
	want, got := scoreOf(t, clean.run(t, New(halfLife)), everywhere), scoreOf(t, spoilt.run(t, New(halfLife)), everywhere)
	assert.Less(t, got.error, 1.05*want.error)
	assert.Less(t, got.width, 1.05*want.width)
}

func TestWholeRowsOfNonsenseSpoilNothing(t *testing.T) {
	tr := trial{truth: slowFeed(8000, 12, 3), hidden: scattered(0.1)}
	sane := func(row, _ int) bool { return row%1000 < 997 }
	want := scoreOf(t, tr.run(t, New(halfLife)), sane)
	for _, column := range tr.truth {
		for row := range column {
			if !sane(row, 0) {
				column[row] = -300
			}
		}
	}
	got := scoreOf(t, tr.run(t, New(halfLife)), func(row, _ int) bool { return row%1000 > 5 && sane(row, 0) })
	assert.Less(t, got.error, 1.05*want.error)
	assert.Less(t, got.width, 1.05*want.width)
}

func TestLastingJumpIsBelievedForItsOwnChannelOnly(t *testing.T) {
	tr := trial{truth: slowFeed(4000, 12, 3), hidden: scattered(0.1)}
	for row := 3000; row < 4000; row++ {
		tr.truth[0][row] += 100
	}
	tr.wild = func(row, d int) float32 {
		if inChannel(0, 3000, 3200)(row, d) {
			return float32(tr.truth[0][row])
		}
		return 0
	}
	fills := tr.run(t, New(halfLife))
	assert.Less(t, scoreOf(t, fills, inChannel(0, 3020, 3200)).error, 0.5)
	assert.Less(t, scoreOf(t, fills, func(row, d int) bool { return d > 0 && row >= 3000 && row < 3200 }).error, 0.25)
}

func TestLearningStopped(t *testing.T) {
	const stops = 8 * 256
	tr := trial{truth: slowFeed(stops, 12, 3), hidden: either(scattered(0.05), outages), noLearn: func(row int) bool { return row >= stops }}
	before, after := New(halfLife), New(halfLife)
	tr.truth = slowFeed(8000, 12, 3)
	scoreOf(t, tr.run(t, after), func(row, _ int) bool { return row >= stops }).beats(t, 0.3)
	for d := range tr.truth {
		tr.truth[d] = tr.truth[d][:stops]
	}
	tr.run(t, before)
	assert.Equal(t, before.Groups[0].Peers, after.Groups[0].Peers)
	assert.Equal(t, before.Groups[0].Horizons, after.Groups[0].Horizons)
	assert.Equal(t, before.Survey, after.Survey)
}

func TestOnlyGroupsWithMemoryKeepOne(t *testing.T) {
	truth := simulate.Planted(simulate.Recipe{Rows: 20_000, Channels: 150, Sources: 5}).Columns
	truth[70] = slowFeed(20_000, 1, 0)[0]
	f := New(halfLife)
	fills := trial{truth: truth, hidden: inChannel(70, 9000, 9002)}.run(t, f)
	assert.Equal(t, []bool{false, true, false}, []bool{f.Groups[0] != nil, f.Groups[1] != nil, f.Groups[2] != nil})
	assert.Less(t, scoreOf(t, fills, everywhere).width, 0.8)
}

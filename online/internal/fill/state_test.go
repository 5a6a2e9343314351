package fill

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online/internal/block"
)

func saved(t *testing.T, f *Filler) []byte {
	data, err := cbor.Marshal(f)
	require.NoError(t, err)
	return data
}

// eventful has something of everything, in whole numbers so that it is the same on every processor.
func eventful(seed uint64, rows, channels int) trial {
	random := rand.New(rand.NewPCG(seed, 0))
	truth, walks, shared := make([][]float64, channels), make([]int, channels), 0
	for range rows {
		shared += random.IntN(201) - 100 - shared/32
		for d := range truth {
			walks[d] += random.IntN(41) - 20 - walks[d]/16
			truth[d] = append(truth[d], float64(shared*(d%5-2)+walks[d])/512)
		}
	}
	return trial{
		truth: truth,
		hidden: func(row, d int) bool {
			return scattered(0.1)(row, d) || outages(row, d) || row%97 == 0 || d == 1 && row%7 != 0 || inChannel(2, 700, 1900)(row, d)
		},
		wild:    func(row, d int) float32 { return 500 * float32(1-min((row+53*d)%400/3, 1)) },
		width:   func(row int) int { return channels - 3 + min(row/1024, 3) },
		noLearn: func(row int) bool { return row/256%5 == 3 },
	}
}

func TestCutsAndRestartsChangeNothing(t *testing.T) {
	for seed, channels := range []int{4, 18, 66, 131} {
		const rows = 14 * block.Span
		tr, random := eventful(uint64(seed), rows, channels), rand.New(rand.NewPCG(1, 1))
		whole, cut := New(500), New(500)
		for from := 0; from < rows; from += block.Span {
			want := whole.Observe(tr.block(from, from+block.Span), nil)
			var got []Estimate
			for row := from; row < from+block.Span; {
				next := min(row+1+random.IntN(1+random.IntN(80)), from+block.Span)
				got = cut.Observe(tr.block(row, next), got)
				row = next
				if random.IntN(4) == 0 {
					data := saved(t, cut)
					cut = new(Filler)
					require.NoError(t, cbor.Unmarshal(data, cut))
				}
			}
			require.Equal(t, append([]Estimate{}, want...), append([]Estimate{}, got...), "%d channels, from row %d", channels, from)
		}
		require.Equal(t, saved(t, whole), saved(t, cut))
	}
}

// hostile channels switch at random between regimes that strain the arithmetic.
func hostile(random *rand.Rand, rows, channels int) [][]float64 {
	base, truth := slowFeed(rows, 1, 1)[0], make([][]float64, channels)
	together := random.IntN(2) == 0
	for d := range truth {
		var scale, offset, noise float64
		for row, value := range base {
			if row == 0 || !together && random.IntN(700) == 0 {
				size := func() float64 { return float64(random.IntN(2)) * math.Pow10(random.IntN(16)-9) }
				scale, offset, noise = size(), size(), size()
				if together {
					scale, noise = scale+1, 0
				}
			}
			truth[d] = append(truth[d], min(max(offset+scale*value+noise*random.NormFloat64(), -1e6), 1e6))
		}
	}
	return truth
}

func TestHostileFeedsLeaveEverythingFinite(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 2))
		tr := trial{truth: hostile(random, 6000, 1+random.IntN(90)), hidden: either(scattered(math.Pow(random.Float64(), 3)), outages)}
		f := New([]float64{100, math.Inf(1)}[seed%2])
		tr.run(t, f)
		f.HalfLife = 0
		_, err := json.Marshal(f) // which refuses NaN and infinities
		require.NoError(t, err, "seed %d", seed)
	}
}

// The sum changes with the method, but must then be the same on every processor.
func TestSameBitsOnEveryProcessor(t *testing.T) {
	f, sum := New(halfLife), crc32.NewIEEE()
	for _, fill := range eventful(1, 4096, 70).run(t, f) {
		fmt.Fprint(sum, fill.Estimate)
	}
	require.Equal(t, uint32(0x9eb34eb), sum.Sum32())
}

func TestStateIsSmallAndLinearInChannels(t *testing.T) {
	size := func(channels int) int {
		f := New(halfLife)
		trial{truth: slowFeed(1024, channels, 3), hidden: scattered(0.1)}.run(t, f)
		return len(saved(t, f))
	}
	require.Less(t, size(32), 105_000)
	require.Less(t, size(1024), 4500*1024)
}

// replay goes round and round the blocks of a trial.
func replay(tr trial) func() {
	var blocks []*block.Rows
	for from := 0; from < len(tr.truth[0]); from += block.Span {
		blocks = append(blocks, tr.block(from, from+block.Span))
	}
	f, next := New(halfLife), 0
	var estimates []Estimate
	return func() {
		rows := blocks[next%len(blocks)]
		rows.First = int64(next * block.Span)
		estimates = f.Observe(rows, estimates[:0])
		next++
	}
}

func TestNoAllocationOnceRunning(t *testing.T) {
	step := replay(trial{truth: slowFeed(1024, 70, 3), hidden: scattered(0.1)})
	for range 16 {
		step()
	}
	require.Zero(t, testing.AllocsPerRun(20, step))
}

func BenchmarkObserve(b *testing.B) {
	for _, channels := range []int{16, 32, 64, 512} {
		for _, slow := range []bool{false, true} {
			for _, gaps := range []struct {
				name   string
				hidden place
			}{{"none", scattered(0)}, {"10%", scattered(0.1)}, {"outages", outages}, {"50%", scattered(0.5)}} {
				b.Run(fmt.Sprintf("channels=%d/slow=%t/gaps=%s", channels, slow, gaps.name), func(b *testing.B) {
					feed := simulate.Planted(simulate.Recipe{Rows: 16 * block.Span, Channels: channels, Sources: 4, Slow: slow})
					step := replay(trial{truth: feed.Columns, hidden: gaps.hidden})
					for range 300 { // until lessons have thinned out
						step()
					}
					for b.Loop() {
						step()
					}
					b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*block.Span), "ns/row")
				})
			}
		}
	}
}

func TestAGapEndsAnIdleSpell(t *testing.T) {
	const quiet, rows = 600 * block.Span, 608 * block.Span
	tr := trial{truth: slowFeed(rows, 6, 2), hidden: func(row, d int) bool { return row > quiet+100 && scattered(0.1)(row, d) }}
	whole, cut := New(20_000), New(20_000)
	scoreOf(t, tr.run(t, whole), everywhere).beats(t, 0.9)
	var idleLessons int64
	for row := 0; row < rows; row += 8 {
		if cut.Observe(tr.block(row, row+8), nil); row == quiet {
			idleLessons = cut.Lessons
			require.Greater(t, cut.Window.start(), int64(rows), "no lesson was due")
		}
	}
	require.Greater(t, cut.Lessons, idleLessons+16)
	require.Equal(t, saved(t, whole), saved(t, cut))
}

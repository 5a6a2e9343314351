package gate_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline/live/gate"
	"github.com/buffet-io/buffet/schema"
)

var epoch = time.Date(2030, time.June, 1, 0, 0, 0, 0, time.UTC).UnixNano()

const year = 365 * 24 * time.Hour

// bench plays the raw stream, the log and the clock around a gate. Times count from epoch.
type bench struct {
	t       *testing.T
	options gate.Options
	history gate.History
	specs   map[string]schema.Channel
	gate    *gate.Gate
	clock   time.Duration
	cutOff  time.Duration

	raw     []*schema.Readings // message i has the sequence i+1
	saved   []byte
	rows    table.Builder
	refused []gate.Refused
	notices []string
}

func newBench(t *testing.T, options gate.Options, history gate.History) *bench {
	b := &bench{t: t, options: options, history: history}
	b.gate = gate.New(options, history, b.now())
	return b
}

func (b *bench) now() gate.Now {
	return gate.Now{Wall: epoch + int64(b.clock), Listened: b.clock, CutOff: b.cutOff}
}

type values = map[string]float64

func (b *bench) message(at time.Duration, stamped bool, readings values) {
	part := &schema.Readings{Records: []schema.Record{{Time: epoch + int64(at), Stamped: stamped, Count: len(readings)}}}
	for i, name := range slices.Sorted(maps.Keys(readings)) {
		spec := b.specs[name]
		spec.Name = name
		part.Channels, part.Channel, part.Values = append(part.Channels, spec), append(part.Channel, int32(i)), append(part.Values, readings[name])
	}
	b.raw = append(b.raw, part)
	b.gate.Add(part, uint64(len(b.raw)), b.now())
	b.turn()
}

func (b *bench) send(at time.Duration, readings values) { b.message(at, false, readings) }

func (b *bench) turn() time.Duration {
	next := b.gate.Close(b.now(), false)
	b.refused = append(b.refused, b.gate.Refused()...)
	for {
		batch, notices := b.gate.NextRows(8), b.gate.Notices()
		if batch.Rows() == 0 && notices == nil && !b.gate.Overdue(b.now(), false) {
			return next
		}
		b.rows.Append(batch)
		for _, notice := range notices {
			b.notices = append(b.notices, fmt.Sprint(notice.Kind, notice.Channels))
		}
		var err error
		b.saved, err = b.gate.Save(b.now())
		require.NoError(b.t, err)
	}
}

// wait lets time pass, and calls the gate only when it has asked to be.
func (b *bench) wait(d time.Duration) {
	for end := b.clock + d; b.clock < end; {
		b.clock += min(max(b.turn(), time.Millisecond), 10*time.Second, end-b.clock)
	}
	b.turn()
}

// crash starts again from the log, and from as little of the raw stream as the gate has asked to keep.
func (b *bench) crash() {
	history := b.history
	if history.Rows += int64(b.rows.Rows()); b.saved == nil {
		b.gate = gate.New(b.options, history, b.now())
	} else {
		var err error
		b.gate, err = gate.Restore(b.saved, b.options, history, b.now())
		require.NoError(b.t, err)
	}
	for sequence := b.gate.From; sequence <= uint64(len(b.raw)); sequence++ {
		b.gate.Add(b.raw[sequence-1], sequence, b.now())
		b.turn()
	}
}

// steady sends channels in messages of their own, once a second, with their time as their value.
func (b *bench) steady(seconds int, channels ...string) {
	for range seconds {
		for _, name := range channels {
			b.send(b.clock, values{name: b.clock.Seconds()})
		}
		b.wait(time.Second)
	}
}

func (b *bench) column(name string) []float64 {
	batch := b.rows.Batch()
	require.Contains(b.t, batch.Channels, name)
	return batch.Columns[slices.Index(batch.Channels, name)]
}

func (b *bench) reasons() (reasons []gate.Reason) {
	for _, r := range b.refused {
		reasons = append(reasons, r.Reason)
	}
	return reasons
}

func TestACompleteRowClosesAtOnceAndAnotherOnItsTimeout(t *testing.T) {
	b := newBench(t, gate.Options{}, gate.History{})
	b.steady(10, "a", "b")
	b.send(b.clock, values{"a": 10})
	require.Equal(t, 10, b.rows.Rows())
	b.send(b.clock, values{"b": 10})
	require.Equal(t, 11, b.rows.Rows())

	b.wait(time.Second)
	b.send(b.clock, values{"a": 11})
	b.wait(gate.DefaultWait)
	require.Equal(t, 11, b.rows.Rows())
	b.wait(time.Second)
	require.Equal(t, 12, b.rows.Rows())
	require.True(t, math.IsNaN(b.column("b")[11]))

	b.send(11*time.Second, values{"b": 11})
	require.Equal(t, []gate.Refused{{Reason: gate.Late, Channel: "b", Time: epoch + 11e9, Value: 11}}, b.refused)
}

func TestARowOutwaitsABrokersAbsence(t *testing.T) {
	b := newBench(t, gate.Options{}, gate.History{})
	b.steady(10, "a", "b")
	b.send(b.clock, values{"a": 10})
	for range 600 {
		b.cutOff = b.clock
		b.wait(time.Second)
	}
	require.Equal(t, []string{"feed_quiet[]"}, b.notices)
	b.send(10*time.Second, values{"b": 10})
	require.Empty(t, b.refused)
	require.Equal(t, 10.0, b.column("b")[10])
}

func TestWholeRecordsKeepTheirOwnTimes(t *testing.T) {
	b := newBench(t, gate.Options{}, gate.History{})
	times := []time.Duration{0, 900, 2100, 2150, 2150, 4000, 5000}
	for i, at := range times {
		b.wait(at*time.Millisecond - b.clock)
		b.send(b.clock, values{"a": float64(i), "b": 1})
	}
	b.send(b.clock, values{"a": 6, "b": 1}) // delivered again
	require.Equal(t, []float64{0, 1, 2, 3, 4, 5, 6}, b.column("a"))
	for i, at := range times {
		require.Equal(t, epoch+int64(at*time.Millisecond), b.rows.Batch().Times[i])
	}
	require.Empty(t, b.refused)
}

func TestASecondSenderTurnsRecordsIntoAlignedRows(t *testing.T) {
	b := newBench(t, gate.Options{}, gate.History{})
	b.steady(10, "a")
	b.steady(10, "b", "a")
	require.Equal(t, 20, b.rows.Rows())
	require.Equal(t, b.column("a")[10:], b.column("b")[10:])
	require.Empty(t, b.refused)
}

func TestOneTimeFarAheadMakesNothingLate(t *testing.T) {
	for _, channels := range [][]string{{"a"}, {"a", "b"}} {
		for _, ahead := range []time.Duration{10 * time.Second, time.Hour, 50 * year} {
			for _, first := range []int{0, 10} {
				b := newBench(t, gate.Options{}, gate.History{})
				b.steady(first, channels...)
				b.send(b.clock+ahead, values{"a": b.clock.Seconds() + ahead.Seconds()})
				b.steady(60, channels...)
				require.Equal(t, first+60, b.rows.Rows(), "%v ahead after %d rows of %v", ahead, first, channels)
				require.NotContains(t, b.reasons(), gate.Late)
				if ahead >= time.Hour {
					require.Equal(t, []gate.Reason{gate.Future}, b.reasons())
				}
			}
		}
	}
}

func TestOldReadingsSurviveAGlitchAndLeapAGap(t *testing.T) {
	b := newBench(t, gate.Options{}, gate.History{})
	for i := range 40 {
		at := -10*year + time.Duration(i)*time.Second + time.Duration(i/30)*year
		if b.send(at, values{"a": float64(i), "b": 0}); i == 15 {
			b.send(-year, values{"a": -1, "b": 0})
		}
		b.wait(time.Second)
	}
	require.Equal(t, 40, b.rows.Rows())
	require.NotContains(t, b.column("a"), -1.0)
	require.Equal(t, []gate.Reason{gate.Future, gate.Future}, b.reasons())
}

func TestAFeedRecoversFromAWrongClock(t *testing.T) {
	b := newBench(t, gate.Options{}, gate.History{})
	for range 30 {
		b.send(b.clock+5*year, values{"a": 1})
		b.wait(time.Second)
	}
	require.Equal(t, 30, b.rows.Rows())
	b.steady(60, "a")
	require.Equal(t, 90, b.rows.Rows()+len(b.refused))
	require.LessOrEqual(t, len(b.refused), 16)
}

func TestSilenceRaisesOneEventForAChannelAndOneForTheFeed(t *testing.T) {
	b := newBench(t, gate.Options{}, gate.History{})
	b.steady(10, "a", "b")
	b.steady(40, "a")
	require.Equal(t, []string{"channel_quiet[b]"}, b.notices)
	require.Equal(t, 50, b.rows.Rows(), "a quiet channel is not waited for")
	b.crash()
	b.steady(5, "b", "a")
	b.wait(time.Hour)
	b.crash()
	b.wait(time.Hour)
	b.steady(40, "a", "b")
	require.Equal(t, []string{"channel_quiet[b]", "channel_resumed[b]", "feed_quiet[]", "feed_resumed[]"}, b.notices)
	require.Equal(t, 95, b.rows.Rows())
}

func TestASlowChannelIsNeitherWaitedForNorQuiet(t *testing.T) {
	b := newBench(t, gate.Options{Step: time.Second}, gate.History{})
	for range 6 {
		b.steady(1, "slow", "a")
		b.steady(24, "a")
	}
	b.steady(1, "slow", "a")
	b.steady(3, "a")
	require.Equal(t, 154, b.rows.Rows())
	require.Empty(t, b.notices)
	require.Empty(t, b.refused)
}

func TestLiveRowsFollowHistoryAtItsStep(t *testing.T) {
	b := newBench(t, gate.Options{}, gate.History{Rows: 100, LatestTime: epoch, Step: 10 * time.Second})
	b.steady(31, "a", "b")
	require.Equal(t, []int64{epoch + 10e9, epoch + 20e9}, b.rows.Batch().Times)
	require.Equal(t, []float64{14.5, 24.5}, b.column("a"))
	require.Len(t, b.refused, 20, "the history has the first ten seconds' row")
}

func TestReadingsWithoutTimesCloseWithTheirStep(t *testing.T) {
	b := newBench(t, gate.Options{Step: 10 * time.Second}, gate.History{})
	b.specs = map[string]schema.Channel{"door": {Hold: time.Hour}}
	b.message(0, true, values{"door": 1})
	for range 55 {
		b.message(b.clock, true, values{"a": 2})
		b.wait(time.Second)
	}
	b.crash()
	b.wait(5 * time.Second)
	require.Equal(t, []float64{1, 1, 1, 1, 1, 1}, b.column("door"))
	require.Empty(t, b.notices)
}

func TestChannelsBeyondTheLimitAreRefused(t *testing.T) {
	b, wide := newBench(t, gate.Options{}, gate.History{}), values{}
	for c := range online.MaxChannels + 2 {
		wide[fmt.Sprint("c", c)] = 1
	}
	b.send(0, wide)
	require.Equal(t, []gate.Reason{gate.TooManyChannels, gate.TooManyChannels}, b.reasons())
}

func TestALoneReadingLetsGoOfTheRawStream(t *testing.T) {
	b := newBench(t, gate.Options{}, gate.History{})
	for hour := range 5 {
		b.send(b.clock, values{"a": float64(hour)})
		b.wait(time.Hour)
		require.Greater(t, b.gate.From, uint64(len(b.raw)))
		b.crash()
	}
	b.wait(time.Minute)
	require.Equal(t, []float64{0, 1, 2, 3, 4}, b.column("a"))
}

// Senders with delays and jitter of their own, some messages delivered twice, and crashes at any point.
func TestEveryReadingEndsInItsRowWhateverTheCrashes(t *testing.T) {
	const rows = 60
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		type delivery struct {
			arrives, at time.Duration
			readings    values
		}
		var deliveries []delivery
		senders, stamped := 1+random.IntN(3), random.IntN(4) == 0
		for s := range senders {
			delay := time.Duration(random.IntN(1500)) * time.Millisecond
			for row := range rows {
				at := time.Duration(row)*time.Second + time.Duration(random.IntN(20))*time.Millisecond
				d := delivery{at + delay, at, values{fmt.Sprint("x", s): float64(row), fmt.Sprint("y", s): float64(-row)}}
				if stamped {
					d.arrives = at
				} else if random.IntN(10) == 0 {
					deliveries = append(deliveries, d)
				}
				deliveries = append(deliveries, d)
			}
		}
		slices.SortStableFunc(deliveries, func(a, b delivery) int { return int(a.arrives - b.arrives) })
		b := newBench(t, gate.Options{}, gate.History{})
		for _, d := range deliveries {
			b.wait(d.arrives - b.clock)
			if b.message(d.at, stamped, d.readings); random.IntN(8) == 0 {
				b.crash()
			}
		}
		b.wait(20 * time.Second)
		require.Equal(t, rows, b.rows.Rows(), "seed %d", seed)
		for s := range senders {
			for row, value := range b.column(fmt.Sprint("x", s)) {
				require.Equal(t, float64(row), value, "seed %d, sender %d", seed, s)
			}
		}
	}
}

func TestAnotherStepOrVersionIsRefused(t *testing.T) {
	b := newBench(t, gate.Options{}, gate.History{})
	b.steady(10, "a", "b")
	_, err := gate.Restore(b.saved, gate.Options{Step: time.Minute}, gate.History{}, b.now())
	require.ErrorContains(t, err, "a step of 1s, not 1m0s")
	_, err = gate.Restore([]byte("\xa1\x67Version\x02"), gate.Options{}, gate.History{}, b.now())
	require.ErrorContains(t, err, "upgrade")
}

// Each reading has a value of its own, so one that is in no row and was never refused would show.
func TestWildTimesLoseNoReading(t *testing.T) {
	wild := []time.Duration{math.MaxInt64 - time.Duration(epoch), math.MinInt64 + 1 - time.Duration(epoch%2), -time.Duration(epoch), 80 * year, -200 * year, time.Hour, -time.Hour}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 2))
		b := newBench(t, gate.Options{Step: time.Duration(random.IntN(2)) * time.Second}, gate.History{})
		sent, offset, names := 0, time.Duration(0), []string{"a", "b"}[:1+random.IntN(2)]
		for i := range 160 {
			if i < 60 && random.IntN(6) == 0 {
				offset = wild[random.IntN(len(wild))] - b.clock
			} else if i >= 60 || random.IntN(4) == 0 {
				offset = 0
			}
			for _, name := range names {
				sent++
				b.send(b.clock+offset, values{name: float64(sent)})
			}
			if b.wait(time.Second); random.IntN(20) == 0 {
				b.crash()
			}
		}
		b.wait(time.Minute)
		seen, batch := map[float64]bool{}, b.rows.Batch()
		for _, refused := range b.refused {
			seen[refused.Value] = true
		}
		for _, column := range batch.Columns {
			for _, value := range column {
				seen[value] = true
			}
		}
		// Readings that share a row show only as their mean.
		if len(names) == 1 && b.options.Step == 0 {
			for value := 1; value <= sent; value++ {
				require.True(t, seen[float64(value)], "seed %d, reading %d", seed, value)
			}
		}
		require.Greater(t, b.gate.From, uint64(len(b.raw)), "seed %d", seed)
		if b.gate.Grid.Step == time.Second {
			require.Equal(t, float64(sent), b.column(names[len(names)-1])[batch.Rows()-1], "seed %d: the feed recovers", seed)
		}
	}
}

//go:build unix

package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/pipeline"
)

// rig is one server, one worker and one sink on SQLite, with the benchmark as the input.
type rig struct {
	server       *natsServer
	worker, sink *process
	bus          *pipeline.Bus
	results      *store.Store
}

func startRig(b *testing.B) rig {
	r, dir := rig{server: startNATS(b, "")}, b.TempDir()
	r.bus = openBus(b, r.server.url())
	r.worker, r.sink = start(b, "infer", "--nats", r.server.url()), start(b, "sink", "--nats", r.server.url(), "--out", dir)
	r.results = openStore(b, store.Options{Dir: dir})
	return r
}

func (r rig) writer(b *testing.B, feed string) *pipeline.Writer {
	w, err := r.bus.Writer(b.Context(), feed, pipeline.WriterOptions{})
	require.NoError(b, err)
	b.Cleanup(w.Close)
	return w
}

func rowsOf(feed simulate.Feed, from, to int) pipeline.Rows {
	return pipeline.Rows{Readings: table.Batch{Channels: feed.Names, Columns: feed.Slice(from, to)}}
}

func (r rig) storedRows(b *testing.B) (rows int64) {
	feeds, err := r.results.Feeds(b.Context())
	require.NoError(b, err)
	for _, feed := range feeds {
		rows += feed.Rows
	}
	return rows
}

// report ends the processes, and reports their share of a core and the worker's peak memory.
func (r rig) report(b *testing.B, since time.Time) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.worker.command.Process.Pid))
	if peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status); peak != nil {
		kib, _ := strconv.ParseFloat(string(peak[1]), 64)
		b.ReportMetric(kib/1024, "worker-peak-MiB")
	}
	for name, p := range map[string]*process{"worker": r.worker, "sink": r.sink, "server": r.server.process} {
		p.kill()
		state := p.command.ProcessState
		b.ReportMetric((state.UserTime()+state.SystemTime()).Seconds()/time.Since(since).Seconds(), name+"-cores")
	}
}

// BenchmarkThousandFeeds sends 1,000 warmed-up feeds of 32 channels a row a second each.
// Each iteration is a second, so -benchtime 600x runs for ten minutes.
func BenchmarkThousandFeeds(b *testing.B) {
	const feeds, history, longest = 1000, 2000, 7200
	r, started := startRig(b), time.Now()
	planted := simulate.Planted(simulate.Recipe{Seed: 1, Rows: history + longest, Channels: 32, Sources: 6})
	writers := make([]*pipeline.Writer, feeds)
	for i := range writers {
		writers[i] = r.writer(b, fmt.Sprint("feed", i))
		require.NoError(b, writers[i].Append(b.Context(), rowsOf(planted, 0, history)))
	}
	for r.storedRows(b) < feeds*history {
		time.Sleep(time.Second)
	}

	begin := time.Now()
	inputs, done := new(errgroup.Group), make(chan struct{})
	for i, w := range writers {
		inputs.Go(func() error {
			first := begin.Add(time.Duration(i) * time.Second / feeds)
			for sent := 0; sent < longest; {
				select {
				case <-done:
					return nil
				case <-time.After(time.Until(first.Add(time.Duration(sent) * time.Second))):
				}
				due := min(int(time.Since(first)/time.Second)+1, longest)
				if err := w.Append(b.Context(), rowsOf(planted, history+sent, history+due)); err != nil {
					return err
				}
				sent = due
			}
			return nil
		})
	}
	var lags []float64
	for b.Loop() {
		time.Sleep(time.Until(begin.Add(time.Duration(len(lags)+1) * time.Second)))
		lags = append(lags, time.Since(begin).Seconds()-float64(r.storedRows(b)-feeds*history)/feeds)
	}
	close(done)
	require.NoError(b, inputs.Wait())
	median := func(part []float64) float64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	fifth := max(len(lags)/5, 1)
	b.ReportMetric(median(lags[:fifth]), "s-lag-first-fifth")
	b.ReportMetric(median(lags[len(lags)-fifth:]), "s-lag-last-fifth")
	b.ReportMetric(slices.Max(lags), "s-lag-worst")
	r.report(b, started)
}

// BenchmarkAlarmLatency times the way from a row's arrival at a feed's writer to its alarm in the
// store, at 1,000 rows a second. Each iteration is one spike; -benchtime 500x takes under two minutes.
func BenchmarkAlarmLatency(b *testing.B) {
	const history, spikeEvery, rows = 10_000, 200, 400_000
	r, started := startRig(b), time.Now()
	planted := simulate.Planted(simulate.Recipe{Seed: 1, Rows: history + rows, Channels: 32, Sources: 6})
	for row := history + spikeEvery; row < history+rows; row += spikeEvery {
		planted.Columns[rand.N(32)][row] += 100
	}
	w := r.writer(b, "fast")
	require.NoError(b, w.Append(b.Context(), rowsOf(planted, 0, history)))
	awaitStored(b, r.results, "fast", history)

	begin := time.Now()
	arrival := func(row int) time.Time { return begin.Add(time.Duration(row-history) * time.Millisecond) }
	input, done := new(errgroup.Group), make(chan struct{})
	input.Go(func() error {
		for sent := history; sent < history+rows; {
			select {
			case <-done:
				return nil
			case <-time.After(time.Until(arrival(sent))):
			}
			due := min(history+int(time.Since(begin)/time.Millisecond)+1, history+rows)
			if err := w.Append(b.Context(), rowsOf(planted, sent, due)); err != nil {
				return err
			}
			sent = due
		}
		return nil
	})
	var latencies []float64
	for spike := history + spikeEvery; b.Loop(); spike += spikeEvery {
		time.Sleep(time.Until(arrival(spike)))
		for {
			latest, err := r.results.Alarms(b.Context(), "fast", store.Span{From: int64(spike), To: int64(spike) + 1}, 1)
			require.NoError(b, err)
			if len(latest) > 0 {
				break
			}
			require.Less(b, time.Since(arrival(spike)), 30*time.Second, "the spike at row %d raised no alarm", spike)
			time.Sleep(2 * time.Millisecond)
		}
		latencies = append(latencies, time.Since(arrival(spike)).Seconds()*1000)
	}
	close(done)
	require.NoError(b, input.Wait())
	slices.Sort(latencies)
	b.ReportMetric(latencies[len(latencies)/2], "ms-median")
	b.ReportMetric(latencies[len(latencies)*99/100], "ms-p99")
	r.report(b, started)
}

// BenchmarkServices sends rows of 64 channels through the three services over TCP, as fast as they go.
func BenchmarkServices(b *testing.B) {
	const batch, distinct = pipeline.BatchCells / 64, 30
	r := startRig(b)
	planted := simulate.Planted(simulate.Recipe{Seed: 1, Rows: batch * distinct, Channels: 64, Sources: 16})
	w, begin, sent := r.writer(b, "fast"), time.Now(), 0
	for ; b.Loop(); sent += batch {
		from := sent % (batch * distinct)
		require.NoError(b, w.Append(b.Context(), rowsOf(planted, from, from+batch)))
	}
	require.NoError(b, w.End(b.Context()))
	awaitStored(b, r.results, "fast", sent)
	b.ReportMetric(float64(sent)/time.Since(begin).Seconds(), "rows/s")
	r.report(b, begin)
}

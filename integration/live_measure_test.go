//go:build unix

package integration

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/internal/store"
)

const liveChannels = 32

// liveRig is the three services, with ingest on a live input.
type liveRig struct {
	rig
	ingest *process
}

func startLiveRig(b *testing.B, args ...string) liveRig {
	r := liveRig{rig: startRig(b)}
	r.ingest = start(b, "ingest", append([]string{"--nats", r.server.url(), "--max-rate", "1000000"}, args...)...)
	r.ingest.says("taking readings", 1)
	return r
}

// meter returns what reports each process's CPU time from now on, for each of so many things. It needs Linux.
func (r liveRig) meter(b *testing.B) (report func(count int, thing string)) {
	processes, before := map[string]*process{"ingest": r.ingest, "server": r.server.process, "worker": r.worker, "sink": r.sink}, map[string]float64{}
	microseconds := func(p *process) (total float64) {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.command.Process.Pid))
		if fields := strings.Fields(string(stat)); len(fields) > 14 {
			for _, field := range fields[13:15] { // user and system time, in hundredths of a second
				ticks, _ := strconv.ParseFloat(field, 64)
				total += ticks * 1e4
			}
		}
		return total
	}
	for name, p := range processes {
		before[name] = microseconds(p)
	}
	return func(count int, thing string) {
		require.NotContains(b, r.ingest.output.String(), "set aside")
		for name, p := range processes {
			b.ReportMetric((microseconds(p)-before[name])/float64(count), name+"-µs/"+thing)
		}
	}
}

func plantedRows(rows int) simulate.Feed {
	return simulate.Planted(simulate.Recipe{Seed: 1, Rows: rows, Channels: liveChannels, Sources: 6})
}

// appendLine adds a row in line protocol. Rows are a millisecond apart, and the planted ones repeat.
func appendLine(text []byte, tags string, feed simulate.Feed, row int) []byte {
	text = append(append(text, "m"...), tags...)
	for c, column := range feed.Columns {
		text = append(append(append(text, " ,"[min(c, 1)]), feed.Names[c]...), '=')
		text = strconv.AppendFloat(text, column[row%len(column)], 'f', 3, 64)
	}
	return append(strconv.AppendInt(append(text, ' '), 1_700_000_000e9+int64(row)*1e6, 10), '\n')
}

func linesOf(feed simulate.Feed, from, to int) string {
	var text []byte
	for row := from; row < to; row++ {
		text = appendLine(text, "", feed, row)
	}
	return string(text)
}

// throughput times b.N rows, from the first sent to the last stored, after enough to settle the feed.
func (r liveRig) throughput(b *testing.B, send func(from, to int)) {
	const settled = 500
	send(0, settled)
	awaitRows(b, r.results, "live", settled)
	report := r.meter(b)
	b.ResetTimer()
	send(settled, settled+b.N)
	awaitRows(b, r.results, "live", settled+b.N)
	b.StopTimer()
	b.ReportMetric(float64(b.N*liveChannels)/b.Elapsed().Seconds(), "readings/s")
	report(b.N*liveChannels, "reading")
}

// eachReading gives each reading as a message of its own, with its time.
func eachReading(feed simulate.Feed, from, to int, send func(channel, payload string)) {
	for row := from; row < to; row++ {
		for c, column := range feed.Columns {
			send(feed.Names[c], fmt.Sprintf(`{"time":%d,"value":%.3f}`, 1_700_000_000+row, column[row%len(column)]))
		}
	}
}

// flood publishes each reading at QoS 1. A full client would take as much of the machine as ingest does.
func flood(b *testing.B, broker *mosquitto, feed simulate.Feed, from, to int) {
	conn, err := net.Dial("tcp", broker.address)
	require.NoError(b, err)
	defer conn.Close()
	acknowledged := make(chan error)
	go func() {
		const answerBytes = 4 // to the connection, and to each message
		_, err := io.CopyN(io.Discard, conn, int64(answerBytes*(1+(to-from)*liveChannels)))
		acknowledged <- err
	}()
	out, connect := bufio.NewWriter(conn), packets.NewControlPacket(packets.Connect).(*packets.ConnectPacket)
	connect.ProtocolName, connect.ProtocolVersion, connect.CleanSession = "MQTT", 4, true
	require.NoError(b, connect.Write(out))
	publish := packets.NewControlPacket(packets.Publish).(*packets.PublishPacket)
	eachReading(feed, from, to, func(channel, payload string) {
		publish.Qos, publish.MessageID, publish.TopicName, publish.Payload = 1, publish.MessageID%60_000+1, channel, []byte(payload)
		_ = publish.Write(out) // Flush reports it
	})
	require.NoError(b, out.Flush())
	require.NoError(b, <-acknowledged)
}

// BenchmarkLiveMQTT sends one reading a message at QoS 1. Each iteration is a row of 32: try -benchtime 20000x.
func BenchmarkLiveMQTT(b *testing.B) {
	for _, window := range []int{20, 1000} { // Mosquitto's default, and the one that the manual advises
		b.Run(fmt.Sprint("inflight=", window), func(b *testing.B) {
			broker, feed := startMosquitto(b, fmt.Sprint("max_inflight_messages ", window)), plantedRows(5000)
			r := startLiveRig(b, "--mqtt", broker.address, "--topic", "#")
			r.throughput(b, func(from, to int) { flood(b, broker, feed, from, to) })
		})
	}
}

// BenchmarkLiveNATS is as BenchmarkLiveMQTT. Every 1,000th message waits for its answer.
func BenchmarkLiveNATS(b *testing.B) {
	r, feed, sent := startLiveRig(b, "--subject", "plant.>"), plantedRows(5000), 0
	r.throughput(b, func(from, to int) {
		eachReading(feed, from, to, func(channel, payload string) {
			var err error
			if sent++; sent%1000 == 0 {
				_, err = r.bus.Conn().Request("plant."+channel, []byte(payload), patience)
			} else {
				err = r.bus.Conn().Publish("plant."+channel, []byte(payload))
			}
			require.NoError(b, err)
		})
	})
}

// BenchmarkLiveHTTP posts line protocol, 1,000 rows of 32 readings at a time: try -benchtime 500000x.
func BenchmarkLiveHTTP(b *testing.B) {
	address, feed := freeAddress(b), plantedRows(5000)
	startLiveRig(b, "--listen", address).throughput(b, func(from, to int) {
		for ; from < to; from += 1000 {
			post(b, "http://"+address+"/api/v2/write", linesOf(feed, from, min(from+1000, to)))
		}
	})
}

// BenchmarkLiveThousandFeeds posts a row a second for each of 1,000 feeds, 50 feeds a request. Each iteration is a second.
func BenchmarkLiveThousandFeeds(b *testing.B) {
	const feeds, history, together = 1000, 400, 50
	address, feed := freeAddress(b), plantedRows(5000)
	r, url := startLiveRig(b, "--listen", address, "--feed-tag", "feed", "--quiet", "1h"), "http://"+address
	for i := range feeds {
		post(b, fmt.Sprint(url, "/feeds/f", i), linesOf(feed, 0, history))
	}
	for r.storedRows(b) < feeds*history {
		time.Sleep(time.Second)
	}
	var lags []float64
	report := r.meter(b)
	for begin := time.Now(); b.Loop(); {
		for first := 0; first < feeds; first += together {
			time.Sleep(time.Until(begin.Add(time.Duration(len(lags)*feeds+first) * time.Second / feeds)))
			var text []byte
			for i := first; i < first+together; i++ {
				text = appendLine(text, fmt.Sprint(",feed=f", i), feed, history+len(lags))
			}
			post(b, url, string(text))
		}
		lags = append(lags, time.Since(begin).Seconds()-float64(r.storedRows(b)-feeds*history)/feeds)
	}
	eventually(b, "every row is stored", func() bool { return r.storedRows(b) == int64((history+len(lags))*feeds) })
	median := func(part []float64) float64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	fifth := max(len(lags)/5, 1)
	b.ReportMetric(median(lags[:fifth]), "s-lag-first-fifth")
	b.ReportMetric(median(lags[len(lags)-fifth:]), "s-lag-last-fifth")
	report(len(lags)*feeds, "row")
}

// BenchmarkLiveAlarmLatency times the way from a row's being due at an MQTT publisher to its alarm
// in the store, at 1,000 messages a second of 32 readings each. Each iteration is one spike.
func BenchmarkLiveAlarmLatency(b *testing.B) {
	const history, spikeEvery, rows = 10_000, 200, 200_000
	broker, feed := startMosquitto(b, ""), plantedRows(history+rows)
	for row := history + spikeEvery; row < history+rows; row += spikeEvery {
		feed.Columns[rand.N(liveChannels)][row] += 100
	}
	r, sensors := startLiveRig(b, "--mqtt", broker.address, "--topic", "#"), broker.publisher()
	sensors.publish("plant", linesOf(feed, 0, history))
	awaitRows(b, r.results, "live", history)

	begin, done, stopped, row := time.Now(), make(chan struct{}), make(chan struct{}), history
	due := func(row int) time.Time { return begin.Add(time.Duration(row-history) * time.Millisecond) }
	go func() {
		defer close(stopped)
		for ; row < history+rows; row++ {
			select {
			case <-done:
				return
			case <-time.After(time.Until(due(row))):
				sensors.client.Publish("plant", 1, false, strings.TrimSpace(linesOf(feed, row, row+1)))
			}
		}
	}()
	var latencies []float64
	report := r.meter(b)
	for spike := history + spikeEvery; b.Loop(); spike += spikeEvery {
		for time.Sleep(time.Until(due(spike))); ; time.Sleep(2 * time.Millisecond) {
			alarms, err := r.results.Alarms(b.Context(), "live", store.Span{From: int64(spike), To: int64(spike) + 1}, 1)
			if require.NoError(b, err); len(alarms) > 0 {
				break
			}
			require.Less(b, time.Since(due(spike)), patience, "the spike at row %d raised no alarm", spike)
		}
		latencies = append(latencies, time.Since(due(spike)).Seconds()*1000)
	}
	close(done)
	<-stopped
	slices.Sort(latencies)
	b.ReportMetric(latencies[len(latencies)/2], "ms-median")
	b.ReportMetric(latencies[len(latencies)*99/100], "ms-p99")
	report(row-history, "row")
}

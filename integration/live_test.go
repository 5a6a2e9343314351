//go:build unix

package integration

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow/ipc"
	influxdb "github.com/influxdata/influxdb-client-go/v2"
	"github.com/influxdata/influxdb-client-go/v2/api/write"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/schema"
)

// plantRows returns the plant's first rows, with a fault in rows 2000 to 2199 and every 1,000 rows after.
func plantRows(rows int) table.Batch {
	return simulate.NewPlant(simulate.PlantConfig{FaultStart: 2000, FaultRows: 200, FaultEvery: 1000}).Next(rows).Batch
}

func csvOf(batch table.Batch) string {
	var text strings.Builder
	fmt.Fprintln(&text, "time,"+strings.Join(batch.Channels, ","))
	for row, at := range batch.Times {
		text.WriteString(time.Unix(0, at).UTC().Format(time.RFC3339Nano))
		for _, column := range batch.Columns {
			text.WriteString("," + strconv.FormatFloat(column[row], 'g', -1, 64))
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// publishRows sends each reading on its channel's own topic.
func (p *publisher) publishRows(batch table.Batch) {
	for row, at := range batch.Times {
		for c, name := range batch.Channels {
			if value := batch.Columns[c][row]; !math.IsNaN(value) {
				p.publish("plant/"+name, fmt.Sprintf(`{"time": %d, "value": %v}`, at/1e6, value))
			}
		}
	}
	p.flush()
}

func awaitRows(t testing.TB, results *store.Store, feed string, rows int) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s has %d rows", feed, rows), func() bool {
		stored, _ := results.Feed(t.Context(), feed)
		return stored.Rows >= int64(rows)
	})
}

// requireReadings requires a feed to hold exactly these rows.
func requireReadings(t testing.TB, dir, feed, prefix string, want table.Batch) {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(buffet(t, "export", dir, "filled", "--feed", feed))).ReadAll()
	require.NoError(t, err)
	require.Len(t, records, 1+want.Rows())
	for c, name := range want.Channels {
		column := slices.Index(records[0], prefix+name)
		require.Positive(t, column, "%s is not among %v", prefix+name, records[0])
		for row, value := range want.Columns[c] {
			if got, _ := strconv.ParseFloat(records[1+row][column], 64); got != value && !math.IsNaN(value) {
				require.Equal(t, value, got, "row %d of %s", row, name)
			}
		}
	}
}

func requireSameExports(t testing.TB, want, got string) {
	t.Helper()
	for _, what := range []string{"rows", "activations", "fills", "filled", "events", "alarms", "draws", "model"} {
		wantLines, gotLines := strings.Split(buffet(t, "export", want, what), "\n"), strings.Split(buffet(t, "export", got, what), "\n")
		for i := range min(len(wantLines), len(gotLines)) {
			if wantLines[i] != gotLines[i] {
				require.Equal(t, wantLines[i], gotLines[i], "line %d of the %s", i+1, what)
			}
		}
		require.Len(t, gotLines, len(wantLines), "the lines of the %s", what)
	}
}

// receiver is a webhook that fails every other request.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	requests int
	events   []pipeline.Announcement
}

func startReceiver(t testing.TB) *receiver {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		var event pipeline.Announcement
		if r.requests++; r.requests%2 == 1 || json.NewDecoder(request.Body).Decode(&event) != nil || request.Header.Get("Idempotency-Key") != event.ID {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		r.events = append(r.events, event)
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) await(t testing.TB, what string, is func(pipeline.Announcement) bool) (all []pipeline.Announcement) {
	eventually(t, "the webhook gets "+what, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		all = slices.Clone(r.events)
		return slices.ContainsFunc(all, is)
	})
	return all
}

func TestHistoryContinuesOverMQTTAndANamedFaultReturns(t *testing.T) {
	t.Parallel()
	const history, rows = 2700, 3150
	broker, webhook, plant := startMosquitto(t, ""), startReceiver(t), plantRows(rows)
	file, dir := filepath.Join(t.TempDir(), "plant.csv"), t.TempDir()
	require.NoError(t, os.WriteFile(file, []byte(csvOf(plant.Slice(0, history))), 0o600))
	sensors := broker.publisher()
	require.True(t, sensors.client.Publish("plant/loop_flow", 1, true, "99999").WaitTimeout(patience))

	run := start(t, "buffet", "run", file, "--out", dir, "--mqtt", broker.address, "--topic", "plant/#", "--topic-prefix", "plant/",
		"--webhook", webhook.URL, "--wait", "3s", "--quiet", "4s")
	run.says("Taking readings", 1)
	results := openStore(t, store.Options{Dir: dir})
	awaitStored(t, results, "plant", history)
	past, err := results.Alarms(t.Context(), "plant", store.Span{From: 2000, To: 2200}, 100)
	require.NoError(t, err)
	require.NotEmpty(t, past, "the fault raises an alarm in the history")
	longest := slices.MaxFunc(past, func(a, b store.Alarm) int { return int(a.End - a.Start - b.End + b.Start) })
	buffet(t, "label", dir, "--alarm", fmt.Sprint(longest.Start), "--name", "worn bearing")

	sensors.publish("plant/loop_flow", "{not a reading")
	sensors.publishRows(plant.Slice(history, rows))
	webhook.await(t, "the fault by name", func(e pipeline.Announcement) bool { return e.Name == "worn bearing" && e.Row >= 3000 })
	for _, event := range webhook.await(t, "the silence", func(e pipeline.Announcement) bool { return e.Kind == schema.FeedQuiet }) {
		require.GreaterOrEqual(t, event.Row, int64(history), "no notice is sent of the past")
		require.NotEqual(t, online.Labelled, event.Kind)
	}
	run.stop()
	require.Contains(t, run.output.String(), "Set aside: 1 retained, 1 unreadable.")
	require.Contains(t, buffet(t, "aside", dir), `"text":"{not a reading"`)
	requireReadings(t, dir, "plant", "", plant)

	recording, replayed := filepath.Join(t.TempDir(), "plant.arrow"), t.TempDir()
	buffet(t, "record", dir, "--to", recording)
	for range 2 {
		buffet(t, "replay", recording, "--out", replayed, "--speed", "max")
		requireSameExports(t, dir, replayed)
	}
}

// startServices starts a server, a worker and a sink, and returns the server's URL and the results' directory.
func startServices(t testing.TB) (url, dir string) {
	url, dir = startNATS(t, "").url(), t.TempDir()
	start(t, "infer", "--nats", url)
	start(t, "sink", "--nats", url, "--out", dir)
	return url, dir
}

func TestMQTTLosesNothingToKillsAndABrokerRestart(t *testing.T) {
	t.Parallel()
	const rows = 900
	broker, plant := startMosquitto(t, ""), plantRows(rows)
	url, dir := startServices(t)
	ingest := start(t, "ingest", "--nats", url, "--feed", "plant", "--mqtt", broker.address, "--topic", "plant/+")
	ingest.says("taking readings", 1)
	results := openStore(t, store.Options{Dir: dir})

	broker.publisher().publishRows(plant.Slice(0, 200))
	ingest.kill() // while its first readings wait for their step to be known
	broker.publisher().publishRows(plant.Slice(200, 300))
	ingest.start()
	awaitRows(t, results, "plant", 200)
	broker.publisher().publishRows(plant.Slice(300, 500))
	broker.restart()
	broker.publisher().publishRows(plant.Slice(500, 600))
	awaitRows(t, results, "plant", 550)
	broker.publisher().publishRows(plant.Slice(600, rows))
	ingest.kill() // in full flow
	ingest.start()
	awaitRows(t, results, "plant", rows)
	ingest.stop()
	requireReadings(t, dir, "plant", "plant/", plant)
}

func TestMQTTWithAPasswordAndTLS(t *testing.T) {
	t.Parallel()
	certificate, key := selfSigned(t)
	passwords, secure := filepath.Join(t.TempDir(), "passwords"), freeAddress(t)
	if _, err := exec.LookPath("mosquitto_passwd"); err != nil {
		t.Skip("Mosquitto is not installed")
	}
	require.NoError(t, exec.Command("mosquitto_passwd", "-b", "-c", passwords, "plant", "right-secret").Run())
	broker := startMosquitto(t, fmt.Sprintf("password_file %s\nlistener %s 127.0.0.1\ncertfile %s\nkeyfile %s", passwords, strings.Split(secure, ":")[1], certificate, key))
	dir := t.TempDir()
	run := func(password string, args ...string) *process {
		return launch(t, filepath.Join(programs, "buffet"), []string{"BUFFET_MQTT_PASSWORD=" + password},
			append([]string{"run", "--out", dir, "--mqtt", "mqtts://" + secure, "--mqtt-user", "plant", "--topic", "site/#", "--feed-level", "2", "--topic-prefix", "site"}, args...)...)
	}
	untrusting := run("right-secret")
	require.Equal(t, 1, untrusting.wait())
	require.Contains(t, untrusting.output.String(), "certificate")
	wrong := run("wrong-secret", "--mqtt-ca", certificate)
	require.Equal(t, 1, wrong.wait())
	require.Contains(t, strings.ToLower(wrong.output.String()), "not authorized")
	require.NotContains(t, wrong.output.String(), "wrong-secret")

	right := run("right-secret", "--mqtt-ca", certificate)
	right.says("Taking readings", 1)
	sensors := broker.publisher()
	for _, state := range []string{"on", "OFF", "1.5", "off", "on"} {
		sensors.publish("site/pump 1/running", state)
	}
	sensors.flush()
	awaitRows(t, openStore(t, store.Options{Dir: dir}), "pump_1", 5)
	right.stop()
	requireReadings(t, dir, "pump_1", "", table.Batch{Channels: []string{"running"}, Columns: [][]float64{{1, 0, 1.5, 0, 1}}})
}

func TestInfluxDBsClientLosesNothingToKills(t *testing.T) {
	t.Parallel()
	const rows, step = 600, 25
	plant, address := plantRows(rows), freeAddress(t)
	url, dir := startServices(t)
	ingest := start(t, "ingest", "--nats", url, "--listen", address, "--listen-token", "secret", "--feed-tag", "site", "--wait", "3s")
	ingest.says("taking readings", 1)
	stranger := influxdb.NewClient("http://"+address, "guess")
	require.Error(t, stranger.WriteAPIBlocking("org", "bucket").WriteRecord(t.Context(), "water flow=1"))
	client := influxdb.NewClientWithOptions("http://"+address, "secret", influxdb.DefaultOptions().SetUseGZip(true).SetPrecision(time.Second))
	reachable, err := client.Ping(t.Context())
	require.NoError(t, err)
	require.True(t, reachable)

	results := openStore(t, store.Options{Dir: dir})
	for from := 0; from < rows; from += step {
		var points []*write.Point
		for row := from; row < from+step; row++ {
			for _, site := range []string{"north", "south"} {
				point := write.NewPointWithMeasurement("water").AddTag("site", site).SetTime(time.Unix(0, plant.Times[row]))
				for c, name := range plant.Channels {
					if value := plant.Columns[c][row]; !math.IsNaN(value) {
						point.AddField(name, value)
					}
				}
				points = append(points, point)
			}
		}
		eventually(t, "a write succeeds", func() bool { return client.WriteAPIBlocking("org", "bucket").WritePoint(t.Context(), points...) == nil })
		if from == 200 {
			awaitRows(t, results, "north", 200)
		}
		if from%150 == step {
			ingest.kill()
			ingest.start()
		}
	}
	for _, site := range []string{"north", "south"} {
		awaitRows(t, results, site, rows)
		requireReadings(t, dir, site, "water.", plant)
	}
}

func post(t testing.TB, url, body string) {
	t.Helper()
	response, err := http.Post(url, "text/plain", strings.NewReader(body))
	require.NoError(t, err)
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	require.Equal(t, http.StatusNoContent, response.StatusCode, "%s", answer)
}

// recordedRows opens a recording by its footer, as any Arrow reader does.
func recordedRows(t testing.TB, path string) (rows int) {
	file, err := os.Open(path)
	if os.IsNotExist(err) {
		return 0
	}
	require.NoError(t, err)
	defer file.Close()
	reader, err := ipc.NewFileReader(file)
	require.NoError(t, err)
	for i := range reader.NumRecords() {
		record, err := reader.Record(i)
		require.NoError(t, err)
		rows += int(record.NumRows())
	}
	return rows
}

func TestALiveRunAndItsReplayExportTheSameBytes(t *testing.T) {
	t.Parallel()
	plant, address, recording := plantRows(2400), freeAddress(t), filepath.Join(t.TempDir(), "any.arrow")
	some := func(from, to, channels int) string {
		part := plant.Slice(from, to)
		part.Channels, part.Columns = part.Channels[:channels], part.Columns[:channels]
		return csvOf(part)
	}
	url, dir := startServices(t)
	recorder := start(t, "buffet", "record", "--nats", url, "--feed", "plant", "--to", recording)
	ingest := start(t, "ingest", "--nats", url, "--listen", address, "--wait", "500ms", "--quiet", "1s", "--seed", "7", "--half-life", "3d")
	ingest.says("taking readings", 1)
	results, feed := openStore(t, store.Options{Dir: dir}), "http://"+address+"/feeds/plant"

	post(t, feed, some(0, 900, 14))
	awaitRows(t, results, "plant", 900)
	buffet(t, "label", "--nats", url, "--source", "1", "--name", "booster", "--fault")
	post(t, feed, some(900, 1200, 16)) // two more channels
	row := 1200
	eventually(t, "a channel is quiet", func() bool {
		post(t, feed, some(row, row+1, 15))
		row++
		return strings.Contains(buffet(t, "export", dir, "events"), string(schema.ChannelQuiet))
	})
	eventually(t, "the feed is quiet", func() bool { return strings.Contains(buffet(t, "export", dir, "events"), string(schema.FeedQuiet)) })
	post(t, feed, some(row, 2400, 16))
	awaitRows(t, results, "plant", 2400)
	ingest.stop()
	awaitStored(t, results, "plant", 2400)
	eventually(t, "all is recorded", func() bool { return recordedRows(t, recording) == 2400 })
	recorder.stop()

	replayed := t.TempDir()
	paced := start(t, "buffet", "replay", recording, "--out", replayed, "--speed", "50000")
	awaitRows(t, openStore(t, store.Options{Dir: replayed}), "plant", 1)
	paced.kill()
	buffet(t, "replay", recording, "--out", replayed, "--speed", "max")
	requireSameExports(t, dir, replayed)

	buffet(t, "replay", recording, "--nats", url, "--feed", "again", "--speed", "max", "--model", "pca", "--sources", "2", "--range", "2026-01-05T15:00..2026-01-05T23:59")
	awaitStored(t, results, "again", 540)
	requireReadings(t, dir, "again", "", table.Batch{Channels: plant.Channels[:1], Columns: plant.Slice(900, 1440).Columns[:1]})
	require.Contains(t, buffet(t, "export", dir, "model", "--feed", "again"), `"pca"`)
}

func TestARecordingOutlivesAKill(t *testing.T) {
	t.Parallel()
	plant, address, recording := plantRows(2000), freeAddress(t), filepath.Join(t.TempDir(), "plant.arrow")
	recorder := start(t, "buffet", "record", "--listen", address, "--to", recording)
	recorder.says("Taking readings", 1)
	row := 0
	eventually(t, "the recording has grown", func() bool {
		if row < plant.Rows() {
			post(t, "http://"+address, csvOf(plant.Slice(row, row+5)))
			row += 5
		}
		return recordedRows(t, recording) > 600
	})
	recorder.kill()
	dir := t.TempDir()
	buffet(t, "run", recording, "--out", dir)
	requireReadings(t, dir, "plant", "", plant.Slice(0, recordedRows(t, recording)))
}

func TestMQTTOverWebSockets(t *testing.T) {
	t.Parallel()
	address, dir, plant := freeAddress(t), t.TempDir(), plantRows(20)
	broker := startMosquitto(t, fmt.Sprintf("listener %s 127.0.0.1\nprotocol websockets\nsocket_domain ipv4", strings.Split(address, ":")[1]))
	run := start(t, "buffet", "run", "--out", dir, "--mqtt", "ws://"+address, "--topic", "plant/#")
	run.says("Taking readings", 1)
	broker.publisher().publishRows(plant)
	awaitRows(t, openStore(t, store.Options{Dir: dir}), "live", 19)
	run.stop()
	requireReadings(t, dir, "live", "plant/", plant)
}

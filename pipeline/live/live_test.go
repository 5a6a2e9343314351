package live_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/live"
	"github.com/buffet-io/buffet/pipeline/live/gate"
)

var alone = pipeline.Options{Alone: true}

func TestEachEndpointAndFormat(t *testing.T) {
	t.Parallel()
	r := newRig(t, alone)
	input := r.run(live.Options{FeedTag: "site"})
	cases := []struct{ path, body, feed, channel string }{
		{"/", `{"time": 170000000%[1]d, "a": {"b": %[1]d}}`, "live", "a.b"},
		{"/feeds/table", "time;a\n2023-11-14 22:13:2%[1]d;%[1]d,0\n", "table", "a"},
		{"/feeds/long", `[{"ts": 170000000%[1]d000, "sensor": "t1", "value": %[1]d}]`, "long", "t1"},
		{"/feeds/bare/tank/level", "%d", "bare", "tank/level"},
		{"/feeds/other", `{"time": 170000000%[1]d, "site": "../a b.*", "a": %[1]d}`, "___a_b__", "a"},
		{"/write?db=one&precision=s", "m v=%[1]di 170000000%[1]d", "one", "m.v"},
		{"/api/v2/write?bucket=two&precision=ms", "m v=%[1]d 170000000%[1]d000", "two", "m.v"},
		{"/api/v3/write_lp?db=any", "m,site=three v=%[1]d 170000000%[1]d", "three", "m.v"},
	}
	for _, c := range cases {
		for i := range 5 {
			input.send(c.path, fmt.Sprintf(c.body, i))
		}
	}
	for _, c := range cases {
		rows := r.rows(c.feed, 5)
		require.Equal(t, []string{c.channel}, rows.Channels, c.path)
		require.Equal(t, counting(5), rows.Columns[0], c.path)
		if c.feed != "bare" {
			require.EqualValues(t, 1_700_000_004e9, rows.Times[4], c.path)
		}
	}
	status, _ := input.post("/query?q=CREATE+DATABASE+telegraf", "")
	require.Equal(t, http.StatusOK, status)
}

func TestATableWithoutTimesKeepsEveryRow(t *testing.T) {
	t.Parallel()
	r := newRig(t, alone)
	input := r.run(live.Options{})
	for i := 0; i < 12; i += 3 {
		input.send("/", fmt.Sprintf("a,b\n%d,1\n%d,1\n%d,1\n", i, i+1, i+2))
	}
	require.Equal(t, counting(12), r.rows("live", 12).Columns[0])
}

func TestWhatIsBadIsSetAsideAndStopsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, alone)
	input := r.run(live.Options{MaxBytes: 1000, MaxFeeds: 1})
	var bomb bytes.Buffer
	zipper := gzip.NewWriter(&bomb)
	_, _ = zipper.Write(make([]byte, 100_000))
	require.NoError(t, zipper.Close())
	input.send("/", lines(0, 5))
	r.rows("live", 5)
	for _, c := range []struct {
		path, body, encoding string
		status               int
		answer               string
	}{
		{"/", "{\xff", "", 400, "unable to parse"},
		{"/", lines(5, 6) + "m v=\n" + lines(6, 7), "", 400, "partial write"},
		{"/feeds/second", lines(0, 1), "", 400, "--max-feeds"},
		{"/", lines(0, 100), "", 413, "--max-message"},
		{"/", bomb.String(), "gzip", 413, "--max-message"},
		{"/", "plain", "gzip", 400, "cannot read the body"},
		{"/", lines(0, 1), "br", 415, "gzip"},
		{"/write?precision=days", lines(0, 1), "", 400, "precision"},
		{"/", lines(2, 3), "", 204, ""},
	} {
		status, answer := input.post(c.path, c.body, "Content-Encoding", c.encoding)
		require.Equal(t, c.status, status, answer)
		require.Contains(t, answer, c.answer)
	}
	input.send("/", lines(7, 10))
	require.Equal(t, counting(10), r.rows("live", 10).Columns[0])
	tally, err := input.stop()
	require.NoError(t, err)
	require.Equal(t, live.Tally{live.Unreadable: 2, live.TooManyFeeds: 1, gate.Late: 1}, tally)
	aside := r.aside()
	require.Equal(t, []byte("{\xff"), aside[0].Bytes)
	require.Equal(t, 2.0, *aside[3].Value)
}

func TestTheRateHasALimit(t *testing.T) {
	t.Parallel()
	input := newRig(t, alone).run(live.Options{MaxRate: 1})
	eventually(t, "a request is refused", func() bool {
		status, _ := input.post("/feeds/a/b", "1")
		return status == http.StatusTooManyRequests
	})
}

func TestAFullStreamPushesBackAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, pipeline.Options{Alone: true, Room: 1 << 20})
	input := r.run(live.Options{})
	taken := 0
	eventually(t, "the sender is pushed back", func() bool {
		status, _ := input.post("/", lines(taken, taken+2000))
		if status == http.StatusNoContent {
			taken += 2000
		}
		return status == http.StatusServiceUnavailable
	})
	require.Greater(t, taken, 20_000)
	done := make(chan struct{})
	go func() {
		defer close(done)
		input.send("/", lines(taken, taken+4000))
	}()
	require.Equal(t, counting(taken+4000), r.drain("live", taken+4000, true).Columns[0])
	<-done
}

func TestAFeedAtItsQuotaHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	const rows, step = 600_000, 50_000 // more than an inbox holds
	r := newRig(t, alone)
	input := r.run(live.Options{Writer: pipeline.WriterOptions{Quota: 100 << 10}})
	for from := 0; from < rows; from += step {
		input.send("/feeds/busy", lines(from, from+step))
	}
	input.send("/feeds/calm", lines(0, 10))
	require.Equal(t, counting(10), r.rows("calm", 10).Columns[0])
	require.Equal(t, counting(rows), r.drain("busy", rows, true).Columns[0])
}

func TestProcessesOfOneQueueStandInForOneAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t, pipeline.Options{})
	inputs := []running{r.run(live.Options{}), r.run(live.Options{})}
	for round := range 3 {
		for i := 20 * round; i < 20*(round+1); i++ {
			inputs[i%2].send("/", lines(i, i+1))
		}
		r.rows("live", 20*round+15)
		_, err := inputs[round%2].stop()
		require.NoError(t, err)
		inputs[round%2] = r.run(live.Options{})
	}
	require.Equal(t, counting(60), r.rows("live", 60).Columns[0])
}

func TestNATSRequestsAreAnsweredAndStreamsAreResumed(t *testing.T) {
	t.Parallel()
	r := newRig(t, alone)
	js, err := jetstream.New(r.bus.Conn())
	require.NoError(t, err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "KEPT", Subjects: []string{"kept.>"}})
	require.NoError(t, err)
	options := live.Options{NATS: live.NATS{Subjects: []string{"plain.>", "kept.>"}}, FeedLevel: 1}
	input := r.run(options)
	ask := func(payload string) string {
		answer, err := r.bus.Conn().Request("plain.tank.level", []byte(payload), patience)
		require.NoError(t, err)
		return string(answer.Data)
	}
	for i := range 5 {
		require.Equal(t, "+OK", ask(fmt.Sprint(i)))
	}
	require.True(t, strings.HasPrefix(ask("{"), "-ERR "))
	rows := r.rows("plain", 5)
	require.Equal(t, []string{"tank.level"}, rows.Channels)
	require.WithinDuration(t, time.Now(), time.Unix(0, rows.Times[0]), patience)

	for i := range 30 {
		_, err := js.Publish(t.Context(), "kept.all", []byte(lines(i, i+1)))
		if require.NoError(t, err); i == 10 {
			_, err := input.stop()
			require.NoError(t, err)
		} else if i == 20 {
			r.run(options)
		}
	}
	require.Equal(t, counting(30), r.rows("kept", 30).Columns[0])

	_, err = live.Run(t.Context(), r.bus, live.Options{Queue: "loop", NATS: live.NATS{Conn: r.bus.Conn(), Subjects: []string{">"}}})
	require.ErrorContains(t, err, "own messages")
}

func TestAContradictionIsRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	r := newRig(t, alone)
	input := r.run(live.Options{})
	input.send("/", lines(0, 10))
	r.rows("live", 10)
	_, err := input.stop()
	require.NoError(t, err)
	var options live.Options
	options.Writer.Settings.Config.Seed = 5
	_, err = live.Run(t.Context(), r.bus, options)
	require.ErrorIs(t, err, pipeline.ErrContradiction)
}

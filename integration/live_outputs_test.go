//go:build unix

package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline"
)

func TestRunTakesFromOutsideNATSAndAnswersThere(t *testing.T) {
	t.Parallel()
	url, plant := startNATS(t, "").url(), plantRows(2100)
	conn, err := nats.Connect(url)
	require.NoError(t, err)
	defer conn.Close()
	alarms, err := conn.SubscribeSync("buffet.events.live.alarm_started")
	require.NoError(t, err)
	scores, err := conn.SubscribeSync("buffet.scores.live")
	require.NoError(t, err)
	run := start(t, "buffet", "run", "--out", t.TempDir(), "--nats", url, "--subject", "plant", "--topic-prefix", "plant")
	run.says("Taking readings", 1)
	answer, err := conn.Request("plant", []byte(csvOf(plant)), patience)
	require.NoError(t, err)
	require.Equal(t, "+OK", string(answer.Data))

	var alarm pipeline.Announcement
	message, err := alarms.NextMsg(patience)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(message.Data, &alarm))
	require.EqualValues(t, plant.Times[alarm.Row], alarm.Time)
	require.Contains(t, plant.Channels, alarm.Blame[0].Channel)
	var alarmed []bool
	for len(alarmed) < plant.Rows() {
		var some pipeline.Scores
		message, err := scores.NextMsg(patience)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(message.Data, &some))
		require.EqualValues(t, len(alarmed), some.FirstRow)
		alarmed = append(alarmed, some.Alarm...)
	}
	require.True(t, alarmed[alarm.Row])
	run.stop()
}

func TestOnlyWhatIsAddedToAFollowedFileIsNews(t *testing.T) {
	t.Parallel()
	const history = 2700
	webhook, lines := startReceiver(t), strings.SplitAfter(csvOf(plantRows(3100)), "\n")
	path, dir := filepath.Join(t.TempDir(), "plant.csv"), t.TempDir()
	file, err := os.Create(path)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.WriteString(strings.Join(lines[:1+history], ""))
	require.NoError(t, err)
	start(t, "buffet", "run", path, "--follow", "--out", dir, "--webhook", webhook.URL, "--webhook-events", "alarm_started,warmed_up")
	awaitRows(t, openStore(t, store.Options{Dir: dir}), "plant", history)
	_, err = file.WriteString(strings.Join(lines[1+history:], ""))
	require.NoError(t, err)
	for _, event := range webhook.await(t, "an alarm", func(e pipeline.Announcement) bool { return e.Kind == online.AlarmStarted }) {
		require.GreaterOrEqual(t, event.Row, int64(history))
	}
}

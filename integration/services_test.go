//go:build unix

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/pipeline"
)

func TestServicesGiveWhatRunGives(t *testing.T) {
	url, where := startNATS(t, "").url(), store.Options{Dir: t.TempDir()}
	worker, sink := start(t, "infer", "--nats", url, "--monitor", "0"), start(t, "sink", "--nats", url, "--out", where.Dir)
	file, settings := newFeedFile(t, "pumps", 1, 6000), []string{"--seed", "7", "--half-life", "2h", "--no-learn", "2000..2100"}
	for _, rows := range []int{1100, 4321, 6000} {
		require.NoError(t, file.growTo(rows))
		require.Zero(t, start(t, "ingest", append([]string{"--nats", url, file.path}, settings...)...).wait())
	}
	results := openStore(t, where)
	awaitStored(t, results, file.name, 6000)
	requireUndisturbed(t, results, file, settings...)

	buffet(t, "label", "--nats", url, "--source", "1", "--name", "cavitation")
	eventually(t, "the label is stored", func() bool { return strings.Contains(buffet(t, "export", where.Dir, "model"), "cavitation") })

	var status pipeline.FeedStatus
	require.NoError(t, json.Unmarshal([]byte(buffet(t, "status", "--nats", url, "--json")), &status))
	require.Equal(t, []int64{6000, 6000, 0}, []int64{status.Rows, status.Scored, status.Lag})
	require.NotEmpty(t, status.Worker)

	monitor := monitorOf(t, worker)
	require.Equal(t, "ok\n", fetchPage(t, monitor+"/readyz"))
	require.Contains(t, fetchPage(t, monitor+"/metrics"), `buffet_rows_total{feed="pumps",stage="infer"} 6000`)
	require.Zero(t, start(t, "infer", "--probe", "--monitor", strings.TrimPrefix(monitor, "http://")).wait())
	worker.stop()
	sink.stop()
}

func monitorOf(t testing.TB, p *process) string {
	announcement := regexp.MustCompile(`"url":"(http://[0-9.:]+)[^}]*"monitoring"`)
	eventually(t, "the service is monitored", func() bool { return announcement.MatchString(p.output.String()) })
	return announcement.FindStringSubmatch(p.output.String())[1]
}

func fetchPage(t testing.TB, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(page)
}

func TestWorkersShareFeedsAndTakeOver(t *testing.T) {
	url := startNATS(t, "").url()
	bus := openBus(t, url)
	first := start(t, "infer", "--nats", url, "--name", "a")
	var files []*feedFile
	for i := range 6 {
		files = append(files, newFeedFile(t, fmt.Sprint("feed", i), uint64(i), 1000))
	}
	ingest := func(rows int) {
		for _, file := range files {
			require.NoError(t, file.growTo(rows))
			require.Zero(t, start(t, "ingest", "--nats", url, file.path).wait())
		}
	}
	awaitShares := func(want map[byte]int) {
		eventually(t, fmt.Sprint("the shares are ", want), func() bool {
			feeds, _ := bus.Status(t.Context())
			shares := map[byte]int{}
			for _, feed := range slices.DeleteFunc(feeds, func(f pipeline.FeedStatus) bool { return f.Worker == "" || f.Scored < f.Rows }) {
				shares[feed.Worker[0]]++
			}
			return maps.Equal(shares, want)
		})
	}
	ingest(500)
	awaitShares(map[byte]int{'a': 6})
	second, _ := start(t, "infer", "--nats", url, "--name", "b"), start(t, "infer", "--nats", url, "--name", "c")
	awaitShares(map[byte]int{'a': 2, 'b': 2, 'c': 2})
	second.stop()
	awaitShares(map[byte]int{'a': 3, 'c': 3})
	first.kill()
	killed := time.Now()
	ingest(1000)
	awaitShares(map[byte]int{'c': 6})
	t.Logf("a killed worker's feeds had caught up after %.1f s", time.Since(killed).Seconds())
}

func TestRunSurvivesKills(t *testing.T) {
	file, dir := newFeedFile(t, "pumps", 2, 12_000), t.TempDir()
	for kill := range 5 {
		require.NoError(t, file.growTo(2000*(kill+1)))
		run := start(t, "buffet", "run", file.path, "--out", dir, "--follow", "--quota", "64KiB")
		time.Sleep(time.Duration(40<<kill) * time.Millisecond)
		run.kill()
	}
	require.NoError(t, file.growTo(file.rows()))
	buffet(t, "run", file.path, "--out", dir)
	requireUndisturbed(t, openStore(t, store.Options{Dir: dir}), file)
}

func TestARunningDirectoryIsLockedButTakesLabels(t *testing.T) {
	file, dir := newFeedFile(t, "pumps", 3, 2000), t.TempDir()
	require.NoError(t, file.growTo(2000))
	run := start(t, "buffet", "run", file.path, "--out", dir, "--follow")
	awaitStored(t, openStore(t, store.Options{Dir: dir}), file.name, 2000)

	second := start(t, "buffet", "run", file.path, "--out", dir)
	require.Equal(t, 1, second.wait())
	require.Contains(t, second.output.String(), "another buffet is running there")
	buffet(t, "label", dir, "--source", "1", "--name", "cavitation")
	require.Regexp(t, `pumps +2000 +0 .*local`, buffet(t, "status", dir))
	run.stop()
	require.Contains(t, run.output.String(), "1 cavitation")
}

//go:build linux

package integration

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/dashboard/browsertest"
)

func TestCompose(t *testing.T) {
	composeProgram(t)
	name := "buffet-test-" + strings.ToLower(rand.Text()[:8])
	env := map[string]string{
		"COMPOSE_PROJECT_NAME": name, "BUFFET_IMAGE": name + ":buffet", "VERSION": "v0.0.0-test", "PLANT_RATE": "200",
		"GO_IMAGE":   goStandIn(t, name+":go"),
		"BASE_IMAGE": newStandIn(t).save(name + ":base"),
		"NATS_IMAGE": natsStandIn(t, name+":nats"),
	}
	t.Cleanup(func() {
		// The build's first stage has no name, and would keep the stand-ins' layers.
		built := outputOf(t, exec.Command("docker", "images", "--quiet", "--filter=dangling=true", "--filter=label="+standInLabel+"="+name+":go"))
		for _, image := range append(strings.Fields(built), env["BUFFET_IMAGE"]) {
			if output, err := exec.Command("docker", "rmi", image).CombinedOutput(); err != nil {
				t.Logf("%s is not removed: %s", image, output)
			}
		}
	})
	t.Run("one server", func(t *testing.T) { testOneServer(t, newProject(t, "..", maps.Clone(env))) })
	t.Run("cluster", func(t *testing.T) {
		env["POSTGRES_IMAGE"], env["PROMETHEUS_IMAGE"] = postgresStandIn(t, name+":postgres"), prometheusStandIn(t, name+":prometheus")
		testCluster(t, newProject(t, "../deploy/cluster", env))
	})
}

func testOneServer(t *testing.T, p *project) {
	const healthyBesideWorkers = 3 // NATS, ingest and the sink
	p.up(healthyBesideWorkers + 2)
	require.Equal(t, "buffet v0.0.0-test", p.inSink("buffet", "--version"))
	require.Equal(t, "65534", p.inSink("id", "-u"))
	link := p.inSink("dashboard-link")
	p.awaitNewRows(link)
	t.Run("the link opens a live dashboard", func(t *testing.T) {
		browser := browsertest.Start(t)
		browser.Open(link)
		browser.AwaitText("a", "plant")
		browser.Await(`(table => (window.first ??= table) !== table)(document.querySelector("table").textContent)`)
	})
	p.requireGuarded()
	requireTakesReadings(t, p, link)

	killed := ""
	p.await("a worker has found a source", func() bool { plant := p.plant(); killed = plant.Worker; return plant.Sources > 0 && killed != "" })
	p.docker("kill", containerOf(killed))
	p.await("the other worker has the feed", func() bool { worker := p.plant().Worker; return worker != "" && worker != killed })
	p.awaitNewRows(link)

	// With the plant stopped, the model has a last state to compare.
	p.docker(append([]string{"stop"}, p.containers(ofService("plant"))...)...)
	made := p.plant().Rows
	var before string
	p.await("the last model is stored", func() bool {
		var model struct{ Rows int64 }
		before = p.inSink("buffet", "export", "/data", "model", "--feed=plant")
		require.NoError(t, json.Unmarshal([]byte(before), &model))
		return model.Rows == made
	})
	require.Contains(t, before, "born_row")
	p.compose("down")
	require.Empty(t, p.containers())
	p.up(healthyBesideWorkers+4, "--scale=infer=4", "--scale=plant=0")
	require.Equal(t, before, p.inSink("buffet", "export", "/data", "model", "--feed=plant"))

	p.compose("up", "--detach", "--no-deps", "plant")
	p.awaitNewRows(link)
	requireAsRun(t, p)
}

// requireTakesReadings sends readings in both of the ways that docs/compose.md gives.
func requireTakesReadings(t *testing.T, p *project, link string) {
	file := newFeedFile(t, "pumps", 1, 100)
	table, address := strings.Join(file.lines, ""), p.url("INGEST_PORT")+"/feeds/pumps"
	status, _ := p.ask(address, table)
	require.Equal(t, http.StatusUnauthorized, status)
	address = strings.Replace(address, "//", "//any:"+p.inSink("cat", "/secrets/BUFFET_LISTEN_TOKEN")+"@", 1)
	p.await("ingest takes the readings", func() bool { status, _ := p.ask(address, table); return status == http.StatusNoContent })

	p.inSink("sh", "-c", `printf %s "$0" | ingest --monitor= --feed history -`, table)
	p.await("the readings are stored", func() bool { return p.storedRows(link, "pumps") > 0 && p.storedRows(link, "history") == 100 })
}

// containerOf returns the container of a worker, whose name starts with its host's.
func containerOf(worker string) string { return worker[:12] }

// requireAsRun requires the plant's stored rows to be those of one undisturbed run, which a model begun afresh would not give.
func requireAsRun(t *testing.T, p *project) {
	got := strings.Split(p.inSink("buffet", "export", "/data", "rows", "--feed=plant"), "\n")
	file, dir := filepath.Join(t.TempDir(), "plant.arrow"), t.TempDir()
	buffet(t, "simulate", "--rows", strconv.Itoa(len(got)-1), "--to", file)
	buffet(t, "run", file, "--out", dir)
	require.True(t, slices.Equal(strings.Split(strings.TrimSpace(buffet(t, "export", dir, "rows")), "\n"), got), "the rows differ from those of buffet run")
}

func testCluster(t *testing.T, p *project) {
	const buffetServices = 1 + 3 + 2
	p.up(buffetServices + 3 + 2)
	link := p.inSink("dashboard-link")
	p.awaitNewRows(link)
	p.requireGuarded()
	require.NotContains(t, p.inSink("ls", "/data"), ".db", "the store must be PostgreSQL")

	for query, want := range map[string]string{
		`count(up{job="buffet", service=~"ingest|infer|sink"} == 1)`:    strconv.Itoa(buffetServices),
		`count(sum(buffet_rows_total{stage="sink", feed="plant"}) > 0)`: "1",
	} {
		p.await("Prometheus has "+query, func() bool {
			_, answer := p.ask(p.url("PROMETHEUS_PORT")+"/api/v1/query?query="+url.QueryEscape(query), "")
			return strings.Contains(answer, `,"`+want+`"]`)
		})
	}
	_, rules := p.ask(p.url("PROMETHEUS_PORT")+"/api/v1/rules", "")
	require.Contains(t, rules, "BuffetFeedInAlarm")

	p.docker(slices.Concat([]string{"kill"}, p.containers(ofService("nats1")), p.containers(ofService("sink2")))...)
	// Rows that were under way at the kill are fewer than a few seconds' worth.
	stored := p.storedRows(link, "plant")
	p.await("rows flow without one server and one sink", func() bool { return p.storedRows(link, "plant") > stored+1500 })
}

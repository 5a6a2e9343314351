package dashboard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/dashboard"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/internal/store/storetest"
	"github.com/buffet-io/buffet/online"
)

var plant = storetest.Feed{Channels: []string{"flow", "pressure", "late"}, Sources: 3, LateRow: 700, GapEvery: 40}

func call(d dashboard.Dashboard, method, path, body string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	d.Handler().ServeHTTP(response, httptest.NewRequest(method, path, strings.NewReader(body)))
	return response
}

func get(t testing.TB, d dashboard.Dashboard, path string) string {
	t.Helper()
	response := call(d, http.MethodGet, path, "")
	require.Equal(t, http.StatusOK, response.Code, "%s: %s", path, response.Body)
	return response.Body.String()
}

func withPlant(t *testing.T, rows int64) dashboard.Dashboard {
	d := dashboard.Dashboard{Store: storetest.New(t)}
	plant.Write(t, d.Store, "plant", rows)
	return d
}

func TestRanges(t *testing.T) {
	d := withPlant(t, 5000)
	for parameters, want := range map[string]store.Span{
		"":                   {From: 0, To: 5000},
		"from=1,000&to=1200": {From: 1000, To: 1200},
		"from=2024-03-01+00:10&to=2024-03-01T01:11:00%2B01:00": {From: 600, To: 660},
		"from=1000-01-01&to=9999-01-01":                        {From: 0, To: 5000},
		"last=100":                                             {From: 4900, To: 5000},
		"last=1m":                                              {From: 4939, To: 5000},
		"from=9000":                                            {From: 4999, To: 5000},
	} {
		var view struct{ Span store.Span }
		require.NoError(t, json.Unmarshal([]byte(get(t, d, "/api/v1/feeds/plant?"+parameters)), &view))
		require.Equal(t, want, view.Span, parameters)
		get(t, d, "/feeds/plant?"+parameters)
	}
}

func TestRefusals(t *testing.T) {
	d := withPlant(t, 1000)
	for path, want := range map[string]int{
		"nothing": 404, "plant/sources/9": 404, "plant/channels/3": 404, "plant/channels/-1": 404, "plant/alarms/5": 404, "plant/else/1": 404,
		"plant?from=soon": 400, "plant?from=9&to=3": 400, "plant?last=-1": 400, "plant?bins=99999999": 400,
	} {
		for _, prefix := range []string{"/feeds/", "/api/v1/feeds/"} {
			response := call(d, http.MethodGet, prefix+path, "")
			require.Equal(t, want, response.Code, prefix+path)
			require.NotEmpty(t, response.Body.String())
		}
	}
}

func TestStatesSayWhatIsHappening(t *testing.T) {
	d := dashboard.Dashboard{Store: storetest.New(t)}
	require.Contains(t, get(t, d, "/"), "No feed has been stored yet")
	plant.Write(t, d.Store, "plant", 0)
	require.Contains(t, get(t, d, "/feeds/plant"), "No rows have been stored yet")
	plant.Write(t, d.Store, "plant", 1)
	require.Contains(t, get(t, d, "/feeds/plant/channels/0"), "Warming up: 1 of 256")
	plant.Write(t, d.Store, "plant", 905)
	require.Contains(t, get(t, d, "/feeds/plant"), "Alarm: something unfamiliar")
	plant.Write(t, d.Store, "calm", 300)
	require.Regexp(t, `(?s)>plant<.*1 open.*>calm<`, get(t, d, "/"))

	d.Progress = func() (map[string]dashboard.Progress, error) { return nil, errors.New("no answer") }
	require.Contains(t, get(t, d, "/"), "The pipeline does not answer")
	d.Progress = func() (map[string]dashboard.Progress, error) {
		return map[string]dashboard.Progress{"plant": {Lag: 1234, Problem: "no worker"}}, nil
	}
	require.Contains(t, get(t, d, "/"), "1,234")
	require.Contains(t, get(t, d, "/feeds/plant"), "This feed is not moving: no worker")
}

func TestEventsAreSentences(t *testing.T) {
	page := strings.ReplaceAll(get(t, withPlant(t, 1000), "/feeds/plant"), "\u00a0", " ")
	for _, sentence := range []string{
		"Source 2 appeared. It moves flow and pressure.",
		"An alarm started: flow read 9 bar where 0.5 bar was expected.",
		"The alarm ended after 10 rows.",
	} {
		require.Contains(t, page, sentence)
	}
}

func TestLabelsAreChecked(t *testing.T) {
	d := withPlant(t, 1000)
	post := func(body string) int { return call(d, http.MethodPost, "/api/v1/feeds/plant/labels", body).Code }
	require.Equal(t, 400, post(`{"source":1,"name":"load"}`), "without a pipeline")
	var got []online.Label
	d.Label = func(_ context.Context, _ string, label online.Label) error {
		got = append(got, label)
		return nil
	}
	for body, want := range map[string]int{
		`{"alarm_row":405,"name":" leak "}`: 200,
		`{"source":1,"name":" "}`:           400,
		`{"name":"load"}`:                   400,
		`{"source":1,"title":"load"}`:       400,
		`{"source":9,"name":"load"}`:        404,
		`{"alarm_row":410,"name":"load"}`:   404,
	} {
		require.Equal(t, want, post(body), body)
	}
	require.Equal(t, []online.Label{{AlarmRow: 405, Name: "leak", Fault: true}}, got)
}

func TestWildReadingsCanBeDrawn(t *testing.T) {
	d := dashboard.Dashboard{Store: storetest.New(t)}
	output := storetest.Feed{Channels: storetest.Names(5), Sources: 1}.Output(0, 500)
	output.Readings.Times, output.Results.Score[300] = nil, math.MaxFloat32
	for row := range 500 {
		for i, value := range []float64{7e22, math.NaN(), math.Inf(1), math.MaxFloat64 * float64(row%3-1), 5e-324 * float64(row%2)} {
			output.Readings.Columns[i][row] = value
		}
	}
	w := d.Store.NewWriter()
	_, err := w.Claim(t.Context(), "plant")
	require.NoError(t, errors.Join(err, w.Add(t.Context(), "plant", output), w.Flush(t.Context())))
	var report strings.Builder
	require.NoError(t, dashboard.Report(t.Context(), &report, d.Store, "plant"))
	require.Contains(t, report.String(), `id="channel-4"`)
	require.NotRegexp(t, `[ML,(]"?[+-]?(NaN|Inf)\b`, report.String())
	get(t, d, "/api/v1/feeds/plant/channels/3")
}

func TestAFitsReportHasTracesAndDiagnostics(t *testing.T) {
	results := storetest.New(t)
	summary, draw := plant.Posterior(1000)
	require.NoError(t, results.SaveFit(t.Context(), "plant", plant.Output(0, 1000).Readings, &online.FitResult{
		Summary: summary, Chains: [][]online.Draw{{draw, draw}, {draw, draw}},
		Report: online.FitReport{
			Warnings: []string{"The chains disagree."}, Diagnostics: []online.Diagnostic{{Name: "alpha", RHat: 1.234}},
			Sources: []online.CountProbability{{Count: 3, Probability: 1}},
		},
	}))
	var report strings.Builder
	require.NoError(t, dashboard.Report(t.Context(), &report, results, "plant"))
	for _, want := range []string{"The chains disagree.", "1.234", "The trace of log joint", "chain 1", "3 sources"} {
		require.Contains(t, report.String(), want)
	}
}

// BenchmarkViews times each page on 10 million rows of 16 channels, and on a million of 512.
func BenchmarkViews(b *testing.B) {
	for _, size := range []struct{ channels, sources, rows int }{{16, 8, 10_000_000}, {512, 48, 1_000_000}} {
		d := dashboard.Dashboard{Store: storetest.New(b)}
		storetest.Feed{Channels: storetest.Names(size.channels), Sources: size.sources, GapEvery: 50}.Write(b, d.Store, "plant", int64(size.rows))
		for _, path := range []string{"", "?last=50000", "?last=1000", "/sources/2", "/channels/3", "/channels/3?last=50000", "/alarms/500400"} {
			b.Run(fmt.Sprintf("channels=%d/feed%s", size.channels, path), func(b *testing.B) {
				for b.Loop() {
					get(b, d, "/feeds/plant"+path)
				}
			})
		}
	}
}

package store_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/internal/export"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/internal/store/storetest"
	"github.com/buffet-io/buffet/online"
)

var plant = storetest.Feed{Channels: []string{"flow", "time", "late"}, Sources: 2, LateRow: 700, GapEvery: 7}

// Every case runs on both databases.
var cases = map[string]func(*testing.T, store.Options){
	"packing and crashes change no export":    randomHistories,
	"a busy feed is synced in the background": busyFeed,
	"events are prompt":                       eventsArePrompt,
	"slow feeds leave few files":              slowFeeds,
	"a stale writer writes nothing":           staleWriter,
	"recovery finishes renames":               recovery,
	"bad outputs are refused":                 badOutputs,
	"outlines equal the rows":                 outlines,
	"labels name alarms":                      labels,
	"fits":                                    fits,
	"thinning":                                thinning,
	"versions":                                versions,
}

func TestSQLite(t *testing.T) {
	for name, run := range cases {
		t.Run(name, func(t *testing.T) { run(t, store.Options{Dir: filepath.Join(t.TempDir(), "a b?c#d%e")}) })
	}
}

func TestPostgres(t *testing.T) {
	server := storetest.StartPostgres(t)
	for name, run := range cases {
		t.Run(name, func(t *testing.T) { run(t, store.Options{Dir: t.TempDir(), Database: server.NewDatabase(t)}) })
	}
	t.Run("a crash of the database loses nothing", func(t *testing.T) {
		s := storetest.Create(t, store.Options{Dir: t.TempDir(), Database: server.NewDatabase(t)})
		plant.Write(t, s, "plant", 500)
		w, _ := claimed(t, s, 1<<20, "plant")
		require.NoError(t, w.Add(t.Context(), "plant", plant.Output(500, 1000)))
		server.Crash(t)
		_ = w.Flush(t.Context()) // it may or may not find a dead connection
		require.Eventually(t, func() bool { return s.Ping(t.Context()) == nil }, time.Minute, 10*time.Millisecond)
		plant.Write(t, s, "plant", 1500)
		require.Equal(t, undisturbed(t, 1500), exports(t, s))
	})
}

func claimed(t testing.TB, s *store.Store, fileBytes int, feeds ...string) (*store.Writer, *time.Time) {
	w, now := s.NewWriter(), time.Now()
	w.SetPacing(&now, fileBytes)
	for _, feed := range feeds {
		_, err := w.Claim(t.Context(), feed)
		require.NoError(t, err)
	}
	return w, &now
}

func exports(t *testing.T, s *store.Store) map[string]string {
	texts := map[string]string{}
	for _, what := range strings.Fields("model rows activations fills filled readings events alarms draws") {
		for _, format := range []export.Format{export.Default, export.Parquet} {
			var out bytes.Buffer
			require.NoError(t, export.Write(t.Context(), &out, s, "plant", what, format))
			texts[what+"."+string(format)] = out.String()
		}
	}
	return texts
}

func undisturbed(t *testing.T, rows int64) map[string]string {
	s := storetest.New(t)
	plant.Write(t, s, "plant", rows)
	return exports(t, s)
}

func files(t *testing.T, options store.Options, folder string) (paths []string) {
	dir := filepath.Join(options.Dir, "feeds", "plant", folder)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	t.Logf("%s: %d files", folder, len(paths))
	return paths
}

func randomHistories(t *testing.T, options store.Options) {
	const rows = 10_000
	s, random := storetest.Create(t, options), rand.New(rand.NewPCG(1, 2))
	next := map[int64]int64{} // the outputs are cut once, as in a log
	for from := int64(0); from < rows; from = next[from] {
		next[from] = min(from+1+random.Int64N(1<<random.IntN(9)), (from/storetest.Period+1)*storetest.Period)
	}
	w, now := claimed(t, s, 30_000, "plant")
	for from := int64(0); from < rows; {
		require.NoError(t, w.Add(t.Context(), "plant", plant.Output(from, next[from])))
		from = next[from]
		*now = now.Add(time.Duration(random.IntN(200)) * time.Millisecond)
		switch dice := random.IntN(20); {
		case dice == 0:
			w, now = claimed(t, s, 30_000, "plant")
			cursor, _ := w.Cursor("plant")
			from = int64(cursor.Rows)
		case dice < 10:
			require.NoError(t, w.Commit(t.Context()))
		}
	}
	for range 2 { // the first may only list a file
		*now = now.Add(time.Second)
		require.NoError(t, w.Commit(t.Context()))
	}
	want := undisturbed(t, rows)
	require.Equal(t, want, exports(t, s), "with recent rows in the database")
	require.NoError(t, w.Flush(t.Context()))
	require.Equal(t, want, exports(t, s))
	require.Greater(t, len(files(t, options, "rows")), 5)
	require.Zero(t, w.Buffered())
}

func busyFeed(t *testing.T, options store.Options) {
	s := storetest.Create(t, options)
	w, _ := claimed(t, s, 1000, "plant")
	for from := int64(0); from < 1500; {
		// Files end at row 401 of a period, so that an alarm is told after its first row has been staged.
		to := from + map[int64]int64{0: 401, 401: 4, 405: 95}[from%storetest.Period]
		require.NoError(t, w.Add(t.Context(), "plant", plant.Output(from, to)))
		cursor, _ := w.Cursor("plant")
		feed, err := s.Feed(t.Context(), "plant")
		require.NoError(t, err)
		require.EqualValues(t, feed.Rows, cursor.Rows)
		require.Less(t, feed.Rows, to)
		from = to
	}
	require.NoError(t, w.Flush(t.Context()))
	cursor, _ := w.Cursor("plant")
	require.Equal(t, store.Cursor{Events: 1500, Rows: 1500}, cursor)
	require.Equal(t, undisturbed(t, 1500), exports(t, s))
	require.Empty(t, files(t, options, ".staging"))
}

func eventsArePrompt(t *testing.T, options store.Options) {
	s := storetest.Create(t, options)
	w, now := claimed(t, s, 1<<20, "plant")
	require.NoError(t, w.Add(t.Context(), "plant", plant.Output(0, 405)))
	require.NoError(t, w.Commit(t.Context()))
	cursor, _ := w.Cursor("plant")
	require.Equal(t, store.Cursor{Events: 405}, cursor)
	alarms, err := s.Alarms(t.Context(), "plant", store.AllRows, 10)
	require.NoError(t, err)
	require.Len(t, alarms, 1)
	require.True(t, alarms[0].Open)
	require.Equal(t, storetest.TimeOf(400), alarms[0].StartTime)

	*now = now.Add(time.Second)
	require.NoError(t, w.Commit(t.Context()))
	feed, err := s.Feed(t.Context(), "plant")
	require.NoError(t, err)
	require.Equal(t, store.Feed{
		Name: "plant", Rows: 405, Events: 3, OpenAlarms: 1, LastTime: storetest.TimeOf(404), StoredAt: store.Time(now.UnixNano()),
		Revision: 811, Channels: []string{"flow", "time"}, Units: []string{"bar", "bar"},
	}, feed)
}

func slowFeeds(t *testing.T, options store.Options) {
	s := storetest.Create(t, options)
	w, now := claimed(t, s, 1<<20, "plant")
	for row := range int64(150) { // a row a minute
		require.NoError(t, w.Add(t.Context(), "plant", plant.Output(row, row+1)))
		*now = now.Add(time.Minute)
		require.NoError(t, w.Commit(t.Context()))
		view, err := s.View(t.Context(), "plant")
		require.NoError(t, err)
		at, err := view.TimeAt(t.Context(), row)
		require.NoError(t, err)
		require.Equal(t, storetest.TimeOf(row), at)
		require.InDelta(t, min(float64(row), 1)/60, view.Rate, 1e-9)
	}
	require.Len(t, files(t, options, "readings"), 2)
}

func staleWriter(t *testing.T, options store.Options) {
	s := storetest.Create(t, options)
	old, _ := claimed(t, s, 1<<20, "plant", "other")
	require.NoError(t, old.Add(t.Context(), "plant", plant.Output(0, 500)))
	require.NoError(t, old.Add(t.Context(), "other", plant.Output(0, 500)))
	claimed(t, s, 1<<20, "plant")
	require.ErrorIs(t, old.Flush(t.Context()), store.ErrStale)
	_, held := old.Cursor("plant")
	require.False(t, held)
	require.Empty(t, append(files(t, options, "rows"), files(t, options, ".staging")...))
	feeds, err := s.Feeds(t.Context())
	require.NoError(t, err)
	require.Equal(t, []int64{500, 0, 0}, []int64{feeds[0].Rows, feeds[1].Rows, feeds[1].Events})
}

func recovery(t *testing.T, options store.Options) {
	s := storetest.Create(t, options)
	plant.Write(t, s, "plant", 1000)
	want, listed := exports(t, s), files(t, options, "readings")
	staging := filepath.Join(options.Dir, "feeds", "plant", ".staging")
	require.NoError(t, os.Rename(listed[0], filepath.Join(staging, "1-0-readings.tmp")))
	require.NoError(t, os.WriteFile(filepath.Join(staging, "1-1000-rows.tmp"), []byte("never listed"), 0o600))
	require.Equal(t, want, exports(t, s), "a reader needs no recovery")
	claimed(t, s, 1<<20, "plant")
	require.Equal(t, listed, files(t, options, "readings"))
	require.Empty(t, files(t, options, ".staging"))

	content, err := os.ReadFile(listed[0])
	require.NoError(t, err)
	content[len(content)/2]++
	require.NoError(t, os.WriteFile(listed[0], content, 0o600))
	require.ErrorContains(t, export.Write(t.Context(), &bytes.Buffer{}, s, "plant", "readings", export.CSV), "is damaged")
}

func badOutputs(t *testing.T, options store.Options) {
	s := storetest.Create(t, options)
	for want, spoil := range map[string]func(*store.Output){
		"needs row 0 next":   func(o *store.Output) { o.Results.FirstRow = 3 },
		"do not match":       func(o *store.Output) { o.Results.Fills[0].Channel = 9 },
		"changed its number": func(o *store.Output) { o.Channels = []string{"a", "a"} },
	} {
		w, _ := claimed(t, s, 1<<20, "plant")
		output := plant.Output(0, 10)
		spoil(&output)
		require.ErrorContains(t, w.Add(t.Context(), "plant", output), want)
		require.Zero(t, w.Buffered())
	}
	_, err := s.NewWriter().Claim(t.Context(), "../up")
	require.ErrorContains(t, err, "feed name")
	require.NoError(t, os.Mkdir(filepath.Join(options.Dir, "feeds", "foreign"), 0o750))
	_, err = s.NewWriter().Claim(t.Context(), "foreign")
	require.ErrorContains(t, err, "does not list")
}

func outlines(t *testing.T, options store.Options) {
	s := storetest.Create(t, options)
	plant.Write(t, s, "plant", 1000)
	plant.Write(t, s, "plant", 3000)
	w, now := claimed(t, s, 1<<20, "plant")
	require.NoError(t, w.Add(t.Context(), "plant", plant.Output(3000, 3500)))
	*now = now.Add(time.Second)
	require.NoError(t, w.Commit(t.Context()))
	view, err := s.View(t.Context(), "plant")
	require.NoError(t, err)
	span := store.Span{From: 512, To: 3584}
	for _, quantity := range []store.Quantity{store.TimeOfRow, store.Score, store.InAlarm, store.Reading, store.FillValue, store.FillBounds, store.Activation} {
		coarse, err := view.Outline(t.Context(), quantity, store.EveryItem, span, 512)
		require.NoError(t, err)
		fine, err := view.Outline(t.Context(), quantity, store.EveryItem, span, 1)
		require.NoError(t, err)
		require.NotEmpty(t, fine.Items)
		for item, bins := range fine.Items {
			want := make([]store.Bin, 6)
			for i, bin := range bins {
				want[i/512].Merge(bin)
			}
			require.Equal(t, want, coarse.Items[item], "%s %d", quantity, item)
		}
	}
	for _, row := range []int64{0, 999, 1000, 3200, 3500} {
		got, err := view.RowAt(t.Context(), storetest.TimeOf(row))
		require.NoError(t, err)
		require.Equal(t, row, got)
	}
}

func labels(t *testing.T, options store.Options) {
	s := storetest.Create(t, options)
	plant.Write(t, s, "plant", 500)
	w, _ := claimed(t, s, 1<<20, "plant")
	require.NoError(t, w.Add(t.Context(), "plant", store.Output{Sequence: 501, Results: online.Results{Events: []online.Event{
		{Row: 500, Kind: online.Labelled, Start: 400, Name: "leak'); --\x00", Fault: true},
		{Row: 500, Kind: online.Labelled, Source: 2, Name: "load"},
	}}}))
	require.NoError(t, w.Commit(t.Context()))
	alarms, err := s.Alarms(t.Context(), "plant", store.Span{From: 409, To: 410}, 1)
	require.NoError(t, err)
	require.Equal(t, "leak'); --\uFFFD", alarms[0].Name)
	require.True(t, math.IsNaN(float64(alarms[0].Blame[1].Observed)))
	var name string
	require.NoError(t, s.DB().QueryRow(`SELECT name FROM labels WHERE source = 2 AND NOT fault`).Scan(&name))
	require.Equal(t, "load", name)
	events, err := s.SourceEvents(t.Context(), "plant", 2, 1)
	require.NoError(t, err)
	require.Equal(t, []store.Event{{Row: 500, Time: storetest.TimeOf(499), Kind: online.Labelled, Source: 2, Name: "load"}}, events)
}

func fits(t *testing.T, options store.Options) {
	s := storetest.Create(t, options)
	for _, rows := range []int64{900, 800} {
		summary, draw := plant.Posterior(rows)
		z := mat.NewDense(int(rows), 2, nil)
		z.Set(5, 1, 1)
		fit := &online.FitResult{Summary: summary, Chains: [][]online.Draw{{draw, draw}, {draw}}, Z: z, X: z}
		fit.Report.Diagnostics = []online.Diagnostic{{Name: "alpha", RHat: 1.01}}
		require.NoError(t, s.SaveFit(t.Context(), "plant", plant.Output(0, rows).Readings, fit))

		model, err := s.Model(t.Context(), "plant")
		require.NoError(t, err)
		require.Equal(t, summary, model)
		last, err := s.LastDraw(t.Context(), "plant")
		require.NoError(t, err)
		require.Equal(t, draw, last)
		report, err := s.FitReport(t.Context(), "plant")
		require.NoError(t, err)
		require.Equal(t, fit.Report, report)
		traces, err := s.Traces(t.Context(), "plant")
		require.NoError(t, err)
		require.Len(t, traces, 3)
		require.Equal(t, "row,time,source,probability,value\n5,2024-03-01T00:00:05Z,2,1,1\n", exports(t, s)["activations."])
		require.Len(t, files(t, options, "readings"), 1)
	}
	_, err := s.NewWriter().Claim(t.Context(), "plant")
	require.ErrorContains(t, err, "cannot share")
}

func thinning(t *testing.T, options store.Options) {
	s := storetest.Create(t, options)
	for rows := int64(1000); rows <= 3000; rows += 1000 {
		plant.Write(t, s, "plant", rows)
	}
	before := exports(t, s)
	thinned, err := s.Thin(t.Context(), "plant", storetest.TimeOf(2200).UTC())
	require.NoError(t, err)
	require.Equal(t, store.Thinned{Rows: 2000, Posteriors: 4}, thinned)
	require.Len(t, files(t, options, "readings"), 1)
	after := exports(t, s)
	require.Equal(t, before["events."], after["events."])
	_, kept, _ := strings.Cut(after["rows."], "\n")
	require.True(t, strings.HasPrefix(kept, "2000,") && strings.HasSuffix(before["rows."], kept))

	plant.Write(t, s, "plant", 3500)
	view, err := s.View(t.Context(), "plant")
	require.NoError(t, err)
	span := store.Span{From: 256, To: 512}
	outline, err := view.Outline(t.Context(), store.InAlarm, 0, span, view.Step(span, 100))
	require.NoError(t, err)
	require.EqualValues(t, 10, outline.Items[0][0].Count)
}

func versions(t *testing.T, options store.Options) {
	_, err := store.Open(t.Context(), options)
	require.ErrorIs(t, err, store.ErrNotFound)
	var together errgroup.Group
	for range 4 {
		together.Go(func() error {
			s, err := store.Create(t.Context(), options)
			if err != nil {
				return err
			}
			return s.Close()
		})
	}
	require.NoError(t, together.Wait())
	_, err = storetest.Create(t, options).DB().Exec(`INSERT INTO migrations VALUES (999)`)
	require.NoError(t, err)
	_, err = store.Open(t.Context(), options)
	require.ErrorContains(t, err, "version 999")
}

func TestABadURLKeepsItsPassword(t *testing.T) {
	_, err := store.Create(t.Context(), store.Options{Dir: t.TempDir(), Database: "postgres://me:se%cret@127.0.0.1:x/db"})
	require.ErrorContains(t, err, "database URL")
	require.NotContains(t, err.Error(), "cret")
}

func BenchmarkWrite(b *testing.B) {
	for _, channels := range []int{4, 64, 512} {
		for _, gapEvery := range []int64{0, 2} {
			b.Run(fmt.Sprintf("channels=%d/gaps=%t", channels, gapEvery > 0), func(b *testing.B) {
				const rows = 1024
				output := storetest.Feed{Channels: storetest.Names(channels), Sources: 16, GapEvery: gapEvery}.Output(rows, 2*rows)
				output.Results.Events = nil
				w := storetest.New(b).NewWriter()
				_, err := w.Claim(b.Context(), "plant")
				require.NoError(b, err)
				for shift := int64(-rows); b.Loop(); shift = rows {
					output.Sequence++
					storetest.Shift(&output, shift)
					require.NoError(b, w.Add(b.Context(), "plant", output))
				}
				b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
			})
		}
	}
}

// BenchmarkSlowFeeds times one second's work for 1,000 feeds of a row a second.
func BenchmarkSlowFeeds(b *testing.B) {
	feed, names := storetest.Feed{Channels: storetest.Names(32), Sources: 4}, storetest.Names(1000)
	w, now := claimed(b, storetest.New(b), 8<<20, names...)
	for row := int64(0); b.Loop(); row++ {
		output := feed.Output(row, row+1)
		for _, name := range names {
			require.NoError(b, w.Add(b.Context(), name, output))
		}
		*now = now.Add(time.Second)
		require.NoError(b, w.Commit(b.Context()))
	}
}

package pipeline

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/store/storetest"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// history writes the same rows, notice and label in batches of any size, and calls between twice on the way.
func (r *rig) history(options WriterOptions, size func() int, between func()) {
	ctx := r.t.Context()
	options.Settings.NoLearn = []schema.Period{{From: 700, To: 811}, {Timed: true, From: 1500e9, To: 1601e9}}
	w := r.writer("feed", options)
	r.write(w, 1000, size)
	require.NoError(r.t, w.Append(ctx, Rows{Notices: []online.Event{{Kind: "notice"}}}))
	between()
	r.write(w, 2500, size)
	require.NoError(r.t, r.Label(ctx, "feed", online.Label{Source: 1, Name: "cavitation", Fault: true}))
	require.Error(r.t, r.Label(ctx, "feed", online.Label{Source: 999, Name: "nothing"}))
	r.write(w, 3333, size)
	between()
	r.write(w, 4000, size)
	require.NoError(r.t, w.End(ctx))
}

func TestResultsDependOnlyOnTheRows(t *testing.T) {
	calm := newRig(t, Options{})
	finish := calm.stages()
	calm.history(WriterOptions{}, always(4000), func() {})
	finish()
	want := calm.exports("feed")
	require.Contains(t, want["events"], "cavitation")
	require.Contains(t, want["events"], "notice")
	require.Equal(t, 4001, strings.Count(want["rows"], "\n"))

	random := rand.New(rand.NewPCG(1, 2))
	for name, variant := range map[string]struct {
		room, quota int64
		size        func() int
		restart     bool
	}{
		"batches that end where the engine steps": {size: always(4)},
		"random batches and restarts":             {size: func() int { return 1 + random.IntN(300) }, restart: true},
		"a small quota":                           {quota: 20 << 10, size: always(150)},
		"full streams":                            {room: 200 << 10, size: always(150)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{Room: variant.room})
			r.handoff = nil
			var stops []func()
			restart := func() {
				for _, stop := range stops {
					stop()
				}
				stops = []func(){r.start(r.NewWorker("test").Run), r.start(r.NewSink("test", r.results).Run)}
			}
			restart()
			r.history(WriterOptions{Quota: variant.quota}, variant.size, func() {
				if variant.restart {
					restart()
				}
			})
			for _, stop := range stops {
				stop()
			}
			r.stages()()
			for what, got := range r.exports("feed") {
				require.Equal(t, strings.Split(want[what], "\n"), strings.Split(got, "\n"), what)
			}
			require.Equal(t, variant.room+variant.quota > 0, counterValue(t, r.Metrics.pushbacks) > 0, "pushed back")
			held, err := r.counts(t.Context())
			require.NoError(t, err)
			require.EqualValues(t, 1, held["feed"], "only the last entry is kept")
		})
	}
}

func counterValue(t *testing.T, counter prometheus.Counter) float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(counter)
	families, err := registry.Gather()
	require.NoError(t, err)
	return families[0].GetMetric()[0].GetCounter().GetValue()
}

func TestASecondWriterFencesTheFirst(t *testing.T) {
	r, ctx := newRig(t, Options{}), t.Context()
	first := r.writer("feed", WriterOptions{})
	require.NoError(t, first.Append(ctx, Rows{Readings: rows(0, 10).Readings, Input: "a", Position: []byte("ten")}))
	second := r.writer("feed", WriterOptions{})
	require.NoError(t, second.Append(ctx, Rows{Readings: rows(10, 20).Readings, Input: "b", Position: []byte("twenty")}))
	for range 2 {
		require.ErrorIs(t, first.Append(ctx, rows(10, 15)), ErrFenced)
	}
	third := r.writer("feed", WriterOptions{})
	require.EqualValues(t, 20, third.Head().FirstRow)
	require.Equal(t, "ten twenty", string(third.Position("a"))+" "+string(third.Position("b")))
}

func TestAWriteWhoseAnswerWasLostIsNotRepeated(t *testing.T) {
	r := newRig(t, Options{})
	w := r.writer("feed", WriterOptions{})
	r.write(w, 10, always(10))
	tail, head := *w.tail, w.head
	r.write(w, 20, always(10))
	w.tail, w.head = &tail, head
	r.write(w, 20, always(10))
	held, err := r.counts(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 2, held["feed"])
}

func TestSettingsAreKeptAndNotContradicted(t *testing.T) {
	r := newRig(t, Options{})
	known := []schema.Period{{From: 5, To: 8}}
	r.write(r.writer("feed", WriterOptions{Settings: schema.Settings{Config: online.Config{Seed: 3}, HalfLife: time.Hour, NoLearn: known}}), 100, always(100))
	for complaint, asked := range map[string]schema.Settings{
		"--model=iica, but it has isfa":     {Config: online.Config{Model: online.IICA}},
		"--seed 0, but it has 3":            {SeedGiven: true},
		"--half-life=2h0m0s, but it has 1h": {HalfLife: 2 * time.Hour},
		"already learned from":              {NoLearn: []schema.Period{{Timed: true, From: 99e9, To: 200e9}}},
		"did not start from that model":     {Origin: "other"},
	} {
		_, err := r.Writer(t.Context(), "feed", WriterOptions{Settings: asked})
		require.ErrorIs(t, err, ErrContradiction)
		require.ErrorContains(t, err, complaint)
	}
	settings := r.writer("feed", WriterOptions{Settings: schema.Settings{NoLearn: append(known, schema.Period{From: 100, To: 200})}}).Head().Settings
	require.Len(t, settings.NoLearn, 2)
	require.InDelta(t, 3600, settings.Config.HalfLife, 0)
}

// stuckOn runs a stage until it gives up hope of a feed, and requires the reason.
func (r *rig) stuckOn(stage *Stage, run func(context.Context) error, reason error) {
	defer r.start(run)()
	r.eventually("the stage is stuck", func() bool { return stage.Stuck() != nil })
	require.ErrorContains(r.t, stage.Stuck(), reason.Error())
}

func TestWhatIsLostIsNeverSkipped(t *testing.T) {
	r, ctx := newRig(t, Options{}), t.Context()
	r.handoff = nil
	gappy, sound := r.writer("gappy", WriterOptions{}), r.writer("sound", WriterOptions{})
	r.write(gappy, 300, always(100))
	r.write(sound, 300, always(100))
	require.NoError(t, sound.End(ctx))
	require.NoError(t, r.streams[logStream].DeleteMsg(ctx, 2))
	worker := r.NewWorker("test")
	stop := r.start(worker.Run)
	r.eventually("one feed is stuck and the other done", func() bool { return worker.Stuck() != nil && worker.Progress()["sound"].Entry == sound.tail.last })
	statuses, err := r.Status(ctx)
	require.NoError(t, err)
	require.LessOrEqual(t, statuses[0].Scored, int64(100))
	require.ErrorContains(t, worker.Stuck(), "feed gappy: "+ErrGap.Error())
	stop()

	require.NoError(t, r.streams[checkpointStream].Purge(ctx))
	_, _, err = r.State(ctx, "sound")
	require.ErrorIs(t, err, ErrGap)
}

func TestASinkRefusesAStoreThatMissedResults(t *testing.T) {
	r := newRig(t, Options{})
	w := r.writer("feed", WriterOptions{})
	r.write(w, 300, always(100))
	require.NoError(t, w.End(t.Context()))
	r.stages()()
	sink := r.NewSink("test", storetest.New(t))
	r.stuckOn(sink.Stage, sink.Run, ErrGap)
}

func TestAReplayThatDiffersSaysSo(t *testing.T) {
	r, ctx := newRig(t, Options{}), t.Context()
	finish, w := r.stages(), r.writer("feed", WriterOptions{})
	r.write(w, 600, always(100))
	finish()
	tail, head, err := r.lastOutput(ctx, "feed")
	require.NoError(t, err)
	head.After, head.Digest = head.Entry.Last, head.Digest+1
	_, err = appendTo(ctx, tail, (&schema.Output{OutputHead: head}).Append)
	require.NoError(t, err)
	for _, to := range []int{700, 800} {
		r.write(w, to, always(100))
		r.stages()()
	}
	require.Equal(t, 1, strings.Count(r.exports("feed")["events"], string(schema.ReplayDiffered)))
}

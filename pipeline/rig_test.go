package pipeline

import (
	"bytes"
	"context"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/export"
	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/internal/store/storetest"
	"github.com/buffet-io/buffet/internal/table"
)

var planted = simulate.Planted(simulate.Recipe{Seed: 1, Rows: 4000, Channels: 12, Sources: 3, Late: true, Glitches: true, Missing: 0.01})

// rig is a real server in this process, with a store.
type rig struct {
	*Bus
	t       *testing.T
	results *store.Store
}

// newRig allows payloads of 32 KiB, so that most records have several parts.
func newRig(t *testing.T, options Options) *rig {
	s, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: t.TempDir(), MaxPayload: 32 << 10, JetStreamMaxStore: 1 << 50})
	require.NoError(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	conn, err := nats.Connect("", nats.InProcessServer(s), nats.Timeout(time.Minute))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	options.Alone = true
	bus, err := Open(t.Context(), conn, options)
	require.NoError(t, err)
	return &rig{bus, t, storetest.New(t)}
}

// start runs a stage until stop is called or the test ends.
func (r *rig) start(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(r.t, <-done)
	})
	r.t.Cleanup(stop)
	return stop
}

// stages starts a worker and a sink. Finish stores all that the logs hold, and stops them.
func (r *rig) stages() (finish func()) {
	sink := r.NewSink("test", r.results)
	stopWorker, stopSink := r.start(r.NewWorker("test").Run), r.start(sink.Run)
	return func() {
		ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
		defer cancel()
		require.NoError(r.t, sink.Drain(ctx))
		stopWorker()
		stopSink()
	}
}

func (r *rig) writer(feed string, options WriterOptions) *Writer {
	w, err := r.Writer(r.t.Context(), feed, options)
	require.NoError(r.t, err)
	r.t.Cleanup(w.Close)
	return w
}

// rows returns planted rows, a second apart.
func rows(from, to int) Rows {
	batch := table.Batch{Channels: planted.Names, Columns: planted.Slice(from, to)}
	for row := from; row < to; row++ {
		batch.Times = append(batch.Times, int64(row)*1e9)
	}
	return Rows{Readings: batch}
}

// write appends planted rows up to a row, in batches of a size.
func (r *rig) write(w *Writer, to int, size func() int) {
	for from := int(w.Head().FirstRow); from < to; from = int(w.Head().FirstRow) {
		require.NoError(r.t, w.Append(r.t.Context(), rows(from, min(from+size(), to))))
	}
}

func always(n int) func() int { return func() int { return n } }

func (r *rig) exports(feed string) map[string]string {
	all := map[string]string{}
	for _, what := range []string{"rows", "activations", "fills", "filled", "events", "alarms", "draws", "model"} {
		var out bytes.Buffer
		require.NoError(r.t, export.Write(r.t.Context(), &out, r.results, feed, what, export.Default))
		all[what] = out.String()
	}
	return all
}

func (r *rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	require.Eventually(r.t, holds, 2*time.Minute, 5*time.Millisecond, what)
}

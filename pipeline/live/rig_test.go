package live_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/access"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/live"
)

// patience is how long a test waits for something that must happen. It is no measure of speed.
const patience = 2 * time.Minute

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited in vain until %s", what)
	}
}

// rig is a real server with the pipeline's streams, and no worker or sink.
type rig struct {
	t   testing.TB
	bus *pipeline.Bus
}

func newRig(t testing.TB, options pipeline.Options) rig {
	s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), SyncAlways: true, JetStreamMaxStore: 1 << 40})
	require.NoError(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	conn, err := nats.Connect("", nats.InProcessServer(s), nats.Timeout(patience))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	options.Log = zerolog.Nop()
	bus, err := pipeline.Open(t.Context(), conn, options)
	require.NoError(t, err)
	return rig{t, bus}
}

// running is one process's live inputs.
type running struct {
	t    testing.TB
	url  string
	stop func() (live.Tally, error)
}

// run starts the inputs with HTTP among them, and waits for those that are to subscribe.
func (r rig) run(options live.Options) running {
	var err error
	options.HTTP, err = access.Listen("0", "")
	require.NoError(r.t, err)
	if options.Gate.Wait == 0 {
		options.Gate.Wait = 200 * time.Millisecond
	}
	listening := make(chan string, 100)
	options.Log, options.NATS.Conn, options.OnListening = zerolog.Nop(), r.bus.Conn(), func(what string) { listening <- what }
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.t.Context()))
	result := sync.OnceValues(func() (live.Tally, error) { return live.Run(ctx, r.bus, options) })
	go func() {
		_, _ = result()
		close(listening)
	}()
	for range 1 + len(options.NATS.Subjects) {
		<-listening
	}
	stop := func() (live.Tally, error) {
		cancel()
		return result()
	}
	r.t.Cleanup(func() { _, _ = stop() })
	return running{r.t, options.HTTP.URL(), stop}
}

func (r running) post(path, body string, header ...string) (status int, answer string) {
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.url+path, strings.NewReader(body))
	require.NoError(r.t, err)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(r.t, err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// send posts until the readings are taken.
func (r running) send(path, body string) {
	r.t.Helper()
	eventually(r.t, "the readings are taken", func() bool {
		status, answer := r.post(path, body)
		require.Contains(r.t, []int{http.StatusNoContent, http.StatusServiceUnavailable}, status, answer)
		return status == http.StatusNoContent
	})
}

// drain reads so many rows of a feed's log. With trim it frees them, as a worker and a sink would.
func (r rig) drain(feed string, rows int, trim bool) table.Batch {
	r.t.Helper()
	tap, err := r.bus.Tap(feed)
	require.NoError(r.t, err)
	defer tap.Close()
	var all table.Builder
	eventually(r.t, fmt.Sprintf("%s has %d rows", feed, rows), func() bool {
		entries, err := tap.Next(r.t.Context(), 10*time.Millisecond)
		require.NoError(r.t, err)
		for _, entry := range entries {
			all.Append(entry.Readings)
		}
		if trim {
			require.NoError(r.t, tap.Trim(r.t.Context()))
		}
		return all.Rows() >= rows
	})
	return all.Batch()
}

func (r rig) rows(feed string, rows int) table.Batch {
	r.t.Helper()
	return r.drain(feed, rows, false)
}

func (r rig) aside() (lines []live.SetAside) {
	require.NoError(r.t, r.bus.ReadJournal(r.t.Context(), pipeline.Aside, func(data []byte) error {
		for text := range bytes.Lines(data) {
			lines = append(lines, live.SetAside{})
			require.NoError(r.t, json.Unmarshal(text, &lines[len(lines)-1]))
		}
		return nil
	}))
	return lines
}

// lines returns line protocol with one reading a second, each equal to its number.
func lines(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, "m v=%d %d000000000\n", i, 1_700_000_000+i)
	}
	return text.String()
}

func counting(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(i)
	}
	return values
}

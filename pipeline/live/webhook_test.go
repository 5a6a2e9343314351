package live_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/live"
)

func TestTheWebhookRetriesInOrderAndResumes(t *testing.T) {
	t.Parallel()
	r := newRig(t, alone)
	announce := func(id string, kind online.EventKind) {
		data, err := json.Marshal(pipeline.Announcement{ID: id, Feed: "a", Event: store.Event{Kind: kind}})
		require.NoError(t, err)
		require.NoError(t, r.bus.Enter(t.Context(), pipeline.Events, "a."+string(kind), id, data))
	}
	requests, statuses := make(chan string, 100), make(chan int, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(<-statuses)
		requests <- r.Header.Get("Authorization") + " " + r.Header.Get("Idempotency-Key")
	}))
	defer receiver.Close()
	open := func() *live.Webhook {
		webhook, err := live.OpenWebhook(t.Context(), r.bus, live.WebhookOptions{URL: receiver.URL, Token: "t"}, zerolog.Nop())
		require.NoError(t, err)
		return webhook
	}
	announce("before", online.AlarmStarted)
	open()
	announce("first", online.AlarmStarted)
	announce("first", online.AlarmStarted)
	announce("no-alarm", online.SourceBorn)
	announce("rejected", online.AlarmNamed)
	announce("last", online.AlarmEnded)

	ctx, cancel := context.WithCancel(t.Context())
	stopped, webhook := make(chan struct{}), open()
	go func() {
		defer close(stopped)
		webhook.Run(ctx)
	}()
	for _, want := range []struct {
		id     string
		status int
	}{{"first", 500}, {"first", 302}, {"first", 200}, {"rejected", 422}, {"last", 204}} {
		statuses <- want.status
		require.Equal(t, "Bearer t "+want.id, <-requests)
	}
	cancel()
	<-stopped
	require.Empty(t, requests)
}

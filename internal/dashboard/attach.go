package dashboard

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline"
)

// Attach returns a dashboard that also shows how a running pipeline stands, and sends labels through it.
func Attach(results *store.Store, bus *pipeline.Bus) Dashboard {
	watcher := &watcher{bus: bus}
	return Dashboard{Store: results, Progress: watcher.latest, Label: LabelThrough(bus)}
}

// LabelThrough returns a [Dashboard.Label] that waits a while for a worker to apply the label.
func LabelThrough(bus *pipeline.Bus) func(context.Context, string, online.Label) error {
	return func(ctx context.Context, feed string, label online.Label) error {
		ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		err := bus.Label(ctx, feed, label)
		if err != nil && !errors.Is(err, ctx.Err()) && bus.Conn().IsConnected() {
			return fmt.Errorf("%w: %w", errBadRequest, err)
		}
		return err
	}
}

// watcher keeps the pipeline's last answer. Asking takes too long for a page to wait, and
// costs reads for every feed, so it asks in the background and only while someone is looking.
type watcher struct {
	bus *pipeline.Bus

	mu       sync.Mutex
	asking   bool
	answered time.Time
	rest     time.Duration // before it asks again
	progress map[string]Progress
	err      error
}

func (w *watcher) latest() (map[string]Progress, error) {
	if !w.bus.Conn().IsConnected() {
		return nil, errors.New("NATS is not connected")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if age := time.Since(w.answered); !w.asking && age > w.rest {
		if age > w.rest+10*time.Second {
			w.progress, w.err = nil, nil
		}
		w.asking = true
		go w.ask()
	}
	return w.progress, w.err
}

func (w *watcher) ask() {
	started := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	statuses, err := w.bus.Status(ctx)
	progress := map[string]Progress{}
	for _, status := range statuses {
		feed := Progress{Lag: status.Lag}
		switch {
		case status.State == pipeline.Failing:
			feed.Problem = status.Error
		case status.Lag > 0 && (status.State == pipeline.NoWorker || status.State == pipeline.NoSink):
			feed.Problem = string(status.State) + " has taken it"
		}
		progress[status.Feed] = feed
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.asking, w.answered, w.rest, w.progress, w.err = false, time.Now(), 3*time.Since(started), progress, err
}

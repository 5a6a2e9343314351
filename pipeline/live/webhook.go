package live

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/schema"
)

// WebhookOptions says where events are sent.
type WebhookOptions struct {
	URL string
	// Token, if set, is sent as a bearer token.
	Token string
	// Kinds lists the kinds of event to send, or holds "all". By default they are those of alarms and silence.
	Kinds []online.EventKind
}

var (
	defaultKinds = []online.EventKind{
		online.AlarmStarted, online.AlarmNamed, online.AlarmEnded, schema.ChannelQuiet, schema.ChannelResumed, schema.FeedQuiet, schema.FeedResumed,
	}
	otherKinds = []online.EventKind{
		online.WarmedUp, online.SourceBorn, online.SourceMerged, online.SourceRetired, online.SourceDormant, online.SourceReturned, online.Labelled,
		online.LevelShifted, online.ChannelAdded, online.ChannelStuck, online.ChannelFreed, schema.ReplayDiffered, allKinds,
	}
)

const (
	allKinds    = "all"
	requestTime = 10 * time.Second
	// The wait after a failure doubles from the first to the longest.
	firstRetry, longestRetry = 500 * time.Millisecond, time.Minute
	// forgetTime is how long the place of a webhook that no process serves is kept.
	forgetTime = 7 * 24 * time.Hour
)

// Check refuses options that could never work. It never quotes the URL, which may be a secret.
func (o WebhookOptions) Check() error {
	if target, err := url.Parse(o.URL); err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Host == "" {
		return errors.New("--webhook must be a URL that starts with http:// or https://")
	}
	known := slices.Concat(defaultKinds, otherKinds)
	for _, kind := range o.Kinds {
		if !slices.Contains(known, kind) {
			return fmt.Errorf("--webhook-events: %q is not one of %v", kind, known)
		}
	}
	return nil
}

// Webhook posts events in order, each at least once. All the processes of a pipeline share one place in the events.
type Webhook struct {
	bus      *pipeline.Bus
	options  WebhookOptions
	log      zerolog.Logger
	consumer jetstream.Consumer
	client   *http.Client
}

// OpenWebhook takes up the events where the last webhook left them, or else from now on.
func OpenWebhook(ctx context.Context, bus *pipeline.Bus, options WebhookOptions, log zerolog.Logger) (*Webhook, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	if len(options.Kinds) == 0 {
		options.Kinds = defaultKinds
	}
	// A redirect would turn the POST into a GET, and then pass for a delivery.
	client := &http.Client{Timeout: requestTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	w := &Webhook{bus: bus, options: options, log: log, client: client}
	return w, w.attach(ctx)
}

func (w *Webhook) attach(ctx context.Context) error {
	events, err := w.bus.Journal(ctx, pipeline.Events)
	if err != nil {
		return err
	}
	consumer, err := events.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: "webhook", DeliverPolicy: jetstream.DeliverNewPolicy, AckPolicy: jetstream.AckExplicitPolicy,
		MaxAckPending: 1, AckWait: requestTime + 2*time.Second, InactiveThreshold: forgetTime,
	})
	if err == nil {
		w.consumer = consumer
	}
	return err
}

// Run posts events until ctx ends, and then for a few seconds those that are waiting.
func (w *Webhook) Run(ctx context.Context) {
	finishing, cancel := pipeline.Grace(ctx, 5*time.Second)
	defer cancel()
	for finishing.Err() == nil {
		if ctx.Err() != nil {
			if info, err := w.consumer.Info(finishing); err != nil || info.NumPending == 0 && info.NumAckPending == 0 {
				return
			}
		}
		message, err := w.consumer.Next(jetstream.FetchMaxWait(time.Second))
		if err == nil {
			if !w.deliver(finishing, message) && ctx.Err() != nil {
				return
			}
		} else if !errors.Is(err, nats.ErrTimeout) && pause(ctx, time.Second) == nil {
			_ = w.attach(ctx) // the servers are away, which is logged elsewhere, or the consumer is gone
		}
	}
}

// errRejected says that the receiver will never take this event.
var errRejected = errors.New("the receiver rejects the event itself")

// deliver reports whether the event is done with. An acknowledgement that is lost only has it sent again.
func (w *Webhook) deliver(ctx context.Context, message jetstream.Msg) bool {
	var event pipeline.Announcement
	if json.Unmarshal(message.Data(), &event) != nil || !slices.Contains(w.options.Kinds, event.Kind) && !slices.Contains(w.options.Kinds, allKinds) {
		_ = message.Ack()
		return true
	}
	switch err := w.post(ctx, event.ID, message.Data()); {
	case errors.Is(err, errRejected):
		w.log.Error().Err(err).Str("id", event.ID).Msg("giving up an event for the webhook, so that later ones get through")
		w.bus.Metrics.Reject(event.Feed, "webhook")
	case err != nil:
		delay := longestRetry
		if about, err := message.Metadata(); err == nil {
			delay = min(firstRetry<<min(about.NumDelivered-1, 16), longestRetry)
		}
		w.log.Warn().Err(err).Str("id", event.ID).Stringer("again_in", delay).Msg("the webhook failed")
		_ = message.NakWithDelay(delay)
		return false
	}
	_ = message.DoubleAck(ctx)
	return true
}

func (w *Webhook) post(ctx context.Context, id string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.options.URL, bytes.NewReader(body))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", id)
	if w.options.Token != "" {
		request.Header.Set("Authorization", "Bearer "+w.options.Token)
	}
	response, err := w.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // without the URL
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 64<<10)) // so that the connection is used again
	switch status := response.StatusCode; {
	case status/100 == 2:
		return nil
	case status == http.StatusBadRequest, status == http.StatusConflict, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %s", errRejected, response.Status)
	}
	return fmt.Errorf("the receiver answered %s", response.Status)
}

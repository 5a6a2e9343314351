package flags

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/buffet-io/buffet/internal/access"
	"github.com/buffet-io/buffet/internal/input"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/live"
	"github.com/buffet-io/buffet/pipeline/live/gate"
)

// Live says where live readings come from.
type Live struct {
	Listen      string   `group:"Live inputs" env:"BUFFET_LISTEN" placeholder:"ADDRESS" help:"Take readings over HTTP, InfluxDB's writes included: a port on loopback, or HOST:PORT."`
	ListenToken string   `group:"Live inputs" env:"BUFFET_LISTEN_TOKEN" placeholder:"TOKEN" help:"The token that requests must carry. Any address but loopback needs one."`
	Subject     []string `group:"Live inputs" env:"BUFFET_SUBJECT" placeholder:"SUBJECT" help:"NATS subjects to subscribe to, on the servers of --nats."`

	MQTT         string   `group:"Live inputs" name:"mqtt" env:"BUFFET_MQTT" placeholder:"URL" help:"An MQTT broker: mqtt://HOST:PORT, or mqtts://, ws:// or wss://."`
	Topic        []string `group:"Live inputs" env:"BUFFET_TOPIC" placeholder:"FILTER" help:"MQTT topics to subscribe to, such as plant/#."`
	MQTTUser     string   `group:"Live inputs" name:"mqtt-user" env:"BUFFET_MQTT_USER" placeholder:"NAME" help:"A user name for the broker."`
	MQTTPassword string   `group:"Live inputs" name:"mqtt-password" env:"BUFFET_MQTT_PASSWORD" placeholder:"TEXT" help:"The user's password. Prefer the variable, since other users can see a flag."`
	MQTTCA       string   `group:"Live inputs" name:"mqtt-ca" env:"BUFFET_MQTT_CA" placeholder:"FILE" help:"The certificates to trust, in PEM."`
	MQTTCert     string   `group:"Live inputs" name:"mqtt-cert" env:"BUFFET_MQTT_CERT" placeholder:"FILE" help:"A client certificate, in PEM."`
	MQTTKey      string   `group:"Live inputs" name:"mqtt-key" env:"BUFFET_MQTT_KEY" placeholder:"FILE" help:"The client certificate's key."`
	MQTTClientID string   `group:"Live inputs" name:"mqtt-client-id" env:"BUFFET_MQTT_CLIENT_ID" placeholder:"ID" help:"The session's name, if the broker demands a certain one."`

	TopicPrefix string        `group:"Live feeds" env:"BUFFET_TOPIC_PREFIX" placeholder:"TEXT" help:"The start of topics and subjects that is left out of the names of channels."`
	FeedLevel   int           `group:"Live feeds" env:"BUFFET_FEED_LEVEL" placeholder:"N" help:"The level of a topic or subject, from 1, that names the feed."`
	FeedTag     string        `group:"Live feeds" env:"BUFFET_FEED_TAG" placeholder:"NAME" help:"The tag or text field that names the feed."`
	Wait        time.Duration `group:"Live feeds" env:"BUFFET_WAIT" placeholder:"D" help:"How long a row waits for a missing reading; 15s and one step by default."`
	Quiet       time.Duration `group:"Live feeds" env:"BUFFET_QUIET" placeholder:"D" help:"How long a channel or feed may be silent before that is an event. By default five of its usual gaps, and at least 30s."`
	Queue       string        `group:"Live feeds" env:"BUFFET_QUEUE" placeholder:"NAME" help:"Processes with one queue stand in for one another, and need the same flags. By default it is the feed's name, or live."`
	MaxMessage  Bytes         `group:"Live feeds" env:"BUFFET_MAX_MESSAGE" placeholder:"SIZE" help:"The largest message, once decompressed; 16MiB by default."`
	MaxRate     int           `group:"Live feeds" env:"BUFFET_MAX_RATE" placeholder:"N" help:"The most messages a second; 100000 by default."`
	MaxFeeds    int           `group:"Live feeds" env:"BUFFET_MAX_FEEDS" placeholder:"N" help:"The most feeds; 2000 by default."`
}

// Given reports whether any live input is asked for.
func (l Live) Given() bool {
	return l.Listen != "" || l.MQTT != "" || len(l.Topic) > 0 || len(l.Subject) > 0
}

// Open checks the flags and binds the HTTP address, so that a mistake shows before any history is read.
// The caller adds the NATS connection and the log.
func (l Live) Open(feed string, reading input.Flags, writer pipeline.WriterOptions) (live.Options, error) {
	options := live.Options{
		Feed: feed, FeedTag: l.FeedTag, FeedLevel: l.FeedLevel, TopicPrefix: l.TopicPrefix, Queue: l.Queue,
		MQTT: live.MQTT{
			URL: l.MQTT, Topics: l.Topic, ClientID: l.MQTTClientID, User: l.MQTTUser, Password: l.MQTTPassword, CA: l.MQTTCA, Cert: l.MQTTCert, Key: l.MQTTKey,
		},
		NATS: live.NATS{Subjects: l.Subject}, Input: reading, Gate: gate.Options{Step: reading.Step, Wait: l.Wait, Quiet: l.Quiet}, Writer: writer,
		MaxBytes: int(min(l.MaxMessage, math.MaxInt32)), MaxRate: l.MaxRate, MaxFeeds: l.MaxFeeds,
	}
	err := options.Check()
	if err != nil || l.Listen == "" {
		return options, err
	}
	if options.HTTP, err = access.Listen(l.Listen, l.ListenToken); errors.Is(err, access.ErrNeedsToken) {
		return options, fmt.Errorf("%w: set --listen-token or BUFFET_LISTEN_TOKEN", err)
	} else if err != nil {
		return options, fmt.Errorf("--listen: %w", err)
	}
	return options, nil
}

// CheckInputs refuses a command that has no input, or two that cannot follow one another.
func (f Feed) CheckInputs(l Live) error {
	switch {
	case len(f.Files) == 0 && !l.Given():
		return errors.New("give the files to read, - for standard input, or a live input: --mqtt, --listen or --subject")
	case f.Follow && l.Given():
		return errors.New("a live input starts where the files end, so it cannot go with --follow")
	}
	// A mistyped name should not leave a directory of results behind.
	for _, path := range f.Files {
		if _, err := os.Stat(path); err != nil && path != "-" {
			return err
		}
	}
	return nil
}

// Webhook says where the events of live rows are sent.
type Webhook struct {
	Webhook       string             `group:"Webhook" env:"BUFFET_WEBHOOK" placeholder:"URL" help:"Post the alarms and silences of live feeds here, as JSON."`
	WebhookToken  string             `group:"Webhook" env:"BUFFET_WEBHOOK_TOKEN" placeholder:"TOKEN" help:"A bearer token to send with them."`
	WebhookEvents []online.EventKind `group:"Webhook" env:"BUFFET_WEBHOOK_EVENTS" placeholder:"KIND" help:"The kinds of event to post instead, or all."`
}

// Start runs the webhook, if there is one. Calling stop gives it a few seconds to send what is waiting.
func (w Webhook) Start(ctx context.Context, bus *pipeline.Bus, log zerolog.Logger) (stop func(), err error) {
	if w.Webhook == "" {
		return func() {}, nil
	}
	webhook, err := live.OpenWebhook(ctx, bus, live.WebhookOptions{URL: w.Webhook, Token: w.WebhookToken, Kinds: w.WebhookEvents}, log)
	if err != nil {
		return nil, err
	}
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		webhook.Run(running)
	}()
	return func() {
		cancel()
		<-stopped
	}, nil
}

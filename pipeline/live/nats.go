package live

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/buffet-io/buffet/pipeline"
)

// takeNATS subscribes to a subject until ctx ends: through a durable consumer if a stream stores the subject.
func (d *door) takeNATS(ctx context.Context, subject string) error {
	js, err := jetstream.New(d.options.NATS.Conn)
	if err != nil {
		return err
	}
	if first, _, _ := strings.Cut(subject, "."); first == "buffet" || first == ">" || first == "*" || strings.HasPrefix(first, "$") {
		return fmt.Errorf("--subject %s would take in Buffet's or the server's own messages: start it with a name of your own", subject)
	}
	asking, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	stream, err := js.StreamNameBySubject(asking, subject)
	switch {
	case err == nil:
		err = d.consume(ctx, js, stream, subject)
	case errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, nats.ErrNoResponders),
		errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		err = d.listen(ctx, subject)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	return nil
}

// listen answers a request once its readings are durable: with +OK, or with -ERR and the reason.
func (d *door) listen(ctx context.Context, subject string) error {
	conn := d.options.NATS.Conn
	subscription, err := conn.Subscribe(subject, func(received *nats.Msg) {
		packed, answer := d.pack(d.onTopic(received.Subject, ".", received.Data)), "+OK"
		if len(packed.aside) > 0 {
			answer = "-ERR " + packed.aside[0].Detail
		}
		d.pass(ctx, packed, func() {
			if received.Reply != "" {
				_ = received.Respond([]byte(answer)) // a sender that hears nothing sends again
			}
		})
	})
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	if err := conn.FlushTimeout(5 * time.Second); err != nil {
		return err
	}
	d.options.listening("NATS subject %s", subject)
	<-ctx.Done()
	return nil
}

func (d *door) consume(ctx context.Context, js jetstream.JetStream, stream, subject string) error {
	config := jetstream.ConsumerConfig{
		Durable: fmt.Sprintf("%s-%x", d.session, xxhash.Sum64String(subject)), FilterSubject: subject,
		DeliverPolicy: jetstream.DeliverNewPolicy, AckPolicy: jetstream.AckExplicitPolicy, AckWait: redeliveryTime, MaxAckPending: spoolParcels,
	}
	if d.options.Passing {
		config.InactiveThreshold = 2 * redeliveryTime
	}
	consumer, err := js.CreateOrUpdateConsumer(ctx, stream, config)
	if err != nil {
		return err
	}
	// What a killed process had fetched comes again only after newer messages, unless the consumer is reset.
	if info := consumer.CachedInfo(); info.NumAckPending > 0 {
		if _, err := js.ResetConsumer(ctx, stream, info.Name); err != nil {
			d.options.Log.Warn().Err(err).Msg("unacknowledged messages will come after newer ones, and may be late")
		}
	}
	consuming, err := consumer.Consume(func(received jetstream.Msg) {
		d.pass(ctx, d.pack(d.onTopic(received.Subject(), ".", received.Data())), func() { _ = received.Ack() })
	}, jetstream.PullMaxBytes(2*int(d.options.NATS.Conn.MaxPayload())))
	if err != nil {
		return err
	}
	defer consuming.Stop()
	d.options.listening("NATS subject %s in the stream %s", subject, stream)
	<-ctx.Done()
	return nil
}

const redeliveryTime = 30 * time.Second

// Forward publishes the events and scores of an embedded pipeline on an outside server, until stop is called.
func Forward(bus *pipeline.Bus, to *nats.Conn) (stop func(), err error) {
	var subscriptions []*nats.Subscription
	stop = func() {
		for _, subscription := range subscriptions {
			_ = subscription.Unsubscribe()
		}
		_ = to.FlushTimeout(time.Second)
	}
	for _, subject := range []string{pipeline.Events.Subject(">"), pipeline.ScoresSubject("*")} {
		subscription, err := bus.Conn().Subscribe(subject, func(m *nats.Msg) { _ = to.Publish(m.Subject, m.Data) }) // promised at most once
		if err != nil {
			stop()
			return nil, err
		}
		subscriptions = append(subscriptions, subscription)
	}
	return stop, nil
}

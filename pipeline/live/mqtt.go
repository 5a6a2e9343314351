package live

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
	"golang.org/x/time/rate"

	"github.com/buffet-io/buffet/pipeline"
)

// MQTT says which broker and topics to subscribe to.
type MQTT struct {
	URL    string
	Topics []string
	// ClientID names the session, in which the broker keeps messages while Buffet is away. By
	// default it is the same for one queue of one pipeline, and differs from all others.
	ClientID       string
	User, Password string
	// These are files in PEM.
	CA, Cert, Key string
}

var mqttPorts = map[string]string{"mqtt": "1883", "tcp": "1883", "mqtts": "8883", "ssl": "8883", "tls": "8883", "ws": "80", "wss": "443"}

// broker returns the broker's URL in full. Its errors never quote it, as it may hold a password.
func (m MQTT) broker() (*url.URL, error) {
	secure := m.CA != "" || m.Cert != ""
	address := m.URL
	if !strings.Contains(address, "://") {
		address = map[bool]string{false: "mqtt://", true: "mqtts://"}[secure] + address
	}
	broker, err := url.Parse(address)
	if err != nil || mqttPorts[broker.Scheme] == "" || broker.Hostname() == "" || strings.Contains(address, "@") && broker.User == nil {
		return nil, errors.New("--mqtt must be of the form mqtt://HOST:PORT, or mqtts://, ws:// or wss://; give a password with BUFFET_MQTT_PASSWORD")
	}
	if port := mqttPorts[broker.Scheme]; secure && port != "8883" && port != "443" {
		return nil, errors.New("--mqtt-ca and --mqtt-cert need a broker at mqtts:// or wss://")
	}
	broker.Host = net.JoinHostPort(broker.Hostname(), cmp.Or(broker.Port(), mqttPorts[broker.Scheme]))
	return broker, nil
}

func (m MQTT) check() error {
	if (m.URL == "") != (len(m.Topics) == 0) {
		return errors.New("--mqtt and --topic go together, as in --mqtt mqtt://broker --topic 'plant/#'")
	}
	if m.URL == "" {
		return nil
	}
	for _, topic := range m.Topics {
		levels := strings.Split(topic, "/")
		for i, level := range levels {
			if topic == "" || strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || i != len(levels)-1) {
				return fmt.Errorf("--topic %q: + must be a whole level, and # the last", topic)
			}
		}
	}
	_, brokerErr := m.broker()
	_, tlsErr := m.tlsConfig()
	return cmp.Or(brokerErr, tlsErr)
}

func (m MQTT) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if m.CA != "" {
		pem, err := os.ReadFile(m.CA)
		if err != nil {
			return nil, fmt.Errorf("--mqtt-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--mqtt-ca: %s holds no certificate in PEM", m.CA)
		}
	}
	if m.Cert != "" || m.Key != "" {
		pair, err := tls.LoadX509KeyPair(m.Cert, m.Key)
		if err != nil {
			return nil, fmt.Errorf("--mqtt-cert and --mqtt-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

var errSubscriptionRefused = errors.New("the broker refused the subscription")

// takeMQTT subscribes until ctx ends, and connects again whenever it must. It fails only if the
// first connection is refused, since waiting will not cure a wrong password.
func (d *door) takeMQTT(ctx context.Context) error {
	broker, err := d.options.MQTT.broker()
	if err != nil {
		return err
	}
	warnings := rate.Sometimes{Interval: warnInterval}
	defer d.spool.cutOff.Store(false)
	for subscribed := false; ; {
		d.spool.cutOff.Store(true)
		err := d.mqttSession(ctx, broker, func() {
			subscribed = true
			d.spool.cutOff.Store(false)
			d.options.listening("MQTT topics %s at %s", strings.Join(d.options.MQTT.Topics, ", "), broker.Host)
		})
		if ctx.Err() != nil {
			return nil
		}
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		if !subscribed && (untrusted || errors.Is(err, errSubscriptionRefused) || errors.Is(err, packets.ErrorRefusedNotAuthorised) ||
			errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) || errors.Is(err, packets.ErrorRefusedIDRejected)) {
			// The cause is quoted rather than wrapped, so that no caller takes it for a passing one.
			return fmt.Errorf("MQTT broker %s: %s", broker.Host, err.Error())
		}
		warnings.Do(func() {
			d.options.Log.Warn().Err(err).Str("broker", broker.Host).Msg("no connection to the MQTT broker; trying again")
		})
		if pause(ctx, 500*time.Millisecond) != nil {
			return nil
		}
	}
}

// mqttSession lasts as long as one connection.
func (d *door) mqttSession(ctx context.Context, broker *url.URL, subscribed func()) error {
	m := d.options.MQTT
	tlsConfig, err := m.tlsConfig()
	if err != nil {
		return err
	}
	connected, lost := context.WithCancelCause(ctx)
	defer lost(nil)
	client := paho.NewClient(paho.NewClientOptions().AddBroker(broker.String()).
		SetClientID(cmp.Or(m.ClientID, d.session)).SetUsername(m.User).SetPassword(m.Password).SetProtocolVersion(4).
		SetCleanSession(d.options.Passing).SetAutoAckDisabled(true).SetAutoReconnect(false).SetOrderMatters(true).
		SetConnectTimeout(mqttPatience).
		SetKeepAlive(4 * time.Second).SetPingTimeout(5 * time.Second). // a dead connection shows before an open row times out
		SetCustomOpenConnectionFn(func(broker *url.URL, _ paho.ClientOptions) (net.Conn, error) {
			return dialMQTT(connected, broker, tlsConfig)
		}).
		SetLogger(slog.New(slog.DiscardHandler)). // its default formats several lines for each message, and drops them
		SetConnectionLostHandler(func(_ paho.Client, err error) { lost(err) }).
		SetDefaultPublishHandler(func(_ paho.Client, received paho.Message) { d.receiveMQTT(connected, received) }))
	defer func() {
		// What has been stored is acknowledged first, or the broker would send it again.
		finishing, cancel := pipeline.Grace(connected, time.Second)
		defer cancel()
		_ = d.spool.flush(finishing)
		client.Disconnect(250)
	}()
	if err := await(connected, client.Connect()); err != nil {
		lost(err)
		return err
	}
	filters := map[string]byte{}
	for _, topic := range m.Topics {
		filters[topic] = 1 // at least once
	}
	subscription := client.SubscribeMultiple(filters, nil)
	err = await(connected, subscription)
	for topic, granted := range subscription.(*paho.SubscribeToken).Result() {
		if err == nil && granted > 2 {
			err = fmt.Errorf("%w to %s", errSubscriptionRefused, topic)
		}
	}
	if err != nil {
		lost(err)
		return err
	}
	subscribed()
	<-connected.Done()
	return context.Cause(connected)
}

func await(ctx context.Context, token paho.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (d *door) receiveMQTT(ctx context.Context, received paho.Message) {
	m := d.onTopic(received.Topic(), "/", received.Payload())
	var packed parcel
	switch {
	case !d.options.MQTT.wants(m.topic): // the session keeps the subscriptions of earlier runs
	case received.Retained():
		packed = d.refuse(m, Retained, "the broker kept it from before the subscription")
	default:
		packed = d.pack(m)
	}
	d.pass(ctx, packed, received.Ack)
}

func (m MQTT) wants(topic string) bool {
	for _, filter := range m.Topics {
		if shared, ok := strings.CutPrefix(filter, "$share/"); ok {
			_, filter, _ = strings.Cut(shared, "/")
		}
		if matches(filter, topic) {
			return true
		}
	}
	return false
}

func matches(filter, topic string) bool {
	for {
		want, filterRest, filterGoesOn := strings.Cut(filter, "/")
		level, topicRest, topicGoesOn := strings.Cut(topic, "/")
		switch {
		case want == "#":
			return true
		case want != "+" && want != level:
			return false
		case !topicGoesOn:
			return !filterGoesOn || filterRest == "#"
		case !filterGoesOn:
			return false
		}
		filter, topic = filterRest, topicRest
	}
}

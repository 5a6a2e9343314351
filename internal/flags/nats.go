package flags

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/buffet-io/buffet/pipeline"
)

// NATS says how to reach the services' NATS servers.
type NATS struct {
	URL      string `group:"NATS" name:"nats" env:"BUFFET_NATS" placeholder:"URL,..." help:"The NATS servers; nats://127.0.0.1:4222 by default. Use tls:// to insist on TLS."`
	Creds    string `group:"NATS" name:"nats-creds" env:"BUFFET_NATS_CREDS" placeholder:"FILE" help:"A credentials file."`
	User     string `group:"NATS" name:"nats-user" env:"BUFFET_NATS_USER" placeholder:"NAME" help:"A user name."`
	Password string `group:"NATS" name:"nats-password" env:"BUFFET_NATS_PASSWORD" placeholder:"TEXT" help:"The user's password. Prefer the variable, since other users can see a flag."`
	Token    string `group:"NATS" name:"nats-token" env:"BUFFET_NATS_TOKEN" placeholder:"TEXT" help:"A token. Prefer the variable."`
	CA       string `group:"NATS" name:"nats-ca" env:"BUFFET_NATS_CA" placeholder:"FILE" help:"The certificates to trust, in PEM. It turns TLS on."`
	Cert     string `group:"NATS" name:"nats-cert" env:"BUFFET_NATS_CERT" placeholder:"FILE" help:"A client certificate, in PEM."`
	Key      string `group:"NATS" name:"nats-key" env:"BUFFET_NATS_KEY" placeholder:"FILE" help:"The client certificate's key."`
}

// Dial connects, or fails at once. Once connected it reconnects without end. No error or log line holds a secret.
func (n NATS) Dial(log zerolog.Logger) (*nats.Conn, error) {
	for address := range strings.SplitSeq(n.URL, ",") {
		if !strings.Contains(address, "://") {
			address = "nats://" + strings.TrimSpace(address)
		}
		// The client's own error would quote the URL, with any password in it.
		if parsed, err := url.Parse(strings.TrimSpace(address)); err != nil || strings.Contains(address, "@") && parsed.User == nil {
			return nil, errors.New("--nats must list URLs of the form nats://HOST:PORT; give a password with BUFFET_NATS_PASSWORD")
		}
	}
	options := []nats.Option{
		nats.Name("buffet"), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		// A server that has gone silent is left in about three seconds.
		nats.PingInterval(time.Second), nats.MaxPingsOutstanding(3), nats.FlusherTimeout(5 * time.Second),
		// What cannot be sent now must fail now, since its sender may have been fenced by the time it could be.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn().Err(err).Msg("lost NATS; reconnecting")
			}
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) { log.Info().Str("server", conn.ConnectedAddr()).Msg("reconnected to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn().Err(err).Msg("NATS reports an error") }),
		nats.UserInfo(n.User, n.Password), nats.Token(n.Token),
	}
	if n.Creds != "" {
		options = append(options, nats.UserCredentials(n.Creds))
	}
	if n.CA != "" {
		options = append(options, nats.RootCAs(n.CA))
	}
	if n.Cert != "" || n.Key != "" {
		options = append(options, nats.ClientCert(n.Cert, n.Key))
	}
	conn, err := nats.Connect(n.URL, options...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	return conn, nil
}

// Visit calls visit with the services' bus, for a command that does one thing there and ends.
func (n NATS) Visit(ctx context.Context, visit func(context.Context, *pipeline.Bus) error) error {
	conn, err := n.Dial(zerolog.Nop())
	if err != nil {
		return err
	}
	defer conn.Close()
	bus, err := pipeline.Open(ctx, conn, pipeline.Options{Log: zerolog.Nop()})
	if err != nil {
		return err
	}
	return visit(ctx, bus)
}

// Service holds the flags that all three services take.
type Service struct {
	NATS     NATS   `embed:""`
	Replicas int    `group:"Streams" env:"BUFFET_REPLICAS" placeholder:"N" help:"How many servers hold each stream. New streams get 3 on a cluster, and 1 otherwise."`
	Room     Bytes  `group:"Streams" env:"BUFFET_ROOM" placeholder:"SIZE" help:"The most that the log may hold; raw readings and results each get half as much again. New streams get 4GiB."`
	Name     string `group:"Service" env:"BUFFET_NAME" placeholder:"NAME" help:"What status calls this process; the host's name by default."`
	LogLevel string `group:"Service" env:"BUFFET_LOG_LEVEL" enum:"debug,info,warn,error" default:"info" help:"One of ${enum}."`

	Monitor      string `group:"Service" env:"BUFFET_MONITOR" placeholder:"ADDRESS" help:"Serve /healthz, /readyz and /metrics here. An address beyond loopback needs a token."`
	MonitorToken string `group:"Service" env:"BUFFET_MONITOR_TOKEN" placeholder:"TOKEN" help:"The token that requests to --monitor must carry."`
	Probe        bool   `group:"Service" help:"Ask the service at --monitor whether it is ready, and exit: a container's health check."`
}

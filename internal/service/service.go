// Package service is what the ingest, infer and sink processes share: flags, logs, signals, NATS and monitoring.
package service

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/pipeline"
)

// Process is what a running service is given.
type Process struct {
	Name string
	Bus  *pipeline.Bus
	Log  zerolog.Logger

	monitor *monitor
}

// Command is a service's flags, and its work.
type Command interface {
	// Serve returns nil once ctx ends or the work is done.
	Serve(ctx context.Context, process Process) error
}

// Main fills in command, of which common is a part, from the arguments and the environment, and
// serves until SIGTERM. It returns the exit code.
func Main(name, description string, command Command, common *flags.Service) int {
	kong.Parse(command, kong.Name(name), kong.Description(description))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	pipeline.TuneCollector()
	level, _ := zerolog.ParseLevel(common.LogLevel) // the flag is an enum
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	log := zerolog.New(os.Stderr).Level(level).With().Timestamp().Str("service", name).Logger()
	var err error
	if common.Probe {
		err = probe(ctx, *common)
	} else {
		err = run(ctx, command, *common, log)
	}
	if err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
		log.Error().Err(err).Msg("stopped")
		return 1
	}
	return 0
}

func run(ctx context.Context, command Command, common flags.Service, log zerolog.Logger) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	process := Process{Name: common.Name, Log: log, monitor: &monitor{}}
	if process.Name == "" {
		process.Name, _ = os.Hostname()
	}
	if common.Monitor != "" {
		if err := process.monitor.start(ctx, group, common, log); err != nil {
			return err
		}
	}
	group.Go(func() (err error) {
		defer cancel()
		if process.Bus, err = connect(ctx, common, log); err != nil {
			return err
		}
		defer process.Bus.Conn().Close()
		process.monitor.watch(process.Bus)
		log.Info().Str("server", process.Bus.Conn().ConnectedAddr()).Msg("started")
		if err = command.Serve(ctx, process); err == nil {
			log.Info().Msg("finished")
		}
		return err
	})
	return group.Wait()
}

// connect waits for servers that are not up yet, but not for settings that are wrong.
func connect(ctx context.Context, common flags.Service, log zerolog.Logger) (bus *pipeline.Bus, err error) {
	err = Retry(ctx, log, "waiting for NATS", func() error {
		conn, err := common.NATS.Dial(log)
		if err != nil {
			return err
		}
		if bus, err = pipeline.Open(ctx, conn, pipeline.Options{Replicas: common.Replicas, Room: int64(common.Room), Log: log}); err != nil {
			conn.Close()
		}
		return err
	})
	return bus, err
}

// Retry calls try until it succeeds, or fails in a way that waiting will not cure.
func Retry(ctx context.Context, log zerolog.Logger, message string, try func() error) error {
	for {
		err := try()
		if !passing(err) {
			return err
		}
		log.Warn().Err(err).Msg(message)
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// passing reports whether an error comes of a server that is away, or still starting.
func passing(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		const noPeers = 10005
		return refusal.Code == 503 || refusal.ErrorCode == noPeers
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		const startingUp = "57P03"
		return refusal.Code == startingUp
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Op != "remote error" // which is TLS refusing
	}
	for _, cause := range []error{
		nats.ErrNoServers, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded, context.DeadlineExceeded,
		jetstream.ErrNoStreamResponse, pipeline.ErrFenced, io.EOF,
	} {
		if errors.Is(err, cause) {
			return true
		}
	}
	return false
}

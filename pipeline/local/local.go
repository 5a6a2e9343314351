// Package local runs the whole pipeline in one process, on a NATS server that is embedded and keeps
// its streams beside the results.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/pipeline"
)

// Pipeline is a directory's broker and store, with a worker and a sink.
type Pipeline struct {
	Bus   *pipeline.Bus
	Store *store.Store

	broker *broker
	worker *pipeline.Stage
	sink   *pipeline.Sink
}

// Open locks a directory, and makes it first if need be. It waits a little for a command that holds it briefly.
func Open(ctx context.Context, where store.Options, log zerolog.Logger) (*Pipeline, error) {
	return open(ctx, where, 2*time.Second, log)
}

func open(ctx context.Context, where store.Options, patience time.Duration, log zerolog.Logger) (*Pipeline, error) {
	b, err := startBroker(ctx, where.Dir, patience, log)
	if err != nil {
		return nil, err
	}
	results, err := store.Create(ctx, where)
	if err != nil {
		b.close()
		return nil, err
	}
	return &Pipeline{b.bus, results, b, b.bus.NewWorker("local"), b.bus.NewSink("local", results)}, nil
}

// Close releases the directory.
func (p *Pipeline) Close() error {
	defer p.broker.close()
	return p.Store.Close()
}

// drainTime is how long the worker and the sink go on after an interrupt.
const drainTime = 20 * time.Second

// Run runs the worker and the sink beside ingest, which writes to the bus. Once ingest has returned,
// even with an error or because ctx has ended, it stores all that was written. A feed that keeps
// failing ends the run. Run may be called once.
func (p *Pipeline) Run(ctx context.Context, ingest func(context.Context) error) error {
	finishing, stop := pipeline.Grace(ctx, drainTime)
	defer stop()
	stages, running := errgroup.WithContext(finishing)
	stages.Go(func() error { return p.worker.Run(running) })
	stages.Go(func() error { return p.sink.Run(running) })
	stages.Go(func() error { return p.supervise(running) })

	ingesting, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(running, cancel)
	ingestErr := ingest(ingesting)
	drainErr := p.sink.Drain(running)
	stop()
	return cmp.Or(stages.Wait(), ingestErr, drainErr)
}

func (p *Pipeline) supervise(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(200 * time.Millisecond):
			if err := cmp.Or(p.worker.Stuck(), p.sink.Stuck()); err != nil {
				return err
			}
		}
	}
}

// Scored returns how many of a feed's rows have reached the sink.
func (p *Pipeline) Scored(feed string) int64 { return p.sink.Progress()[feed].Rows }

// Exists reports whether a directory has a pipeline of its own.
func Exists(dir string) bool {
	_, err := os.Stat(brokerDir(dir))
	return err == nil
}

// Visit calls visit with the bus of a directory that `buffet run` has written: that of the process
// which is running there, or else one that is started for the call.
func Visit(ctx context.Context, where store.Options, visit func(context.Context, *pipeline.Bus) error) error {
	if !Exists(where.Dir) {
		return fmt.Errorf("%s was not written by `buffet run`; for the services' pipeline, give --nats", where.Dir)
	}
	// The process that holds the lock may be just starting or stopping.
	for try := 0; ; try++ {
		conn, bus, dialErr := connect(ctx, socket(socketPath(where.Dir)), zerolog.Nop())
		if dialErr == nil {
			defer conn.Close()
			return visit(ctx, bus)
		}
		// Opening the store first keeps a forgotten --database from making a second, empty one.
		results, err := store.Open(ctx, where)
		if err != nil {
			return err
		}
		if err := results.Close(); err != nil {
			return err
		}
		p, err := open(ctx, where, 200*time.Millisecond, zerolog.Nop())
		if err == nil {
			defer p.Close()
			return p.Run(ctx, func(ctx context.Context) error {
				// A run that was killed has left work to finish.
				if err := p.sink.Drain(ctx); err != nil {
					return err
				}
				return visit(ctx, p.Bus)
			})
		}
		if !errors.Is(err, ErrInUse) {
			return err
		}
		if try == 10 {
			return fmt.Errorf("%s: %w, but cannot be reached (a socket's path must be under 100 bytes): %w", where.Dir, ErrInUse, dialErr)
		}
	}
}

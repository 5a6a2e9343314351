package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/buffet-io/buffet/internal/access"
	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/pipeline"
)

// monitor serves health, readiness and metrics, also while the service waits for NATS.
type monitor struct {
	mu     sync.Mutex
	bus    *pipeline.Bus
	checks []func(context.Context) error
}

// ReadyIf makes /readyz depend on one more thing.
func (p Process) ReadyIf(check func(context.Context) error) {
	p.monitor.mu.Lock()
	defer p.monitor.mu.Unlock()
	p.monitor.checks = append(p.monitor.checks, check)
}

func (m *monitor) watch(bus *pipeline.Bus) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bus = bus
}

func (m *monitor) start(ctx context.Context, group *errgroup.Group, common flags.Service, log zerolog.Logger) error {
	listener, err := access.Listen(common.Monitor, common.MonitorToken)
	if err != nil {
		return fmt.Errorf("--monitor: %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := m.ready(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		gatherers := prometheus.Gatherers{prometheus.DefaultGatherer}
		m.mu.Lock()
		if m.bus != nil {
			gatherers = append(gatherers, m.bus.Metrics.Registry)
		}
		m.mu.Unlock()
		promhttp.HandlerFor(gatherers, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
	log.Info().Str("url", listener.URL()).Msg("monitoring")
	group.Go(func() error { return listener.Serve(ctx, routes) })
	return nil
}

func (m *monitor) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	m.mu.Lock()
	bus, checks := m.bus, m.checks
	m.mu.Unlock()
	if bus == nil {
		return errors.New("waiting for NATS")
	}
	err := bus.Ping(ctx)
	for _, check := range checks {
		err = errors.Join(err, check(ctx))
	}
	return err
}

// probe asks a service on this machine, which was given the same settings, whether it is ready.
func probe(ctx context.Context, common flags.Service) error {
	host, port, err := net.SplitHostPort(common.Monitor)
	if err != nil {
		host, port = "", common.Monitor
	}
	if port == "" {
		return errors.New("--probe needs --monitor")
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(host, port)+"/readyz", nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+common.MonitorToken)
	response, err := (&http.Client{Timeout: 5 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
		return fmt.Errorf("not ready: %s", strings.TrimSpace(string(reason)))
	}
	return nil
}

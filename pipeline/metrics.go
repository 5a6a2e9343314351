package pipeline

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// Metrics holds a process's Prometheus metrics.
type Metrics struct {
	Registry *prometheus.Registry

	rows, alarms, rejects, failures *prometheus.CounterVec
	sources, inAlarm, lag           *prometheus.GaugeVec
	pushbacks                       prometheus.Counter
	latency                         prometheus.Histogram
}

func newMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	factory := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauges := func(name, help string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"feed"})
	}
	return &Metrics{
		Registry:  registry,
		rows:      counters("buffet_rows_total", "Rows that a stage has passed on.", "stage", "feed"),
		alarms:    counters("buffet_alarms_total", "Alarms that have started.", "feed"),
		rejects:   counters("buffet_rejects_total", "Messages and readings that were set aside.", "feed", "reason"),
		failures:  counters("buffet_failures_total", "Times that a worker or sink has had to take a feed up again.", "role", "feed"),
		sources:   gauges("buffet_sources", "Established sources."),
		inAlarm:   gauges("buffet_in_alarm", "Whether the feed's last row is in alarm."),
		lag:       gauges("buffet_lag_seconds", "How long the rows that the sink last took had been in the log."),
		pushbacks: factory.NewCounter(prometheus.CounterOpts{Name: "buffet_pushbacks_total", Help: "Times that a write has waited for room."}),
		latency: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "buffet_event_latency_seconds", Help: "The time from a row's entry in the log to the commit of its event or alarm.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60},
		}),
	}
}

// Reject counts something that an input has set aside. The reason should be one of a few fixed words.
func (m *Metrics) Reject(feed, reason string) { m.rejects.WithLabelValues(feed, reason).Inc() }

func (m *Metrics) inferred(feed string, out *schema.Output) {
	m.rows.WithLabelValues("infer", feed).Add(float64(len(out.Results.Score)))
	m.sources.WithLabelValues(feed).Set(float64(out.Sources))
	inAlarm, alarms := 0.0, m.alarms.WithLabelValues(feed)
	if out.InAlarm {
		inAlarm = 1
	}
	m.inAlarm.WithLabelValues(feed).Set(inAlarm)
	for _, event := range out.Results.Events {
		if event.Kind == online.AlarmStarted {
			alarms.Inc()
		}
	}
}

func (m *Metrics) stored(feed string, rows int, lag time.Duration) {
	m.rows.WithLabelValues("sink", feed).Add(float64(rows))
	m.lag.WithLabelValues(feed).Set(lag.Seconds())
}

// forget drops the gauges of a feed that has moved to another process.
func (m *Metrics) forget(r role, feed string) {
	if r == sinkRole {
		m.lag.DeleteLabelValues(feed)
		return
	}
	m.sources.DeleteLabelValues(feed)
	m.inAlarm.DeleteLabelValues(feed)
}

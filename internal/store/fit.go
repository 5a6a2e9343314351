package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/buffet-io/buffet/internal/frame"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
)

// Fit is the result of exact MCMC on a finite table.
type Fit struct {
	Summary online.Summary
	// Chains holds each chain's kept draws.
	Chains [][]online.Draw
	Report FitReport
	// Readings is the table, and Results what the fit made of its rows: Z and X as
	// activations, and fills. Both are optional, and so is each list in Results.
	Readings table.Batch
	Results  online.Results
}

// FitReport says what was sampled and how far to trust it.
type FitReport struct {
	// Model states the exact model that was sampled.
	Model string `json:"model"`
	// Warnings says in plain sentences where the chains disagree.
	Warnings    []string     `json:"warnings,omitempty"`
	Diagnostics []Diagnostic `json:"diagnostics"`
	// SourceCounts holds the posterior probability of 0, 1, 2, ... sources.
	SourceCounts []float64 `json:"source_counts,omitempty"`
	// HeldOut is the held-out log predictive density, if it was asked for.
	HeldOut *float64 `json:"held_out,omitempty"`
}

// Diagnostic describes the draws of one quantity. A figure that is not defined is NaN.
type Diagnostic struct {
	Name      string
	Mean, SD  float64
	RHat, ESS float64
}

type diagnosticJSON struct {
	Name string `json:"name"`
	Mean Number `json:"mean"`
	SD   Number `json:"sd"`
	RHat Number `json:"r_hat"`
	ESS  Number `json:"ess"`
}

// MarshalJSON writes null for a figure that is not finite.
func (d Diagnostic) MarshalJSON() ([]byte, error) {
	return json.Marshal(diagnosticJSON{d.Name, Number(d.Mean), Number(d.SD), Number(d.RHat), Number(d.ESS)})
}

// UnmarshalJSON reads null as NaN.
func (d *Diagnostic) UnmarshalJSON(text []byte) error {
	var stored diagnosticJSON
	err := json.Unmarshal(text, &stored)
	*d = Diagnostic{stored.Name, float64(stored.Mean), float64(stored.SD), float64(stored.RHat), float64(stored.ESS)}
	return err
}

// fitTables are the tables in which a fit can have rows.
var fitTables = []string{"channels", "models", "draws", "fits", "events", "alarms", "labels", "segments", "outlines"}

// SaveFit stores a fit, in place of any earlier fit of that feed. It refuses a feed that is a stream.
func (s *Store) SaveFit(ctx context.Context, feed string, fit Fit) error {
	earlier, err := s.claim(ctx, feed, true)
	if err != nil {
		return err
	}
	replaced, err := s.segments(ctx, s.db, feed)
	if err != nil {
		return err
	}
	now := time.Now()
	c := &commit{claim: &claim{
		store: s, epoch: earlier.epoch, positions: map[string]int32{}, lastTime: NoTime,
		feed: Feed{Name: feed, LastTime: NoTime, StoredAt: NoTime},
	}}
	output := Output{Sequence: 1, Readings: fit.Readings, Results: fit.Results, Summary: &fit.Summary}
	for _, channel := range fit.Summary.Channels {
		output.Channels = append(output.Channels, channel.Name)
	}
	if err := c.add(ctx, output, now); err != nil {
		return err
	}
	if c.cursor, c.rows = earlier.cursor, toDatabase; fit.Readings.Rows() > 0 {
		c.rows = toFile
	}
	if err := c.prepare(ctx, new([]frame.Frame)); err != nil {
		return err
	}
	err = s.update(ctx, func(tx *transaction) error {
		for _, name := range fitTables {
			tx.exec(`DELETE FROM `+name+` WHERE feed = $1`, feed)
		}
		if c.write(tx, now); c.stale {
			return ErrStale
		}
		tx.exec(`INSERT INTO fits VALUES ($1, $2)`, feed, tx.json(fit.Report))
		for chain, draws := range fit.Chains {
			for _, draw := range draws {
				encoded, err := encodeDraw(draw)
				if err != nil {
					return err
				}
				encoded.insert(tx, feed, chain)
			}
		}
		return nil
	})
	for _, seg := range replaced {
		if err == nil {
			err = seg.remove(seg.path)
		}
	}
	if err != nil {
		return err
	}
	return c.finish(now)
}

// FitReport returns what was stored with a fit.
func (s *Store) FitReport(ctx context.Context, feed string) (FitReport, error) {
	report, err := first(ctx, s.db, scanJSON[FitReport], `SELECT report FROM fits WHERE feed = $1`, feed)
	if err != nil {
		return report, fmt.Errorf("a fit of feed %s: %w", feed, err)
	}
	return report, nil
}

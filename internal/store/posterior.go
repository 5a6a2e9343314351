package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"github.com/fxamacker/cbor/v2"
	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/online"
)

// ModelJSON is an [online.Summary] in the form that is stored, exported and served.
type ModelJSON struct {
	Feed     string        `json:"feed"`
	Model    online.Model  `json:"model"`
	Rows     int64         `json:"rows"`
	Channels []ChannelJSON `json:"channels"`
	Sources  []SourceJSON  `json:"sources"`
}

// ChannelJSON is an [online.Channel] with its unit.
type ChannelJSON struct {
	Name    string  `json:"name"`
	Unit    string  `json:"unit,omitempty"`
	Mean    float64 `json:"mean"`
	NoiseSD float64 `json:"noise_sd"`
	Missing int64   `json:"missing"`
	Masked  int64   `json:"masked"`

	Unwatched bool `json:"unwatched,omitempty"`
}

// SourceJSON has the fields of an [online.Source].
type SourceJSON struct {
	ID        int       `json:"id"`
	BornRow   int64     `json:"born_row"`
	Name      string    `json:"name,omitempty"`
	Fault     bool      `json:"fault,omitempty"`
	Dormant   bool      `json:"dormant,omitempty"`
	Activity  float64   `json:"activity"`
	Explained float64   `json:"explained"`
	Loading   []float64 `json:"loading"`
	LoadingSD []float64 `json:"loading_sd"`
	Strongest []int     `json:"strongest"`
}

// NewModelJSON converts a summary. Units is in the order of its channels, and may be short.
func NewModelJSON(feed string, summary online.Summary, units []string) ModelJSON {
	model := ModelJSON{feed, summary.Model, summary.Rows, []ChannelJSON{}, []SourceJSON{}}
	for i, c := range summary.Channels {
		model.Channels = append(model.Channels, ChannelJSON{c.Name, "", c.Mean, c.NoiseSD, c.Missing, c.Masked, c.Unwatched})
		if i < len(units) {
			model.Channels[i].Unit = units[i]
		}
	}
	for _, source := range summary.Sources {
		model.Sources = append(model.Sources, SourceJSON(source))
	}
	return model
}

// Model returns a feed's latest posterior summary.
func (s *Store) Model(ctx context.Context, feed string) (online.Summary, error) {
	model, err := first(ctx, s.db, scanJSON[ModelJSON], `SELECT summary FROM models WHERE feed = $1`, feed)
	if err != nil {
		return online.Summary{}, fmt.Errorf("the model of feed %s: %w", feed, err)
	}
	summary := online.Summary{Model: model.Model, Rows: model.Rows}
	for _, c := range model.Channels {
		summary.Channels = append(summary.Channels, online.Channel{Name: c.Name, Mean: c.Mean, NoiseSD: c.NoiseSD, Missing: c.Missing, Masked: c.Masked, Unwatched: c.Unwatched})
	}
	for _, source := range model.Sources {
		summary.Sources = append(summary.Sources, online.Source(source))
	}
	return summary, nil
}

// SourceState is a source at one point of the posterior's history.
type SourceState struct {
	Rows      int64   `json:"rows"`
	Time      Time    `json:"time"`
	Activity  float64 `json:"activity"`
	Explained float64 `json:"explained"`
}

// SourceHistory returns a source's states, in order.
func (s *Store) SourceHistory(ctx context.Context, feed string, source int) ([]SourceState, error) {
	return all(ctx, s.db, func(rows *sql.Rows, state *SourceState) error {
		return rows.Scan(&state.Rows, &state.Time, &state.Activity, &state.Explained)
	}, `SELECT row_count, time, activity, explained FROM source_history WHERE feed = $1 AND source = $2 ORDER BY row_count`, feed, source)
}

// newPosterior is an encoded summary that waits to be committed.
type newPosterior struct {
	rows    int64
	time    Time
	text    string
	sources []SourceJSON // only the fields that are not lists are still valid
}

func encodePosterior(model ModelJSON, at Time) (*newPosterior, error) {
	text, err := json.Marshal(model)
	return &newPosterior{model.Rows, at, string(text), model.Sources}, err
}

func (p *newPosterior) insertAsLatest(tx *transaction, feed string) {
	tx.exec(`INSERT INTO models VALUES ($1, $2) ON CONFLICT (feed) DO UPDATE SET summary = excluded.summary`, feed, p.text)
	tx.exec(`UPDATE feeds SET source_count = $2 WHERE feed = $1`, feed, len(p.sources))
}

func (p *newPosterior) insertInHistory(tx *transaction, feed string, now time.Time) {
	tx.exec(`INSERT INTO posteriors VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`, feed, p.rows, p.time, now.UnixNano(), p.text)
	for _, source := range p.sources {
		tx.exec(`INSERT INTO source_history VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
			feed, source.ID, p.rows, p.time, source.Activity, source.Explained)
	}
}

// storedDraw is the CBOR of a draw: its G is left nil, and given by rows instead.
type storedDraw struct {
	Draw online.Draw
	G    []float64
}

// newDraw is an encoded draw that waits to be committed.
type newDraw struct {
	rows            int64
	features        int
	sources         int
	alpha, logJoint Number
	content         []byte
}

func encodeDraw(draw online.Draw) (newDraw, error) {
	stored := storedDraw{Draw: draw}
	if stored.Draw.G = nil; draw.G != nil {
		stored.G = mat.DenseCopyOf(draw.G).RawMatrix().Data
	}
	sources := 0
	for _, id := range draw.IDs {
		sources += min(id, 1)
	}
	content, err := cbor.Marshal(stored)
	return newDraw{draw.Rows, len(draw.IDs), sources, Number(draw.Alpha), Number(draw.LogJoint), content}, err
}

// insert appends the draw to its chain.
func (d newDraw) insert(tx *transaction, feed string, chain int) {
	tx.exec(`INSERT INTO draws VALUES ($1, $2, (SELECT COALESCE(MAX(draw) + 1, 0) FROM draws WHERE feed = $1 AND chain = $2), $3, $4, $5, $6, $7, $8)`,
		feed, chain, d.rows, d.features, d.sources, d.alpha, d.logJoint, d.content)
}

// ChainDraw is a draw with its place. Both numbers count from 0, and a stream is one chain.
type ChainDraw struct {
	Chain, Number int64
	online.Draw
}

func scanDraw(rows *sql.Rows, d *ChainDraw) error {
	var (
		content sql.RawBytes
		stored  storedDraw
	)
	if err := rows.Scan(&d.Chain, &d.Number, &content); err != nil {
		return err
	}
	if err := decodeCBOR(content, &stored); err != nil {
		return err
	}
	if d.Draw = stored.Draw; len(stored.G) > 0 {
		d.G = mat.NewDense(len(stored.G)/len(d.Channels), len(d.Channels), stored.G)
	}
	return nil
}

// EachDraw calls visit with each of a feed's draws, chain by chain.
func (s *Store) EachDraw(ctx context.Context, feed string, visit func(ChainDraw) error) error {
	for last := (ChainDraw{Number: -1}); ; {
		page, err := all(ctx, s.db, scanDraw, `SELECT chain, draw, content FROM draws
			WHERE feed = $1 AND (chain, draw) > ($2, $3) ORDER BY chain, draw LIMIT 16`, feed, last.Chain, last.Number)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, last = range page {
			if err := visit(last); err != nil {
				return err
			}
		}
	}
}

// LastDraw returns the last draw of a feed's first chain.
func (s *Store) LastDraw(ctx context.Context, feed string) (online.Draw, error) {
	last, err := first(ctx, s.db, scanDraw, `SELECT chain, draw, content FROM draws WHERE feed = $1 AND chain = 0 ORDER BY draw DESC LIMIT 1`, feed)
	if err != nil {
		return online.Draw{}, fmt.Errorf("a draw of feed %s: %w", feed, err)
	}
	return last.Draw, nil
}

// TracePoint is what is plotted of a draw.
type TracePoint struct {
	Chain    int    `json:"chain"`
	Draw     int    `json:"draw"`
	Features int    `json:"features"`
	Sources  int    `json:"sources"`
	Alpha    Number `json:"alpha"`
	LogJoint Number `json:"log_joint"`
}

// Traces returns a point for each of a feed's draws, chain by chain.
func (s *Store) Traces(ctx context.Context, feed string) ([]TracePoint, error) {
	return all(ctx, s.db, func(rows *sql.Rows, p *TracePoint) error {
		return rows.Scan(&p.Chain, &p.Draw, &p.Features, &p.Sources, &p.Alpha, &p.LogJoint)
	}, `SELECT chain, draw, features, sources, alpha, log_joint FROM draws WHERE feed = $1 ORDER BY chain, draw`, feed)
}

package online

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/fill"
	"github.com/buffet-io/buffet/online/internal/gibbs"
	"github.com/buffet-io/buffet/online/internal/structure"
	"github.com/buffet-io/buffet/online/internal/watch"
)

// Stream learns a model from rows as they arrive. Its results depend only on the
// configuration and the rows, never on how they are cut into batches. It is not
// safe for concurrent use.
type Stream struct {
	state state

	binding binding
	source  rand.PCG
	rng     *rand.Rand
}

// state is all that a stream saves.
type state struct {
	Config   Config
	Rows     int64
	Origin   int64 // the first row of the warm-up, from which the monitor and the filler count
	Counted  int64 // the row from which gaps are counted
	Channels channels
	WarmUp   *warmUp // nil afterwards

	Chain    *gibbs.Chain
	Features []identity // who each of the chain's features is
	LastID   int
	Schedule schedule

	Recent    kernel.Matrix // the latest rows, each at its number modulo recentRows
	Store     structure.Store
	SlowVotes int       // positive if reviews have mostly seen consecutive rows resemble one another
	Memory    []float32 // by slot: the rows that are worth one independent row

	Monitor *watch.Monitor
	Filler  *fill.Filler
}

// ErrBatch is wrapped by every error about a [Batch].
var ErrBatch = errors.New("bad batch")

// NewStream starts a stream that has seen no rows.
func NewStream(config Config) (*Stream, error) {
	config, err := config.Resolved()
	if err != nil {
		return nil, err
	}
	return &Stream{state: state{
		Config:  config,
		WarmUp:  &warmUp{},
		Chain:   gibbs.New(config.spec(), 0),
		Monitor: watch.New(watch.Settings{AlarmRate: config.AlarmRate, MinAlarmRows: config.MinAlarmRows, HalfLife: config.HalfLife}),
		Filler:  fill.New(config.HalfLife),
	}}, nil
}

// Config returns the resolved configuration.
func (s *Stream) Config() Config { return s.state.Config }

// Rows returns the number of rows observed.
func (s *Stream) Rows() int64 { return s.state.Rows }

// Channels returns every channel named so far, in order of appearance. The caller must not change the slice.
func (s *Stream) Channels() []string { return s.state.Channels.Names }

// ResetCounts starts the counts of missing and masked readings again, for a stream that is to carry on with another feed.
func (s *Stream) ResetCounts() {
	s.state.Counted = s.state.Rows
	for i := range s.state.Channels.States {
		state := &s.state.Channels.States[i]
		state.Missing, state.Masked = 0, 0
	}
}

// Observe scores the batch's rows and learns from them, overwriting results.
// After an error the stream is as it was.
func (s *Stream) Observe(batch Batch, results *Results) error {
	st := &s.state
	counted := st.Rows
	if st.WarmUp != nil {
		counted = st.Origin // its gaps are counted when it ends
	}
	if err := s.binding.bind(&st.Channels, batch, max(0, counted-st.Counted)); err != nil {
		return fmt.Errorf("%w: %w", ErrBatch, err)
	}
	defer s.binding.release()
	*results = Results{
		FirstRow: st.Rows, Score: results.Score[:0], Alarm: results.Alarm[:0], TopChannel: results.TopChannel[:0],
		Activations: results.Activations[:0], Fills: results.Fills[:0], Events: results.Events[:0],
	}
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	for from := 0; from < s.binding.rows; {
		rows, learn := min(s.binding.rows-from, tickRows-int(st.Rows%tickRows)), !batch.NoLearn
		if last := st.Config.LearnRows; last > st.Rows {
			rows = int(min(int64(rows), last-st.Rows))
		} else if last > 0 {
			learn = false
		}
		if st.WarmUp != nil {
			s.gather(from, rows, learn, w, results)
		} else {
			rows = s.take(from, rows, learn, w, results)
			s.advance(learn, results)
		}
		from += rows
	}
	return nil
}

// purpose separates the random numbers that are drawn at one row.
type purpose uint64

const (
	forSharedStep purpose = iota
	forRowUpdate
	forProbe
	forReview
)

// random returns numbers that depend only on the seed, the row and the purpose.
func (s *Stream) random(row int64, p purpose) *rand.Rand {
	if s.rng == nil {
		s.rng = rand.New(&s.source)
	}
	s.source.Seed(s.state.Config.Seed, uint64(row)<<3|uint64(p))
	return s.rng
}

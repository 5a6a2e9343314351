package online_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

// session is a stream and everything that it has said.
type session struct {
	*online.Stream
	online.Results
	t *testing.T
}

func start(t *testing.T, config online.Config) *session {
	t.Helper()
	stream, err := online.NewStream(config)
	require.NoError(t, err)
	return &session{Stream: stream, t: t}
}

func learn(t *testing.T, config online.Config, feed simulate.Feed) *session {
	t.Helper()
	return start(t, config).observe(online.Batch{Channels: feed.Names, Columns: feed.Columns})
}

func (s *session) observe(batch online.Batch) *session {
	s.t.Helper()
	var r online.Results
	require.NoError(s.t, s.Observe(batch, &r))
	s.Score, s.Alarm, s.TopChannel = append(s.Score, r.Score...), append(s.Alarm, r.Alarm...), append(s.TopChannel, r.TopChannel...)
	s.Activations, s.Fills, s.Events = append(s.Activations, r.Activations...), append(s.Fills, r.Fills...), append(s.Events, r.Events...)
	return s
}

func (s *session) rows(feed simulate.Feed, from, to int) *session {
	s.t.Helper()
	return s.observe(online.Batch{Channels: feed.Names, Columns: feed.Slice(from, to)})
}

// events returns the events of one kind from a row on.
func (s *session) events(kind online.EventKind, from int64) (events []online.Event) {
	for _, event := range s.Events {
		if event.Kind == kind && event.Row >= from {
			events = append(events, event)
		}
	}
	return events
}

func (s *session) ids() (ids []int) {
	for _, source := range s.Summary().Sources {
		ids = append(ids, source.ID)
	}
	return ids
}

func (s *session) loadings() (loadings [][]float64) {
	for _, source := range s.Summary().Sources {
		loadings = append(loadings, source.Loading)
	}
	return loadings
}

// addSource adds a new direction to rows from to to−1, with an activation that value draws.
func addSource(feed simulate.Feed, from, to int, value func(*rand.Rand) float64) {
	directions, rng := rand.New(rand.NewPCG(7, 7)), rand.New(rand.NewPCG(uint64(from), 8))
	loading := make([]float64, len(feed.Columns))
	for d := range loading {
		loading[d] = directions.NormFloat64()
	}
	for row := from; row < to; row++ {
		x := value(rng)
		for d, column := range feed.Columns {
			column[row] += x * loading[d]
		}
	}
}

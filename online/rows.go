package online

import (
	"runtime"
	"sync"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
	"github.com/buffet-io/buffet/online/internal/fill"
	"github.com/buffet-io/buffet/online/internal/gibbs"
)

// recentRows is how many of the latest rows a stream keeps whole.
const recentRows = WarmUpRows

// workspace is the memory that a batch needs while it is observed. Streams share
// them, so that an idle one costs only its state.
type workspace struct {
	chunks              [8]chunk
	strip, completed    kernel.Matrix
	gapFinder, onFinder kernel.Finder
	block               block.Rows
	estimates           []fill.Estimate
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// take scores and learns from some of the rows that start at from, and returns how many.
func (s *Stream) take(from, rows int, learn bool, w *workspace, results *Results) int {
	st := &s.state
	rows = s.binding.untilFirstMove(&st.Channels, from, rows)
	s.binding.countWaiting(&st.Channels, from, rows)
	at := int(st.Rows % recentRows)
	values := st.Recent.Slice(at, at+rows)
	gaps := s.binding.standardise(&st.Channels, values, from, st.Config.Plain, w)

	s.sample(values, gaps, learn, w, results)
	if learn {
		s.binding.keepEarly(&st.Channels, from, rows)
		st.Store.Offer(values, st.Config.HalfLife)
	}
	if st.Rows += int64(rows); !learn {
		st.Schedule.LearnedFrom = st.Rows
		st.Channels.forgetBeyond()
	}
	return rows
}

// sample takes the rows through the local step in chunks. Chunks that are enough work are
// drawn on several cores; they are always learned from and handed on in order.
func (s *Stream) sample(values kernel.Matrix, gaps []kernel.Cell, learn bool, w *workspace, results *Results) {
	const worthACore = 1 << 20 // multiply-adds
	st, k := &s.state, s.state.Chain.K()
	sequential, size, cores := learn && st.Config.Update == Sequential, gibbs.ChunkRows(values.Cols), 1
	if work := k * (values.Rows*values.Cols + k*len(gaps)); work >= 2*worthACore && !sequential {
		cores = min(runtime.GOMAXPROCS(0), work/worthACore, len(w.chunks))
	}
	switch {
	case sequential:
		size = 1
	case cores > 1:
		size = kernel.Pad((values.Rows + cores - 1) / cores)
		st.Chain.Settle()
	case len(gaps) > values.Rows:
		size = values.Rows // gaps are summed by channel, which goes faster on many rows
	}
	for from := 0; from < values.Rows; {
		round := w.chunks[:min(cores, (values.Rows-from+size-1)/size)]
		for i := range round {
			c, to := &round[i], min(values.Rows, from+size)
			c.cut(values, gaps, st.Rows, from, to)
			if from = to; i > 0 {
				c.done.Go(func() { c.Sample(st.Chain, c.values, c.gaps, s.localKey(c.first)) })
			}
		}
		round[0].Sample(st.Chain, round[0].values, round[0].gaps, s.localKey(round[0].first))
		for i := range round {
			c := &round[i]
			c.done.Wait()
			if learn && !sequential {
				st.Chain.Add(&c.Local)
			}
			s.handOn(c, learn, w, results)
			if sequential {
				st.Chain.AddRow(&c.Local, s.random(c.first, forRowUpdate))
			}
		}
	}
}

// chunk is a run of rows, and their local step.
type chunk struct {
	gibbs.Local
	first   int64
	values  kernel.Matrix
	gaps    []kernel.Cell
	shifted []kernel.Cell
	done    sync.WaitGroup
}

// cut makes the chunk rows from to to−1 of values, whose first row is given.
func (c *chunk) cut(values kernel.Matrix, gaps []kernel.Cell, first int64, from, to int) {
	c.first, c.values, c.gaps = first+int64(from), values.Slice(from, to), gibbs.CellsOf(gaps, from, to)
	if from > 0 {
		c.shifted = gibbs.AppendShifted(c.shifted[:0], c.gaps, -from)
		c.gaps = c.shifted
	}
}

func (s *Stream) localKey(row int64) uint64 {
	return s.state.Config.Seed*0x9e3779b97f4a7c15 + uint64(row)
}

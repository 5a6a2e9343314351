package online

import (
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
)

// warmUp holds the first rows as they were read, until there are enough to standardise and fit.
type warmUp struct {
	Columns [][]float64 // by channel; one that came late is shorter
	Learned []bool      // by row
}

// gather keeps rows of the warm-up, and ends it when it is complete.
func (s *Stream) gather(from, rows int, learn bool, w *workspace, results *Results) {
	st, kept := &s.state, s.state.WarmUp
	if learn {
		s.binding.keepEarly(&st.Channels, from, rows)
	}
	for i, column := range s.binding.columns {
		if i == len(kept.Columns) {
			kept.Columns = append(kept.Columns, nil)
		}
		kept.Columns[i] = append(kept.Columns[i], column[from:from+rows]...)
	}
	kept.Learned = append(kept.Learned, slices.Repeat([]bool{learn}, rows)...)
	for range rows {
		results.Score, results.Alarm, results.TopChannel = append(results.Score, float32(math.NaN())), append(results.Alarm, false), append(results.TopChannel, -1)
	}
	if st.Rows += int64(rows); st.Rows == st.Origin+WarmUpRows {
		s.endWarmUp(w, results)
	}
}

func (s *Stream) endWarmUp(w *workspace, results *Results) {
	st, kept := &s.state, s.state.WarmUp
	st.WarmUp = nil
	st.Channels.admit(st.Config.Plain)
	s.binding.arrange(&st.Channels)
	s.widen()

	var past binding
	for _, column := range kept.Columns {
		past.columns = append(past.columns, append(slices.Repeat([]float64{math.NaN()}, WarmUpRows-len(column)), column...))
	}
	past.arrange(&st.Channels)
	past.countWaiting(&st.Channels, 0, WarmUpRows)
	if len(st.Channels.Slots) == 0 { // there was nothing to learn from, so it starts again
		st.WarmUp, st.Origin = &warmUp{}, st.Rows
		return
	}
	gaps := past.standardise(&st.Channels, st.Recent, 0, st.Config.Plain, w)
	st.Channels.forgetBeyond()
	eachRun(kept.Learned, func(from, to int, learn bool) {
		if st.Schedule.LearnedFrom = st.Origin + int64(to); learn {
			st.Schedule.LearnedFrom = st.Origin + int64(from)
			st.Store.Offer(st.Recent.Slice(from, to), st.Config.HalfLife)
		}
	})
	results.Events = append(results.Events, Event{Row: st.Rows - 1, Kind: WarmedUp})
	given := st.Chain.Rows > 0
	if !given {
		s.review(results)
	}
	eachRun(kept.Learned, func(from, to int, learn bool) {
		c := &w.chunks[0]
		c.cut(st.Recent, gaps, st.Origin, from, to)
		c.Sample(st.Chain, c.values, c.gaps, s.localKey(c.first))
		if learn && given {
			st.Chain.Add(&c.Local)
		}
		s.handOn(c, learn, w, results)
	})
	s.step()
}

// eachRun calls do for each stretch of equal flags.
func eachRun(flags []bool, do func(from, to int, flag bool)) {
	for from, to := 0, 1; from < len(flags); to++ {
		if to == len(flags) || flags[to] != flags[from] {
			do(from, to, flags[from])
			from = to
		}
	}
}

// widen makes room for new slots, in which all past rows have a gap.
func (s *Stream) widen() {
	st, slots := &s.state, len(s.state.Channels.Slots)
	st.Recent = widened(st.Recent, recentRows, slots)
	st.Store.Rows = widened(st.Store.Rows, st.Store.Rows.Rows, slots)
	st.Memory = append(st.Memory, slices.Repeat([]float32{1}, slots-len(st.Memory))...)
	st.Chain.Widen(slots)
}

func widened(m kernel.Matrix, rows, cols int) kernel.Matrix {
	out := m.Resized(rows, cols)
	for row := range rows {
		kernel.Fill(out.Row(row)[m.Cols:], float32(math.NaN()))
	}
	return out
}

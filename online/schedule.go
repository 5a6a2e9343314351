package online

import (
	"math"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/gibbs"
	"github.com/buffet-io/buffet/online/internal/structure"
)

const (
	// tickRows is the grid of row counts on which the model may change.
	tickRows = 128
	// largestBatch bounds the rows between two shared steps, on all but the largest models.
	largestBatch = 4096
	// longestProbeWait and longestReviewGap bound how far the structure steps back off.
	longestProbeWait = 8192
	longestReviewGap = 1 << 17
)

// schedule says when the shared and structure steps are next due, in rows.
type schedule struct {
	NextStep, NextReview, ReviewGap int64
	LastBirth                       int64
	LearnedFrom                     int64 // the start of the present stretch of learned rows

	// NewbornUntil ends the rows in which the last feature, which a probe found, is reconsidered.
	NewbornUntil int64
	Churn        float64 // sources that a settled feed has lately lost
	// A probe that finds nothing is tried less and less often, unless the misfit doubles.
	NextProbe, ProbeWait int64
	ProbedMisfit         float64
	// Misfit and Readings are the batch's sums at the last tick.
	Misfit, Readings float64
}

// advance takes whatever steps are due at the present row.
func (s *Stream) advance(learning bool, results *Results) {
	st := &s.state
	if learning && st.Rows == st.Config.LearnRows {
		s.step()
		s.review(results)
	}
	if st.Rows%tickRows != 0 {
		return
	}
	if learning && st.Rows != st.Config.LearnRows {
		if !s.reconsider() {
			s.probe()
		}
		if st.Rows >= st.Schedule.NextStep || st.Rows >= st.Schedule.NextReview {
			s.step()
		}
		if !st.Chain.Finite() { // readings that float32 cannot hold must not end the feed
			s.adopt(gibbs.New(st.Chain.Spec, st.Chain.D()), results)
			st.Schedule.NextReview = st.Rows
		}
		if st.Rows >= st.Schedule.NextReview {
			s.review(results)
		}
		s.rescale(results)
		if added := st.Channels.admit(st.Config.Plain); added != nil {
			s.step()
			s.widen()
			s.binding.arrange(&st.Channels)
			s.hasten()
			results.Events = append(results.Events, Event{Row: st.Rows - 1, Kind: ChannelAdded, Channels: added})
		}
	}
	s.followSources(results)
}

// step takes the shared step. The next comes once the batch can make a difference:
// soon while the model or a feature is young, and ever later as evidence builds up.
func (s *Stream) step() {
	st := &s.state
	st.Chain.Redraw(st.Config.HalfLife, s.random(st.Rows, forSharedStep))
	s.planStep()
}

func (s *Stream) planStep() {
	st, plan := &s.state, &s.state.Schedule
	most := float64(largestBatch)
	if st.Config.Update == Sequential {
		most = 4 * tickRows
	} else if s.large() {
		most *= 2
	}
	batch := min(most, st.Chain.Rows/4, float64(st.Rows-plan.LastBirth)/2)
	plan.NextStep, plan.Misfit, plan.Readings = st.Rows+int64(batch), 0, 0
}

// large says whether the model has so many loadings that its steps are dear.
func (s *Stream) large() bool { return s.state.Chain.K()*s.state.Chain.D() > 1<<14 }

// hasten has the steps come sooner, since the model has something new to learn.
func (s *Stream) hasten() {
	st, plan := &s.state, &s.state.Schedule
	plan.LastBirth, plan.ReviewGap = st.Rows, min(plan.ReviewGap, int64(4*largestBatch*max(1, plan.Churn*plan.Churn)))
	plan.NextReview = min(plan.NextReview, st.Rows+plan.ReviewGap)
	s.planStep()
}

// probe looks for a new source if the last tick's rows fit clearly worse than noise would.
func (s *Stream) probe() {
	st, plan := &s.state, &s.state.Schedule
	sum, readings := st.Chain.Misfit()
	misfit, count := (sum-plan.Misfit)/(readings-plan.Readings)-1, readings-plan.Readings
	plan.Misfit, plan.Readings = sum, readings
	plan.Churn *= 1 - tickRows/min(8*st.Config.HalfLife, 2*longestReviewGap)
	young := 3 * float64(st.Chain.K()) / st.Chain.Rows // the loadings' own error
	if st.Chain.Rows == 0 || count == 0 || misfit < 0.02+young+5*math.Sqrt(2/count) {
		plan.ProbedMisfit *= 0.995
		return
	}
	recent := s.learnedRecently()
	if recent.Rows < tickRows/2 || st.Rows < plan.NextProbe && misfit < 2*plan.ProbedMisfit {
		return
	}
	if st.Rows > plan.NextProbe+2*max(plan.ProbeWait, 4*tickRows) || misfit > 4*plan.ProbedMisfit {
		plan.ProbeWait = 0
	}
	plan.ProbeWait = min(max(tickRows/2, 2*plan.ProbeWait), longestProbeWait)
	plan.NextProbe, plan.ProbedMisfit = st.Rows+plan.ProbeWait, max(misfit, 0.9*plan.ProbedMisfit)
	// Where new sources keep failing to last, it takes more to be one.
	bar := 1 + plan.Churn*plan.Churn*plan.Churn/8
	if grown := structure.Probe(st.Chain, recent, st.SlowVotes > 0, bar, s.random(st.Rows, forProbe)); grown != nil {
		st.Chain, st.Features = grown, append(st.Features, identity{BornRow: st.Rows + tickRows})
		plan.NewbornUntil = st.Rows + 6*tickRows
		s.orient(len(st.Features)-1, nil)
		s.hasten()
	}
}

// reconsider gives a newborn feature a better loading, if more rows have shown one.
func (s *Stream) reconsider() bool {
	st, last := &s.state, len(s.state.Features)-1
	if st.Rows > st.Schedule.NewbornUntil || st.Features[last].Name != "" || st.Rows-st.Schedule.LearnedFrom < tickRows {
		return false
	}
	better := structure.Reconsider(st.Chain, s.learnedRecently(), st.SlowVotes > 0, s.random(st.Rows, forProbe))
	if better == nil {
		return false
	}
	earlier := relativeLoading(st.Chain, last)
	st.Chain = better
	s.orient(last, earlier)
	s.hasten()
	return true
}

// learnedRecently returns the latest rows in order, back to the last that was not learned from.
func (s *Stream) learnedRecently() kernel.Matrix {
	st := &s.state
	first := max(st.Rows-recentRows, st.Schedule.LearnedFrom)
	rows := kernel.NewMatrix(int(st.Rows-first), st.Recent.Cols)
	for i := range rows.Rows {
		copy(rows.Row(i), st.Recent.Row(int((first+int64(i))%recentRows)))
	}
	return rows
}

// review tries every structure move on the store. Reviews come at doubling distances,
// which stop at four half-lives while they change something, and grow faster once they do not.
func (s *Stream) review(results *Results) {
	st, plan := &s.state, &s.state.Schedule
	plan.ReviewGap = max(WarmUpRows, min(2*plan.ReviewGap, int64(min(max(8*st.Config.HalfLife, 2*largestBatch), longestReviewGap))))
	if rng := s.random(st.Rows, forReview); st.Store.Rows.Rows >= tickRows/2 && st.Chain.D() > 0 {
		recent := s.learnedRecently()
		timed := recent.Rows >= tickRows/2 && !st.Config.Plain
		if timed && structure.Slow(recent) {
			st.SlowVotes = min(st.SlowVotes+2, 8) // a quiet spell hides memory, so a sighting counts double
		} else if timed {
			st.SlowVotes = max(st.SlowVotes-1, -4)
		}
		reviewed, changed := structure.Review(st.Chain, st.Store.Rows, st.SlowVotes > 0, rng)
		if timed {
			for d, memory := range structure.Memory(reviewed, recent, rng) {
				st.Memory[d] += (memory - st.Memory[d]) / float32(min(plan.ReviewGap/WarmUpRows, 2))
			}
		}
		// While the store has every row, its statistics are the better ones.
		if changed || st.Store.Whole() && reviewed.Rows >= st.Chain.Rows {
			s.adopt(reviewed, results)
		}
		if changed {
			plan.ReviewGap = int64(min(float64(plan.ReviewGap), max(4*st.Config.HalfLife, 2*largestBatch)))
		} else if st.Rows >= largestBatch || s.large() && st.Rows >= largestBatch/4 {
			plan.ReviewGap += 2 * plan.ReviewGap
		}
	}
	plan.NextReview = st.Rows + plan.ReviewGap
	s.planStep()
}

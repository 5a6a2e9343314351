package layout

import (
	"bytes"
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/input/cell"
	"github.com/buffet-io/buffet/internal/input/clock"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/table"
)

const (
	maxSuspects    = 64
	enoughEvidence = 200
)

// tagFinder works out which columns say whose readings a record holds. In a wide table the time
// moves on with every record. In a long one it stands still or jumps back, just where a tag changes.
type tagFinder struct {
	suspects []suspect
	// hasValues is set if any suspect that is named like a tag is one, as beside a lone column of values.
	hasValues bool
	// moves counts the records at which the time fell, stood and rose, by the set of suspects that changed.
	moves   [3]map[uint64]int
	records int
	last    int64
	// probe is a column of readings, and jumps sums its changes from each record to the next.
	probe            int
	lastValue, jumps float64
}

type suspect struct {
	column  int
	named   bool // like a series' name
	last    []byte
	changes int
	// lastValues and jumps follow the probe within each of the suspect's values.
	lastValues map[string]float64
	jumps      float64
	returns    int
}

func (l *Layout) suspectTags(profiles []profile) {
	t := &tagFinder{moves: [3]map[uint64]int{{}, {}, {}}, probe: -1, hasValues: l.options.Message || l.hasLoneValues()}
	for c, column := range l.frame.Columns {
		p := &profiles[c]
		isID := p.numeric() && p.whole && idNames.ends(column.Name) && (!p.counting || !counterNames.is(column.Name))
		isText := !p.numeric() && p.texts > 0 && p.shape() == clock.NotATime
		switch {
		case l.isKept(c) || c == l.ApartColumn || slices.Contains(l.time, c) || Match(l.options.Ignore, column.Name) || unitNames.is(column.Name):
		case (isID || isText && !NamesValue(column.Name) && !asideNames.ends(column.Name)) && len(t.suspects) < maxSuspects:
			t.suspects = append(t.suspects, suspect{column: c, named: isID || seriesNames.ends(column.Name), lastValues: map[string]float64{}})
		case column.Role == frame.Channel && (t.probe < 0 || NamesValue(column.Name)):
			t.probe = c
		}
	}
	if len(t.suspects) > 0 {
		l.tagFinder = t
	}
}

func (t *tagFinder) add(f *frame.Frame, record int, time int64) {
	if time == table.NoTime {
		return
	}
	value := math.NaN()
	if t.probe >= 0 && t.records < 5*enoughEvidence {
		value = cell.Parse(f.Columns[t.probe].Texts[record], f.Mark).Number
	}
	var changed uint64
	for i := range t.suspects {
		s := &t.suspects[i]
		text := f.Columns[s.column].Texts[record]
		if !bytes.Equal(text, s.last) {
			if t.records > 0 && len(text) > 0 && len(s.last) > 0 {
				changed |= 1 << i
				s.changes++
			}
			s.last = append(s.last[:0], text...)
		}
		if !math.IsNaN(value) {
			if last, seen := s.lastValues[string(text)]; seen {
				s.jumps, s.returns = s.jumps+math.Abs(value-last), s.returns+1
			}
			s.lastValues[string(text)] = value
		}
	}
	if t.records > 0 {
		move := 1
		if time < t.last {
			move = 0
		} else if time > t.last {
			move = 2
		}
		if t.moves[move][changed]++; !math.IsNaN(value - t.lastValue) {
			t.jumps += math.Abs(value - t.lastValue)
		}
	}
	t.last, t.lastValue = time, value
	t.records++
}

func total(counts map[uint64]int, with, without uint64) (n int) {
	for changed, count := range counts {
		if changed&without == 0 && (with == 0 || changed&with != 0) {
			n += count
		}
	}
	return n
}

// stalls counts the records at which the time did not move in the file's usual direction, one of
// the suspects in with changed, if any are given, and none in without did.
func (t *tagFinder) stalls(with, without uint64) int {
	back := t.moves[0]
	if total(t.moves[0], 0, 0) > 2*total(t.moves[2], 0, 0) {
		back = t.moves[2]
	}
	return total(back, with, without) + total(t.moves[1], with, without)
}

func (t *tagFinder) settled() bool {
	allNamed := !slices.ContainsFunc(t.suspects, func(s suspect) bool { return !s.named })
	if t.hasValues && allNamed || t.stalls(0, 0) >= enoughEvidence {
		return true
	}
	// Only a column that has hardly changed can still turn out to part the file into series.
	return !slices.ContainsFunc(t.suspects, func(s suspect) bool { return s.changes < enoughEvidence/10 && len(s.last) > 0 })
}

// tags returns the columns that are tags.
func (t *tagFinder) tags() []int {
	var chosen uint64
	for i, s := range t.suspects {
		// Series may take turns with times of their own. Each then runs smoothly, and their mixture does not.
		takesTurns := 5*s.changes > t.records && 2*s.returns > min(t.records, 5*enoughEvidence) && (s.named || s.returns >= 8 && s.jumps < t.jumps/3)
		if s.named && (t.hasValues || 3*t.stalls(1<<i, 0) >= max(s.changes, 1)) || takesTurns {
			chosen |= 1 << i
		}
	}
	byName := chosen
	for {
		best, most := -1, 0
		for i, s := range t.suspects {
			if n := t.stalls(1<<i, chosen); n > most && 4*t.stalls(1<<i, 0) >= s.changes && 4*n >= t.stalls(0, chosen) {
				best, most = i, n
			}
		}
		if best < 0 {
			break
		}
		chosen |= 1 << best
	}
	if 5*t.stalls(0, chosen) > t.stalls(0, 0) {
		chosen = byName
	}
	var columns []int
	for i, s := range t.suspects {
		if chosen&(1<<i) != 0 {
			columns = append(columns, s.column)
		}
	}
	return columns
}

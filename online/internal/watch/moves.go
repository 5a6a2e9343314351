package watch

import (
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
)

const (
	mostMoves     = 12
	familiarMoves = 3  // how often a move must have been seen to raise no alarm
	settlingRows  = 12 // how long a familiar move may leave the rows odd
)

// moves remembers sudden changes after which the readings stayed put and the alarm
// ended by itself, such as a plant switching between its modes. No Gaussian model can
// expect them, so the ones that recur are excused.
type moves struct {
	// Changes has a row for each move and then one for the current episode's first row.
	Changes kernel.Matrix
	Seen    [mostMoves]int
	pulls   kernel.Matrix
}

func (m *moves) grow(channels int) { m.Changes = m.Changes.Resized(mostMoves+1, channels) }

// match notes the change from one row to the next, and returns the move that explains it, or −1.
func (m *moves) match(now, before []float32, memory *regression) int {
	change, fitted := m.Changes.Row(mostMoves), 0
	m.pulls.Reshape(m.Changes.Rows, m.Changes.Cols)
	for i := range memory.Groups {
		g, first := &memory.Groups[i], i*groupSize
		for d, member := range g.Members {
			if change[first+d] = 0; member.Fitted {
				change[first+d] = now[first+d] - before[first+d]
			}
		}
		n := len(g.Members)
		kernel.Mul(columns(m.pulls, first, n), columns(m.Changes, first, n), columns(g.Precision.Slice(0, n), 0, n))
		fitted += g.Predicted.Count()
	}
	// Sizes are measured in the precision, where a healthy change has about 1 to 2 for each channel.
	size := dot(change, m.pulls.Row(mostMoves))
	best, leastLeft := -1, max(size/4, float32(4*fitted))
	for k, seen := range m.Seen {
		if seen == 0 {
			continue
		}
		shared := dot(change, m.pulls.Row(k))
		multiple := shared / dot(m.Changes.Row(k), m.pulls.Row(k))
		if left := size - float32(multiple*shared); multiple > 0.5 && multiple < 2 && left < leastLeft {
			best, leastLeft = k, left
		}
	}
	return best
}

// learn counts the change last noted as move k, or if k is −1 puts it in place of the rarest.
func (m *moves) learn(k int) {
	if k < 0 {
		// The moves stay in order of age, so the oldest of the rarest goes.
		k = slices.Index(m.Seen[:], slices.Min(m.Seen[:]))
		copy(m.Seen[k:], m.Seen[k+1:])
		copy(m.Changes.Slice(k, mostMoves).Data, m.Changes.Slice(k+1, mostMoves+1).Data)
		m.Seen[mostMoves-1] = 1
		return
	}
	m.Seen[k] = min(m.Seen[k]+1, 2*familiarMoves)
	move := m.Changes.Row(k)
	for d, change := range m.Changes.Row(mostMoves) {
		move[d] = toward(move[d], change, 1/float32(m.Seen[k]))
	}
}

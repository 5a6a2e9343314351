package gate

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/buffet-io/buffet/internal/input/align"
)

const version = 1

// state is what a gate saves beside each entry of the log. The readings of open rows are left out
// as long as they are young, and come again from the raw stream.
type state struct {
	Version int
	// Through is the last raw message added, and From the first that a restart needs again.
	From, Through uint64
	// Rows counts the feed's rows, the history's included.
	Rows        int64
	HistoryStep time.Duration

	Shape shape
	// Mixed says that the feed's records are not its rows.
	Mixed bool
	Grid  align.Grid
	// Closed is the earliest time in an open row, and Front the latest that is believed.
	Closed, Front int64
	// Recent holds checksums of the whole rows that bear the last closed time.
	Recent   []uint64
	Channels []channel
	Quiet    bool

	// These two are set only in the saved form.
	Aligner []byte
	Carried []reading

	// restoring says that the messages up to restoredThrough have yet to come again.
	restoredThrough, savedThrough uint64
	restoring                     bool
}

// carryAge is how long a reading may keep the raw stream from being trimmed.
const carryAge = time.Minute

// Overdue reports whether the gate should be saved, though it has no rows, to let go of the raw stream,
// or because this is the last chance to record what it has refused.
func (g *Gate) Overdue(now Now, last bool) bool {
	return g.Through >= g.From && !g.restoring && (now.Pressed || now.Listened-g.unsavedSince >= carryAge || last && g.Through > g.savedThrough && g.Rows > 0)
}

// Save returns the gate's state, and sets From to the first raw message that [Restore] needs with it.
func (g *Gate) Save(now Now) (saved []byte, err error) {
	s := g.state
	s.From, g.unsavedSince = g.Through+1, now.Listened
	for _, readings := range [][]reading{g.pending, g.ahead} {
		for i := range readings {
			if r := &readings[i]; r.sequence != 0 && !now.Pressed && now.Listened-r.arrived < carryAge {
				s.From = min(s.From, r.sequence)
			}
		}
	}
	for _, readings := range [][]reading{g.pending, g.ahead} {
		for i := range readings {
			if readings[i].sequence < s.From {
				s.Carried = append(s.Carried, readings[i])
			}
		}
	}
	if g.aligner != nil && (g.aligner.Waiting() > 0 || slices.ContainsFunc(g.Channels, func(c channel) bool { return c.Spec.Hold > 0 || c.Spec.Counter })) {
		if s.Aligner, err = g.aligner.MarshalBinary(); err != nil {
			return nil, err
		}
	}
	g.From, g.savedThrough = s.From, g.Through
	return cbor.Marshal(s)
}

// Restore returns a saved gate. It closes no row until the raw messages from its From through its Through are added again.
func Restore(saved []byte, options Options, history History, now Now) (*Gate, error) {
	decoder, err := cbor.DecOptions{MaxArrayElements: math.MaxInt32}.DecMode()
	if err != nil {
		return nil, err
	}
	var stamp struct{ Version int }
	if err := decoder.Unmarshal(saved, &stamp); err == nil && stamp.Version != version {
		return nil, fmt.Errorf("its live input was saved in version %d, and this Buffet reads version %d: upgrade it", stamp.Version, version)
	}
	g := New(options, History{}, now)
	if err := decoder.Unmarshal(saved, &g.state); err != nil {
		return nil, fmt.Errorf("the saved state of its live input: %w", err)
	}
	if options.Step != 0 && g.Shape != undecided && options.Step != g.Grid.Step {
		return nil, fmt.Errorf("it has a step of %s, not %s: leave out --step to go on, or start afresh under another --feed", g.Grid.Step, options.Step)
	}
	for c := range g.Channels {
		g.index[g.Channels[c].Spec.Name], g.Channels[c].heard = int32(c), now.Listened
	}
	if g.Shape == aligned {
		g.aligner = align.New(g.Grid)
	}
	if g.Aligner != nil {
		if err := g.aligner.UnmarshalBinary(g.Aligner); err != nil {
			return nil, err
		}
	}
	g.follow(history)
	carried := g.Carried
	g.Aligner, g.Carried, g.restoredThrough = nil, nil, g.Through
	g.restoring, g.unsavedSince = g.From <= g.Through, now.Listened
	for i := range carried {
		carried[i].arrived = now.Listened
	}
	if sortByTime(carried); g.Shape == undecided {
		g.pending = carried
		g.surveyRecord(carried)
	} else {
		g.readmit(carried, now)
	}
	return g, nil
}

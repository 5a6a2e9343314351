package pipeline

import (
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// The store takes one batch of readings and one posterior at a time, so an output reaches it in
// pieces. A piece's number is its output's sequence followed by pieceBits of its own place,
// which are all ones on the last.
const pieceBits = 16

func lastPiece(output uint64) uint64 { return (output+1)<<pieceBits - 1 }
func outputOf(piece uint64) uint64   { return piece >> pieceBits }

// pieces cuts an output at the end of each entry and at each posterior.
func pieces(sequence uint64, out *schema.Output, entries []*schema.Entry) []store.Output {
	var all []store.Output
	rest, posteriors := out.Results, out.Posteriors
	add := func(piece store.Output) {
		if len(posteriors) > 0 && posteriors[0].Summary.Rows <= rest.FirstRow {
			piece.Summary, piece.Draw, posteriors = &posteriors[0].Summary, posteriors[0].Draw, posteriors[1:]
		}
		piece.Sequence = sequence<<pieceBits + uint64(len(all))
		all = append(all, piece)
	}
	for _, entry := range entries {
		for from, rows := 0, entry.Readings.Rows(); from < rows; {
			to := rows
			if len(posteriors) > 0 {
				to = min(to, int(posteriors[0].Summary.Rows-entry.FirstRow))
			}
			add(store.Output{Readings: entry.Readings.Slice(from, to), Results: cut(&rest, to-from)})
			from = to
		}
		// A label or a notice takes the time of the row before it, so it must reach the store ahead of the next.
		between := shiftWhile(&rest.Events, func(e *online.Event) bool { return e.Row <= entry.Rows() && schema.BetweenRows(e.Kind) })
		if len(between) > 0 {
			add(store.Output{Results: online.Results{FirstRow: rest.FirstRow, Events: between}})
		}
	}
	for len(all) == 0 || len(posteriors) > 0 {
		add(store.Output{})
	}
	last := &all[len(all)-1]
	all[0].Channels, last.Sequence, last.Results.Events = out.Channels, lastPiece(sequence), append(last.Results.Events, rest.Events...)
	return all
}

// cut takes the first n rows off results.
func cut(results *online.Results, n int) online.Results {
	first := results.FirstRow
	end := first + int64(n)
	results.FirstRow = end
	return online.Results{
		FirstRow: first, Score: shift(&results.Score, n), Alarm: shift(&results.Alarm, n), TopChannel: shift(&results.TopChannel, n),
		Activations: shiftWhile(&results.Activations, func(a *online.Activation) bool { return a.Row < end }),
		Fills:       shiftWhile(&results.Fills, func(f *online.Fill) bool { return f.Row < end }),
		Events:      shiftWhile(&results.Events, func(e *online.Event) bool { return e.Row < end }),
	}
}

func shift[T any](list *[]T, n int) []T {
	front := (*list)[:n:n]
	*list = (*list)[n:]
	return front
}

func shiftWhile[T any](list *[]T, holds func(*T) bool) []T {
	n := 0
	for n < len(*list) && holds(&(*list)[n]) {
		n++
	}
	return shift(list, n)
}

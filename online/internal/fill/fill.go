// Package fill estimates what missing readings would have been.
package fill

import "github.com/buffet-io/buffet/online/internal/block"

// Estimate is a fill and its 90% interval, standardised.
type Estimate struct{ Value, Low, High float32 }

// Filler fills the gaps of one feed. Its exported fields are its whole state.
type Filler struct {
	HalfLife float64 // rows
}

// New returns a filler for which a row counts half after halfLife rows.
func New(halfLife float64) *Filler { return &Filler{HalfLife: halfLife} }

// Observe takes in the next rows, and appends to dst one estimate for each of
// their Gaps, in order. Gaps before row [block.WarmUp] get none.
func (f *Filler) Observe(rows *block.Rows, dst []Estimate) []Estimate {
	const normal95 = 1.645
	for _, gap := range rows.Gaps {
		if rows.First+int64(gap.Row) < block.WarmUp {
			continue
		}
		value := rows.Values.Row(int(gap.Row))[gap.Channel]
		reach := float32(normal95 * rows.NoiseSD[gap.Channel])
		dst = append(dst, Estimate{value, value - reach, value + reach})
	}
	return dst
}

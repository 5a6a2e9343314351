package kernel

import "math/bits"

// The routines of this file serve forecasts of each channel from its past and from the others.

// The parts of a trail, which sums up the recent past of each column.
const (
	Latest = iota // its last value
	Slope         // its last step
	Fast          // its moving average over about 5 rows
	Slow          // and over about 50
	Unrest        // the mean size of about its last 10 steps
	TrailParts
)

// Follow takes a trail from start through the rows, and writes it to trace after each.
// A trail is [TrailParts] padded rows, end to end. trace may be a [Repeat] of start.
func Follow(trace Matrix, start []float32, rows Matrix) {
	size := TrailParts * Pad(rows.Cols)
	must(rows.covers(rows.Rows, rows.Cols) && trace.covers(rows.Rows, size) && len(start) >= size)
	follow(rows, trace, start)
}

func followPlain(rows, trace Matrix, start []float32) {
	// The offset keeps an average of zeros from sinking into subnormal numbers, which are slow.
	approach := func(average, x, rate float32) float32 { return FMA(x+1e-12-average, rate, average) }
	n := Pad(rows.Cols)
	for i := range rows.Rows {
		next := trace.Data[i*trace.Stride:]
		for j, x := range rows.Padded(i) {
			step := x - start[Latest*n+j]
			next[Latest*n+j], next[Slope*n+j] = x, step
			next[Fast*n+j] = approach(start[Fast*n+j], x, 0.2)
			next[Slow*n+j] = approach(start[Slow*n+j], x, 0.02)
			next[Unrest*n+j] = approach(start[Unrest*n+j], Abs(step), 0.1)
		}
		start = next
	}
}

// AddColumnDots adds to row k of dst the column sums of a ⊙ b_k, where b_k starts at
// row k·spacing of stack. a sets the size, and its rows are a multiple of four.
func AddColumnDots(dst, a, stack Matrix, spacing int) {
	must(a.Rows%4 == 0 && spacing >= 0 && a.covers(a.Rows, a.Cols) && dst.covers(dst.Rows, a.Cols) &&
		stack.covers((dst.Rows-1)*spacing+a.Rows, a.Cols))
	columnDots(dst, a, stack, spacing)
}

func columnDotsPlain(dst, a, stack Matrix, spacing int) {
	for k := range dst.Rows {
		for j := range Pad(a.Cols) {
			var sums [4]float32
			for i := range a.Rows {
				sums[i%4] = FMA(a.Data[i*a.Stride+j], stack.Data[(k*spacing+i)*stack.Stride+j], sums[i%4])
			}
			dst.Data[k*dst.Stride+j] += (sums[0] + sums[1]) + (sums[2] + sums[3])
		}
	}
}

// RowDots sets dst to the dot products of the padded v with the rows of m whose bits are chosen, in order.
func RowDots(dst []float32, m *Matrix, chosen uint64, v []float32) {
	must(chosen != 0 && len(v)%Lanes == 0 && len(dst) >= bits.OnesCount64(chosen) && m.covers(bits.Len64(chosen), len(v)))
	rowDots(dst, m.Data, m.Stride, chosen, v)
}

func rowDotsPlain(dst, rows []float32, stride int, chosen uint64, v []float32) {
	for i := 0; chosen != 0; i, chosen = i+1, chosen&(chosen-1) {
		var sums [Lanes]float32
		for j, x := range rows[bits.TrailingZeros64(chosen)*stride:][:len(v)] {
			sums[j%Lanes] = FMA(x, v[j], sums[j%Lanes])
		}
		for half := Lanes / 2; half > 0; half /= 2 {
			for j := range half {
				sums[j] += sums[half+j]
			}
		}
		dst[i] = sums[0]
	}
}

// Grade measures errors by their size s = |error|/scale, against each column's reach and
// limit, which are the two rows of bounds. It sets the three rows of sums to Σ valid,
// Σ valid·min(s, limit) and Σ valid·[s > reach], and replaces each error by the
// weight valid/(1 + s²/limit²). errors sets the size.
func Grade(errors, scale, valid, bounds, sums Matrix) {
	errors.requireCovered(&scale, &valid)
	must(bounds.covers(2, errors.Cols) && sums.covers(3, errors.Cols))
	grade(errors, scale, valid, bounds, sums)
}

func gradePlain(errors, scale, valid, bounds, sums Matrix) {
	for j := range Pad(errors.Cols) {
		reach, limit := bounds.Data[j], bounds.Data[bounds.Stride+j]
		var count, total, misses float32
		for i := range errors.Rows {
			cell, weight := &errors.Data[i*errors.Stride+j], valid.Data[i*valid.Stride+j]
			size := Abs(*cell) / scale.Data[i*scale.Stride+j]
			count += weight
			total = FMA(Min(size, limit), weight, total)
			if size > reach {
				misses += weight
			}
			*cell = weight * (limit * limit) / FMA(size, size, float32(limit*limit))
		}
		sums.Data[j], sums.Data[sums.Stride+j], sums.Data[2*sums.Stride+j] = count, total, misses
	}
}

// MaxInverted is the most rows that [Invert] takes.
const MaxInverted = 64

// unitRows holds every row of an identity matrix, each starting one place before the last.
var unitRows = [2*MaxInverted + Lanes]float32{MaxInverted: 1}

// Invert turns [A | B], of size rows, into [A⁻¹ | A⁻¹B] by Gauss–Jordan elimination.
// It does not pivot: A's diagonal should be near 1 and its leading minors positive.
// A pivot under 10⁻⁵ is raised to that.
func Invert(m []float32, size, stride int) {
	must(size <= min(MaxInverted, stride) && stride <= MaxInverted+Lanes && stride%Lanes == 0 && len(m) >= size*stride)
	invert(m, size, stride, unitRows[MaxInverted-size:])
}

// Adding a unit row to the pivot row makes the same updates leave the inverse in the pivot's column.
func invertPlain(m []float32, size, stride int, unit []float32) {
	for k := range size {
		pivot, one := m[k*stride:][:stride], unit[size-k:]
		inverse := 1 / Max(pivot[k], 1e-5)
		for j := range pivot {
			pivot[j] = (pivot[j] + one[j]) * inverse
		}
		for i := range size {
			if row := m[i*stride:][:stride]; i != k {
				factor := row[k]
				for j := range row {
					row[j] = FMA(-factor, pivot[j], row[j])
				}
			}
		}
		for j := range pivot {
			pivot[j] -= one[j]
		}
	}
}

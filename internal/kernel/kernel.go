// Package kernel holds the float32 vector routines that the per-row work runs on.
//
// Each has generated assembly for AVX2 and AVX-512, chosen at run time, and a
// plain Go twin that documents it. All three give the same bits: lanes never mix,
// sums run in one order, and a multiply-add is fused in all of them or in none.
// A routine panics if its operands do not fit together.
package kernel

import "golang.org/x/sys/cpu"

//go:generate go run ./gen

// Level names a set of kernels.
type Level int

// The levels. A processor that has one has all those before it.
const (
	Plain Level = iota
	AVX2
	AVX512
)

func (l Level) String() string { return [...]string{"plain Go", "AVX2", "AVX-512"}[l] }

var active = best()

// Active returns the level in use. GODEBUG=cpu.avx512f=off or cpu.avx2=off lowers it.
func Active() Level { return active }

func best() Level {
	switch {
	case !cpu.X86.HasAVX2 || !cpu.X86.HasFMA:
		return Plain
	case cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VL:
		return AVX512
	}
	return AVX2
}

func must(fits bool) {
	if !fits {
		panic("kernel: operands do not fit together")
	}
}

// covers says whether m holds so many rows and padded columns.
func (m *Matrix) covers(rows, cols int) bool {
	return rows == 0 || (rows-1)*m.Stride+Pad(cols) <= len(m.Data) && (m.Stride == 0 || m.Stride >= Pad(cols))
}

// Repeat returns a matrix of which every row is the padded slice. As an operand it
// serves for any number of rows; as a sum it gathers them all, in order.
func Repeat(padded []float32) Matrix { return Matrix{Rows: 1, Cols: len(padded), Data: padded} }

// Fill sets every element of s to value.
func Fill(s []float32, value float32) {
	head := s[:min(len(s), Lanes)]
	for i := range head {
		head[i] = value
	}
	for done := len(head); done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

package main

import "github.com/mmcloughlin/avo/operand"

func init() {
	families["cholesky"] = []kernel{
		{"factor", "l, a, ridge Matrix", factor},
		{"substitute", "x, l Matrix, start, step, across int", substitute},
	}
}

// subtractDot takes Σ p·q over count terms from sum, and leaves p and q after the last.
func subtractDot(u *unit, sum value, count operand.Op, p integer, pStep operand.Op, q integer, qStep operand.Op) {
	u.drain(u.copyOf(count), 1, func() {
		u.VFNMADD231PS(at(q), u.load(at(p)), sum)
		u.ADDQ(pStep, p)
		u.ADDQ(qStep, q)
	})
}

func factor(u *unit) {
	size, stride := u.param("ridge", "Rows"), u.stride("l")
	rowStride, aStride := u.spill(u.times(stride, size)), u.spill(u.stride("a"))
	span, shared := u.spill(u.span("l")), u.spill(u.laneMask("a"))
	j := u.zero()
	u.loop(j, size, 1, func() {
		offset := u.zero()
		u.loop(offset, span, u.width(), func() {
			pivotRow := u.times(j, rowStride)
			u.ADDQ(u.data("l"), pivotRow)
			u.ADDQ(offset, pivotRow)
			a := u.times(j, size) // by symmetry, row j from its diagonal on
			u.ADDQ(j, a)
			u.IMULQ(aStride, a)
			u.ADDQ(u.lane("a", offset, shared), a)
			ridge := u.times(j, u.stride("ridge"))
			u.ADDQ(u.data("ridge"), ridge)

			diagonal := u.fma(at(a), u.constant(1+1e-4), indexed(ridge, offset))
			pivot, p := u.load(diagonal), u.copyOf(pivotRow)
			subtractDot(u, pivot, j, p, stride, u.copyOf(pivotRow), stride)
			least := u.max(u.mul(diagonal, u.constant(1e-4)), indexed(ridge, offset))
			inverse := u.div(u.constant(1), u.sqrt(u.max(pivot, least)))
			u.store(at(p), inverse)

			row, below := u.copyOf(pivotRow), u.copyOf(size)
			u.SUBQ(j, below)
			u.DECQ(below)
			u.drain(below, 1, func() {
				u.ADDQ(rowStride, row)
				u.ADDQ(aStride, a)
				sum, p := u.load(at(a)), u.copyOf(row)
				subtractDot(u, sum, j, p, stride, u.copyOf(pivotRow), stride)
				u.store(at(p), u.mul(sum, inverse))
			})
		})
	})
}

func substitute(u *unit) {
	scaled := func(name, matrix string) integer { return u.times(u.param(name), u.stride(matrix)) }
	xStep, across := scaled("step", "x"), scaled("across", "l")
	// A step along one index of l and a step along the other make a step down its diagonal.
	diagonal := u.copyOf(u.param("x", "Rows"))
	u.INCQ(diagonal)
	u.IMULQ(u.stride("l"), diagonal)
	row := u.times(diagonal, u.param("start"))
	u.ADDQ(u.data("l"), row)
	u.IMULQ(u.param("step"), diagonal)
	u.SUBQ(across, diagonal)
	down, span := u.spill(diagonal), u.spill(u.span("x"))
	x := scaled("start", "x")
	u.ADDQ(u.data("x"), x)
	i := u.zero()
	u.loop(i, u.param("x", "Rows"), 1, func() {
		offset := u.zero()
		u.loop(offset, span, u.width(), func() {
			p, q := u.copyOf(row), u.copyOf(x)
			u.ADDQ(offset, p)
			u.ADDQ(offset, q)
			sum := u.load(indexed(q, u.times(i, xStep)))
			subtractDot(u, sum, i, p, across, q, xStep)
			u.store(at(q), u.mul(sum, at(p)))
		})
		u.ADDQ(down, row)
	})
}

package main

import "github.com/mmcloughlin/avo/operand"

func init() {
	families["eliminate"] = []kernel{{"eliminate", "m Matrix, pivots []struct{Col int32; Floor float32}", eliminate}}
}

func eliminate(u *unit) {
	pivot, row, span, stride := u.first("pivots"), u.data("m"), u.span("m"), u.stride("m")
	eachVector := func(body func(offset integer)) {
		offset := u.zero()
		u.loop(offset, span, u.width(), func() { body(offset) })
	}
	u.loop(u.zero(), u.length("pivots"), 1, func() {
		column := u.GP64()
		u.MOVLQSX(at(pivot), column)
		inColumn := func(row integer) value { return u.broadcast(operand.Mem{Base: row, Index: column, Scale: 4}) }
		inverse := u.div(u.constant(1), u.max(inColumn(row), u.broadcast(at(pivot).Offset(4))))
		eachVector(func(j integer) { u.store(indexed(row, j), u.mul(indexed(row, j), inverse)) })
		other := u.data("m")
		u.loop(u.zero(), u.param("m", "Rows"), 1, func() {
			skip := u.label()
			u.CMPQ(other, row)
			u.JEQ(operand.LabelRef(skip))
			factor := inColumn(other)
			eachVector(func(j integer) { u.store(indexed(other, j), u.sub(indexed(other, j), u.mul(factor, indexed(row, j)))) })
			u.Label(skip)
			u.ADDQ(stride, other)
		})
		u.ADDQ(stride, row)
		u.ADDQ(operand.U8(8), pivot)
	})
}

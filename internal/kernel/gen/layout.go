package main

import "github.com/mmcloughlin/avo/operand"

func init() {
	families["layout"] = []kernel{
		{"transpose", "dst, src Matrix", transpose},
		{"broadcast", "dst Matrix, values []float32", func(u *unit) {
			byRow(u, func(_ operand.Mem, x value) value { return x })
		}},
		{"scaleRows", "dst Matrix, values []float32", func(u *unit) {
			byRow(u, func(cell operand.Mem, x value) value { return u.mul(cell, x) })
		}},
		{"standardise", "dst Matrix, columns [][]float64, from int, centre, gain []float64", standardise},
	}
}

func transpose(u *unit) {
	from, to := u.stride("src"), u.stride("dst")
	top := u.zero()
	paddedRows := u.span("dst")
	u.SHRQ(operand.U8(2), paddedRows)
	u.loop(top, u.spill(paddedRows), u.lanes, func() {
		height := u.copyOf(u.param("src", "Rows"))
		u.SUBQ(top, height)
		src, dst := u.times(top, from), u.bytes(top)
		u.ADDQ(u.data("src"), src)
		u.ADDQ(u.data("dst"), dst)
		columns := u.copyOf(u.param("src", "Cols"))
		u.drain(columns, 1, func() {
			rows := make([]value, u.lanes)
			for i := range rows {
				rows[i] = u.load(u.constant(0))
			}
			p := u.copyOf(src)
			ladder(u, height, func(i int) {
				u.VMOVUPS(at(p), rows[i])
				u.ADDQ(from, p)
			})
			rows = shuffleSquare(u, rows)
			ladder(u, columns, func(i int) {
				u.store(at(dst), rows[i])
				u.ADDQ(to, dst)
			})
			u.ADDQ(operand.U8(u.width()), src)
			u.SUBQ(operand.U8(u.lanes-1), columns)
		})
	})
}

// ladder runs step for each i below both count and the number of lanes.
func ladder(u *unit, count integer, step func(i int)) {
	done := u.label()
	for i := range u.lanes {
		u.CMPQ(count, operand.U8(i))
		u.JLE(operand.LabelRef(done))
		step(i)
	}
	u.Label(done)
}

// shuffleSquare transposes a square of registers: values, then pairs, then 128-bit parts.
func shuffleSquare(u *unit, rows []value) []value {
	type shuffle func(a, b value) value
	plain := func(op func(...operand.Op)) shuffle {
		return func(a, b value) value { return u.binary(op, a, b) }
	}
	parts := func(selector uint8) shuffle {
		return func(a, b value) value {
			r := u.vector()
			if u.wide() {
				u.VSHUFF32X4(operand.U8(selector), b, a, r)
			} else {
				u.VPERM2F128(operand.U8(selector), b, a, r)
			}
			return r
		}
	}
	stage := func(distance int, low, high shuffle) {
		for i := range rows {
			if j := i + distance; i&distance == 0 {
				rows[i], rows[j] = low(rows[i], rows[j]), high(rows[i], rows[j])
			}
		}
	}
	stage(1, plain(u.VUNPCKLPS), plain(u.VUNPCKHPS))
	stage(2, plain(u.VUNPCKLPD), plain(u.VUNPCKHPD))
	for i := 0; i < len(rows); i += 4 {
		rows[i+1], rows[i+2] = rows[i+2], rows[i+1]
	}
	if u.wide() {
		stage(4, parts(0x88), parts(0xdd))
		stage(8, parts(0x88), parts(0xdd))
	} else {
		stage(4, parts(0x20), parts(0x31))
	}
	return rows
}

// byRow sets each vector of dst from itself and its row's value.
func byRow(u *unit, set func(cell operand.Mem, x value) value) {
	dst, stride, span, values, row := u.data("dst"), u.stride("dst"), u.span("dst"), u.first("values"), u.zero()
	u.loop(row, u.param("dst", "Rows"), 1, func() {
		x, offset := u.broadcast(operand.Mem{Base: values, Index: row, Scale: 4}), u.zero()
		u.loop(offset, span, u.width(), func() { u.store(indexed(dst, offset), set(indexed(dst, offset), x)) })
		u.ADDQ(stride, dst)
	})
}

func standardise(u *unit) {
	const sliceHeader = 24
	dst, header, count := u.data("dst"), u.first("columns"), u.bytes(u.param("dst", "Cols"))
	centres, gains, column := u.first("centre"), u.first("gain"), u.zero()
	u.loop(column, u.param("dst", "Rows"), 1, func() {
		centre, gain, src := u.vector(), u.vector(), u.copyOf(at(header))
		u.VBROADCASTSD(operand.Mem{Base: centres, Index: column, Scale: 8}, centre)
		u.VBROADCASTSD(operand.Mem{Base: gains, Index: column, Scale: 8}, gain)
		u.LEAQ(operand.Mem{Base: src, Index: u.copyOf(u.param("from")), Scale: 8}, src)
		offset := u.zero()
		u.loop(offset, count, u.width()/2, func() {
			x := u.binary(u.VMULPD, u.binary(u.VSUBPD, operand.Mem{Base: src, Index: offset, Scale: 2}, centre), gain)
			if u.wide() {
				narrow := u.YMM()
				u.VCVTPD2PS(x, narrow)
				u.VMOVUPS(narrow, indexed(dst, offset))
			} else {
				narrow := u.XMM()
				u.VCVTPD2PSY(x, narrow)
				u.VMOVUPS(narrow, indexed(dst, offset))
			}
		})
		u.ADDQ(operand.U8(sliceHeader), header)
		u.ADDQ(u.stride("dst"), dst)
	})
}

package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	families["forecast"] = []kernel{
		{"follow", "rows, trace Matrix, start []float32", follow},
		{"columnDots", "dst, a, stack Matrix, spacing int", columnDots},
		{"rowDots", "dst, rows []float32, stride int, chosen uint64, v []float32", rowDots},
		{"grade", "errors, scale, valid, bounds, sums Matrix", grade},
		{"invert", "m []float32, size, stride int, unit []float32", invert},
	}
}

func follow(u *unit) {
	span, rowStride, traceStride := u.span("rows"), u.stride("rows"), u.stride("trace")
	parts := func(base integer, each func(i int, part operand.Mem)) {
		p := u.copyOf(base)
		for i := range 5 {
			each(i, at(p))
			u.ADDQ(span, p)
		}
	}
	offset := u.zero()
	u.loop(offset, span, u.width(), func() {
		start, row, trace := u.first("start"), u.data("rows"), u.data("trace")
		u.ADDQ(offset, start)
		u.ADDQ(offset, trace)
		var state [5]value
		parts(start, func(i int, part operand.Mem) { state[i] = u.load(part) })
		approach := func(average, x value, rate float32) {
			u.VFMADD231PS(u.constant(rate), u.sub(u.add(x, u.constant(1e-12)), average), average)
		}
		u.drain(u.copyOf(u.param("rows", "Rows")), 1, func() {
			x := u.load(indexed(row, offset))
			u.store(state[1], u.sub(x, state[0]))
			u.store(state[0], x)
			approach(state[2], x, 0.2)
			approach(state[3], x, 0.02)
			approach(state[4], u.abs(state[1]), 0.1)
			parts(trace, func(i int, part operand.Mem) { u.store(part, state[i]) })
			u.ADDQ(rowStride, row)
			u.ADDQ(traceStride, trace)
		})
	})
}

func columnDots(u *unit) {
	aStride, stackStride := u.stride("a"), u.stride("stack")
	span, layerStride := u.spill(u.span("a")), u.spill(u.times(stackStride, u.param("spacing")))
	dstStride, dst, layer := u.spill(u.stride("dst")), u.data("dst"), u.data("stack")
	u.drain(u.copyOf(u.param("dst", "Rows")), 1, func() {
		offset := u.zero()
		u.loop(offset, span, u.width(), func() {
			a, b := u.data("a"), u.copyOf(layer)
			u.ADDQ(offset, a)
			u.ADDQ(offset, b)
			var sums [4]value
			for i := range sums {
				sums[i] = u.load(u.constant(0))
			}
			u.drain(u.copyOf(u.param("a", "Rows")), len(sums), func() {
				for _, sum := range sums {
					u.VFMADD231PS(at(b), u.load(at(a)), sum)
					u.ADDQ(aStride, a)
					u.ADDQ(stackStride, b)
				}
			})
			total := u.add(u.add(sums[0], sums[1]), u.add(sums[2], sums[3]))
			u.store(indexed(dst, offset), u.add(total, indexed(dst, offset)))
		})
		u.ADDQ(dstStride, dst)
		u.ADDQ(layerStride, layer)
	})
}

func rowDots(u *unit) {
	dst, v, span := u.first("dst"), u.first("v"), u.bytes(u.length("v"))
	chosen, stride := u.copyOf(u.param("chosen")), u.bytes(u.param("stride"))
	next := u.label()
	u.Label(next)
	row := u.zero()
	u.BSFQ(chosen, row)
	u.IMULQ(stride, row)
	u.ADDQ(u.first("rows"), row)
	sums := make([]reg.VecVirtual, 16/u.lanes)
	for i := range sums {
		sums[i] = u.vector()
		u.VXORPS(sums[i], sums[i], sums[i])
	}
	offset := u.zero()
	u.loop(offset, span, 64, func() {
		for i, sum := range sums {
			u.VFMADD231PS(indexed(row, offset).Offset(32*i), u.load(indexed(v, offset).Offset(32*i)), sum)
		}
	})
	eight, four := u.YMM(), u.XMM()
	if u.wide() {
		u.VEXTRACTF32X8(operand.U8(1), sums[0], eight)
		u.VADDPS(eight, sums[0].AsY(), eight)
	} else {
		u.VADDPS(sums[1], sums[0], eight)
	}
	u.VEXTRACTF128(operand.U8(1), eight, four)
	u.VADDPS(four, eight.AsX(), four)
	for _, lanes := range []uint8{0b1110, 0b01} {
		upper := u.XMM()
		u.VPERMILPS(operand.U8(lanes), four, upper)
		u.VADDPS(upper, four, four)
	}
	u.VMOVSS(four, at(dst))
	u.ADDQ(operand.U8(4), dst)
	rest := u.copyOf(chosen)
	u.DECQ(rest)
	u.ANDQ(rest, chosen)
	u.JNZ(operand.LabelRef(next))
}

func grade(u *unit) {
	nth := func(matrix string, row int, offset integer) operand.Mem {
		p := u.times(u.copyOf(operand.U32(row)), u.stride(matrix))
		u.ADDQ(u.data(matrix), p)
		return indexed(p, offset)
	}
	matrices, offset := []string{"errors", "scale", "valid"}, u.zero()
	u.loop(offset, u.spill(u.span("errors")), u.width(), func() {
		reach, limit := u.load(nth("bounds", 0, offset)), u.load(nth("bounds", 1, offset))
		square := u.mul(limit, limit)
		sums := []value{u.load(u.constant(0)), u.load(u.constant(0)), u.load(u.constant(0))}
		rows := map[string]integer{}
		for _, name := range matrices {
			rows[name] = u.data(name)
		}
		u.drain(u.copyOf(u.param("errors", "Rows")), 1, func() {
			size := u.div(u.abs(indexed(rows["errors"], offset)), indexed(rows["scale"], offset))
			valid := u.load(indexed(rows["valid"], offset))
			u.VADDPS(valid, sums[0], sums[0])
			u.VFMADD231PS(u.min(size, limit), valid, sums[1])
			u.VADDPS(u.choose(u.compare(reach, less, size), valid, u.constant(0)), sums[2], sums[2])
			u.store(indexed(rows["errors"], offset), u.div(u.mul(valid, square), u.fma(size, size, square)))
			for _, name := range matrices {
				u.ADDQ(u.stride(name), rows[name])
			}
		})
		for i, sum := range sums {
			u.store(nth("sums", i, offset), sum)
		}
	})
}

// invert never stores a single value, which the next load of a whole row would have to wait for.
func invert(u *unit) {
	span := u.bytes(u.param("stride"))
	end := u.times(span, u.param("size"))
	u.ADDQ(u.first("m"), end)
	pivot, unit, column := u.first("m"), u.first("unit"), u.zero()
	u.ADDQ(u.spill(u.bytes(u.param("size"))), unit)
	columns := u.spill(u.bytes(u.param("size")))
	// Each width has code of its own, with the pivot's row in registers. The widest that fits does all the columns.
	for floats := 80; floats > 0; floats -= 16 {
		u.when(span, operand.U32(4*floats-1), func() {
			u.loop(column, columns, 4, func() {
				inverse := u.div(u.constant(1), u.max(u.broadcast(indexed(pivot, column)), u.constant(1e-5)))
				scaled := make([]value, floats/u.lanes)
				for i := range scaled {
					scaled[i] = u.mul(u.add(at(pivot).Offset(i*u.width()), at(unit).Offset(i*u.width())), inverse)
				}
				// The pivot's own row is spoilt with the rest, which spares a branch, and is then put right.
				row := u.first("m")
				u.loop(row, end, 4*floats, func() {
					factor := u.broadcast(indexed(row, column))
					for i, x := range scaled {
						cell := u.load(at(row).Offset(i * u.width()))
						u.VFNMADD231PS(x, factor, cell)
						u.store(at(row).Offset(i*u.width()), cell)
					}
				})
				for i, x := range scaled {
					u.store(at(pivot).Offset(i*u.width()), u.sub(x, at(unit).Offset(i*u.width())))
				}
				u.ADDQ(span, pivot)
				u.SUBQ(operand.U8(4), unit)
			})
		})
	}
}

package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	const pivots = "pivots []struct{Col int32; Root float32; Pull float32}"
	families["eliminate"] = []kernel{
		{"eliminate", "factor []float32, precision []float32, width int, " + pivots + ", from int", eliminate},
		{"condition", "pull []float32, factor []float32, " + pivots + ", errors []float32, roots []float32, gains []float32, limit float32, beyond []uint16", condition},
		{"scale", "dst []float32, x []float32, by float32", scale},
		{"subtractOuter", "m []float64, a []float64, b []float64", subtractOuter},
		{"unwind", "x Matrix, factor []float32, width int, " + pivots, unwind},
	}
}

// The layout of a pivot, in bytes.
const (
	pivotRoot = 4
	pivotPull = 8
	pivotSize = 12
)

// pivotColumn loads the offset of a pivot's column.
func (u *unit) pivotColumn(pivot integer) integer {
	column := u.GP64()
	u.MOVLQSX(at(pivot), column)
	u.SHLQ(operand.U8(2), column)
	return column
}

func (u *unit) storeFirst(to operand.Mem, x value) { u.VMOVSS(x.(reg.VecVirtual).AsX(), to) }

func eliminate(u *unit) {
	k, stride := u.copyOf(u.param("from")), u.bytes(u.param("width"))
	pivot, row := u.times(u.copyOf(operand.U32(pivotSize)), k), u.times(k, stride)
	u.ADDQ(u.first("pivots"), pivot)
	u.ADDQ(u.first("factor"), row)
	u.loop(k, u.spill(u.length("pivots")), 1, func() {
		column := u.pivotColumn(pivot)
		source := u.times(column, u.param("width"))
		u.ADDQ(u.first("precision"), source)
		offset, left := u.zero(), u.copyOf(stride)
		// Each stretch of the row works out the pivot for itself, which costs less than waiting for it.
		for vectors := 8; vectors*u.lanes >= 32; vectors -= 32 / u.lanes {
			u.drain(left, vectors*u.width(), func() {
				diagonal := u.broadcast(indexed(source, column))
				least := u.mul(diagonal, u.constant(1e-6))
				sums := make([]value, vectors)
				for i := range sums {
					sums[i] = u.load(indexed(source, offset).Offset(i * u.width()))
				}
				above := u.first("factor")
				u.drain(u.copyOf(k), 1, func() {
					scale := u.broadcast(indexed(above, column))
					u.VFNMADD231PS(scale, scale, diagonal)
					for i, sum := range sums {
						u.VFNMADD231PS(indexed(above, offset).Offset(i*u.width()), scale, sum)
					}
					u.ADDQ(stride, above)
				})
				root := u.div(u.constant(1), u.sqrt(u.max(diagonal, least)))
				u.storeFirst(at(pivot).Offset(pivotRoot), root)
				for i, sum := range sums {
					u.store(indexed(row, offset).Offset(i*u.width()), u.mul(sum, root))
				}
				u.ADDQ(operand.U32(vectors*u.width()), offset)
			})
		}
		u.ADDQ(stride, row)
		u.ADDQ(operand.U8(pivotSize), pivot)
	})
}

func condition(u *unit) {
	pull, row, pivot, stride := u.first("pull"), u.first("factor"), u.first("pivots"), u.bytes(u.length("pull"))
	u.drain(u.length("pivots"), 1, func() {
		scale := u.mul(u.broadcast(indexed(pull, u.pivotColumn(pivot))), u.broadcast(at(pivot).Offset(pivotRoot)))
		u.storeFirst(at(pivot).Offset(pivotPull), scale)
		offset := u.zero()
		u.loop(offset, stride, u.width(), func() {
			sum := u.load(indexed(pull, offset))
			u.VFNMADD231PS(indexed(row, offset), scale, sum)
			u.store(indexed(pull, offset), sum)
		})
		u.ADDQ(stride, row)
		u.ADDQ(operand.U8(pivotSize), pivot)
	})
	errors, roots, gains, offset, most := u.first("errors"), u.first("roots"), u.first("gains"), u.zero(), u.load(u.constant(0))
	u.loop(offset, u.bytes(u.length("errors")), u.width(), func() {
		err := u.mul(indexed(pull, offset), indexed(roots, offset))
		u.store(indexed(errors, offset), err)
		u.store(most, u.max(u.abs(u.mul(err, indexed(gains, offset))), most))
	})
	u.storeBits(at(u.first("beyond")), u.compare(u.broadcast(u.param("limit")), less, most))
}

func subtractOuter(u *unit) {
	row, a, b, stride, i := u.first("m"), u.first("a"), u.first("b"), u.length("b"), u.zero()
	u.SHLQ(operand.U8(3), stride)
	end := u.length("a")
	u.SHLQ(operand.U8(3), end)
	u.loop(i, end, 8, func() {
		x, offset, span := u.vector(), u.zero(), u.copyOf(i)
		u.VBROADCASTSD(indexed(a, i), x)
		u.ORQ(operand.U8(63), span)
		u.loop(offset, span, u.width(), func() {
			u.store(indexed(row, offset), u.binary(u.VSUBPD, indexed(row, offset), u.binary(u.VMULPD, x, indexed(b, offset))))
		})
		u.ADDQ(stride, row)
	})
}

func scale(u *unit) {
	dst, x, by, offset := u.first("dst"), u.first("x"), u.broadcast(u.param("by")), u.zero()
	u.loop(offset, u.bytes(u.length("dst")), u.width(), func() { u.store(indexed(dst, offset), u.mul(by, indexed(x, offset))) })
}

func unwind(u *unit) {
	pivot, row, stride, step, k := u.first("pivots"), u.data("x"), u.stride("x"), u.bytes(u.param("width")), u.zero()
	span := u.spill(u.span("x"))
	u.loop(k, u.param("x", "Rows"), 1, func() {
		offset := u.zero()
		u.loop(offset, span, u.width(), func() {
			sum, above, scale := u.load(indexed(row, offset)), u.data("x"), u.pivotColumn(pivot)
			u.ADDQ(u.first("factor"), scale)
			u.drain(u.copyOf(k), 1, func() {
				u.VFNMADD231PS(indexed(above, offset), u.broadcast(at(scale)), sum)
				u.ADDQ(stride, above)
				u.ADDQ(step, scale)
			})
			u.store(indexed(row, offset), u.mul(sum, u.broadcast(at(pivot).Offset(pivotRoot))))
		})
		u.ADDQ(stride, row)
		u.ADDQ(operand.U8(pivotSize), pivot)
	})
}

package main

import "github.com/mmcloughlin/avo/operand"

// cell gives the current place in a matrix.
type cell = func(matrix string) operand.Mem

func init() {
	families["cells"] = []kernel{
		{"add", "dst, a, b Matrix", func(u *unit) {
			u.eachCell([]string{"dst", "a", "b"}, func(c cell) { u.store(c("dst"), u.add(c("a"), c("b"))) })
		}},
		{"subtract", "dst, a, b Matrix", func(u *unit) {
			u.eachCell([]string{"dst", "a", "b"}, func(c cell) { u.store(c("dst"), u.sub(c("a"), c("b"))) })
		}},
		{"multiply", "dst, a, b Matrix", func(u *unit) {
			u.eachCell([]string{"dst", "a", "b"}, func(c cell) { u.store(c("dst"), u.mul(c("a"), c("b"))) })
		}},
		{"addProducts", "a, b, dst Matrix", func(u *unit) {
			u.eachCell([]string{"a", "b", "dst"}, func(c cell) { u.store(c("dst"), u.fma(c("a"), c("b"), c("dst"))) })
		}},
		{"sumProducts", "a, b, dst Matrix", func(u *unit) {
			u.sumColumns("dst", []string{"a", "b"}, func(sum value, c cell) { u.VFMADD231PS(c("b"), u.load(c("a")), sum) })
		}},
		{"countNonzero", "m, dst Matrix", func(u *unit) {
			u.sumColumns("dst", []string{"m"}, func(sum value, c cell) {
				u.VADDPS(u.choose(u.compare(c("m"), notEqual, u.constant(0)), u.constant(1), u.constant(0)), sum, sum)
			})
		}},
		{"clip", "m, limit Matrix", func(u *unit) {
			u.eachCell([]string{"m", "limit"}, func(c cell) {
				u.store(c("m"), u.max(u.min(c("m"), c("limit")), u.sub(u.constant(0), c("limit"))))
			})
		}},
		{"gate", "m, limit Matrix", func(u *unit) {
			u.eachCell([]string{"m", "limit"}, func(c cell) {
				u.store(c("m"), u.choose(u.compare(c("limit"), less, u.abs(c("m"))), c("m"), u.constant(0)))
			})
		}},
		{"beyond", "m, limit Matrix, bits []uint64", func(u *unit) {
			bits := u.first("bits")
			u.eachCell([]string{"m", "limit"}, func(c cell) {
				u.storeBits(at(bits), u.compare(u.abs(c("m")), greaterNaN, c("limit")))
				u.ADDQ(operand.U8(u.lanes/8), bits)
			})
		}},
		{"softAbs", "m, sum, slope, bend Matrix", func(u *unit) {
			u.eachCell([]string{"m", "sum", "slope", "bend"}, func(c cell) {
				root := u.sqrt(u.fma(c("m"), c("m"), u.constant(1)))
				inverse := u.div(u.constant(1), root)
				u.store(c("sum"), u.add(c("sum"), root))
				u.store(c("slope"), u.mul(c("m"), inverse))
				u.store(c("bend"), u.mul(u.mul(inverse, inverse), inverse))
			})
		}},
	}
}

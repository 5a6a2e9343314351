package main

import (
	"github.com/mmcloughlin/avo/operand"
)

func init() {
	families["product"] = []kernel{
		{"product", "c, a Matrix, rowStep, colStep int, b Matrix, keep int", product},
		{"combine", "dst, b Matrix, factors []float32, cells []Cell", combine},
		{"downdate", "dst, whole []float32, h Matrix, without []int32", downdate},
	}
}

// tileRows gives, for a tile so many vectors wide, the heights that fill the registers.
var tileRows = map[int]map[int][]int{
	8:  {2: {6, 4, 1}},
	16: {4: {6, 4, 1}, 3: {8, 4, 1}, 2: {8, 4, 1}, 1: {8, 4, 1}},
}

func product(u *unit) {
	columns := u.AllocLocal(8)
	u.MOVQ(operand.U32(0), columns)
	left := u.span("c")
	for vectors := 4; vectors > 0; vectors-- {
		heights := tileRows[u.lanes][vectors]
		if heights == nil {
			continue
		}
		u.drain(left, vectors*u.width(), func() {
			c, a, rows := u.data("c"), u.data("a"), u.copyOf(u.param("c", "Rows"))
			u.ADDQ(columns, c)
			for _, height := range heights {
				u.drain(rows, height, func() { productTile(u, c, a, columns, height, vectors) })
			}
			u.ADDQ(operand.U32(vectors*u.width()), columns)
		})
	}
}

// productTile works out one tile of c, and moves c and a on to the rows below it.
func productTile(u *unit, c, a integer, columns operand.Mem, height, vectors int) {
	sums := make([]value, height*vectors)
	for i := range sums {
		sums[i] = u.load(u.constant(0))
	}
	eachSum := func(row integer, do func(sum value, cell operand.Mem)) {
		stride := u.stride("c")
		for i := range height {
			for j := range vectors {
				do(sums[i*vectors+j], at(row).Offset(j*u.width()))
			}
			u.ADDQ(stride, row)
		}
	}
	u.when(u.copyOf(u.param("keep")), operand.U8(0), func() {
		eachSum(u.copyOf(c), func(sum value, cell operand.Mem) { u.VMOVUPS(cell, sum) })
	})

	step, thrice := u.bytes(u.param("rowStep")), u.GP64()
	u.LEAQ(operand.Mem{Base: step, Index: step, Scale: 2}, thrice)
	bases := []integer{u.copyOf(a), u.GP64()}
	u.LEAQ(operand.Mem{Base: a, Index: step, Scale: 4}, bases[1])
	b, bStride, across := u.data("b"), u.stride("b"), u.bytes(u.param("colStep"))
	u.ADDQ(columns, b)
	u.drain(u.copyOf(u.param("b", "Rows")), 1, func() {
		factors := make([]value, vectors)
		for j := range factors {
			factors[j] = u.load(at(b).Offset(j * u.width()))
		}
		for i := range height {
			base := bases[i/4]
			x := u.broadcast([]operand.Mem{at(base), indexed(base, step), {Base: base, Index: step, Scale: 2}, indexed(base, thrice)}[i%4])
			for j, factor := range factors {
				u.VFMADD231PS(factor, x, sums[i*vectors+j])
			}
		}
		for _, base := range bases[:(height+3)/4] {
			u.ADDQ(across, base)
		}
		u.ADDQ(bStride, b)
	})
	eachSum(c, func(sum value, cell operand.Mem) { u.store(cell, sum) })
	u.ADDQ(u.times(operand.U32(height), step), a)
}

func combine(u *unit) {
	left, dst, b, stride, factors := u.span("dst"), u.data("dst"), u.data("b"), u.stride("b"), u.first("factors")
	for _, vectors := range []int{u.lanes, 4, 1} {
		u.drain(left, vectors*u.width(), func() {
			sums, next := make([]value, vectors), u.first("cells")
			for j := range sums {
				sums[j] = u.load(at(dst).Offset(j * u.width()))
			}
			u.drain(u.length("cells"), 1, func() {
				p := u.GP64()
				u.MOVLQSX(at(next).Offset(4), p)
				x := u.broadcast(operand.Mem{Base: factors, Index: p, Scale: 4})
				u.IMULQ(stride, p)
				u.ADDQ(b, p)
				for j, sum := range sums {
					u.VFMADD231PS(at(p).Offset(j*u.width()), x, sum)
				}
				u.ADDQ(operand.U8(8), next)
			})
			for j, sum := range sums {
				u.store(at(dst).Offset(j*u.width()), sum)
			}
			u.ADDQ(operand.U32(vectors*u.width()), dst)
			u.ADDQ(operand.U32(vectors*u.width()), b)
		})
	}
}

// downdate goes through each band of rows from right to left, since a row's last
// vector runs over into the next row.
func downdate(u *unit) {
	row, rowBytes := u.zero(), u.bytes(u.param("h", "Cols"))
	left, h, stride := u.copyOf(u.param("h", "Cols")), u.data("h"), u.spill(u.stride("h"))
	for _, height := range []int{8, 4, 1} {
		u.drain(left, height, func() {
			offset := u.span("h")
			u.drain(offset, u.width(), func() {
				eachSum := func(slice string, do func(i int, cell operand.Mem)) {
					p := u.times(row, u.param("h", "Cols"))
					u.ADDQ(u.first(slice), p)
					for i := range height {
						do(i, indexed(p, offset).Offset(-u.width()))
						u.ADDQ(rowBytes, p)
					}
				}
				sums := make([]value, height)
				eachSum("whole", func(i int, cell operand.Mem) { sums[i] = u.load(cell) })
				next := u.first("without")
				u.drain(u.length("without"), 1, func() {
					p := u.GP64()
					u.MOVLQSX(at(next), p)
					u.IMULQ(stride, p)
					u.ADDQ(h, p)
					factor := u.load(indexed(p, offset).Offset(-u.width()))
					for i, sum := range sums {
						u.VFNMADD231PS(factor, u.broadcast(indexed(p, row).Offset(4*i)), sum)
					}
					u.ADDQ(operand.U8(4), next)
				})
				eachSum("dst", func(i int, cell operand.Mem) { u.store(cell, sums[i]) })
			})
			u.ADDQ(operand.U8(4*height), row)
		})
	}
}

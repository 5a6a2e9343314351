package main

import "github.com/mmcloughlin/avo/operand"

func init() {
	families["sweep"] = []kernel{
		{"sweep", "x, shown, odds, field, slab, coupling Matrix, offOdds, weight, barrier []float32, keys []uint32, salt uint32, heat float32", sweep},
		{"mixLaplace", "x, slab Matrix, sd []float32, keys []uint32, salt uint32", mixLaplace},
	}
}

func (u *unit) hash(x value) value {
	x = u.mulWords(u.xor(x, u.shiftRight(x, 16)), u.word(0x7feb352d))
	x = u.mulWords(u.xor(x, u.shiftRight(x, 15)), u.word(0x846ca68b))
	return u.xor(x, u.shiftRight(x, 16))
}

func (u *unit) uniform(bits value) value {
	return u.mul(u.float(u.shiftRight(u.mulWords(bits, u.word(0x2c1b3c6d)), 8)), u.constant(1.0/(1<<24)))
}

func (u *unit) normal(bits value) value {
	pairs := u.binary(u.VPMADDUBSW, bits, u.word(0x01010101))
	s := u.sub(u.float(u.binary(u.VPMADDWD, pairs, u.word(0x00010001))), u.constant(510))
	return u.mul(s, u.fma(u.mul(s, s), u.constant(5.774e-9), u.constant(0.006421)))
}

// eachSite runs body for each source k and each vector of lanes. site is the place
// in a matrix with x's stride, lane the place in a slice, and bits are random.
// before, if given, runs first for each source.
func eachSite(u *unit, before func(k integer), body func(k integer, site, lane cell, bits value)) {
	salt, span, k := u.broadcast(u.param("salt")), u.spill(u.span("x")), u.zero()
	u.loop(k, u.param("x", "Rows"), 1, func() {
		u.store(salt, u.addWords(salt, u.word(0x9e3779b9)))
		if before != nil {
			before(k)
		}
		place, offset := u.times(k, u.stride("x")), u.zero()
		u.loop(offset, span, u.width(), func() {
			site := func(matrix string) operand.Mem { return indexed(u.data(matrix), place) }
			lane := func(slice string) operand.Mem { return indexed(u.first(slice), offset) }
			body(k, site, lane, u.hash(u.addWords(salt, lane("keys"))))
			u.ADDQ(operand.U8(u.width()), place)
		})
	})
}

// cavities leaves source k's m in odds and its A_kk in shown, for every lane. Doing that
// apart from the draws, on several vectors at once, keeps the processor's pipelines full.
func cavities(u *unit, k integer, shared operand.Mem) {
	size, xStride, aStride := u.param("x", "Rows"), u.stride("x"), u.stride("coupling")
	offset, left := u.zero(), u.span("x")
	for _, vectors := range []int{4, 1} {
		u.drain(left, vectors*u.width(), func() {
			sites := func(matrix string, do func(i int, cell operand.Mem)) {
				p := u.times(k, xStride)
				u.ADDQ(u.data(matrix), p)
				for i := range vectors {
					do(i, indexed(p, offset).Offset(i*u.width()))
				}
			}
			a := u.times(k, size)
			u.IMULQ(aStride, a)
			u.ADDQ(u.lane("coupling", offset, shared), a)
			step, thrice := u.copyOf(shared), u.GP64() // from one vector of A to the next: 0 if it is shared
			u.SARQ(operand.U8(63), step)
			u.ANDQ(operand.U8(u.width()), step)
			u.LEAQ(operand.Mem{Base: step, Index: step, Scale: 2}, thrice)
			coupling := func(row integer, i int) operand.Mem {
				return []operand.Mem{at(row), indexed(row, step), {Base: row, Index: step, Scale: 2}, indexed(row, thrice)}[i]
			}
			own := u.times(k, aStride)
			u.ADDQ(a, own)
			sites("shown", func(i int, cell operand.Mem) { u.store(cell, u.max(coupling(own, i), u.constant(0))) })
			sites("x", func(_ int, cell operand.Mem) { u.store(cell, u.constant(0)) })

			// Two sums halve the chain of dependent additions.
			even, odd := make([]value, vectors), make([]value, vectors)
			sites("field", func(i int, cell operand.Mem) { even[i], odd[i] = u.load(cell), u.load(u.constant(0)) })
			x, terms := u.data("x"), u.copyOf(size)
			u.ADDQ(offset, x)
			term := func(sums []value) {
				for i, sum := range sums {
					u.VFNMADD231PS(at(x).Offset(i*u.width()), u.load(coupling(a, i)), sum)
				}
				u.ADDQ(aStride, a)
				u.ADDQ(xStride, x)
			}
			u.drain(terms, 2, func() { term(even); term(odd) })
			u.drain(terms, 1, func() { term(even) })
			sites("odds", func(i int, cell operand.Mem) { u.store(cell, u.add(even[i], odd[i])) })
			u.ADDQ(operand.U32(vectors*u.width()), offset)
		})
	}
}

func sweep(u *unit) {
	shared, heat := u.spill(u.laneMask("coupling")), u.broadcast(u.param("heat"))
	eachSite(u, func(k integer) { cavities(u, k, shared) }, func(k integer, site, lane cell, bits value) {
		weight, slab := u.load(lane("weight")), u.load(site("slab"))
		shrink := u.sqrt(u.fma(u.mul(site("shown"), weight), u.mul(slab, slab), u.constant(1)))
		sd := u.div(slab, shrink)
		t := u.mul(site("odds"), u.mul(weight, sd))
		prior := u.broadcast(operand.Mem{Base: u.first("offOdds"), Index: k, Scale: 4})
		odds := u.mul(u.mul(prior, shrink), u.exp(u.fma(u.mul(t, u.constant(-0.5)), t, lane("barrier"))))
		draw := u.fma(heat, u.sub(u.uniform(bits), u.constant(0.5)), u.constant(0.5))
		on := u.compare(u.fma(draw, odds, draw), less, u.constant(1))
		u.store(site("x"), u.choose(on, u.mul(u.fma(heat, u.normal(bits), t), sd), u.constant(0)))
		u.store(site("shown"), u.choose(u.compare(odds, less, u.constant(1)), u.mul(t, sd), u.constant(0)))
		u.store(site("odds"), odds)
	})
}

func mixLaplace(u *unit) {
	eachSite(u, nil, func(k integer, site, _ cell, bits value) {
		sd := u.broadcast(operand.Mem{Base: u.first("sd"), Index: k, Scale: 4})
		x := u.load(site("x"))
		a := u.div(u.mul(u.abs(x), u.constant(0.70710677)), sd)
		first, second := u.normal(bits), u.normal(u.hash(bits))
		y := u.fma(u.mul(first, u.constant(0.25)), first, u.constant(1e-6))
		large := u.add(u.add(a, y), u.sqrt(u.mul(y, u.fma(a, u.constant(2), y))))
		takeLarge := u.compare(u.mul(u.uniform(bits), u.add(large, a)), less, large)
		on := u.choose(takeLarge, large, u.div(u.mul(a, a), large))
		off := u.fma(u.mul(second, u.constant(0.5)), second, u.add(y, y))
		u.store(site("slab"), u.mul(sd, u.sqrt(u.choose(u.compare(x, notEqual, u.constant(0)), on, off))))
	})
}

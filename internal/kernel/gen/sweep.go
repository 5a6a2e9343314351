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
func eachSite(u *unit, body func(k, offset integer, site, lane cell, bits value)) {
	salt, span, k := u.broadcast(u.param("salt")), u.spill(u.span("x")), u.zero()
	u.loop(k, u.param("x", "Rows"), 1, func() {
		u.store(salt, u.addWords(salt, u.word(0x9e3779b9)))
		place, offset := u.times(k, u.stride("x")), u.zero()
		u.loop(offset, span, u.width(), func() {
			site := func(matrix string) operand.Mem { return indexed(u.data(matrix), place) }
			lane := func(slice string) operand.Mem { return indexed(u.first(slice), offset) }
			body(k, offset, site, lane, u.hash(u.addWords(salt, lane("keys"))))
			u.ADDQ(operand.U8(u.width()), place)
		})
	})
}

func sweep(u *unit) {
	size, xStride, aStride, shared := u.param("x", "Rows"), u.stride("x"), u.stride("coupling"), u.spill(u.laneMask("coupling"))
	heat := u.broadcast(u.param("heat"))
	eachSite(u, func(k, offset integer, site, lane cell, bits value) {
		u.store(site("x"), u.constant(0))
		a, x := u.times(k, size), u.data("x")
		u.IMULQ(aStride, a)
		u.ADDQ(u.lane("coupling", offset, shared), a)
		u.ADDQ(offset, x)
		own := u.max(indexed(a, u.times(k, aStride)), u.constant(0))

		// Two sums halve the chain of dependent additions.
		even, odd, left := u.load(site("field")), u.load(u.constant(0)), u.copyOf(size)
		u.drain(left, 2, func() {
			u.VFNMADD231PS(at(x), u.load(at(a)), even)
			u.VFNMADD231PS(indexed(x, xStride), u.load(indexed(a, aStride)), odd)
			u.LEAQ(operand.Mem{Base: a, Index: aStride, Scale: 2}, a)
			u.LEAQ(operand.Mem{Base: x, Index: xStride, Scale: 2}, x)
		})
		subtractDot(u, even, left, a, aStride, x, xStride)

		weight, slab := u.load(lane("weight")), u.load(site("slab"))
		shrink := u.sqrt(u.fma(u.mul(own, weight), u.mul(slab, slab), u.constant(1)))
		sd := u.div(slab, shrink)
		t := u.mul(u.add(even, odd), u.mul(weight, sd))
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
	eachSite(u, func(k, _ integer, site, _ cell, bits value) {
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

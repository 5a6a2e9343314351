package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// value is a vector in a register or in memory. Operations return a new register.
type value = operand.Op

// mask says which lanes passed a comparison.
type mask = reg.Register

type constantPool map[uint32]operand.Mem

func (u *unit) vector() reg.VecVirtual {
	if u.wide() {
		return u.ZMM()
	}
	return u.YMM()
}

// word is a constant with the same bits in every lane.
func (u *unit) word(bits uint32) value {
	if _, known := u.constants[bits]; !known {
		u.constants[bits] = u.StaticGlobal(fmt.Sprintf("x%08x", bits))
		u.DataAttributes(attr.RODATA | attr.NOPTR)
		for range 8 {
			u.AppendDatum(operand.U64(uint64(bits)<<32 | uint64(bits)))
		}
	}
	return u.constants[bits]
}

func (u *unit) constant(x float32) value { return u.word(math.Float32bits(x)) }

func (u *unit) load(from value) value {
	r := u.vector()
	u.VMOVUPS(from, r)
	return r
}

func (u *unit) inRegister(x value) value {
	if operand.IsMem(x) {
		return u.load(x)
	}
	return x
}

// store also assigns to a register that is carried round a loop.
func (u *unit) store(to, x value) { u.VMOVUPS(u.inRegister(x), to) }

func (u *unit) broadcast(scalar operand.Mem) value {
	r := u.vector()
	u.VBROADCASTSS(scalar, r)
	return r
}

func (u *unit) binary(op func(...operand.Op), a, b value) value {
	r := u.vector()
	op(b, u.inRegister(a), r)
	return r
}

func (u *unit) add(a, b value) value { return u.binary(u.VADDPS, a, b) }
func (u *unit) sub(a, b value) value { return u.binary(u.VSUBPS, a, b) }
func (u *unit) mul(a, b value) value { return u.binary(u.VMULPS, a, b) }
func (u *unit) div(a, b value) value { return u.binary(u.VDIVPS, a, b) }

// max and min give b if either is NaN, or both are zero.
func (u *unit) max(a, b value) value { return u.binary(u.VMAXPS, a, b) }
func (u *unit) min(a, b value) value { return u.binary(u.VMINPS, a, b) }

func (u *unit) and(a, b value) value { return u.binary(u.VANDPS, a, b) }
func (u *unit) xor(a, b value) value { return u.binary(u.VXORPS, a, b) }
func (u *unit) abs(a value) value    { return u.and(a, u.word(0x7fffffff)) }

func (u *unit) addWords(a, b value) value { return u.binary(u.VPADDD, a, b) }
func (u *unit) mulWords(a, b value) value { return u.binary(u.VPMULLD, a, b) }

func (u *unit) shiftRight(a value, bits int) value { return u.binary(u.VPSRLD, a, operand.U8(bits)) }
func (u *unit) shiftLeft(a value, bits int) value  { return u.binary(u.VPSLLD, a, operand.U8(bits)) }

func (u *unit) sqrt(a value) value {
	r := u.vector()
	u.VSQRTPS(a, r)
	return r
}

// float converts signed words.
func (u *unit) float(words value) value {
	r := u.vector()
	u.VCVTDQ2PS(words, r)
	return r
}

// fma is a·b + c, rounded once.
func (u *unit) fma(a, b, c value) value {
	r := u.load(c)
	u.VFMADD231PS(b, u.inRegister(a), r)
	return r
}

// Predicates of VCMPPS.
const (
	less       = 0x11
	notEqual   = 0x04
	greaterNaN = 0x16 // greater, or unordered
)

func (u *unit) compare(a value, predicate int, b value) mask {
	var m mask = u.YMM()
	if u.wide() {
		m = u.K()
	}
	u.VCMPPS(operand.U8(predicate), b, u.inRegister(a), m)
	return m
}

func (u *unit) choose(m mask, yes, no value) value {
	r := u.vector()
	if u.wide() {
		u.VBLENDMPS(yes, u.inRegister(no), m, r)
	} else {
		u.VBLENDVPS(m, yes, u.inRegister(no), r)
	}
	return r
}

// storeBits writes one bit for each lane.
func (u *unit) storeBits(to operand.Mem, m mask) {
	if u.wide() {
		u.KMOVW(m, to)
		return
	}
	bits := u.GP32()
	u.VMOVMSKPS(m, bits)
	u.MOVB(bits.As8(), to)
}

// exp is the twin of kernel.Exp.
func (u *unit) exp(x value) value {
	t := u.min(u.max(u.mul(x, u.constant(math.Log2E)), u.constant(-60)), u.constant(60))
	rounded := u.add(t, u.constant(3<<22))
	f := u.sub(t, u.sub(rounded, u.constant(3<<22)))
	p := u.constant(0.0013333558)
	for _, c := range []float32{0.009618129, 0.05550411, 0.2402265, math.Ln2, 1} {
		p = u.fma(f, p, u.constant(c))
	}
	return u.addWords(p, u.shiftLeft(rounded, 23))
}

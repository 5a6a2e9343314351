package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// unit emits one kernel for one vector width. This file has its parameters and loops.
type unit struct {
	*build.Context
	lanes     int
	constants constantPool
	labels    int
}

// integer is a general register. Offsets and strides count bytes.
type integer = reg.GPVirtual

func (u *unit) width() int { return 4 * u.lanes }

func (u *unit) wide() bool { return u.lanes == 16 }

func (u *unit) label() string {
	u.labels++
	return fmt.Sprintf("l%d", u.labels)
}

func (u *unit) zero() integer {
	r := u.GP64()
	u.MOVQ(operand.U32(0), r)
	return r
}

func (u *unit) copyOf(from operand.Op) integer {
	r := u.GP64()
	u.MOVQ(from, r)
	return r
}

func (u *unit) times(a, b operand.Op) integer {
	r := u.copyOf(a)
	u.IMULQ(b, r)
	return r
}

func (u *unit) bytes(floats operand.Op) integer {
	r := u.copyOf(floats)
	u.SHLQ(operand.U8(2), r)
	return r
}

// param is where a scalar parameter lies, or the named field of a matrix.
func (u *unit) param(name string, field ...string) operand.Mem {
	component := u.Param(name)
	for _, f := range field {
		component = component.Field(f)
	}
	basic, err := component.Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

// data loads the address of a matrix's first value.
func (u *unit) data(matrix string) integer {
	r := u.GP64()
	u.Load(u.Param(matrix).Field("Data").Base(), r)
	return r
}

// first loads the address of a slice's first element.
func (u *unit) first(slice string) integer {
	r := u.GP64()
	u.Load(u.Param(slice).Base(), r)
	return r
}

func (u *unit) length(slice string) integer {
	r := u.GP64()
	u.Load(u.Param(slice).Len(), r)
	return r
}

func (u *unit) stride(matrix string) integer { return u.bytes(u.param(matrix, "Stride")) }

// span is the padded length of a matrix's rows.
func (u *unit) span(matrix string) integer {
	r := u.bytes(u.param(matrix, "Cols"))
	u.ADDQ(operand.U8(63), r)
	u.ANDQ(operand.I8(-64), r)
	return r
}

func at(base integer) operand.Mem { return operand.Mem{Base: base} }

func indexed(base, offset integer) operand.Mem {
	return operand.Mem{Base: base, Index: offset, Scale: 1}
}

// loop runs body while i < end, adding step to i after each turn.
func (u *unit) loop(i integer, end operand.Op, step int, body func()) {
	top, done := u.label(), u.label()
	u.CMPQ(i, end)
	u.JGE(operand.LabelRef(done))
	u.Label(top)
	body()
	u.ADDQ(operand.U32(step), i)
	u.CMPQ(i, end)
	u.JL(operand.LabelRef(top))
	u.Label(done)
}

// drain runs body while at least step is left, taking step from left after each turn.
func (u *unit) drain(left integer, step int, body func()) {
	top, done := u.label(), u.label()
	u.CMPQ(left, operand.U32(step))
	u.JL(operand.LabelRef(done))
	u.Label(top)
	body()
	u.SUBQ(operand.U32(step), left)
	u.CMPQ(left, operand.U32(step))
	u.JGE(operand.LabelRef(top))
	u.Label(done)
}

// when runs body if a > b.
func (u *unit) when(a, b operand.Op, body func()) {
	done := u.label()
	u.CMPQ(a, b)
	u.JLE(operand.LabelRef(done))
	body()
	u.Label(done)
}

// eachCell runs body on every vector of the first matrix, row by row. cell gives
// the same place in any of the matrices; one whose stride is 0 repeats its row.
func (u *unit) eachCell(matrices []string, body func(cell func(matrix string) operand.Mem)) {
	rows := map[string]integer{}
	for _, name := range matrices {
		rows[name] = u.data(name)
	}
	span := u.span(matrices[0])
	u.loop(u.zero(), u.param(matrices[0], "Rows"), 1, func() {
		offset := u.zero()
		u.loop(offset, span, u.width(), func() {
			body(func(matrix string) operand.Mem { return indexed(rows[matrix], offset) })
		})
		for _, name := range matrices {
			u.LEAQ(operand.Mem{Base: rows[name], Index: u.copyOf(u.param(name, "Stride")), Scale: 4}, rows[name])
		}
	})
}

// sumColumns is eachCell by columns, for a sum over the rows that stays in a register.
func (u *unit) sumColumns(sums string, matrices []string, add func(sum value, cell func(matrix string) operand.Mem)) {
	offset, span := u.zero(), u.span(matrices[0])
	u.loop(offset, span, u.width(), func() {
		cells, strides := map[string]integer{}, map[string]integer{}
		for _, name := range matrices {
			cells[name], strides[name] = u.data(name), u.stride(name)
		}
		place := indexed(u.data(sums), offset)
		sum := u.load(place)
		u.drain(u.copyOf(u.param(matrices[0], "Rows")), 1, func() {
			add(sum, func(matrix string) operand.Mem { return indexed(cells[matrix], offset) })
			for _, name := range matrices {
				u.ADDQ(strides[name], cells[name])
			}
		})
		u.store(place, sum)
	})
}

// laneMask is what a lane's offset is masked with: a matrix one vector wide is shared by all lanes.
func (u *unit) laneMask(matrix string) integer {
	mask := u.copyOf(operand.U32(63))
	u.when(u.copyOf(u.param(matrix, "Cols")), operand.U8(16), func() { u.MOVQ(operand.I32(-1), mask) })
	return mask
}

// lane is the address of a matrix's first row at a masked offset.
func (u *unit) lane(matrix string, offset integer, mask operand.Op) integer {
	r := u.copyOf(offset)
	u.ANDQ(mask, r)
	u.ADDQ(u.data(matrix), r)
	return r
}

// spill keeps a value that does not change on the stack, to free its register.
func (u *unit) spill(r integer) operand.Mem {
	slot := u.AllocLocal(8)
	u.MOVQ(r, slot)
	return slot
}

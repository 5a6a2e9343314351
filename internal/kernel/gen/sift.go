package main

import "github.com/mmcloughlin/avo/operand"

func init() {
	families["sift"] = []kernel{
		{"sift", "errors, state, lanes Matrix", sift},
		{"fold", "turned, totals Matrix", fold},
	}
}

// sift goes down one vector of channels at a time, with their statistics in registers.
func sift(u *unit) {
	offset, span, stateStride := u.zero(), u.span("errors"), u.stride("state")
	errorStride, laneStride := u.stride("errors"), u.stride("lanes")
	// AVX-512 has registers enough for what does not change, and AVX2 has not.
	keep := func(x value) value {
		if u.wide() {
			return u.inRegister(x)
		}
		slot := u.AllocLocal(u.width())
		u.store(slot, x)
		return slot
	}
	u.loop(offset, span, u.width(), func() {
		state := u.lane("state", offset, operand.I8(-1))
		next := func() value {
			x := u.load(at(state))
			u.ADDQ(stateStride, state)
			return x
		}
		centre, gain := keep(next()), keep(next())
		spikeGain, driftGain, spreadGain, energyGain := keep(next()), keep(next()), keep(next()), keep(next())
		driftCap, spreadCap, code := keep(next()), keep(next()), keep(next())
		driftFloor := keep(u.sub(u.constant(0), driftCap))
		changing := u.copyOf(state)
		drift, spread, sum, squares, drifts, spreads := next(), next(), next(), next(), next(), next()

		high, low, one, zero := keep(u.constant(4)), keep(u.constant(-4)), keep(u.constant(1)), keep(u.constant(0))
		driftKept, driftNew, bias := keep(u.constant(1-1.0/32)), keep(u.constant(1.0/32)), keep(u.constant(1e-10))
		spreadKept, spreadNew, shareBits := keep(u.constant(1-1.0/16)), keep(u.constant(1.0/16)), keep(u.word(^uint32(1<<13-1)))
		errors, lanes := u.lane("errors", offset, operand.I8(-1)), u.lane("lanes", offset, operand.I8(63))
		u.loop(u.zero(), u.param("errors", "Rows"), 1, func() {
			z := u.mul(u.sub(at(errors), centre), gain)
			clipped := u.max(u.min(z, high), low)
			square := u.mul(clipped, clipped)
			moved := u.add(u.mul(drift, driftKept), u.add(u.mul(clipped, driftNew), bias))
			u.store(drift, u.max(u.min(moved, driftCap), driftFloor))
			moved = u.add(u.mul(spread, spreadKept), u.mul(u.sub(square, one), spreadNew))
			u.store(spread, u.min(moved, spreadCap))
			driftSquare, wider := u.mul(drift, drift), u.max(spread, zero)
			u.VADDPS(clipped, sum, sum)
			u.VADDPS(square, squares, squares)
			u.VADDPS(driftSquare, drifts, drifts)
			u.VADDPS(u.mul(wider, wider), spreads, spreads)
			share := u.max(u.max(u.mul(u.mul(z, z), spikeGain), u.mul(driftSquare, driftGain)), u.mul(wider, spreadGain))
			packed := u.xor(u.and(share, shareBits), code)
			u.store(at(lanes), u.max(packed, at(lanes)))
			u.store(at(lanes).Offset(64), u.add(u.mul(square, energyGain), at(lanes).Offset(64)))
			u.ADDQ(errorStride, errors)
			u.ADDQ(laneStride, lanes)
		})
		for _, x := range []value{drift, spread, sum, squares, drifts, spreads} {
			u.store(at(changing), x)
			u.ADDQ(stateStride, changing)
		}
	})
}

func fold(u *unit) {
	offset, stride, totalStride := u.zero(), u.stride("turned"), u.stride("totals")
	u.loop(offset, u.span("turned"), u.width(), func() {
		from, to := u.lane("turned", offset, operand.I8(-1)), u.lane("totals", offset, operand.I8(-1))
		for _, combine := range []func(a, b value) value{u.max, u.add} {
			total := u.constant(0)
			for range 16 {
				total = combine(total, at(from))
				u.ADDQ(stride, from)
			}
			u.store(at(to), total)
			u.ADDQ(totalStride, to)
		}
	})
}

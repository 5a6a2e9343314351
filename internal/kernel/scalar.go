package kernel

import (
	"math"
	"runtime"
)

// FMA returns a·b + c, rounded once.
func FMA(a, b, c float32) float32 {
	if runtime.GOARCH == "arm64" {
		return a*b + c // the compiler fuses it
	}
	product := float64(a) * float64(b) // exact
	sum := product + float64(c)
	if math.Float64bits(sum)<<36 == 0 {
		return roundTie(product, float64(c), sum)
	}
	return float32(sum)
}

// roundTie rounds a sum that may lie half way between two float32 values only
// because it was itself rounded.
func roundTie(a, b, sum float64) float32 {
	part := sum - a
	if lost := (a - (sum - part)) + (b - part); lost > 0 || lost < 0 {
		sum = math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	return float32(sum)
}

// Dot returns Σ a·b, summed in order.
func Dot(a, b []float32) (sum float32) {
	for i, x := range a {
		sum += float32(x * b[i])
	}
	return sum
}

// Sqrt returns the correctly rounded square root.
func Sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

// Abs returns x without its sign.
func Abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

// Max is the processor's maximum: b if either is NaN, or both are zero.
func Max(a, b float32) float32 {
	if a > b {
		return a
	}
	return b
}

// Min is the processor's minimum: b if either is NaN, or both are zero.
func Min(a, b float32) float32 {
	if a < b {
		return a
	}
	return b
}

// Exp returns eˣ to five digits, kept between 2⁻⁶⁰ and 2⁶⁰, with the same bits on every processor.
func Exp(x float32) float32 {
	const rounder = 3 << 22 // adding it leaves the nearest integer in the low bits
	t := Min(Max(float32(x*math.Log2E), -60), 60)
	rounded := t + rounder
	f := t - (rounded - rounder)
	p := float32(0.0013333558)
	for _, c := range [...]float32{0.009618129, 0.05550411, 0.2402265, math.Ln2, 1} {
		p = FMA(f, p, c)
	}
	return math.Float32frombits(math.Float32bits(p) + math.Float32bits(rounded)<<23)
}

// Log returns the logarithm of a positive, normal x to six digits, with the same bits on every processor.
func Log(x float32) float32 {
	const rootHalf = 0x3f3504f3
	exponent := int32(math.Float32bits(x)-rootHalf) >> 23
	m := math.Float32frombits(math.Float32bits(x) - uint32(exponent)<<23)
	s := (m - 1) / (m + 1)
	q := s * s
	series := float32(q*(float32(q*(float32(q*(2.0/7))+2.0/5))+2.0/3)) + 2
	return float32(s*series) + float32(float32(exponent)*math.Ln2)
}

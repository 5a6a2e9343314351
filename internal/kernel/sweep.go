package kernel

// Sites is a set of spike-and-slab regressions, one in each lane. The matrices
// are sources × lanes and have one stride; the slices of lanes are padded.
type Sites struct {
	X     Matrix // the current draw; 0 where a source is off
	Shown Matrix // E[x | on] where on is likelier than off, else 0
	Odds  Matrix // the odds that a source is off

	Field    Matrix    // b = GΨ⁻¹yᵀ
	Slab     Matrix    // the prior standard deviation of x while on
	Coupling Matrix    // A = GΨ⁻¹Gᵀ, in each lane or shared
	OffOdds  []float32 // each source's prior odds of being off
	Weight   []float32 // each lane's factor on Ψ⁻¹
	Barrier  []float32 // each lane's extra log odds of being off; 0 samples the posterior
	Keys     []uint32  // each lane's random key
	Heat     float32   // 1 draws from each conditional; 0 takes its likeliest value
}

func (s *Sites) requireShape() {
	k, n := s.X.Rows, s.X.Cols
	for _, m := range [...]*Matrix{&s.X, &s.Shown, &s.Odds, &s.Field, &s.Slab} {
		must(m.Stride == s.X.Stride && m.covers(k, n))
	}
	must(s.Coupling.holds(k, n) && len(s.OffOdds) >= k && min(len(s.Weight), len(s.Barrier), len(s.Keys)) >= Pad(n))
}

// Sweep draws each source in turn given the others: z with x integrated out, then x.
// With m = b_k − Σ_{j≠k} A_kj x_j and P = A_kk + λ_k,
//
//	odds(z_k = 0) = (1 − p_k)/p_k · √(P/λ_k) · exp(−m²/2P)
//	x_k | z_k = 1 ~ N(m/P, 1/P)
//
// The random numbers depend only on a lane's key, the source and the salt.
func (s *Sites) Sweep(salt uint32) {
	s.requireShape()
	sweep(s.X, s.Shown, s.Odds, s.Field, s.Slab, s.Coupling, s.OffOdds, s.Weight, s.Barrier, s.Keys, salt, s.Heat)
}

func sweepPlain(x, shown, odds, field, slab, coupling Matrix, offOdds, weight, barrier []float32, keys []uint32, salt uint32, heat float32) {
	for k := range x.Rows {
		salt += golden
		for lane := range Pad(x.Cols) {
			site, bits := k*x.Stride+lane, Hash(salt+keys[lane])
			x.Data[site], shown.Data[site] = 0, 0
			sums := [2]float32{field.Data[site], 0}
			for j := range x.Rows {
				sums[j%2] = FMA(-coupling.inLane(k*x.Rows+j, lane), x.Data[j*x.Stride+lane], sums[j%2])
			}
			own, prior := Max(coupling.inLane(k*x.Rows+k, lane), 0), slab.Data[site]
			shrink := Sqrt(FMA(own*weight[lane], prior*prior, 1))
			sd := prior / shrink
			t := float32((sums[0] + sums[1]) * (weight[lane] * sd))
			off := offOdds[k] * shrink * Exp(FMA(t*-0.5, t, barrier[lane]))
			if draw := FMA(heat, uniform(bits)-0.5, 0.5); FMA(draw, off, draw) < 1 {
				x.Data[site] = FMA(heat, normal(bits), t) * sd
			}
			if off < 1 {
				shown.Data[site] = t * sd
			}
			odds.Data[site] = off
		}
	}
}

// MixLaplace sets Slab = sd_k·√v, with v drawn given X, so that the sources have
// Laplace laws of standard deviation sd:
//
//	off: v ~ Exp(1)        on: 1/v ~ InverseGaussian(√2·sd_k/|x|, 2)
func (s *Sites) MixLaplace(sd []float32, salt uint32) {
	s.requireShape()
	must(len(sd) >= s.X.Rows)
	mixLaplace(s.X, s.Slab, sd, s.Keys, salt)
}

func mixLaplacePlain(x, slab Matrix, sd []float32, keys []uint32, salt uint32) {
	for k := range x.Rows {
		salt += golden
		for lane, value := range x.Padded(k) {
			bits := Hash(salt + keys[lane])
			first, second := normal(bits), normal(Hash(bits))
			y := FMA(first*0.25, first, 1e-6)
			v := FMA(second*0.5, second, y+y)
			if value != 0 { // the two roots of Michael, Schucany and Haas (1976)
				a := Abs(value) * 0.70710677 / sd[k]
				if v = a + y + Sqrt(y*FMA(a, 2, y)); !(uniform(bits)*(v+a) < v) {
					v = a * a / v
				}
			}
			slab.Data[k*x.Stride+lane] = sd[k] * Sqrt(v)
		}
	}
}

const golden = 0x9e3779b9

// Hash mixes the bits of x. The multipliers are Wellons's lowbias32.
func Hash(x uint32) uint32 {
	x = (x ^ x>>16) * 0x7feb352d
	x = (x ^ x>>15) * 0x846ca68b
	return x ^ x>>16
}

func uniform(bits uint32) float32 { return float32(bits*0x2c1b3c6d>>8) * (1.0 / (1 << 24)) }

// normal sums four bytes, and bends the sum to a normal's variance and kurtosis. It lies within ±4.1.
func normal(bits uint32) float32 {
	s := float32(bits&255+bits>>8&255+bits>>16&255+bits>>24) - 510
	return float32(s * FMA(s*s, 5.774e-9, 0.006421))
}

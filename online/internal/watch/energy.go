package watch

import "github.com/buffet-io/buffet/internal/kernel"

// The windows, in rows, over which a row's energy is averaged.
const (
	shortWindow = 8
	longWindow  = 32
)

// gauge is a whole-row statistic with its limit.
type gauge struct {
	Value    float32
	Gain     float32 // turns Value into a share of its limit
	Cap      float32
	Squares  float32 // Σ Value² over this period
	Variance float64
}

// energy watches the sum of all channels' squared errors, less its typical value.
// It finds what is too thinly spread for any one channel to show.
type energy struct {
	Typical          float32
	Row, Short, Long gauge
	Earlier          float32 // the value before Row's
	Weight           float64
}

// sift overwrites each row's energy with the larger share of a limit among the
// averages, and gives in burst the share for the row alone.
func (e *energy) sift(energies, burst []float32) {
	short, long, last, earlier := e.Short.Value, e.Long.Value, e.Row.Value, e.Earlier
	rows, shorts, longs := e.Row.Squares, e.Short.Squares, e.Long.Squares
	burst = burst[:len(energies)]
	for i, value := range energies {
		value -= e.Typical
		burst[i] = value * e.Row.Gain
		// A burst of a row or two counts as no more than its limit, and so leaves no wake.
		steady := value
		if value > e.Row.Cap {
			steady = min(value, max(earlier, e.Row.Cap))
		}
		last, earlier = value, last
		short = float32(short*(1-1.0/shortWindow)) + float32(steady*(1.0/shortWindow))
		long = kernel.Min(float32(long*(1-1.0/longWindow))+float32(steady*(1.0/longWindow)), e.Long.Cap)
		rows, shorts, longs = rows+float32(value*value), shorts+float32(short*short), longs+float32(long*long)
		energies[i] = larger(larger(0, short*e.Short.Gain), long*e.Long.Gain)
	}
	e.Short.Value, e.Long.Value, e.Row.Value, e.Earlier = short, long, last, earlier
	e.Row.Squares, e.Short.Squares, e.Long.Squares = rows, shorts, longs
}

func (e *energy) gauges() [3]*gauge { return [3]*gauge{&e.Row, &e.Short, &e.Long} }

// learn takes in the period that has just ended.
func (e *energy) learn(l lesson) {
	if l.trust == 0 || e.Row.Gain == 0 {
		return
	}
	weight := float64(l.rows * l.trust)
	for _, g := range e.gauges() {
		g.Variance = toward(g.Variance, float64(g.Squares)/l.rows, recency(weight, e.Weight))
	}
	e.Weight = float64(e.Weight*l.kept) + weight
}

func (e *energy) startPeriod() {
	for _, g := range e.gauges() {
		g.Squares = 0
	}
}

// setLimits gives each gauge an equal part of a false-alarm rate.
func (e *energy) setLimits(typical float32, rate float64, margin *margins) {
	e.Typical = typical
	if typical == 0 {
		return
	}
	mean, z := max(float64(typical), 1), normalLimit(rate/3)
	limit := func(g *gauge, window float64, t test) float64 {
		variance := max(g.Variance, 2*mean*whiteVariance(window))
		limit := gammaExcess(mean, variance, widened(z, e.Weight/window)) * margin[t]
		g.Gain = float32(1 / limit)
		return limit
	}
	e.Row.Cap = float32(limit(&e.Row, 1, burstTest))
	limit(&e.Short, shortWindow, unrestTest)
	e.Long.Cap = 2 * float32(limit(&e.Long, longWindow, unrestTest))
}

// calm forgets that rows have lately been odd.
func (e *energy) calm() { e.Short.Value, e.Long.Value = 0, 0 }

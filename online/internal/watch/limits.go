package watch

import (
	"math"

	"github.com/buffet-io/buffet/internal/kernel"
)

// Products are converted explicitly throughout this package: that forbids fusing
// them with a sum, which only some processors would do.

// normalLimit returns the z that a standard normal exceeds with probability p < ½,
// to within 0.003 (Hastings's approximation).
func normalLimit(p float64) float64 {
	t := math.Sqrt(-2 * float64(kernel.Log(float32(max(p, 1e-30)))))
	return t - (2.30753+float64(0.27061*t))/(1+float64(t*(0.99229+float64(0.04481*t))))
}

// widened turns a normal limit into Student's, for a spread that was estimated
// from few independent values.
func widened(z, values float64) float64 {
	return z * (1 + (float64(z*z)+1)/(4*max(values, 1)))
}

// gammaExcess returns how far above its mean a gamma variable lies where a normal
// one lies at z (Wilson and Hilferty's approximation).
func gammaExcess(mean, variance, z float64) float64 {
	c := min(variance/(9*mean*mean), 0.25)
	root := 1 - c + float64(z*math.Sqrt(c))
	return max(mean*(float64(root*root*root)-1), z*math.Sqrt(variance))
}

// whiteVariance is the variance of a moving average of independent values of variance 1.
func whiteVariance(window float64) float64 { return 1 / (float64(2*window) - 1) }

// kept returns the share of its weight that the past keeps over some rows.
func kept(rows, halfLife float64) float64 {
	return min(1, float64(kernel.Exp(float32(-math.Ln2*rows/halfLife))))
}

// toward moves a value by a share of the way to a target.
//
//nolint:unconvert // the conversion forbids fusing
func toward[T float32 | float64](value, target, share T) T { return value + T((target-value)*share) }

// recency is the share that a new weight gets in an average that favours later
// rows, because the earliest were predicted by a poorer model.
func recency(weight, past float64) float64 { return weight / (weight + float64(past*0.5)) }

// test names a way in which a row can be odd.
type test uint8

const (
	spikeTest   test = iota // one channel is far off in this row
	channelTest             // one channel has been off for some rows
	burstTest               // many channels are off in this row
	unrestTest              // many channels have been off for some rows
	surgeTest               // a source is far stronger than it has ever been
	tests
)

// margins widen each test's limit until the feed's own tails give the stated rate.
// They learn from marginal alarms: a gross one says little about healthy rows.
type margins [tests]float64

// marginStep is how far one row in alarm moves a margin. It falls as rows are learned.
func marginStep(learned float64) float64 { return 0.02 + 30/(learned+1000) }

// raise takes in an alarm that has ended, and that reached some multiple of its limit.
func (m *margins) raise(t test, rows int64, excess float32, learned float64) {
	count := min(float64(rows), 4)
	if excess >= 1.3 {
		count = 0.05 * min(float64(rows), 64)
	}
	m[t] *= 1 + float64(count*marginStep(learned))
}

// relax lowers the margins by the rows in alarm that some healthy rows are allowed.
// Each test has a quarter of those, and about half of them would be marginal. A stormy
// past is also forgotten, at a quarter of the model's pace.
func (m *margins) relax(allowed, learned, kept float64) {
	for t := range m {
		m[t] = min(m[t], toward(1, m[t], math.Sqrt(math.Sqrt(kept))))
		m[t] = max(0.9, m[t]/(1+float64(marginStep(learned)*allowed*0.125)))
	}
}

// habit returns the factor that widens a limit by an eighth of the way, on a log scale,
// to just past a spike at some multiple of it. Spikes that keep coming so stop alarming.
func habit(excess float32) float64 { return float64(eighthRoot(1.25 * min(excess, 8))) }

func eighthRoot(x float32) float32 { return kernel.Sqrt(kernel.Sqrt(kernel.Sqrt(x))) }

package structure

import (
	"math"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/gibbs"
	"github.com/buffet-io/buffet/online/internal/model"
)

// adoptIfBetter gives a rival some Gibbs steps, and takes it if it then beats the chain by the margin.
func (r *review) adoptIfBetter(rival *gibbs.Chain, steps int, margin float64) bool {
	if r.scored != r.chain {
		r.refit(r.chain, steps-1) // it has just had one
		r.scored, r.standing = r.chain, r.score(r.chain)
	}
	r.refit(rival, steps)
	score := r.score(rival)
	better := score > r.standing+margin
	if better {
		r.chain, r.scored, r.standing, r.changed = rival, rival, score, true
	}
	r.pass(r.chain)
	r.chain.Restart()
	return better
}

// searchError is what a needless feature can gain by mending the few rows that pursuit solves wrongly.
func (r *review) searchError() float64 {
	if !r.chain.Pursues() {
		return 0
	}
	return float64(r.values.Rows) / 24
}

// costs passes the rows through the cold chain, and returns what each costs in nats:
// its residuals, and each activation with x integrated out one feature at a time.
func (s *sample) costs(c *gibbs.Chain) []float32 {
	s.pass(c.Cold())
	loadings, charges := c.Whitened(), make([]float32, c.K())
	for k, f := range c.Features {
		charges[k] = float32(math.Log((1-f.Weight)/f.Weight)) + kernel.Log(1+kernel.Dot(loadings.Row(k), loadings.Row(k)))/2
	}
	costs := rowEnergies(s.whitened(c, c.NoiseSD(), 5))
	for row := range costs {
		costs[row] /= 2
		for k, x := range s.x.Row(row)[:c.K()] {
			if x != 0 {
				costs[row] += charges[k] + x*x*float32(c.Features[k].Lambda)/2
			}
		}
	}
	return costs
}

// score approximates the log probability of the rows, less the price of each feature.
func (s *sample) score(c *gibbs.Chain) float64 {
	total := 0.0
	for _, cost := range s.costs(c) {
		total -= float64(cost)
	}
	for _, channel := range c.Channels {
		if !channel.Echo {
			total -= channel.Seen / 2 * math.Log(channel.Psi)
		}
	}
	for _, f := range c.Features {
		total += c.Rows*math.Log1p(-f.Weight) - price(c, f.On)
	}
	return total
}

// price is what a feature that is on in so many rows costs: its loadings, and its place in the prior on Z.
func price(c *gibbs.Chain, on float64) float64 {
	concentration := c.Alpha
	if c.Spec.Switching == model.BetaProcess {
		concentration = c.Spec.Priors.BetaA
	}
	return float64(c.D())/2*math.Log(on+8) + math.Log(on+1) - math.Log(concentration)
}

package online

import (
	"fmt"

	"github.com/buffet-io/buffet/online/internal/model"
)

// equations states the model that [Fit] samples for a resolved configuration.
func equations(config Config) []string {
	spec, p := config.spec(), config.Priors
	lines := []string{"Y = μ + (X ⊙ Z) G + E, on channels standardised to mean 0 and variance 1", "μ_d ~ N(0, 1)"}
	if spec.Plain {
		lines = []string{"Y = (X ⊙ Z) G + E, on the readings as given"}
	}
	switch spec.Switching {
	case model.IBP:
		lines = append(lines, fmt.Sprintf("Z ~ IBP(α, 1) with at most %d features, α ~ Gamma(shape %g, rate %g)", spec.Sources, p.E, p.F))
	case model.BetaProcess:
		lines = append(lines, fmt.Sprintf("z_nk ~ Bernoulli(p_k), p_k ~ Beta(%g/K, %g(K−1)/K), K = %d", p.BetaA, p.BetaB, spec.Sources))
	case model.AlwaysOn:
		lines = append(lines, fmt.Sprintf("z_nk = 1, K = %d", spec.Sources))
	}
	slab := map[model.Slab]string{model.Gaussian: "N(0, 1/λ_k)", model.Laplace: "Laplace(mean 0, variance 1/λ_k)"}[spec.Slab]
	variance := map[Noise]string{Diagonal: "ψ_d", Isotropic: "ψ", PerRow: "ψ_n"}[spec.Noise]
	return append(lines,
		fmt.Sprintf("x_nk ~ %s, λ_k ~ Gamma(shape %g, rate %g)", slab, p.C, p.D),
		"g_kd ~ N(0, 1)",
		fmt.Sprintf("ε_nd ~ N(0, %s), %[1]s ~ InverseGamma(shape %g, scale %g)", variance, p.A, p.B))
}

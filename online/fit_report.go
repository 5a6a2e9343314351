package online

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/buffet-io/buffet/online/internal/diagnose"
	"github.com/buffet-io/buffet/online/internal/model"
)

// The limits past which a fit warns. Among thousands of quantities, chance alone takes some R-hats past 1.01.
const (
	maxTrustedRHat = 1.05
	minTrustedESS  = 100
)

const maxResidualCorrelation = 0.2

func (f *fitting) report(sources []fitSource) FitReport {
	draws, o := f.allDraws(), f.options
	report := FitReport{
		Equations: equations(f.config), Chains: o.Chains, WarmUp: o.WarmUp, Draws: o.Draws, Thin: o.Thin,
		Sources:     countProbabilities(draws, func(draw *fitDraw) int { return draw.sources }),
		Features:    countProbabilities(draws, func(draw *fitDraw) int { return len(draw.IDs) }),
		Diagnostics: f.diagnostics(len(sources)),
		HeldOut:     f.heldOut(),
	}
	report.Warnings = append(f.structureWarnings(), mixingWarnings(report.Diagnostics)...)
	return report
}

func countProbabilities(draws []*fitDraw, count func(*fitDraw) int) []CountProbability {
	tally := map[int]int{}
	for _, draw := range draws {
		tally[count(draw)]++
	}
	var probabilities []CountProbability
	for _, count := range slices.Sorted(maps.Keys(tally)) {
		probabilities = append(probabilities, CountProbability{count, float64(tally[count]) / float64(len(draws))})
	}
	return probabilities
}

func (f *fitting) diagnostics(sources int) []Diagnostic {
	draws, spec, t := f.allDraws(), f.config.spec(), f.table
	trace := make([]float64, len(draws))
	assess := func(name string, value func(*fitDraw) float64) Diagnostic {
		for i, draw := range draws {
			trace[i] = value(draw)
		}
		c := diagnose.Assess(trace, len(f.chains))
		return Diagnostic{Name: name, Mean: c.Mean, SD: c.SD, RHat: c.RHat, BulkESS: c.BulkESS, TailESS: c.TailESS}
	}
	list := []Diagnostic{
		assess("log_joint", func(draw *fitDraw) float64 { return draw.LogJoint }),
		assess("log_likelihood", func(draw *fitDraw) float64 { return draw.logLikelihood }),
	}
	if spec.Switching != model.AlwaysOn {
		list = append(list,
			assess("sources", func(draw *fitDraw) float64 { return float64(draw.sources) }),
			assess("features", func(draw *fitDraw) float64 { return float64(len(draw.IDs)) }))
	}
	if spec.Switching == model.IBP {
		list = append(list, assess("alpha", func(draw *fitDraw) float64 { return draw.Alpha }))
	}
	for id := 1; id <= sources; id++ {
		// A source that a draw lacks counts as zero there, so that chains which differ in it disagree.
		ofSource := func(value func(draw *fitDraw, k int) float64) func(*fitDraw) float64 {
			return func(draw *fitDraw) float64 {
				if k := slices.Index(draw.IDs, id); k >= 0 {
					return value(draw, k)
				}
				return 0
			}
		}
		if spec.Switching != model.AlwaysOn {
			list = append(list, assess(fmt.Sprintf("activity[%d]", id), ofSource(func(draw *fitDraw, k int) float64 { return draw.Weight[k] })))
		}
		for d, name := range t.names {
			loading := ofSource(func(draw *fitDraw, k int) float64 { return draw.G.At(k, d) / math.Sqrt(draw.Lambda[k]) })
			list = append(list, assess(fmt.Sprintf("loading[%d,%s]", id, name), loading).inUnits(0, t.scale[d]))
		}
	}
	for d, name := range t.names {
		noise := assess("noise_sd["+name+"]", func(draw *fitDraw) float64 { return math.Sqrt(draw.Psi[d]) })
		list = append(list, noise.inUnits(0, t.scale[d]))
		if !spec.Plain {
			mean := assess("mean["+name+"]", func(draw *fitDraw) float64 { return draw.Mean[d] })
			list = append(list, mean.inUnits(t.centre[d], t.scale[d]))
		}
	}
	return list
}

func (d Diagnostic) inUnits(centre, scale float64) Diagnostic {
	d.Mean, d.SD = centre+scale*d.Mean, scale*d.SD
	return d
}

func (f *fitting) heldOut() *HeldOut {
	if len(f.table.hidden) == 0 {
		return nil
	}
	densities := make([]float64, len(f.table.hidden))
	for i, reading := range f.table.hidden {
		sum := math.Inf(-1)
		for _, chain := range f.chains {
			sum = logSum(sum, chain.hidden[i])
		}
		densities[i] = sum - math.Log(float64(f.options.Chains*f.options.Draws)) - math.Log(f.table.scale[reading.column])
	}
	mean, sd := stat.MeanStdDev(densities, nil)
	return &HeldOut{Readings: len(densities), LogDensity: mean, StandardError: stat.StdErr(sd, float64(len(densities)))}
}

// structureWarnings says why the number of sources may be wrong.
func (f *fitting) structureWarnings() []string {
	warnings := []string{}
	var usual []string
	var ranges [][]CountProbability
	for _, chain := range f.chains {
		counts := countProbabilities(chain.kept, func(draw *fitDraw) int { return draw.sources })
		mode := slices.MaxFunc(counts, func(a, b CountProbability) int { return cmp.Compare(a.Probability, b.Probability) })
		usual, ranges = append(usual, fmt.Sprint(mode.Count)), append(ranges, counts)
	}
	lowestTop, highestBottom := math.MaxInt, 0
	for _, counts := range ranges {
		lowestTop, highestBottom = min(lowestTop, counts[len(counts)-1].Count), max(highestBottom, counts[0].Count)
	}
	if lowestTop < highestBottom {
		warnings = append(warnings, fmt.Sprintf("The chains disagree on the number of sources: they settled on %s. "+
			"The shares given for each number reflect where they settled, not its probability.", strings.Join(usual, ", ")))
	}
	capped := slices.ContainsFunc(f.allDraws(), func(draw *fitDraw) bool { return len(draw.IDs) == f.config.Sources })
	if capped && f.config.spec().Switching != model.AlwaysOn {
		warnings = append(warnings, fmt.Sprintf("The sampler reached the limit of %d sources, so the readings may hold more.", f.config.Sources))
	}
	// Three standard errors keep a small table's chance correlation from raising this.
	chance := 3 / math.Sqrt(float64(f.table.rows))
	if correlation := f.chains[0].residualCorrelation; correlation > max(maxResidualCorrelation, chance) {
		warnings = append(warnings, fmt.Sprintf("Neighbouring rows are not independent, as the model takes them to be: "+
			"their residuals have a correlation of %.2f. Expect too many sources and too narrow error bars. "+
			"Fit rows that are further apart.", correlation))
	}
	return warnings
}

func mixingWarnings(diagnostics []Diagnostic) []string {
	var disagreeing, scarce int
	var unsettled []string
	for _, d := range diagnostics {
		if d.RHat > maxTrustedRHat || d.BulkESS < minTrustedESS {
			unsettled = append(unsettled, d.Name)
		}
		if d.RHat > maxTrustedRHat {
			disagreeing++
		}
		if d.BulkESS < minTrustedESS {
			scarce++
		}
	}
	highest, scarcest := WorstDiagnostics(diagnostics)
	// These follow the slight features, which come and go slowly in a long table.
	aboutSources := func(name string) bool {
		return !slices.Contains([]string{"features", "alpha", "log_joint", "log_likelihood"}, name)
	}
	switch {
	case len(unsettled) == 0:
		return nil
	case !slices.ContainsFunc(unsettled, aboutSources):
		return []string{fmt.Sprintf("The chains agree on every source, loading, mean and noise level, but have not settled on %s: "+
			"R-hat reaches %.2f, with as few as %.0f effective draws. Run longer if you need that.",
			strings.Join(unsettled, ", "), highest.RHat, scarcest.BulkESS)}
	case disagreeing > 0:
		return []string{fmt.Sprintf("The chains disagree: R-hat is above %g for %d of %d quantities, and reaches %.2f for %s. "+
			"Do not trust the error bars of those. Run longer; if they still disagree, the readings have several explanations "+
			"that the sampler cannot cross between.", maxTrustedRHat, disagreeing, len(diagnostics), highest.RHat, highest.Name)}
	default:
		return []string{fmt.Sprintf("The chains agree but are short: %d of %d quantities have fewer than %d effective draws, "+
			"and %s has %.0f. Run longer.", scarce, len(diagnostics), minTrustedESS, scarcest.Name, scarcest.BulkESS)}
	}
}

// WorstDiagnostics returns the entries with the highest R-hat and the fewest effective draws. The list must not be empty.
func WorstDiagnostics(diagnostics []Diagnostic) (highestRHat, lowestESS Diagnostic) {
	return slices.MaxFunc(diagnostics, func(a, b Diagnostic) int { return cmp.Compare(a.RHat, b.RHat) }),
		slices.MinFunc(diagnostics, func(a, b Diagnostic) int { return cmp.Compare(a.BulkESS, b.BulkESS) })
}

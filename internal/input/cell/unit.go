package cell

import (
	"math"
	"strings"
	"unicode/utf8"
)

var prefixes = map[string]float64{
	"": 1, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12,
	"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40,
}

// Factor returns what turns a number in one unit into another that differs only by its prefix, as
// kW does from W, and otherwise NaN. Dashboards export each cell under the prefix that suits it.
func Factor(from, to string) float64 {
	if from == to {
		return 1
	}
	for base := from; base != ""; {
		before, found := strings.CutSuffix(to, base)
		if a, b := prefixes[from[:len(from)-len(base)]], prefixes[before]; found && a != 0 && b != 0 {
			return a / b
		}
		_, size := utf8.DecodeRuneInString(base)
		base = base[size:]
	}
	return math.NaN()
}

package cell

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var plainDecimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)(([eE][-+]?|D[-+])\d+)?$`)

// checkRun requires Run to agree with strconv to the bit, and to stop at the first other cell.
func checkRun(t *testing.T, line string) {
	texts := strings.Split(line, ",")
	columns := make([][]float64, len(texts))
	for c := range columns {
		columns[c] = []float64{0}
	}
	count, _ := Run([]byte(line+"\n12,4.678901"), 0, len(line), ',', '.', columns, 0)
	for c, text := range texts {
		if text != "" && !plainDecimal.MatchString(text) {
			require.Equal(t, c, count, line)
			return
		}
		want, _ := strconv.ParseFloat(strings.Replace(text, "D", "e", 1), 64)
		if text == "" {
			want = math.NaN()
		}
		if c >= count || math.Float64bits(want) != math.Float64bits(columns[c][0]) {
			t.Fatalf("%q in %q: parsed %d cells, and got %v", text, line, count, columns[c][0])
		}
	}
}

func TestRunRoundsCorrectly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		var texts []string
		for range 4 {
			value := random.NormFloat64() * math.Pow10(random.IntN(16)-8)
			texts = append(texts, strconv.FormatFloat(value, "gfe"[random.IntN(3)], random.IntN(18), 64))
		}
		checkRun(t, strings.Join(texts, ","))
	}
}

func FuzzCell(f *testing.F) {
	for _, seed := range []string{"1.5,-0,,12345678,-.5,5.,1e-3", "1.2.3", "-,.", "1./", "(1,234.5)", "１２ °C", "9007199254740993,1D+400"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		checkRun(t, line)
		value := Parse([]byte(line), ',')
		require.Equal(t, value.Kind == Empty || value.Kind == Missing || value.Kind == Text, math.IsNaN(value.Number))
	})
}

func TestParse(t *testing.T) {
	for text, want := range map[string][2]float64{ // with a decimal point, and a decimal comma
		"1,234": {1234, 1.234}, "1.234": {1.234, 1234}, "1,5": {1.5, 1.5}, "0,123": {0.123, 0.123}, "1.234,5": {1234.5, 1234.5},
		"1,234,567": {1234567, 1234567}, "1\u00a0234,5": {1234.5, 1234.5}, "1'234.5": {1234.5, 1234.5}, "(2.5)": {-2.5, -2.5}, "2.5-": {-2.5, -2.5},
		"１２": {12, 12}, "$3": {3, 3}, "1,5E+3": {1500, 1500}, "4 m3/h": {4, 4},
	} {
		require.Equal(t, want, [2]float64{Parse([]byte(text), '.').Number, Parse([]byte(text), ',').Number}, text)
	}
	for _, text := range []string{"1.2.3", "10.0.0.1", "1 2", "2024-03-13", "0x1F", "ca. 5", "1_000", "()"} {
		require.Equal(t, Text, Parse([]byte(text), '.').Kind, text)
	}
}

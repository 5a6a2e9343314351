package online

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// fitTable is a table made ready for the exact sampler.
type fitTable struct {
	rows     int
	channels []Channel // all of them, with their counts

	// The rest covers only the channels that are modelled.
	modelled      []int // indices into channels
	names         []string
	columns       [][]float64 // (reading − centre)/scale
	centre, scale []float64
	variance      []float64 // of columns
	hidden        []hiddenReading
}

// hiddenReading is a reading that is held out, on the scale of the columns.
type hiddenReading struct {
	row, column int
	value       float64
}

func newFitTable(config Config, names []string, readings mat.Matrix, holdOut float64) (*fitTable, error) {
	rows, channels := readings.Dims()
	if problem := fitTableProblem(rows, channels, names); problem != "" {
		return nil, fmt.Errorf("%w: %s", ErrTable, problem)
	}
	t, rng := &fitTable{rows: rows}, rand.New(fitRandom(config.Seed, 0, holdingOut))
	for d, name := range names {
		channel, column := Channel{Name: name}, mat.Col(nil, d, readings)
		var seen []float64
		var hidden []hiddenReading
		for n, reading := range column {
			switch {
			case math.IsNaN(reading):
				channel.Missing++
			case !usable(reading):
				channel.Masked++
				column[n] = math.NaN()
			case holdOut > 0 && rng.Float64() < holdOut:
				hidden = append(hidden, hiddenReading{n, len(t.columns), reading})
				column[n] = math.NaN()
			default:
				seen = append(seen, reading)
			}
		}
		if len(seen) > 0 {
			if channel.Mean = seen[0]; stat.PopVariance(seen, nil) > 0 && floats.Min(seen) < floats.Max(seen) {
				t.addColumn(d, column, seen, hidden, config.Plain)
				t.names = append(t.names, name)
			}
		}
		t.channels = append(t.channels, channel)
	}
	if len(t.columns) == 0 {
		return nil, fmt.Errorf("%w: no channel has two different readings", ErrTable)
	}
	if holdOut > 0 && len(t.hidden) < 2 {
		return nil, fmt.Errorf("%w: a share of %g holds out too few readings to score", ErrTable, holdOut)
	}
	return t, nil
}

func fitTableProblem(rows, channels int, names []string) string {
	switch {
	case len(names) != channels:
		return fmt.Sprintf("it has %d channels but %d names", channels, len(names))
	case channels > MaxChannels:
		return fmt.Sprintf("it has %d channels, and the limit is %d", channels, MaxChannels)
	case rows > MaxFitRows || rows*channels > MaxFitCells:
		return fmt.Sprintf("it has %d rows of %d channels, and the limits are %d rows and %d readings; fit a part of it, or stream it",
			rows, channels, MaxFitRows, MaxFitCells)
	case len(slices.Compact(slices.Sorted(slices.Values(names)))) < channels:
		return "two channels have the same name"
	}
	return ""
}

func (t *fitTable) addColumn(channel int, column, seen []float64, hidden []hiddenReading, plain bool) {
	centre, scale := stat.PopMeanStdDev(seen, nil)
	variance := 1.0
	if plain {
		centre, scale, variance = 0, 1, scale*scale
	}
	for n, reading := range column {
		column[n] = (reading - centre) / scale
	}
	for _, reading := range hidden {
		reading.value = (reading.value - centre) / scale
		t.hidden = append(t.hidden, reading)
	}
	t.modelled, t.columns = append(t.modelled, channel), append(t.columns, column)
	t.centre, t.scale, t.variance = append(t.centre, centre), append(t.scale, scale), append(t.variance, variance)
}

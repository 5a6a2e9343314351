package simulate

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/buffet-io/buffet/internal/table"
)

// PlantConfig sets up a [Plant]. The zero value is the default throughout.
type PlantConfig struct {
	Seed  uint64
	Start time.Time     // the time of row 0; default 2026-01-05, midnight UTC
	Step  time.Duration // between rows; default a minute

	FaultStart int64 // the fault's first row; default 4,000
	FaultRows  int64 // how long it lasts each time; default 400
	FaultEvery int64 // rows from one start to the next; default 2,500
	Healthy    bool  // the fault never starts
}

// Plant is a small cooling-water plant of 16 channels, driven by four healthy
// sources and a fault that starts, stops and returns. It runs without end, and
// its rows do not depend on how many are asked for at a time.
type Plant struct {
	config  PlantConfig
	random  *rand.Rand
	row     int64
	spells  [len(duties)]spell
	sensors [gaugeCount]sensor
}

// spell is the state of one source.
type spell struct {
	on       bool
	left     int     // rows until it switches
	strength float64 // of this spell
	swing    float64 // a slow variation around strength
	value    float64 // the activation, which lags behind the switch
}

// sensor is the state of one channel.
type sensor struct {
	drift  float64
	silent int // rows left of an outage
}

// NewPlant returns a plant at row 0.
func NewPlant(config PlantConfig) *Plant {
	if config.Start.IsZero() {
		config.Start = time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)
	}
	config.Step = cmp.Or(config.Step, time.Minute)
	config.FaultStart = cmp.Or(config.FaultStart, 4000)
	config.FaultRows = cmp.Or(config.FaultRows, 400)
	config.FaultEvery = cmp.Or(config.FaultEvery, 2500)
	plant := &Plant{config: config, random: rand.New(rand.NewPCG(config.Seed, 0))}
	for k, duty := range duties {
		plant.spells[k].left = plant.random.IntN(duty.rest + 1)
	}
	return plant
}

// Config returns the plant's settings with every default filled in.
func (p *Plant) Config() PlantConfig { return p.config }

// PlantRows is a run of a plant's rows, and their truth.
type PlantRows struct {
	table.Batch
	First       int64
	Complete    [][]float64 // Columns without the dropouts
	Activations [][]float64 // one column for each source; 0 while it is off
}

// Next returns the next rows.
func (p *Plant) Next(rows int) PlantRows {
	out := PlantRows{
		Batch:       table.Batch{Times: make([]int64, rows), Columns: zeros(gaugeCount, rows)},
		First:       p.row,
		Complete:    zeros(gaugeCount, rows),
		Activations: zeros(len(duties), rows),
	}
	for _, gauge := range gauges {
		out.Channels, out.Units = append(out.Channels, gauge.name), append(out.Units, gauge.unit)
	}
	for n := range rows {
		out.Times[n] = p.config.Start.UnixNano() + p.row*int64(p.config.Step)
		for k := range duties {
			out.Activations[k][n] = p.activate(k)
		}
		for d := range gauges {
			out.Complete[d][n] = p.read(d)
			out.Columns[d][n] = out.Complete[d][n]
			if p.dropsOut(d) {
				out.Columns[d][n] = math.NaN()
			}
		}
		p.row++
	}
	return out
}

// Faulty reports whether the fault is switched on in a row. Its effect dies away within five rows more.
func (p *Plant) Faulty(row int64) bool {
	since := row - p.config.FaultStart
	return !p.config.Healthy && since >= 0 && since%p.config.FaultEvery < p.config.FaultRows
}

func (p *Plant) activate(k int) float64 {
	s := &p.spells[k]
	// Drawn in every row, so that the fault's settings change nothing else.
	strength, length, shock := uniform(p.random, 0.7, 1.3), uniform(p.random, 0.4, 1.6), p.random.NormFloat64()
	wasOn := s.on
	if k == faultIndex {
		s.on = p.Faulty(p.row)
	} else if s.left--; s.left < 0 {
		s.on, s.left = !s.on, int(length*float64(duties[k].run))
		if wasOn {
			s.left = int(length * float64(duties[k].rest))
		}
	}
	if s.on && !wasOn {
		s.strength = strength
	}
	s.swing = wander(s.swing, 0.9, shock)
	target := 0.0
	if s.on {
		target = s.strength * (1 + 0.15*s.swing)
	}
	if s.value += 0.6 * (target - s.value); !s.on && s.value < 0.02 {
		s.value = 0
	}
	return s.value
}

func (p *Plant) read(d int) float64 {
	gauge, s := gauges[d], &p.sensors[d]
	s.drift = wander(s.drift, 0.98, p.random.NormFloat64())
	reading := gauge.level + gauge.noiseSD*(0.28*s.drift+0.96*p.random.NormFloat64())
	for k := range duties {
		reading += p.spells[k].value * duties[k].loading[d]
	}
	scale := math.Pow10(gauge.decimals)
	return math.Round(reading*scale) / scale
}

// dropsOut loses one reading in 500 singly, and about as many in outages of 10 to 60 rows.
func (p *Plant) dropsOut(d int) bool {
	s := &p.sensors[d]
	chance := p.random.Float64()
	if s.silent = max(s.silent-1, 0); chance < 1.0/15_000 {
		s.silent = 10 + p.random.IntN(51)
	}
	return s.silent > 0 || chance < 1.0/500
}

// PlantTruth is what drives the plant. The fault is the last source.
type PlantTruth struct {
	Truth
	Units   []string
	Levels  []float64 // each channel's reading while no source is on
	Sources []string  // their names
}

// Truth returns the plant's channels and sources.
func (*Plant) Truth() PlantTruth {
	var truth PlantTruth
	for _, gauge := range gauges {
		truth.Names, truth.Units = append(truth.Names, gauge.name), append(truth.Units, gauge.unit)
		truth.Levels, truth.NoiseSD = append(truth.Levels, gauge.level), append(truth.NoiseSD, gauge.noiseSD)
	}
	for _, duty := range duties {
		truth.Sources, truth.Loadings = append(truth.Sources, duty.name), append(truth.Loadings, slices.Clone(duty.loading[:]))
	}
	return truth
}

func zeros(columns, rows int) [][]float64 {
	out := make([][]float64, columns)
	for i := range out {
		out[i] = make([]float64, rows)
	}
	return out
}

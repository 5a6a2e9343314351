package exact

import (
	"reflect"
	"slices"
)

// A bug wraps one step of the sweep, to show that a test notices a wrong sampler.
type bug struct {
	step func(*Sampler)
	// plant changes the sampler just before the step, and returns what undoes that.
	plant func(*Sampler) (undo func())
}

// sweep returns a sweep with the bug in it.
func (b bug) sweep() func(*Sampler) {
	at := slices.IndexFunc(sweep, func(step func(*Sampler)) bool {
		return reflect.ValueOf(step).Pointer() == reflect.ValueOf(b.step).Pointer()
	})
	steps := slices.Clone(sweep)
	steps[at] = func(s *Sampler) {
		defer b.plant(s)()
		b.step(s)
	}
	return func(s *Sampler) {
		for _, step := range steps {
			step(s)
		}
	}
}

// multiplying returns a plant that has a step see one number too large or too small.
func multiplying(by float64, field func(*Sampler) *float64) func(*Sampler) func() {
	return func(s *Sampler) func() {
		value := field(s)
		right := *value
		*value *= by
		return func() { *value = right }
	}
}

// ignoringGaps has a step take missing readings for zeros.
func ignoringGaps(s *Sampler) func() {
	right, wrong := s.table, *s.table
	wrong.missingInRow, wrong.missingRows = make([][]int32, wrong.Rows), make([][]int32, wrong.Channels)
	s.table = &wrong
	return func() { s.table = right }
}

// forgettingSpreads has a step take Laplace sources for Gaussian ones.
func forgettingSpreads(s *Sampler) func() {
	for _, f := range s.Features {
		f.spread = ones(s.table.Rows)
	}
	return func() {}
}

var (
	tooManyBirths = bug{(*Sampler).birthsAndDeaths, multiplying(1.25, func(s *Sampler) *float64 { return &s.Alpha })}
	// Each feature counts one row more than it has, as when a row is not left out of its own prior.
	rowCountsItself = bug{(*Sampler).drawRows, func(s *Sampler) func() {
		add := func(rows int) {
			for _, f := range s.Features {
				if f.On += rows; f.On == 0 {
					f.set(0, 1)
				}
			}
		}
		add(1)
		return func() { add(-1) }
	}}
)

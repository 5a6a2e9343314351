package watch

import (
	"fmt"
	"math"
	"testing"
)

func TestNewLevelIsAnnouncedAndLearned(t *testing.T) {
	for _, size := range []float32{5, -12, 100, 1e5} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			bothKinds(t, 9000, func(t *testing.T, f *feed) {
				f.add(4, 5000, 9000, size)
				f.add(11, 8500, 8501, 12)
				w := f.watch()
				if w.share(5000, 5020) == 0 {
					t.Error("no alarm")
				}
				shift := w.one(t, LevelShifted, 0, 9000)
				blame := shift.Blame[0]
				if jump := (blame.Observed - blame.Expected) / noiseSD; blame.Channel != 4 || math.Abs(float64(jump/size-1)) > 0.3 || shift.Row > 6000 {
					t.Errorf("%+v: a jump of %v", shift, jump)
				}
				w.requireQuiet(t, int(shift.Row)+100, 8500)
				w.requireBlamed(t, 8500, 11)
			})
		})
	}
}

func TestNoShiftIsSilent(t *testing.T) {
	for seed := range uint64(40) {
		f := plant(seed, 9000, 12, 2, []float64{0, 0.5, 0.9, 0.98}[seed%4])
		from, size := 1000+f.rng.IntN(6000), float32(7*math.Pow(200, f.rng.Float64()))
		for d := range 1 + f.rng.IntN(2) {
			f.add(3+5*d, from, 9000, size)
		}
		w := f.watch()
		if shifts := w.events(LevelShifted, int64(from), 9000); len(shifts) == 0 || len(shifts) > 2 || w.share(8500, 9000) > 0.02 {
			t.Errorf("seed %d: a shift of %v at row %d gave %+v, and %v of the last rows are in alarm", seed, size, from, shifts, w.share(8500, 9000))
		}
	}
}

func TestStepOnASlowChannelIsAnnounced(t *testing.T) {
	f := plant(3, 9000, 8, 2, 0.98)
	f.add(4, 8000, 9000, 7)
	if shift := f.watch().one(t, LevelShifted, 7000, 9000); shift.Blame[0].Channel != 4 {
		t.Errorf("%+v", shift)
	}
}

func TestNoisierChannelIsLearned(t *testing.T) {
	bothKinds(t, 9000, func(t *testing.T, f *feed) {
		f.edit(4, 5000, 9000, func(_ int, value float32) float32 { return value + float32(8*noiseSD*f.rng.NormFloat64()) })
		w := f.watch()
		if shift := w.one(t, LevelShifted, 5000, 9000); shift.Blame[0].Channel != 4 {
			t.Errorf("%+v", shift)
		}
		w.requireQuiet(t, 6500, 9000)
	})
}

func TestWithoutLearningAnAlarmLasts(t *testing.T) {
	bothKinds(t, 6000, func(t *testing.T, f *feed) {
		f.learn = 3000
		f.add(4, 3500, 5500, 15)
		w := f.watch()
		if share, shifts := w.share(3500, 5500), w.events(LevelShifted, 0, 6000); share < 0.99 || len(shifts) > 0 {
			t.Errorf("%.3f of the rows are in alarm; shifts %+v", share, shifts)
		}
		w.requireQuiet(t, 5560, 6000)
	})
}

func TestSlowDriftRaisesNothing(t *testing.T) {
	bothKinds(t, 30_000, func(t *testing.T, f *feed) {
		f.edit(6, 0, 30_000, func(row int, value float32) float32 { return value + noiseSD*float32(row)/5000 })
		f.watch().requireQuiet(t, 1000, 30_000)
	})
}

func TestDailyModesBecomeFamiliar(t *testing.T) {
	bothKinds(t, 20_000, func(t *testing.T, f *feed) {
		for d := range 6 {
			f.edit(d, 0, 20_000, func(row int, value float32) float32 { return value + float32(row%1440/720*(d%3+1)) })
		}
		f.watch().requireQuiet(t, 8000, 20_000)
	})
}

func TestFeedThatGainsMemory(t *testing.T) {
	f, slow := plant(4, 12_000, 20, 3, 0), plant(5, 12_000, 20, 3, 0.99)
	copyRows(f.values.Slice(1500, 12_000), slow.values.Slice(1500, 12_000))
	f.add(3, 11_000, 11_001, 2.5) // far beyond a step, but well within the noise
	w := f.watch()
	w.requireQuiet(t, 9000, 11_000)
	w.requireBlamed(t, 11_000, 3)
}

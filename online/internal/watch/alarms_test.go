package watch

import (
	"fmt"
	"math"
	"testing"
)

func TestHealthyRowsAlarmAtTheStatedRate(t *testing.T) {
	for _, rate := range []float64{0.001, 0.01, 0.05} {
		t.Run(fmt.Sprint(rate), func(t *testing.T) {
			bothKinds(t, 50_000, func(t *testing.T, f *feed) {
				f.settings.AlarmRate = rate
				w := f.watch()
				if shifts := w.events(LevelShifted, 0, 50_000); len(shifts) > 0 {
					t.Errorf("%+v", shifts)
				}
				share := w.share(2000, 50_000)
				if share > 1.5*rate || share < rate/4 {
					t.Errorf("%.4f of rows are in alarm", share)
				}
			})
		})
	}
}

func TestHeavyTailsWidenTheLimits(t *testing.T) {
	bothKinds(t, 40_000, func(t *testing.T, f *feed) {
		for d := range f.values.Cols {
			f.edit(d, 0, 40_000, func(_ int, value float32) float32 {
				return value + float32(noiseSD*f.rng.NormFloat64()/math.Sqrt(f.rng.ExpFloat64()+f.rng.ExpFloat64()))
			})
		}
		f.watch().requireQuiet(t, 10_000, 40_000)
	})
}

func TestSpikeIsBlamedAndLeavesNoWake(t *testing.T) {
	for _, size := range []float32{10, -300, 4e6} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			bothKinds(t, 4000, func(t *testing.T, f *feed) {
				healthy := f.values.Row(3000)[5]
				f.add(5, 3000, 3001, size)
				f.add(5, 3500, 3501, 10)
				w := f.watch()
				blame := w.one(t, AlarmStarted, 3000, 3040).Blame[0]
				if blame.Channel != 5 || blame.Observed != f.values.Row(3000)[5] || math.Abs(float64(blame.Expected-healthy)) > 4*noiseSD {
					t.Errorf("blamed %+v; the healthy reading was %v", blame, healthy)
				}
				if end := w.one(t, AlarmEnded, 3000, 3040); end.Start != 3000 || end.Row != 3001 {
					t.Errorf("the alarm runs from %d to %d", end.Start, end.Row)
				}
				w.requireBlamed(t, 3500, 5)
			})
		})
	}
}

func TestSpikeThatTheSourcesPassOn(t *testing.T) {
	f := plant(1, 3001, 24, 4, 0)
	w, rows := f.start().until(3000), f.block(3000, 3001)
	// A source has switched on to explain a spike on channel 0, and left other channels further off.
	residuals := rows.Residuals.Row(0)
	residuals[0] += 12 * noiseSD
	addScaled(residuals, f.loadings.Row(0), -12*noiseSD/f.loadings.Row(0)[0])
	w.Observe(rows, &w.Output)
	w.requireBlamed(t, 3000, 0)
	if blame := w.one(t, AlarmStarted, 3000, 3001).Blame[0]; math.Abs(float64(blame.Observed-blame.Expected)/noiseSD-12) > 4 {
		t.Errorf("%+v", blame)
	}
}

func TestSecondSpikeRightAfter(t *testing.T) {
	for _, second := range []struct{ after, channel int }{{1, 5}, {2, 5}, {1, 9}, {3, 9}} {
		t.Run(fmt.Sprint(second), func(t *testing.T) {
			bothKinds(t, 3100, func(t *testing.T, f *feed) {
				row := 3000 + second.after
				f.add(5, 3000, 3001, 12)
				f.add(second.channel, row, row+1, 12)
				w := f.watch()
				w.requireBlamed(t, 3000, 5)
				w.requireBlamed(t, row, int32(second.channel))
				w.requireQuiet(t, row+2, row+40)
			})
		})
	}
}

func TestSmallLastingShift(t *testing.T) {
	for _, rho := range []float64{0, 0.5} {
		f := plant(2, 5200, 20, 3, rho)
		f.add(7, 5000, 5200, 2)
		if start := f.watch().events(AlarmStarted, 5000, 5060); len(start) == 0 || start[0].Blame[0].Channel != 7 {
			t.Errorf("autocorrelation %v: alarms %+v", rho, start)
		}
	}
}

func TestBrokenCorrelation(t *testing.T) {
	bothKinds(t, 4100, func(t *testing.T, f *feed) {
		// The channel keeps its own range and pace, but no longer follows the others.
		f.edit(0, 4000, 4100, func(row int, _ float32) float32 { return f.values.Row(row - 2000)[0] })
		w := f.watch()
		if share := w.share(4010, 4060); share < 0.9 {
			t.Errorf("%.2f of the rows are in alarm", share)
		}
		w.requireBlamed(t, 4040, 0)
	})
}

func TestThinlySpreadNoise(t *testing.T) {
	bothKinds(t, 4060, func(t *testing.T, f *feed) {
		for d := range f.values.Cols {
			f.edit(d, 4000, 4060, func(_ int, value float32) float32 { return value + float32(noiseSD*f.rng.NormFloat64()) })
		}
		if share := f.watch().share(4015, 4060); share < 0.9 {
			t.Errorf("%.2f of the rows are in alarm", share)
		}
	})
}

func TestSourceFarTooStrong(t *testing.T) {
	bothKinds(t, 3100, func(t *testing.T, f *feed) {
		addScaled(f.values.Row(3000), f.loadings.Row(0), 200)
		if !f.watch().Alarm[3000] {
			t.Error("no alarm")
		}
	})
}

func TestShortestAlarm(t *testing.T) {
	bothKinds(t, 4000, func(t *testing.T, f *feed) {
		f.settings.MinAlarmRows = 5
		f.add(3, 2000, 2001, 20)
		f.add(3, 3000, 3030, 40)
		w := f.watch()
		if w.Score[2000] <= 1 || w.share(1900, 3004) > 0 {
			t.Errorf("a spike of score %v and %v of the rows in alarm", w.Score[2000], w.share(1900, 3004))
		}
		if end := w.one(t, AlarmEnded, 3000, 3200); end.Start != 3004 || end.Row < 3030 || end.Row > 3080 {
			t.Errorf("the alarm runs from %d to %d", end.Start, end.Row)
		}
	})
}

func TestFlagsAgreeWithEpisodes(t *testing.T) {
	bothKinds(t, 6000, func(t *testing.T, f *feed) {
		f.settings.AlarmRate = 0.03
		f.add(2, 3000, 3300, 4)
		w := f.watch()
		open, events := false, w.Events
		for row, alarm := range w.Alarm {
			for ; len(events) > 0 && events[0].Row == int64(row); events = events[1:] {
				if kind := events[0].Kind; kind == AlarmStarted || kind == AlarmEnded {
					open = kind == AlarmStarted
				}
			}
			if alarm != open || w.Score[row] > 1 && !alarm {
				t.Fatalf("row %d: flag %v, episode %v, score %v", row, alarm, open, w.Score[row])
			}
		}
		if len(events) > 0 {
			t.Errorf("out of order: %+v", events[0])
		}
	})
}

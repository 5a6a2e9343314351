package watch

import (
	"fmt"
	"math"
	"testing"
)

func TestStuckSensorRaisesOneEvent(t *testing.T) {
	for name, value := range map[string]func(*feed) float32{
		"at its last reading": func(f *feed) float32 { return f.values.Row(2999)[2] },
		"far off":             func(*feed) float32 { return -9999 },
	} {
		t.Run(name, func(t *testing.T) {
			bothKinds(t, 8000, func(t *testing.T, f *feed) {
				f.set(2, 3000, 6000, value(f))
				f.add(9, 5000, 5001, 12)
				f.add(2, 7000, 7001, 12)
				w := f.watch()
				if stuck := w.one(t, ChannelStuck, 0, 8000); stuck.Row > 3060 || stuck.Blame[0].Channel != 2 {
					t.Errorf("%+v", stuck)
				}
				w.one(t, ChannelFreed, 6000, 6001)
				w.requireQuiet(t, 3100, 8000)
				w.requireBlamed(t, 5000, 9)
				w.requireBlamed(t, 7000, 2)
				if shifts := w.events(LevelShifted, 0, 8000); len(shifts) > 0 {
					t.Errorf("%+v", shifts)
				}
			})
		})
	}
}

func TestLightThatIsOffAllNight(t *testing.T) {
	for _, dusk := range []int{100, 700} {
		t.Run(fmt.Sprint(dusk), func(t *testing.T) {
			f := plant(1, 15_000, 6, 1, 0.9)
			f.edit(0, 0, 15_000, func(row int, value float32) float32 {
				sun := float32(-math.Sin(2 * math.Pi * float64(row-dusk) / 1440))
				return max(0, sun*(3+0.1*value)) * max(0, min(1, 100*sun))
			})
			w := f.watch()
			// A first night after warm-up is not yet familiar.
			if stuck := w.events(ChannelStuck, int64(min(dusk/256, 1)*1440), 15_000); len(stuck) > 0 {
				t.Errorf("%+v", stuck)
			}
			w.requireQuiet(t, 5000, 15_000)
		})
	}
}

func TestAwkwardChannels(t *testing.T) {
	for name, reading := range map[string]func(f *feed, row int, value float32) float32{
		"constant":   func(*feed, int, float32) float32 { return 0 },
		"duplicated": func(f *feed, row int, _ float32) float32 { return f.values.Row(row)[2] },
		"binary":     func(_ *feed, _ int, value float32) float32 { return float32(math.Copysign(1, float64(value))) },
		"switch":     func(_ *feed, row int, _ float32) float32 { return float32(row / 170 % 2 * 2) },
		"rounded":    func(_ *feed, _ int, value float32) float32 { return float32(math.Round(float64(value))) },
		"never read": func(*feed, int, float32) float32 { return nan },
		"seldom read": func(_ *feed, row int, value float32) float32 {
			if row%10 != 0 {
				return nan
			}
			return value
		},
	} {
		t.Run(name, func(t *testing.T) {
			bothKinds(t, 10_000, func(t *testing.T, f *feed) {
				f.edit(1, 0, 10_000, func(row int, value float32) float32 { return reading(f, row, value) })
				f.add(8, 9000, 9001, 15)
				w := f.watch()
				w.requireQuiet(t, 2000, 10_000)
				w.requireBlamed(t, 9000, 8)
			})
		})
	}
}

func TestConstantChannelThatMoves(t *testing.T) {
	bothKinds(t, 2100, func(t *testing.T, f *feed) {
		f.set(1, 0, 2100, 0)
		f.loadings.Row(0)[1], f.loadings.Row(1)[1], f.loadings.Row(2)[1] = 0, 0, 0
		f.set(1, 2000, 2001, 1)
		f.watch().requireBlamed(t, 2000, 1)
	})
}

func TestAnyNumberOfChannels(t *testing.T) {
	for _, channels := range []int{1, 2, 65, 200} {
		for _, rho := range []float64{0, 0.95} {
			t.Run(fmt.Sprint(channels, rho), func(t *testing.T) {
				f := plant(6, 5000, channels, channels/50, rho)
				f.add(channels-1, 4500, 4501, 12)
				w := f.watch()
				w.requireQuiet(t, 1000, 5000)
				w.requireBlamed(t, 4500, int32(channels-1))
			})
		}
	}
}

func TestGaps(t *testing.T) {
	for _, share := range []float64{0.1, 0.4} {
		t.Run(fmt.Sprint(share), func(t *testing.T) {
			bothKinds(t, 10_000, func(t *testing.T, f *feed) {
				spike := f.values.Row(9000)[3] + 12*noiseSD
				f.drop(share)
				f.set(3, 8999, 9000, nan)
				f.set(3, 9000, 9001, spike)
				for d := range f.values.Cols {
					f.set(d, 5000, 5400, nan)
				}
				w := f.watch()
				w.requireQuiet(t, 1000, 10_000)
				w.requireBlamed(t, 9000, 3)
				if w.TopChannel[5200] != -1 || w.share(5000, 5400) > 0 {
					t.Errorf("rows without readings: top channel %d, %v in alarm", w.TopChannel[5200], w.share(5000, 5400))
				}
			})
		})
	}
}

func TestChannelsComeAndGo(t *testing.T) {
	bothKinds(t, 12_000, func(t *testing.T, f *feed) {
		for d := 15; d < 20; d++ {
			f.set(d, 0, 5000, nan)
		}
		f.named = func(row int) int { return 15 + 5*min(row/5000, 1) }
		f.set(3, 2000, 9000, nan)
		spikes := map[int]int{5010: 6, 5600: 17, 9200: 3}
		for row, channel := range spikes {
			f.add(channel, row, row+1, 20)
		}
		w := f.watch()
		for row, channel := range spikes {
			w.requireBlamed(t, row, int32(channel))
		}
		w.requireQuiet(t, 1000, 12_000)
	})
}

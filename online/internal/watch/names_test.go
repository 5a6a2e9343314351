package watch

import (
	"errors"
	"testing"

	"github.com/buffet-io/buffet/online/internal/block"
)

// nameAt returns the name that the first alarm from a row on ends with.
func (w *watched) nameAt(t *testing.T, row int64) string {
	t.Helper()
	ends := w.events(AlarmEnded, row+1, w.Rows)
	if len(ends) == 0 || ends[0].Start > row+30 {
		t.Fatalf("no alarm at row %d", row)
	}
	return ends[0].Name
}

func TestNamedAlarmIsRecognised(t *testing.T) {
	for name, channels := range map[string][]int{"one channel": {4}, "several": {2, 9, 14}} {
		t.Run(name, func(t *testing.T) {
			bothKinds(t, 12_000, func(t *testing.T, f *feed) {
				for _, d := range channels {
					f.add(d, 4000, 4300, 10)
					f.add(d, 7000, 7040, -10)
					f.add(d, 9000, 11_000, 14)
				}
				f.add(17, 6000, 6040, 10)
				f.add(9, 8000, 8040, 30)
				w := f.start().until(5000)
				if start, err := w.Name(4000, "leak", true); start != 4000 || err != nil {
					t.Fatal(start, err)
				}
				w.until(12_000)
				for row, want := range map[int64]string{6000: "", 7000: "", 8000: "", 9000: "leak"} {
					if got := w.nameAt(t, row); got != want {
						t.Errorf("the alarm at row %d is named %q, not %q", row, got, want)
					}
				}
				if share, shifts := w.share(9000, 11_000), w.events(LevelShifted, 9000, 12_000); share < 0.95 || len(shifts) > 0 {
					t.Errorf("the known fault is in alarm for %.2f of its rows; shifts %+v", share, shifts)
				}
			})
		})
	}
}

func TestNamingAnOpenAlarmAndRenaming(t *testing.T) {
	f := plant(1, 5000, 20, 3, 0)
	for _, row := range []int{2000, 3000, 4000} {
		f.add(4, row, row+30, 10)
	}
	w := f.start()
	for _, step := range []struct {
		at   int
		name string
	}{{2020, "first"}, {2500, "second"}, {3500, ""}} {
		if _, err := w.until(step.at).Name(2010, step.name, true); err != nil {
			t.Fatal(err)
		}
	}
	w.until(5000)
	for row, want := range map[int64]string{2000: "first", 3000: "second", 4000: ""} {
		if got := w.nameAt(t, row); got != want {
			t.Errorf("the alarm at row %d is named %q, not %q", row, got, want)
		}
	}
	for _, row := range []int64{-1, 1990, 5000} {
		if _, err := w.Name(row, "nothing", true); !errors.Is(err, ErrNoAlarm) {
			t.Errorf("row %d: %v", row, err)
		}
	}
}

func TestGrossAlarmOutlivesManySlightOnes(t *testing.T) {
	f := plant(1, 30_000, 8, 1, 0)
	f.settings.AlarmRate = 0.05
	f.add(4, 1000, 1030, 20)
	w := f.watch()
	if _, err := w.Name(1010, "leak", true); err != nil || len(w.Past.Alarms) != pastAlarms {
		t.Errorf("with %d alarms remembered: %v", len(w.Past.Alarms), err)
	}
}

func TestFaultSourceAlarmsByName(t *testing.T) {
	bothKinds(t, 4000, func(t *testing.T, f *feed) {
		f.faults = map[int][]block.Fault{1500: {{Source: 7, Name: "cavitation", Value: 0.1}}}
		for row := 2000; row < 3000; row++ {
			f.faults[row] = []block.Fault{{Source: 7, Name: "cavitation", Value: 1 - float32(row%10)/11}}
		}
		w := f.watch()
		if start := w.one(t, AlarmStarted, 2000, 3000); start.Row != 2000 || start.Name != "cavitation" || start.Source != 7 {
			t.Errorf("%+v", start)
		}
		if w.share(2000, 3000) < 1 || w.Alarm[1500] {
			t.Errorf("%v of the fault's rows are in alarm, and a faint trace of it: %v", w.share(2000, 3000), w.Alarm[1500])
		}
		w.requireQuiet(t, 3010, 4000)
	})
}

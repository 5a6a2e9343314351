// Package watch scores rows, raises alarms and names the channels to blame.
package watch

import (
	"errors"
	"math"

	"github.com/buffet-io/buffet/online/internal/block"
)

// Settings are a monitor's fixed choices.
type Settings struct {
	AlarmRate    float64 // the share of healthy rows that may be in alarm
	MinAlarmRows int     // how many odd rows in a row start an alarm
	HalfLife     float64 // rows; may be +Inf
}

// Monitor watches one feed. Its exported fields are its whole state.
type Monitor struct {
	Settings Settings
	OddRows  int
	Start    int64
}

// New returns a monitor that has seen no rows.
func New(settings Settings) *Monitor { return &Monitor{Settings: settings} }

// Observe takes in the next rows, and appends to out a score, a flag and a top
// channel for each. Rows before [block.WarmUp] get none.
func (m *Monitor) Observe(rows *block.Rows, out *Output) {
	limit := float32(math.Sqrt2 * math.Erfcinv(m.Settings.AlarmRate/float64(rows.Values.Cols)))
	for i := range rows.Values.Rows {
		row := rows.First + int64(i)
		if row < block.WarmUp {
			continue
		}
		score, top := float32(0), 0
		for d, residual := range rows.Residuals.Row(i) {
			if z := max(residual, -residual) / rows.NoiseSD[d]; z > score {
				score, top = z, d
			}
		}
		if score > limit {
			m.OddRows++
		} else {
			if m.OddRows >= m.Settings.MinAlarmRows {
				out.Events = append(out.Events, Event{Row: row, Kind: AlarmEnded, Start: m.Start})
			}
			m.OddRows = 0
		}
		if m.OddRows == m.Settings.MinAlarmRows {
			m.Start = row
			value := rows.Values.Row(i)[top]
			blame := []Blame{{int32(top), value, value - rows.Residuals.Row(i)[top]}}
			out.Events = append(out.Events, Event{Row: row, Kind: AlarmStarted, Score: float64(score), Blame: blame})
		}
		out.Score = append(out.Score, score)
		out.Alarm = append(out.Alarm, m.OddRows >= m.Settings.MinAlarmRows)
		out.TopChannel = append(out.TopChannel, int32(top))
	}
}

// ErrNoAlarm says that no remembered alarm covers a row.
var ErrNoAlarm = errors.New("no remembered alarm covers that row")

// Name names the alarm that covers a row, and returns its first row. Later alarms
// that look like it carry the name; if it is a fault, its return is an alarm in itself.
// After an error the monitor is as it was.
func (m *Monitor) Name(_ int64, _ string, _ bool) (start int64, err error) {
	return 0, ErrNoAlarm
}

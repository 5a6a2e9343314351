package simulate

import (
	"context"
	"math"
	"time"
)

const (
	maxBatchRows = 4096
	tick         = 50 * time.Millisecond // the least time between paced batches
)

// Pace hands on the plant's rows until the given row, or without end if that is 0, at so many
// rows a second, or at once if that is 0. It stops at emit's first error or when ctx is done.
func (p *Plant) Pace(ctx context.Context, until int64, rate float64, emit func(PlantRows) error) error {
	if until == 0 {
		until = math.MaxInt64
	}
	start, first := time.Now(), p.row
	for p.row < until && ctx.Err() == nil {
		rows := float64(min(until-p.row, maxBatchRows))
		if rate > 0 {
			rows = min(rows, 1+math.Floor(time.Since(start).Seconds()*rate)-float64(p.row-first))
		}
		if rows > 0 {
			if err := emit(p.Next(int(rows))); err != nil {
				return err
			}
		}
		if rows < maxBatchRows && p.row < until {
			time.Sleep(tick)
		}
	}
	return ctx.Err()
}

// Skip moves the plant on to a later row.
func (p *Plant) Skip(to int64) {
	for p.row < to {
		p.Next(int(min(to-p.row, maxBatchRows)))
	}
}

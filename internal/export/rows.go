package export

import (
	"context"
	"slices"

	"github.com/buffet-io/buffet/internal/store"
)

func perRow(table store.Table) func(source) tabular {
	return func(s source) tabular {
		f := table.Layout(s.Channels)
		return tabular{f, func(ctx context.Context, emit func() error) error {
			return s.Scan(ctx, store.AllRows, store.Selection{Tables: []store.Table{table}}, func(c *store.Chunk) error {
				table.Load(f, c, s.Channels)
				return emit()
			})
		}}
	}
}

// filled is the readings, with each fill in place of what was missing or masked.
func filled(s source) tabular {
	f := store.Readings.Layout(s.Channels)
	columns := f[len(f)-len(s.Channels):]
	return tabular{f, func(ctx context.Context, emit func() error) error {
		selection := store.Selection{Tables: []store.Table{store.Readings, store.Fills}}
		return s.Scan(ctx, store.AllRows, selection, func(c *store.Chunk) error {
			store.Readings.Load(f, c, s.Channels)
			copied := make([]bool, len(columns))
			for _, fill := range c.Fills {
				column := &columns[fill.Channel]
				if !copied[fill.Channel] {
					column.Floats, copied[fill.Channel] = slices.Clone(column.Floats), true
				}
				column.Floats[fill.Row-c.First] = fill.Value
			}
			return emit()
		})
	}}
}

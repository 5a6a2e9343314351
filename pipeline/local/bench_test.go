package local_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/pipeline/local"
)

// BenchmarkPipeline takes rows that are already in memory through the log, a worker and the sink.
// Each iteration is one entry of the log.
func BenchmarkPipeline(b *testing.B) {
	pipeline.TuneCollector()
	for _, size := range []struct{ channels, sources, rows int }{
		{32, 6, 1}, {4, 2, pipeline.BatchCells / 4}, {64, 16, pipeline.BatchCells / 64}, {512, 48, pipeline.BatchCells / 512}, {4096, 16, pipeline.BatchCells / 4096},
	} {
		b.Run(fmt.Sprintf("channels=%d/rows=%d", size.channels, size.rows), func(b *testing.B) {
			entries := max(30, 4000/size.rows)
			feed := simulate.Planted(simulate.Recipe{Seed: 1, Rows: size.rows * entries, Channels: size.channels, Sources: size.sources})
			p, err := local.Open(b.Context(), store.Options{Dir: b.TempDir()}, zerolog.Nop())
			require.NoError(b, err)
			defer p.Close()
			b.ResetTimer()
			require.NoError(b, p.Run(b.Context(), func(ctx context.Context) error {
				w, err := p.Bus.Writer(ctx, "feed", pipeline.WriterOptions{})
				require.NoError(b, err)
				defer w.Close()
				for i := range b.N {
					from := i % entries * size.rows
					require.NoError(b, w.Append(ctx, pipeline.Rows{Readings: table.Batch{Channels: feed.Names, Columns: feed.Slice(from, from+size.rows)}}))
				}
				return w.End(ctx)
			}))
			b.ReportMetric(float64(b.N*size.rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

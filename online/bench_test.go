package online_test

import (
	"fmt"
	"testing"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

// benchmarkStream times a new stream from its first row, on a feed repeated to so many rows.
// The feed is long enough for the stream's sample of past rows to hold few twice.
func benchmarkStream(b *testing.B, config online.Config, recipe simulate.Recipe, rows, batchRows int) {
	recipe.Rows = min(rows, max(16384, 1<<20/recipe.Channels), 32768)
	feed := simulate.Planted(recipe)
	var batches []online.Batch
	for from := 0; from < recipe.Rows; from += batchRows {
		batches = append(batches, online.Batch{Channels: feed.Names, Columns: feed.Slice(from, min(recipe.Rows, from+batchRows))})
	}
	var results online.Results
	var total int64
	b.ReportAllocs()
	for b.Loop() {
		stream, err := online.NewStream(config)
		for i := 0; err == nil && stream.Rows() < int64(rows); i++ {
			err = stream.Observe(batches[i%len(batches)], &results)
		}
		if err != nil {
			b.Fatal(err)
		}
		total += stream.Rows()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(total), "ns/row")
}

func BenchmarkWidth(b *testing.B) {
	for _, size := range [][3]int{{4, 1, 4e6}, {16, 4, 4e6}, {64, 16, 15e5}, {512, 48, 2e5}, {4096, 48, 5e4}} {
		for _, missing := range []float64{0, 0.1, 0.5} {
			b.Run(fmt.Sprintf("channels=%d/missing=%g", size[0], missing), func(b *testing.B) {
				benchmarkStream(b, online.Config{}, simulate.Recipe{Channels: size[0], Sources: size[1], Missing: missing}, size[2], 512)
			})
		}
	}
}

func BenchmarkLength(b *testing.B) {
	for rows := 1000; rows <= 1e7; rows *= 10 {
		for _, slow := range []bool{false, true} {
			b.Run(fmt.Sprintf("rows=%d/slow=%t", rows, slow), func(b *testing.B) {
				benchmarkStream(b, online.Config{}, simulate.Recipe{Channels: 32, Sources: 6, Slow: slow}, rows, 500)
			})
		}
	}
}

func BenchmarkModel(b *testing.B) {
	recipe := simulate.Recipe{Channels: 64, Sources: 16}
	for _, config := range []online.Config{
		{Model: online.ISFA}, {Model: online.IICA}, {Model: online.BPFA, Sources: 64},
		{Model: online.FA, Sources: 16}, {Model: online.PCA, Sources: 16}, {Model: online.ICA, Sources: 16},
		{Noise: online.PerRow}, {Update: online.Sequential},
	} {
		b.Run(string(config.Model)+string(config.Noise)+string(config.Update), func(b *testing.B) { benchmarkStream(b, config, recipe, 5e5, 512) })
	}
}

func BenchmarkOneRowAtATime(b *testing.B) {
	benchmarkStream(b, online.Config{}, simulate.Recipe{Channels: 32, Sources: 6}, 1e5, 1)
}

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/internal/table"
)

// shortFit runs a short fit and returns what it told the user.
func shortFit(args ...string) (string, error) {
	var command fitCommand
	if _, err := kong.Must(&command).Parse(append([]string{"--warm-up=100", "--draws=100", "--chains=2"}, args...)); err != nil {
		return "", err
	}
	var told strings.Builder
	err := command.Run(context.Background(), console{Err: &told})
	return told.String(), err
}

func plantedCSV(feed simulate.Feed) string {
	lines := []string{strings.Join(feed.Names, ",")}
	for n := range feed.Columns[0] {
		var cells []string
		for _, column := range feed.Columns {
			cells = append(cells, fmt.Sprint(column[n]))
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	return strings.Join(lines, "\n") + "\n"
}

func TestFitStoresWhatItPrints(t *testing.T) {
	dir, feed := t.TempDir(), simulate.Planted(simulate.Recipe{Seed: 1, Rows: 600, Channels: 12, Sources: 3, Missing: 0.05})
	file, out := filepath.Join(dir, "pumps.csv"), filepath.Join(dir, "out")
	require.NoError(t, os.WriteFile(file, []byte(plantedCSV(feed)), 0o600))
	exported := func(what string) string {
		var data strings.Builder
		require.NoError(t, exportCommand{Results: storedResults{Dir: out}, What: what}.Run(context.Background(), console{Out: &data}))
		return data.String()
	}

	told, err := shortFit(file, "--out", out, "--every=2", "--hold-out=0.1", "--activations", "--prior-b=0.02")
	require.NoError(t, err)
	for _, want := range []string{"pumps: 300 rows of 12 channels", "Z ~ IBP", "scale 0.02", "Number of sources: 3 (", "Held-out", "Highest R-hat"} {
		require.Contains(t, told, want)
	}
	var model struct{ Sources []struct{ Loading []float64 } }
	require.NoError(t, json.Unmarshal([]byte(exported("model")), &model))
	var loadings [][]float64
	for _, source := range model.Sources {
		loadings = append(loadings, source.Loading)
	}
	require.Greater(t, feed.WorstCosine(loadings), 0.98)
	require.Contains(t, exported("draws"), "\n1,99,")
	require.Contains(t, exported("diagnostics"), "loading[3,c11]")
	require.Greater(t, strings.Count(exported("activations"), "\n"), 30)

	told, err = shortFit(file, "--out", out, "--plain", "--model=fa", "--sources=2")
	require.NoError(t, err)
	require.Contains(t, told, "on the readings as given")
	require.NotContains(t, told, "μ")
	require.NotContains(t, exported("diagnostics"), "loading[3,", "the second fit replaces the first")
}

func TestFitRefusesBeforeItSamples(t *testing.T) {
	out, long := filepath.Join(t.TempDir(), "out"), filepath.Join(t.TempDir(), "long.csv")
	require.NoError(t, os.WriteFile(long, []byte("a,b\n"+strings.Repeat("1.5,2\n0.5,7\n", 150_000)), 0o600))
	_, err := shortFit(long, "--out", out)
	require.ErrorContains(t, err, "at most 200000 rows")
	_, err = shortFit(long, "--out", out, "--model=ica")
	require.ErrorContains(t, err, "needs the number of sources")
	_, err = shortFit(long, "--out", out, "--thin=0")
	require.ErrorContains(t, err, "at least 1")
	_, err = shortFit(long, "--out", out, "--feed=../pumps")
	require.ErrorContains(t, err, "feed name")
	require.NoDirExists(t, out)
}

func TestEveryNthRowKeepsTimes(t *testing.T) {
	batch := table.Batch{Times: []int64{10, 20, 30, 40, 50}, Columns: [][]float64{{1, 2, 3, 4, 5}}}
	require.Equal(t, table.Batch{Times: []int64{20, 50}, Columns: [][]float64{{2, 5}}}, everyNthRow(batch, 1, 3))
	require.Len(t, batch.Columns[0], 5, "the reader's batch is only lent")
}

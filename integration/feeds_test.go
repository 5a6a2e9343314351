//go:build unix

package integration

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/export"
	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/internal/store"
)

// feedFile is a CSV file of planted rows that a test writes a little at a time.
type feedFile struct {
	name, path string
	lines      []string // the header, then the rows
	written    int
}

func newFeedFile(t testing.TB, name string, seed uint64, rows int) *feedFile {
	feed := simulate.Planted(simulate.Recipe{Seed: seed, Rows: rows, Channels: 12, Sources: 3, Late: true, Glitches: true, Missing: 0.01})
	f := &feedFile{name: name, path: filepath.Join(t.TempDir(), name+".csv"), lines: []string{"time," + strings.Join(feed.Names, ",") + "\n"}}
	for row := range rows {
		cells := []string{time.Unix(1_700_000_000+int64(row), 0).UTC().Format(time.RFC3339)}
		for _, column := range feed.Columns {
			if cells = append(cells, ""); !math.IsNaN(column[row]) {
				cells[len(cells)-1] = strconv.FormatFloat(column[row], 'g', 5, 64)
			}
		}
		f.lines = append(f.lines, strings.Join(cells, ",")+"\n")
	}
	return f
}

func (f *feedFile) rows() int { return len(f.lines) - 1 }

// growTo appends to the file until it holds that many rows.
func (f *feedFile) growTo(rows int) error {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	end := max(min(rows+1, len(f.lines)), f.written)
	_, err = file.WriteString(strings.Join(f.lines[f.written:end], ""))
	f.written = end
	return err
}

// openStore waits for a store that another process makes.
func openStore(t testing.TB, where store.Options) (results *store.Store) {
	eventually(t, "the store exists", func() bool {
		var err error
		results, err = store.Open(t.Context(), where)
		return err == nil
	})
	t.Cleanup(func() { results.Close() })
	return results
}

// awaitStored waits until the store has that many rows of a feed, and the model after them.
func awaitStored(t testing.TB, results *store.Store, feed string, rows int) {
	t.Helper()
	eventually(t, feed+" is stored", func() bool {
		stored, _ := results.Feed(t.Context(), feed)
		model, _ := results.Model(t.Context(), feed)
		return stored.Rows >= int64(rows) && model.Rows >= int64(rows)
	})
}

// requireUndisturbed requires every export of a feed to equal that of `buffet run` on its whole file.
func requireUndisturbed(t testing.TB, results *store.Store, file *feedFile, settings ...string) {
	t.Helper()
	dir := t.TempDir()
	buffet(t, append([]string{"run", file.path, "--out", dir}, settings...)...)
	calm := openStore(t, store.Options{Dir: dir})
	for _, what := range []string{"rows", "activations", "fills", "filled", "events", "alarms", "draws", "model"} {
		var want, got bytes.Buffer
		require.NoError(t, export.Write(t.Context(), &want, calm, file.name, what, export.Default))
		require.NoError(t, export.Write(t.Context(), &got, results, file.name, what, export.Default))
		require.Greater(t, want.Len(), 100, "the export of %s holds next to nothing", what)
		wantLines, gotLines := strings.Split(want.String(), "\n"), strings.Split(got.String(), "\n")
		for i := range min(len(wantLines), len(gotLines)) {
			if wantLines[i] != gotLines[i] {
				require.Equal(t, wantLines[i], gotLines[i], "line %d of the %s of %s", i+1, what, file.name)
			}
		}
		require.Equal(t, len(wantLines), len(gotLines), "the lines in the %s of %s", what, file.name)
	}
}

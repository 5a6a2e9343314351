//go:build unix

package integration

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type exportedModel struct {
	Rows    int
	Sources []struct {
		ID      int
		Name    string
		Loading []float64
	}
}

func modelIn(t testing.TB, dir string) (model exportedModel) {
	require.NoError(t, json.Unmarshal([]byte(buffet(t, "export", dir, "model")), &model))
	return model
}

func wholeFile(t testing.TB, name string, rows int) *feedFile {
	file := newFeedFile(t, name, 4, rows)
	require.NoError(t, file.growTo(rows))
	return file
}

func TestAStoredModelScoresNewRowsWithoutChanging(t *testing.T) {
	learned, scored := t.TempDir(), t.TempDir()
	buffet(t, "run", wholeFile(t, "history", 3000).path, "--out", learned)
	buffet(t, "label", learned, "--source", "1", "--name", "cavitation")
	later := wholeFile(t, "later", 1000)
	for range 2 {
		buffet(t, "run", later.path, "--out", scored, "--from", learned, "--frozen")
	}
	before, after := modelIn(t, learned), modelIn(t, scored)
	require.NotEmpty(t, before.Sources)
	require.Equal(t, exportedModel{1000, before.Sources}, after)
	require.Regexp(t, `\n0,[^,]+,[0-9]`, buffet(t, "export", scored, "rows"), "the first row has a score")

	refused := start(t, "buffet", "run", later.path, "--out", t.TempDir(), "--from", learned, "--model", "iica")
	require.Equal(t, 1, refused.wait())
	require.Contains(t, refused.output.String(), "--model=iica, but it has isfa")
}

func TestAFitStartsAStream(t *testing.T) {
	file, fitted := wholeFile(t, "pumps", 600), t.TempDir()
	buffet(t, "fit", file.path, "--out", fitted, "--model", "fa", "--sources", "3")
	for _, extra := range [][]string{nil, {"--frozen"}} {
		streamed := t.TempDir()
		buffet(t, append([]string{"run", file.path, "--out", streamed, "--from", fitted}, extra...)...)
		require.Len(t, modelIn(t, streamed).Sources, 3, extra)
		require.Regexp(t, `\n599,[^,]+,[0-9]`, buffet(t, "export", streamed, "rows"))
	}
}

func TestRowsBeforeABadLineAreKept(t *testing.T) {
	file, dir := newFeedFile(t, "pumps", 5, 2000), t.TempDir()
	broken := strings.Join(file.lines[:1501], "") + strings.Repeat("1,", 40) + "1\n" + strings.Join(file.lines[1501:], "")
	require.NoError(t, os.WriteFile(file.path, []byte(broken), 0o600))
	run := start(t, "buffet", "run", file.path, "--out", dir)
	require.Equal(t, 1, run.wait())
	require.Contains(t, run.output.String(), "1502")
	require.Equal(t, 1500, modelIn(t, dir).Rows)

	require.NoError(t, os.WriteFile(file.path, []byte(strings.Join(file.lines, "")), 0o600))
	buffet(t, "run", file.path, "--out", dir)
	require.Equal(t, 2000, modelIn(t, dir).Rows)
}

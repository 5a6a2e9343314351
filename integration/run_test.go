//go:build unix

package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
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
		require.Regexp(t, `(?s)\n0,[^,]+,[0-9].*\n599,[^,]+,[0-9]`, buffet(t, "export", streamed, "rows"), "every row has a score")
		require.Equal(t, missingIn(t, fitted), missingIn(t, streamed), "the fit's gaps are not counted again")
	}

	foreign := filepath.Join(t.TempDir(), "foreign.csv")
	require.NoError(t, os.WriteFile(foreign, []byte("flow,level\n1.5,2.5\n3.5,1.5\n"), 0o600))
	refused := start(t, "buffet", "run", foreign, "--out", t.TempDir(), "--from", fitted, "--frozen")
	require.Equal(t, 1, refused.wait())
	require.Contains(t, refused.output.String(), "share no channel")
}

func missingIn(t testing.TB, dir string) []string {
	return regexp.MustCompile(`"missing": \d+`).FindAllString(buffet(t, "export", dir, "model"), -1)
}

func TestTheSummaryClaimsNothingAboutWhatWasNotWatched(t *testing.T) {
	summary := func(args ...string) string {
		run := start(t, "buffet", append([]string{"run", "--out", t.TempDir()}, args...)...)
		require.Equal(t, 0, run.wait())
		return run.output.String()
	}
	require.Contains(t, summary(wholeFile(t, "pumps", 256).path), "Still warming up")
	require.Contains(t, summary(wholeFile(t, "pumps", 300).path), "No sources yet")
	early, late := wholeFile(t, "pumps", 600).path, filepath.Join(t.TempDir(), "late.csv")
	require.Contains(t, summary(early, "--no-learn", "0.."), "No row has been scored")
	require.NoError(t, os.WriteFile(late, []byte("c0,newcomer\n"+strings.Repeat("1.5,2.5\n", 300)), 0o600))
	require.Regexp(t, "Not watched.*: newcomer", summary(early, late, "--learn-rows", "500"))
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

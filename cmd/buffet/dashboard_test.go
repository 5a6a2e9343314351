package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/dashboard/browsertest"
	"github.com/buffet-io/buffet/internal/simulate"
)

// runBuffet runs a command in this process, and returns its standard output.
func runBuffet(ctx context.Context, messages io.Writer, args ...string) (string, error) {
	parser, err := kong.New(&commands{}, kong.Vars{"version": ""}, kong.BindTo(ctx, (*context.Context)(nil)))
	if err != nil {
		return "", err
	}
	command, err := parser.Parse(args)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = command.Run(console{Out: &out, Err: messages})
	return out.String(), err
}

// announcements passes on each dashboard address that is written to it.
type announcements chan string

var dashboardAddress = regexp.MustCompile(`http://\S+`)

func (a announcements) Write(message []byte) (int, error) {
	if address := dashboardAddress.Find(message); address != nil {
		a <- string(address)
	}
	return len(message), nil
}

// serving starts a command with a dashboard, and interrupts it when the test ends.
// The function returned waits for the next address that the command announces.
func serving(t *testing.T, args ...string) func() string {
	addresses := make(announcements, 2)
	var running sync.WaitGroup
	running.Go(func() {
		defer close(addresses)
		if _, err := runBuffet(t.Context(), addresses, append(args, "--dashboard=0")...); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return func() string { return <-addresses }
}

func TestTheDemoTellsItsStory(t *testing.T) {
	browser := browsertest.Start(t)
	browser.Open(serving(t, "demo", "--rate=1000")())
	browser.AwaitText(".notice", "raised the alarm by name: “"+simulate.FaultName)
	browser.AwaitText("#alarms strong", simulate.FaultName)

	// The story's order is read from the events of the rows up to the fault's return.
	browser.Type(".range [name=to]", "6900\r")
	browser.Await(`location.search.includes("to=6900")`)
	browser.Await(`/Warm-up ended.*Source \d+ appeared.*An alarm started: (pump_vibration|bearing_temperature).*` +
		`\(worn pump bearing\) appeared.*marked as the fault.*(for the known fault|recognised as) “worn pump bearing”/s` +
		`.test([...document.querySelectorAll(".events tr")].reverse().map(row => row.textContent).join())`)
	browser.Await(`document.querySelectorAll("#sources .name").length >= 5`)

	browser.Click("#sources .name:has(.badge.alarm) a")
	browser.AwaitText(".effects li:nth-child(-n+2)", "pump_vibration")
	browser.Type(".label [name=name]", "pump 2: \r")
	browser.AwaitText("output", "Saved.")
	browser.AwaitText("h1", "pump 2: ")
}

// This follows docs/tutorial.md, with the form in place of `buffet label`.
func TestAFaultNamedOnStoredResultsIsKnownLater(t *testing.T) {
	browser, dir := browsertest.Start(t), t.TempDir()
	readings, results := filepath.Join(dir, "plant.csv"), filepath.Join(dir, "results")
	buffet := func(args ...string) string {
		out, err := runBuffet(t.Context(), io.Discard, args...)
		require.NoError(t, err)
		return out
	}
	buffet("simulate", "--rows=6000", "--to", readings)
	next := serving(t, "run", readings, "--out", results)
	address := next()
	require.Equal(t, address, next(), "the dashboard outlasts the file")

	browser.Open(address)
	browser.Click("td a")
	browser.Await(`[...document.querySelectorAll("#sources tr")].find(row => row.textContent.includes("pump_vibration")).querySelector("a").click() ?? true`)
	browser.Click(".label [name=fault]")
	browser.Type(".label [name=name]", "<b>worn</b>\r")
	browser.AwaitText("output", "Saved.")
	browser.AwaitText("h1", "<b>worn</b>")

	buffet("simulate", "--rows=8000", "--to", readings)
	buffet("run", readings, "--out", results)
	require.Regexp(t, `\n65\d\d,.*,<b>worn</b>,`, buffet("export", results, "alarms"))
	require.Contains(t, buffet("report", results), "Alarm: &lt;b&gt;worn&lt;/b&gt;")
}

func TestCommandsOnStoredResultsSayWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	readings, results, kept := filepath.Join(dir, "a.csv"), filepath.Join(dir, "results"), filepath.Join(dir, "kept.csv")
	require.NoError(t, os.WriteFile(readings, []byte("x,y\n1,2\n3,5\n"), 0o600))
	require.NoError(t, os.WriteFile(kept, []byte("earlier"), 0o600))
	for _, feed := range []string{"a", "b"} {
		_, err := runBuffet(t.Context(), io.Discard, "run", readings, "--feed", feed, "--out", results)
		require.NoError(t, err)
	}
	for want, args := range map[string][]string{
		"given to --out":            {"export", dir, "rows"},
		"with --feed: a, b":         {"report", results},
		"must end in .csv":          {"export", results, "rows", "--feed=a", "--to=rows.xlsx"},
		"they come from buffet fit": {"export", results, "diagnostics", "--feed=a", "--to", kept},
		"--dashboard-token":         {"serve", results, "--dashboard=0.0.0.0:0"},
		`feed "c" not found`:        {"thin", results, "--keep-days=1", "--feed=c"},
		"--keep-days must be at":    {"thin", results, "--keep-days=0"},
	} {
		_, err := runBuffet(t.Context(), io.Discard, args...)
		require.ErrorContains(t, err, want)
	}
	content, err := os.ReadFile(kept)
	require.NoError(t, err)
	require.Equal(t, "earlier", string(content), "a failed export leaves the file alone")
}

package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/buffet-io/buffet/online"
)

// sweepProgress returns what moves a progress bar and what clears it. Off a terminal there is no bar.
func sweepProgress(out io.Writer) (progress func(done, total int), finish func()) {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return nil, func() {}
	}
	bar := progressbar.NewOptions(1, progressbar.OptionSetWriter(out), progressbar.OptionSetDescription("sampling"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionShowCount())
	// A bar that cannot be drawn is no reason to stop.
	return func(done, total int) {
		if bar.GetMax() != total {
			bar.ChangeMax(total)
		}
		_ = bar.Set(done)
	}, func() { _ = bar.Clear() }
}

func printFit(out io.Writer, feed string, fit *online.FitResult) {
	report, summary := fit.Report, fit.Summary
	fmt.Fprintf(out, "%s: %d rows of %d channels, model %s\n", feed, summary.Rows, len(summary.Channels), summary.Model)
	for _, line := range report.Equations {
		fmt.Fprintln(out, "   ", line)
	}
	for _, note := range gapNotes(summary) {
		fmt.Fprintln(out, note)
	}
	if unused := len(summary.Channels) - len(fit.Chains[0][0].Channels); unused > 0 {
		fmt.Fprintf(out, "Channels left out because they never vary: %d\n", unused)
	}
	var counts []string
	for _, count := range report.Sources {
		counts = append(counts, fmt.Sprintf("%d (%.3g%%)", count.Count, 100*count.Probability))
	}
	fmt.Fprintf(out, "\nNumber of sources: %s\n", strings.Join(counts, ", "))
	printFitSources(out, summary)
	if held := report.HeldOut; held != nil {
		fmt.Fprintf(out, "\nHeld-out log predictive density: %.4f ± %.4f a reading, over %d readings\n",
			held.LogDensity, held.StandardError, held.Readings)
	}
	highest, lowest := online.WorstDiagnostics(report.Diagnostics)
	fmt.Fprintf(out, "\nChains: %d, each with %d draws after %d sweeps of warm-up\n", report.Chains, report.Draws, report.WarmUp)
	fmt.Fprintf(out, "Highest R-hat: %.3f, for %s\nFewest effective draws: %.0f, for %s\n", highest.RHat, printable(highest.Name),
		lowest.BulkESS, printable(lowest.Name))
	if report.Chains > 1 && len(report.Warnings) == 0 {
		fmt.Fprintln(out, "The chains agree.")
	}
	for _, warning := range report.Warnings {
		fmt.Fprintln(out, "\nWarning:", printable(warning))
	}
}

func printFitSources(out io.Writer, summary online.Summary) {
	if len(summary.Sources) == 0 {
		return
	}
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer columns.Flush()
	fmt.Fprintln(columns, "source\texplains\ton\tmoves most")
	for _, source := range summary.Sources {
		var moves []string
		for _, d := range source.Strongest[:min(shownChannels, len(source.Strongest))] {
			moves = append(moves, fmt.Sprintf("%s %+g ± %g",
				printable(summary.Channels[d].Name), rounded(source.Loading[d], 3), rounded(source.LoadingSD[d], 2)))
		}
		fmt.Fprintf(columns, "%d\t%.1f%%\t%.0f%%\t%s\n", source.ID, 100*source.Explained, 100*source.Activity, strings.Join(moves, ", "))
	}
}

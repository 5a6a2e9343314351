package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// runSummary is what a person is told at the end of a run.
type runSummary struct {
	feed, dir  string
	started    time.Time
	rowsBefore int64
	head       schema.EntryHead // where the log ended
	notes      []string         // on what the input left out
}

const shownSources, shownAlarms, shownChannels = 8, 5, 3

// finish prints the summary of a run that ended with err, and returns the command's error.
// An interrupt is the normal end of an endless input.
func (s runSummary) finish(ctx context.Context, out io.Writer, results *store.Store, err error, endless bool) error {
	interrupted := ctx.Err() != nil && errors.Is(err, context.Canceled)
	switch {
	case interrupted && !endless:
		return errors.New("interrupted; the same command goes on from here")
	case !interrupted && err != nil && s.head.FirstRow > s.rowsBefore:
		return fmt.Errorf("%w\nThe %s before that are kept, and the same command goes on after them", err, counted(s.head.FirstRow, "row"))
	case !interrupted && err != nil:
		return err
	case s.head.FirstRow == 0 && !endless:
		return errors.New(strings.Join(append([]string{"the input holds no rows"}, s.notes...), "\n"))
	case s.head.FirstRow == 0:
		return nil
	}
	return s.print(context.WithoutCancel(ctx), out, results)
}

func (s runSummary) print(ctx context.Context, out io.Writer, results *store.Store) error {
	feed, feedErr := results.Feed(ctx, s.feed)
	model, modelErr := results.Model(ctx, s.feed)
	view, viewErr := results.View(ctx, s.feed)
	if err := cmp.Or(feedErr, modelErr, viewErr); err != nil {
		return err
	}
	fmt.Fprintf(out, "%s: %s of %s", feed.Name, counted(feed.Rows, "row"), counted(int64(len(feed.Channels)), "channel"))
	if first, err := view.TimeAt(ctx, 0); err == nil && first != store.NoTime && feed.LastTime != store.NoTime {
		fmt.Fprintf(out, ", %s to %s UTC", first.UTC().Format(time.DateTime), feed.LastTime.UTC().Format(time.DateTime))
		if feed.LastTime < max(first, store.Time(s.head.LatestTime)) {
			s.notes = append(s.notes, "The times go back: the last row is not the latest. Rows are taken in the order given.")
		}
	}
	switch added := feed.Rows - s.rowsBefore; {
	case added == 0:
		fmt.Fprintln(out, " (none new)")
	case s.rowsBefore > 0:
		fmt.Fprintf(out, " (%s new, in %.1f s)\n", humanize.Comma(added), time.Since(s.started).Seconds())
	default:
		fmt.Fprintf(out, ", in %.1f s\n", time.Since(s.started).Seconds())
	}
	for _, note := range append(s.notes, gapNotes(model)...) {
		fmt.Fprintln(out, " ", note)
	}
	if warming, err := warmingUp(ctx, view); err != nil || warming {
		printWarmUp(out, feed.Rows)
		return err
	}
	printUnwatched(out, model)
	printSourceTable(out, feed, model)
	if err := printAlarmTable(ctx, out, results, feed); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nNext: buffet serve %[1]s, buffet report %[1]s, or buffet export %[1]s model\n", s.dir)
	return nil
}

// warmingUp reports whether the feed's last row has no score.
func warmingUp(ctx context.Context, view *store.View) (warming bool, err error) {
	last := store.Span{From: view.Rows - 1, To: view.Rows}
	err = view.Scan(ctx, last, store.Selection{Tables: []store.Table{store.Rows}}, func(chunk *store.Chunk) error {
		warming = math.IsNaN(float64(chunk.Score[0]))
		return nil
	})
	return warming, err
}

func printWarmUp(out io.Writer, rows int64) {
	if rows <= online.WarmUpRows {
		fmt.Fprintf(out, "\nStill warming up: %d of %d rows. Run again when there are more, or try buffet fit, which suits a short table.\n", rows, online.WarmUpRows)
	} else {
		fmt.Fprintln(out, "\nNo row has been scored: the warm-up still waits for readings that it may learn from.")
	}
}

func printUnwatched(out io.Writer, model online.Summary) {
	var names []string
	for _, channel := range model.Channels {
		if channel.Unwatched {
			names = append(names, printable(channel.Name))
		}
	}
	if rest := len(names) - shownSources; rest > 0 {
		names = append(names[:shownSources], fmt.Sprintf("and %d more", rest))
	}
	if len(names) > 0 {
		fmt.Fprintf(out, "  Not watched, for lack of readings to learn from: %s.\n", strings.Join(names, ", "))
	}
}

func gapNotes(model online.Summary) (notes []string) {
	var missing, masked int64
	for _, channel := range model.Channels {
		missing, masked = missing+channel.Missing, masked+channel.Masked
	}
	if missing > 0 {
		share := 100 * float64(missing) / float64(model.Rows) / float64(len(model.Channels))
		notes = append(notes, fmt.Sprintf("Missing: %s (%.2g%%).", counted(missing, "reading"), min(share, 99)))
	}
	if masked > 0 {
		notes = append(notes, fmt.Sprintf("Masked as absurdly far from the channel's usual range: %s.", counted(masked, "reading")))
	}
	return notes
}

func printSourceTable(out io.Writer, feed store.Feed, model online.Summary) {
	if len(model.Sources) == 0 && feed.Rows < 4*online.WarmUpRows {
		fmt.Fprintln(out, "\nNo sources yet: one is listed once it has lasted a few hundred rows. buffet fit suits a short table.")
		return
	} else if len(model.Sources) == 0 {
		fmt.Fprintln(out, "\nNo sources: nothing moves several channels together.")
		return
	}
	fmt.Fprintf(out, "\n%s, by variance explained:\n", counted(int64(len(model.Sources)), "source"))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  source\texplains\ton\tfrom row\ta typical activation moves")
	for _, source := range model.Sources[:min(len(model.Sources), shownSources)] {
		var moves []string
		for _, c := range source.Strongest[:min(len(source.Strongest), shownChannels)] {
			move := fmt.Sprintf("%s %+g %s", model.Channels[c].Name, rounded(source.Loading[c], 3), feed.Units[c])
			moves = append(moves, printable(strings.TrimSpace(move)))
		}
		on := fmt.Sprintf("%.0f%%", 100*source.Activity)
		if source.Dormant {
			on = "dormant"
		}
		fmt.Fprintf(table, "  %d %s\t%.1f%%\t%s\t%d\t%s\n", source.ID, printable(source.Name), 100*source.Explained, on, source.BornRow, strings.Join(moves, ", "))
	}
	table.Flush()
	if rest := len(model.Sources) - shownSources; rest > 0 {
		fmt.Fprintf(out, "  and %d more\n", rest)
	}
}

func printAlarmTable(ctx context.Context, out io.Writer, results *store.Store, feed store.Feed) error {
	var count, rows int64
	err := results.EachAlarms(ctx, feed, func(alarms []store.BriefAlarm) error {
		for _, alarm := range alarms {
			count, rows = count+1, rows+alarm.End-alarm.Start
		}
		return nil
	})
	if err != nil {
		return err
	}
	worst, err := results.WorstAlarms(ctx, feed.Name, shownAlarms)
	if err != nil {
		return err
	}
	if count == 0 {
		fmt.Fprintln(out, "\nNo alarms.")
		return nil
	}
	fmt.Fprintf(out, "\n%s, over %g%% of the rows", counted(count, "alarm"), rounded(100*float64(rows)/float64(feed.Rows), 2))
	if count > shownAlarms {
		fmt.Fprintf(out, "; the %d oddest", shownAlarms)
	}
	fmt.Fprintln(out, ":")
	slices.SortFunc(worst, func(a, b store.Alarm) int { return cmp.Compare(a.Start, b.Start) })
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, alarm := range worst {
		when, length := fmt.Sprintf("row %d", alarm.Start), counted(alarm.End-alarm.Start, "row")
		if alarm.StartTime != store.NoTime {
			when += ", " + alarm.StartTime.UTC().Format(time.DateTime)
		}
		if alarm.Open {
			length += " so far"
		}
		what := alarm.Name
		if what != "" && len(alarm.Blame) > 0 {
			what += ":"
		}
		if len(alarm.Blame) > 0 {
			blame := alarm.Blame[0]
			what += fmt.Sprintf(" %s read %g, expected %g", blame.Channel, rounded(float64(blame.Observed), 4), rounded(float64(blame.Expected), 4))
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\n", when, length, printable(strings.TrimSpace(what)))
	}
	return table.Flush()
}

func counted(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// rounded keeps that many significant digits, so that %g prints 1230 and not 1.23e+03.
func rounded(value float64, digits int) float64 {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
	return value
}

// printable keeps a user's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

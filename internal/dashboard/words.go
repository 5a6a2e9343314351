package dashboard

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/buffet-io/buffet/internal/chart"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// number writes a value to four significant digits.
func number(value float64) string { return numberNear(value, value) }

// numberNear writes a value with enough digits to show a difference of that size.
func numberNear(value, difference float64) string {
	size := math.Abs(value)
	switch {
	case !store.Number(value).Finite():
		return "–"
	case value == 0:
		return "0"
	case size < 1e-4 || size >= 1e12:
		return strconv.FormatFloat(value, 'g', 4, 64)
	}
	decimals := 3 - int(math.Floor(math.Log10(size)))
	if fine := math.Abs(difference); fine > 0 && fine < size {
		decimals = max(decimals, min(9, 1-int(math.Floor(math.Log10(fine)))))
	}
	if decimals <= 0 {
		return chart.Count(int64(math.Round(value)))
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', decimals, 64), "0"), ".")
}

func signed(value float64) string {
	if value > 0 && !math.IsInf(value, 1) {
		return "+" + number(value)
	}
	return number(value)
}

func score(value store.Number) string {
	if value < 100 {
		return strconv.FormatFloat(float64(value), 'f', 2, 64)
	}
	return number(float64(value))
}

func percent(share float64) string {
	if share > 0 && share < 0.001 {
		return "<0.1%"
	}
	return strconv.FormatFloat(100*share, 'f', 1, 64) + "%"
}

func plural(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return chart.Count(count) + " " + noun
}

// when names a row by its time, or by its number if it has none.
func when(row int64, at store.Time) string {
	if at == store.NoTime {
		return "row " + chart.Count(row)
	}
	return clock(at)
}

func clock(at store.Time) string {
	if at == store.NoTime {
		return "–"
	}
	return at.UTC().Format(time.DateTime)
}

// length says how long an alarm lasted.
func length(alarm store.Alarm) string {
	rows := plural(alarm.End-alarm.Start, "row")
	lasted := alarm.EndTime.UTC().Sub(alarm.StartTime.UTC())
	switch {
	case alarm.Open:
		return rows + " so far"
	case alarm.StartTime == store.NoTime || alarm.EndTime == store.NoTime || lasted <= 0:
		return rows
	case lasted < time.Minute:
		return fmt.Sprintf("%.3g s", lasted.Seconds())
	case lasted < 2*time.Hour:
		return number(math.Round(10*lasted.Minutes())/10) + " min"
	case lasted < 48*time.Hour:
		return fmt.Sprintf("%.3g h", math.Round(10*lasted.Hours())/10)
	}
	return number(math.Round(lasted.Hours()/2.4)/10) + " days"
}

// list joins up to four names as a person would.
func list(names []string) string {
	switch n := len(names); {
	case n > 4:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:3], ", "), n-3)
	case n > 1:
		return strings.Join(names[:n-1], ", ") + " and " + names[n-1]
	}
	return strings.Join(names, "")
}

func blamed(blame []store.Blame) string {
	var names []string
	for _, b := range blame {
		names = append(names, b.Channel)
	}
	return list(names)
}

// SourceName returns a source's label, or else its number.
func (c common) SourceName(id int) string {
	if source, _ := c.sourceByID(id); source.Name != "" {
		return source.Name
	}
	return "Source " + strconv.Itoa(id)
}

// ChannelNumber returns -1 for a name that is no channel's.
func (c common) ChannelNumber(name string) int { return slices.Index(c.Feed.Channels, name) }

// Observed writes a blamed reading with its unit, and Expected and Difference do the like.
func (c common) Observed(b store.Blame) string {
	return c.withUnit(numberNear(float64(b.Observed), float64(b.Observed-b.Expected)), b.Channel)
}

func (c common) Expected(b store.Blame) string {
	return c.withUnit(numberNear(float64(b.Expected), float64(b.Observed-b.Expected)), b.Channel)
}

func (c common) Difference(b store.Blame) string {
	return c.withUnit(signed(float64(b.Observed-b.Expected)), b.Channel)
}

// Loading writes an effect in its channel's unit, with two standard deviations.
func (c common) Loading(e effect) string {
	text := signed(e.Loading) + " ± " + number(2*e.LoadingSD)
	// Both end at the margin's second digit.
	if decimals := 1 - math.Floor(math.Log10(2*e.LoadingSD)); math.Abs(decimals) <= 6 {
		text = fmt.Sprintf("%+.[1]*[2]f ± %.[1]*[3]f", max(0, int(decimals)), e.Loading, 2*e.LoadingSD)
	}
	return c.withUnit(text, c.model.Channels[e.Channel].Name)
}

func (c common) withUnit(value, channel string) string {
	if i := c.ChannelNumber(channel); i >= 0 && c.Feed.Units[i] != "" {
		return value + "\u00a0" + c.Feed.Units[i]
	}
	return value
}

// Sentence tells an event in plain words.
func (c common) Sentence(e store.Event) string {
	source, worst := "Source "+strconv.Itoa(e.Source), store.Blame{}
	if known, _ := c.sourceByID(e.Source); known.Name != "" && e.Kind != online.Labelled {
		source += " (" + known.Name + ")"
	}
	if len(e.Blame) > 0 {
		worst = e.Blame[0]
	}
	switch e.Kind {
	case online.WarmedUp:
		return "Warm-up ended, and scoring began."
	case online.SourceBorn:
		return source + " appeared." + ifAny(" It moves %s.", list(e.Channels))
	case online.SourceMerged:
		return fmt.Sprintf("%s was merged into source %d.", source, e.Into)
	case online.SourceRetired:
		return source + " no longer explains anything, and was retired."
	case online.SourceDormant:
		return source + " has long been off. It is remembered in case it returns."
	case online.SourceReturned:
		return source + " is back."
	case online.Labelled:
		if e.Source == 0 {
			source = "The alarm at row " + chart.Count(e.Start)
		}
		if e.Fault {
			return fmt.Sprintf("%s was marked as the fault “%s”.", source, e.Name)
		}
		return fmt.Sprintf("%s was named “%s”.", source, e.Name)
	case online.AlarmStarted:
		text := "An alarm started" + ifAny(" for the known fault “%s”", e.Name)
		if len(e.Blame) == 0 {
			return text + "."
		}
		return fmt.Sprintf("%s: %s read %s where %s was expected.", text, worst.Channel, c.Observed(worst), c.Expected(worst))
	case online.AlarmNamed:
		return fmt.Sprintf("The alarm was recognised as “%s”.", e.Name)
	case online.AlarmEnded:
		return fmt.Sprintf("The alarm%s ended after %s.", ifAny(" for “%s”", e.Name), plural(e.Row-e.Start, "row"))
	case online.LevelShifted:
		return fmt.Sprintf("%s moved from %s to %s, which now counts as normal.", worst.Channel, c.Expected(worst), c.Observed(worst))
	case online.ChannelAdded:
		return "Readings began for " + list(e.Channels) + "."
	case online.ChannelStuck:
		return fmt.Sprintf("%s looks stuck at %s.", worst.Channel, c.Observed(worst))
	case online.ChannelFreed:
		return list(e.Channels) + " is moving again."
	case schema.ChannelQuiet:
		return "Nothing more has come from " + list(e.Channels) + "."
	case schema.ChannelResumed:
		return "Readings resumed for " + list(e.Channels) + "."
	case schema.FeedQuiet:
		return "The whole feed went quiet."
	case schema.FeedResumed:
		return "The feed resumed."
	}
	kind := strings.ReplaceAll(string(e.Kind), "_", " ")
	return strings.ToUpper(kind[:min(1, len(kind))]) + kind[min(1, len(kind)):] + ifAny(": %s", list(e.Channels)) + ifAny(": %s", e.Name) + "."
}

func ifAny(format, text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf(format, text)
}

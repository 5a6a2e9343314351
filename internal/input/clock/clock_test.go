package clock

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestParseReadsWhatTheTimePackageWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for layout, order := range map[string]Order{
		time.RFC3339: DayFirst, time.RFC1123Z: DayFirst, time.RubyDate: DayFirst, "02/Jan/2006:15:04:05 -0700": DayFirst,
		"1/2/06 3:04:05 PM -07:00": MonthFirst, "2.1.2006 15.04.05 -0700": DayFirst, "06-01-02 15:04:05,000Z07:00": YearFirst,
	} {
		for range 500 {
			want := time.Unix(random.Int64N(3e9), 0).In(time.FixedZone("", 1800*(random.IntN(48)-24)))
			text := []byte(want.Format(layout))
			got, err := (&Parser{Format: Format{Order: order}}).Parse(text)
			require.NoError(t, err, "%s", text)
			require.Equal(t, want.UnixNano(), got, "%s", text)
			require.Equal(t, DateAndTime, ShapeOf(text), "%s", text)
		}
	}
}

func TestOtherTextIsNoTime(t *testing.T) {
	for _, text := range []string{"10.1.1.10", "1 2 3", "12.5", "20240313", "2023-02-29", "25:00", "May", "1,2,2024"} {
		require.Equal(t, NotATime, ShapeOf([]byte(text)), text)
	}
}

func FuzzTime(f *testing.F) {
	for _, seed := range []string{"2024-03-13T10:00:00.5+01:00", "Wed, 13 Mar 24 1:02 p.m. CET", "13.03.24 18.00.00", "20240313100000", "1710324000.25"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var finder OrderFinder
		finder.Add(text)
		_, _ = finder.Order()
		_, _ = (&Parser{Format: Format{Unit: time.Millisecond}}).Parse(text)
		readable := false
		for order := range YearFirst + 1 {
			_, err := (&Parser{Format: Format{Order: order, Zone: time.UTC}}).Parse(text)
			readable = readable || err == nil
		}
		shape := ShapeOf(text)
		require.True(t, readable || shape != Date && shape != DateAndTime)
	})
}

package flags

import (
	"math"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/schema"
)

func TestLengths(t *testing.T) {
	for text, want := range map[string]Length{"500": {Rows: 500}, "inf": {Rows: math.Inf(1)}, "90s": {Time: 90 * time.Second}, "1.5d": {Time: 36 * time.Hour}} {
		var got Length
		require.NoError(t, got.UnmarshalText([]byte(text)))
		require.Equal(t, want, got)
	}
	for _, text := range []string{"", "0", "-5", "nan", "-1h", "d", "1e30d", "soon"} {
		require.Error(t, new(Length).UnmarshalText([]byte(text)), text)
	}
}

func TestPeriods(t *testing.T) {
	const hour = int64(time.Hour)
	zone := time.FixedZone("", 3600)
	for text, want := range map[string]schema.Period{
		"5..9":                                   {From: 5, To: 9},
		"5..":                                    {From: 5, To: math.MaxInt64},
		"1970-01-02..1970-01-02":                 {Timed: true, From: 23 * hour, To: 47*hour - 1},
		"..1970-01-01 03:00":                     {Timed: true, From: math.MinInt64, To: 2 * hour},
		"1970-01-01T03:00:00Z..9999-01-01T00:00": {Timed: true, From: 3 * hour, To: math.MaxInt64},
	} {
		got, err := ParsePeriod(text, zone)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "..", "7", "9..5", "5..1970-01-02", "-1..4", "01/02/2024..", "1..99999999999999999999"} {
		_, err := ParsePeriod(text, zone)
		require.Error(t, err, text)
	}
}

func FuzzPeriod(f *testing.F) {
	f.Add("5..9")
	f.Add("2024-03-01..2024-03-02 12:00")
	f.Fuzz(func(t *testing.T, text string) {
		if period, err := ParsePeriod(text, time.UTC); err == nil {
			require.LessOrEqual(t, period.From, period.To)
		}
	})
}

func TestAMalformedURLIsNotQuoted(t *testing.T) {
	_, err := NATS{URL: "nats://user:hunter2%zz@127.0.0.1"}.Dial(zerolog.Nop())
	require.ErrorContains(t, err, "BUFFET_NATS_PASSWORD")
	require.NotContains(t, err.Error(), "hunter2")
}

package schema_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/schema"
)

var someReadings = schema.Readings{
	Channels: []schema.Channel{{Name: "a", Unit: "K", Hold: 5}, {Name: "b", Counter: true}},
	Records:  []schema.Record{{Time: -3, Count: 2}, {Time: 7, Stamped: true, Count: 1}},
	Channel:  []int32{0, 1, 1}, Values: []float64{0.1, -2, 1e300},
}

func TestARawMessageIsReadBackOrRefused(t *testing.T) {
	parts, err := someReadings.AppendPart(nil, "feed")
	require.NoError(t, err)
	message, visits := schema.SealRaw(append(parts, parts...)), 0
	require.NoError(t, schema.EachPart(message, func(feed, data []byte) {
		readings, err := schema.DecodeReadings(data)
		require.NoError(t, err)
		require.Equal(t, "feed", string(feed))
		require.Equal(t, someReadings, *readings)
		visits++
	}))
	require.Equal(t, 2, visits)
	for i := range message {
		message[i] ^= 1
		require.Error(t, schema.EachPart(message, nil))
		message[i] ^= 1
		require.Error(t, schema.EachPart(message[:i], nil))
	}
}

func FuzzRawParts(f *testing.F) {
	parts, _ := someReadings.AppendPart(nil, "feed")
	f.Add(parts)
	f.Fuzz(func(t *testing.T, parts []byte) {
		_ = schema.EachPart(schema.SealRaw(parts), func(_, data []byte) {
			if readings, err := schema.DecodeReadings(data); err == nil {
				count := 0
				for _, record := range readings.Records {
					count += record.Count
				}
				require.Len(t, readings.Values, count)
				for _, channel := range readings.Channel {
					require.Less(t, uint32(channel), uint32(len(readings.Channels)))
				}
			}
		})
	})
}

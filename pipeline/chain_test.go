package pipeline

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestChain(t *testing.T) {
	r, ctx := newRig(t, Options{}), t.Context()
	c := r.chain(checkpointStream, "feed")
	open := func() (*tail, []byte) {
		tail, last, err := c.end(ctx)
		require.NoError(t, err)
		return tail, last.data
	}
	writer, _ := open()
	stale, _ := open()
	large := bytes.Repeat([]byte("0123456789"), 10_000)
	first, err := writer.append(ctx, large)
	require.NoError(t, err)
	require.Greater(t, first.Last, first.First)

	_, err = stale.append(ctx, []byte("stale"))
	require.ErrorContains(t, err, "wrong last sequence", "a stale writer is fenced")

	_, err = writer.publish(ctx, link{writer.last, 1, 2, writer.whole, 0, xxhash.Sum64String("half")}, []byte("half"))
	require.NoError(t, err)
	writer, last := open()
	require.Equal(t, large, last, "an unfinished record is not the last")
	second, err := writer.append(ctx, []byte("second"))
	require.NoError(t, err)
	reader := c.after(0)
	for _, want := range [][]byte{large, []byte("second")} {
		got, err := reader.next(ctx)
		require.NoError(t, err)
		require.Equal(t, want, got.data)
	}

	require.NoError(t, c.trim(ctx, second.First))
	_, err = c.after(0).next(ctx)
	require.ErrorIs(t, err, ErrGap)
	_, err = c.from(first.First).next(ctx)
	require.ErrorIs(t, err, ErrGap)

	_, err = writer.publish(ctx, link{writer.last, 1, 1, 0, 0, xxhash.Sum64String("sent")}, []byte("bent"))
	require.NoError(t, err)
	_, err = reader.next(ctx)
	require.ErrorIs(t, err, ErrDamaged)
}

func TestSharesAreWholeAndEven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := rapid.SliceOfNDistinct(rapid.StringMatching("[a-z]{5}"), 1, 6, rapid.ID).Draw(t, "members")
		feeds := make([]string, rapid.IntRange(0, 200).Draw(t, "feeds"))
		for i := range feeds {
			feeds[i] = fmt.Sprint("feed", i)
		}
		owners := map[string]int{}
		for _, member := range members {
			mine := share(feeds, members, member)
			require.Less(t, float64(len(mine)), 1.1*float64(len(feeds))/float64(len(members))+1)
			for feed := range mine {
				owners[feed]++
			}
		}
		for _, feed := range feeds {
			require.Equal(t, 1, owners[feed])
		}
	})
}

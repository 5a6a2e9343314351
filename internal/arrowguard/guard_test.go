package arrowguard

import (
	"bytes"
	"encoding/binary"
	"runtime/metrics"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/stretchr/testify/require"
)

const limit = 1 << 20

func samples(t testing.TB) (streams [][]byte) {
	metadata := arrow.NewMetadata([]string{"k"}, []string{"v"})
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "time", Type: arrow.FixedWidthTypes.Timestamp_ns},
		{Name: "x", Type: arrow.PrimitiveTypes.Float64, Nullable: true, Metadata: metadata},
		{Name: "list", Type: arrow.ListOf(arrow.BinaryTypes.String)},
		{Name: "tag", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}},
	}, &metadata)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema,
		strings.NewReader(`[{"time":1,"x":1.5,"list":["a","b"],"tag":"p"},{"time":2,"x":null,"list":[],"tag":"q"}]`))
	require.NoError(t, err)
	for _, option := range []ipc.Option{ipc.WithSchema(schema), ipc.WithLZ4(), ipc.WithZstd()} {
		var out bytes.Buffer
		writer := ipc.NewWriter(&out, option, ipc.WithSchema(schema))
		require.NoError(t, writer.Write(record))
		require.NoError(t, writer.Close())
		streams = append(streams, out.Bytes())
	}
	return streams
}

// requireBounded lets the Arrow library decode whatever the guard passes.
func requireBounded(t *testing.T, data []byte) {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	if Check(data, limit) == nil {
		if reader, err := ipc.NewReader(bytes.NewReader(data)); err == nil {
			for reader.Next() {
				require.Less(t, reader.Record().NumRows(), int64(maxRows))
			}
		}
	}
	metrics.Read(sample)
	require.Less(t, sample[0].Value.Uint64()-before, uint64(2*maxZstdWindow+64<<20))
}

func TestSoundStreamsPassWithinTheLimit(t *testing.T) {
	for _, data := range samples(t) {
		require.NoError(t, Check(data, limit))
		require.ErrorContains(t, Check(data, 30), "limit")
		require.ErrorIs(t, Check(data[:len(data)-12], limit), ErrCutShort)
	}
	require.Error(t, Check(nil, limit))
	require.Error(t, Check([]byte("time,a,b\n1,2,3\n"), limit))
}

func TestNoWrongLengthMakesTheLibraryAllocateWildly(t *testing.T) {
	data := samples(t)[0]
	for at := 0; at+4 <= len(data); at += 4 {
		for _, wrong := range []uint32{0x7fffffff, 0xffffffff, 0x40000000} {
			damaged := bytes.Clone(data)
			binary.LittleEndian.PutUint32(damaged[at:], wrong)
			requireBounded(t, damaged)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, data := range samples(f) {
		f.Add(data)
	}
	f.Fuzz(requireBounded)
}

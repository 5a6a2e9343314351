package input

import (
	"math"
	"runtime/metrics"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/input/origin"
)

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// fuzzFormat requires that no input panics, allocates wildly or yields a reading that is not finite.
func fuzzFormat[T string | []byte](f *testing.F, seeds ...T) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	settings, err := newSettings(Flags{SkipBadLines: true})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		before := allocated()
		s, err := settings.newSheet(origin.FromBytes("input", append([]byte{}, data...)), nil, &Report{})
		if err == nil {
			source := newReadings(s, &registry{})
			for frames := 0; frames < 20 && source.fill() == nil; frames++ {
				for _, reading := range source.queue {
					require.False(t, !s.frame.Clean && math.IsInf(reading.Value, 0) || math.IsNaN(reading.Value))
				}
			}
		}
		require.Less(t, allocated()-before, uint64(300<<20+1000*len(data)))
	})
}

func FuzzDelimited(f *testing.F) {
	fuzzFormat(f, string(pumpForms(f, 6)["csv"]), "title\n\"a\";\"b\nc\"\nV;%\n1,5;\"2\"\"\"\nTotal;3\n", "Date Time a\n13/03/24 10.00.00 (1,234.5)\r\n# x\n",
		"time,name,value,unit\n1700000000,a,on,V\n1700000000,b,2 kg,V", "001,002\n5,6\n", "year,month,day,x\n2024,3,1,4\n")
}

func FuzzJSON(f *testing.F) {
	fuzzFormat(f, string(pumpForms(f, 6)["json"]), `[{"ts":1700000000,"a":{"b":[1,true,null,"\u0032"]},"id":"x"},{"ts":1700000000,"c":NaN,"id":"y"}]`)
}

func FuzzLineProtocol(f *testing.F) {
	fuzzFormat(f, "# c\nm\\ n,b=2,a=x\\,y f=1.5,g=2i,s=\"a \\\" b\",t=T 1700000000000\nm value=-1e3 1700000001\n")
}

func FuzzArrow(f *testing.F) {
	forms := pumpForms(f, 6)
	fuzzFormat(f, forms["arrow"], forms["arrow lz4"], forms["arrow zstd"], arrowOfManyTypes(f))
}

func FuzzParquet(f *testing.F) {
	rows, _ := encodedRows(9)
	seeds := [][]byte{pumpForms(f, 6)["parquet"]}
	for i, codec := range codecs {
		seeds = append(seeds, parquetFile(f, rows, parquet.Compression(codec), parquet.DataPageVersion(1+i%2)))
	}
	fuzzFormat(f, seeds...)
}

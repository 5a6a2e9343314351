package export_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/export"
	"github.com/buffet-io/buffet/internal/store/storetest"
)

func TestExports(t *testing.T) {
	results := storetest.New(t)
	storetest.Feed{Channels: []string{"=flow", "time", "late"}, Sources: 1, LateRow: 600, GapEvery: 300}.Write(t, results, "plant", 905)
	for what, want := range map[string][]string{
		"rows":        {"row,time,score,alarm,top_channel\n0,2024-03-01T00:00:00Z,,0,\n", ",1,'=flow\n401,"},
		"activations": {"row,time,source,probability,value\n256,2024-03-01T00:04:16Z,1,0.75,0."},
		"fills":       {"row,time,channel,value,low,high\n0,2024-03-01T00:00:00Z,'=flow,"},
		"readings":    {"row,time,'=flow,time_,late\n0,2024-03-01T00:00:00Z,,"},
		"events": {
			`{"row":256,"time":"2024-03-01T00:04:16Z","kind":"source_born","source":1,"channels":["=flow","time"]}` + "\n",
			`{"channel":"time","observed":null,"expected":10}`,
		},
		"alarms": {`start_row,end_row,start_time,end_time,name,channels,score,open
400,410,2024-03-01T00:06:40Z,2024-03-01T00:06:50Z,,'=flow|time,11,0
900,905,2024-03-01T00:15:00Z,,,'=flow|time,10,1
`},
		"draws": {
			"chain,draw,rows,variable,parameter,source,channel,value\n0,0,500,log_joint,log_joint,,,-0.",
			"\n0,0,500,features,features,,,1\n0,0,500,alpha,alpha,,,1.5\n", "\n0,0,500,psi[time],psi,,time,1\n",
			"\n0,0,500,lambda[1],lambda,1,,2\n0,0,500,p[1],p,1,,0.25\n0,0,500,\"G[1,=flow]\",G,1,'=flow,",
		},
		"model": {"{\n \"feed\": \"plant\",\n \"model\": \"isfa\",\n \"rows\": 500,\n", `"unit": "bar"`, `"born_row": 256`},
	} {
		var out strings.Builder
		require.NoError(t, export.Write(t.Context(), &out, results, "plant", what, export.Default))
		require.True(t, strings.HasPrefix(out.String(), want[0]), "%s: %.300s", what, &out)
		for _, part := range want[1:] {
			require.Contains(t, out.String(), part, what)
		}
	}
	require.ErrorContains(t, export.Write(t.Context(), io.Discard, results, "plant", "rows", export.JSON), "use .csv")
	require.ErrorContains(t, export.Write(t.Context(), io.Discard, results, "plant", "diagnostics", export.CSV), "they come from buffet fit")
}

func TestFilledChangesOnlyTheGaps(t *testing.T) {
	gappy, whole := storetest.New(t), storetest.New(t)
	// The made-up fills are exactly the readings that were hidden.
	storetest.Feed{Channels: storetest.Names(3), GapEvery: 2}.Write(t, gappy, "plant", 700)
	storetest.Feed{Channels: storetest.Names(3)}.Write(t, whole, "plant", 700)
	var filled, readings strings.Builder
	require.NoError(t, export.Write(t.Context(), &filled, gappy, "plant", "filled", export.CSV))
	require.NoError(t, export.Write(t.Context(), &readings, whole, "plant", "readings", export.CSV))
	require.Equal(t, readings.String(), filled.String())
}

type counter struct{ bytes int64 }

func (c *counter) Write(data []byte) (int, error) {
	c.bytes += int64(len(data))
	return len(data), nil
}

func BenchmarkExport(b *testing.B) {
	results := storetest.New(b)
	storetest.Feed{Channels: storetest.Names(64), Sources: 16, GapEvery: 1}.Write(b, results, "plant", 200_000)
	for _, what := range strings.Fields("rows activations fills filled draws events alarms") {
		b.Run(what, func(b *testing.B) {
			for b.Loop() {
				var out counter
				require.NoError(b, export.Write(b.Context(), &out, results, "plant", what, export.Default))
				b.SetBytes(out.bytes)
			}
		})
	}
}

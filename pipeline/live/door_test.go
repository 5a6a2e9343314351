package live

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTopicsMatchAsBrokersMatchThem(t *testing.T) {
	for filter, topics := range map[string][2]string{
		"a/#":          {"a a/b a/b/c", "ab b/a"},
		"a/+/c":        {"a/b/c a//c", "a/c a/b/c/d a/b"},
		"$share/g/a/+": {"a/b", "a g/a/b"},
		"a":            {"a", "a/ a/b"},
	} {
		for i, list := range topics {
			for topic := range strings.FieldsSeq(list) {
				require.Equal(t, i == 0, MQTT{Topics: []string{filter}}.wants(topic), "%s and %s", filter, topic)
			}
		}
	}
}

func TestAFailedWriteIsNotTakenForOurOwnClose(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	plain, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	require.NoError(t, plain.(*net.TCPConn).CloseWrite())
	conn := newBufferedConn(plain)
	defer conn.Close()
	_, err = conn.Write([]byte("ack"))
	require.NoError(t, err)
	<-conn.flushed
	_, err = conn.Read(make([]byte, 1))
	require.Error(t, err)
	require.NotErrorIs(t, err, net.ErrClosed)
}

// BenchmarkPack reads one message and encodes it for the raw stream.
func BenchmarkPack(b *testing.B) {
	var batch strings.Builder
	for row := range 1000 {
		fmt.Fprintf(&batch, "m,host=a v0=1.5")
		for c := 1; c < 32; c++ {
			fmt.Fprintf(&batch, ",v%d=%d.25", c, row)
		}
		fmt.Fprintf(&batch, " %d000000000\n", 1_700_000_000+row)
	}
	for _, c := range [][2]string{
		{"bare", "21.5"}, {"json", `{"time":1700000000,"value":21.5}`}, {"line", "m v=21.5 1700000000000000000"}, {"batch", batch.String()},
	} {
		b.Run(c[0], func(b *testing.B) {
			d := &door{options: Options{MaxBytes: DefaultMaxBytes, MaxFeeds: 1}, spool: &spool{maxBytes: rawBytes}, feeds: map[string]bool{}}
			m := d.onTopic("plant/flow", "/", []byte(c[1]))
			b.ReportAllocs()
			for b.Loop() {
				if packed := d.pack(m); len(packed.parts) == 0 {
					b.Fatal(packed.aside)
				}
			}
		})
	}
}

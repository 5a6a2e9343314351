package input

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLongForms(t *testing.T) {
	const at = "2024-03-13T10:00:"
	long := func(records ...string) string {
		return "time,name,value\n" + at + strings.Join(records, "\n"+at) + "\n"
	}
	rows := func(rows ...string) string { return at + strings.Join(rows, "; "+at) }
	channels := write(t, t.TempDir(), "channels.csv", "name,aliases,unit,counter,hold\nflow,FT1|plant/flow,m3,yes,\nvalve,XV2,,,15s\n")
	testForms(t, []form{
		{name: "jitter", text: long("00.1,a,1", "00.3,b,2", "09.9,a,3", "10.2,b,4", "19.8,b,6", "20,a,5"), want: rows("00 a=1 b=2", "10 a=3 b=4", "20 a=5 b=6")},
		{name: "mean", text: long("00,a,1", "05,a,2", "10,a,7", "40,a,9"), flags: Flags{Step: 10 * time.Second}, want: rows("00 a=1.5", "10 a=7", "40 a=9")},
		{name: "wide by step", text: "time,a\n" + at + "00,1\n" + at + "01,3\n", flags: Flags{Step: time.Minute}, want: rows("00 a=2")},
		{name: "channels file", text: long("00,FT1,100", "00,XV2,on", "10,plant/flow,120", "20,FT1,5", "30,FT1,10"), flags: Flags{Channels: channels, Step: 10 * time.Second},
			want: rows("00 flow=_ valve=1", "10 flow=2 valve=1", "20 flow=_ valve=_", "30 flow=0.5 valve=_")},
		{name: "held through a gap", text: long("00,a,1", "50,a,2"), flags: Flags{Hold: 20 * time.Second, Step: 10 * time.Second}, want: rows("00 a=1", "10 a=1", "20 a=1", "50 a=2")},
		{name: "wide counter", text: "a\n1\n4\nNaN\n2\n7\n", flags: Flags{Counters: []string{"a"}}, want: "a=_; a=3; a=_; a=_; a=5"},
		{name: "numeric ids", text: "time,sensor_id,t,h\n" + at + "00,1,20,50\n" + at + "00,2,21,51\n", want: rows("00 1.t=20 1.h=50 2.t=21 2.h=51")},
		{name: "states", text: "entity_id,state,last_changed\nsun,up," + at + "00\nsun,down," + at + "01\nlamp,on," + at + "00\nlamp,unavailable," + at + "01\n", want: rows("00 lamp=1")},
		{name: "tags", text: "cpu,z=1,host=a\\ b idle=1,busy=t 1710324000\n", want: rows("00 cpu.a b.1.idle=1 cpu.a b.1.busy=1")},
		{name: "influx export", text: "#datatype,string,long,dateTime,dateTime,double,string,string,string\n,result,table,_start,_time,_value,_field,_measurement,room\n" +
			",,0,2024-01-01T00:00:00Z," + at + "00Z,1,co,air,hall\n", want: rows("00 air.hall.co=1")},
		{name: "influx sections", text: ",result,table,_time,_value,_field,_measurement,room\n,,0," + at + "00Z,1,co,air,7\n\n#group,false\n" +
			",result,table,_time,_value,_field,_measurement,dev,room\n,,1," + at + "00Z,2,free,disk,a,7\n,,2," + at + "00Z,3,free,disk,b,7\n",
			want: rows("00 air.7.co=1 disk.a.7.free=2 disk.b.7.free=3")},
		{name: "no times", text: "name,value\na,1\n", flags: Flags{Step: time.Second}, refusal: "--time"},
		{name: "two series with no times", text: "name,value\na,1\nb,2\na,3\nb,4\n", refusal: "--time"},
	})
}

func TestSeriesThatShowOnlyFarIntoAFile(t *testing.T) {
	got := read(t, "Zeit;Messstelle;x;y\n"+lines(6000, func(i int) string { return fmt.Sprintf("%s;M%d;%d;1", stamp(i%3000), i/3000, i) }), Flags{})
	require.NoError(t, got.err)
	require.Len(t, got.rows, 3000)
	require.Equal(t, "2023-11-14T22:13:20 M0.x=0 M0.y=1 M1.x=3000 M1.y=1", got.rows[0])
}

func TestSeriesTypedInTwoWaysArePointedOut(t *testing.T) {
	got := read(t, "time,name,value\n"+stamp(0)+",flow,1\n"+stamp(1)+",Flow,2\n", Flags{})
	require.Contains(t, got.report.Notes()[0], `"flow" and "Flow" are two channels`)
}

func TestSeriesThatTakeTurns(t *testing.T) {
	got := read(t, lines(60, func(i int) string {
		return fmt.Sprintf("%s,%s,%d", stamp(10*(i/2)+i%2), []string{"a", "b"}[i%2], 100*(i%2)+i%3)
	}), Flags{})
	require.NoError(t, got.err)
	require.Len(t, got.rows, 30)
	require.Equal(t, "2023-11-14T22:13:20 a=0 b=101", got.rows[0])
}

func TestFilesAreJoinedOnlyOverTheSamePeriod(t *testing.T) {
	file := func(name, header string, from int) string {
		return write(t, t.TempDir(), name, header+lines(2, func(i int) string { return fmt.Sprint(stamp(from+i), ",", from+i+5) }))
	}
	const at = "2023-11-14T22:13:2"
	for name, c := range map[string]struct{ paths, want []string }{
		"unnamed":      {[]string{file("a.csv", "", 0), file("b.csv", "", 1)}, []string{at + "0 a=5 b=_", at + "1 a=6 b=6", at + "2 a=_ b=7"}},
		"values":       {[]string{file("a.csv", "time,value\n", 0), file("b.csv", "time,value\n", 0)}, []string{at + "0 a=5 b=5", at + "1 a=6 b=6"}},
		"later values": {[]string{file("a.csv", "time,value\n", 0), file("b.csv", "time,value\n", 4)}, []string{at + "0 value=5", at + "1 value=6", at + "4 value=9", at + "5 value=10"}},
		"same channel": {[]string{file("a.csv", "time,x\n", 0), file("b.csv", "time,x\n", 0)}, []string{at + "0 x=5", at + "1 x=6", at + "0 x=5", at + "1 x=6"}},
	} {
		got := run(t, c.paths, Options{}, 0)
		require.NoError(t, got.err, name)
		require.Equal(t, c.want, got.rows, name)
	}
}

func TestMessages(t *testing.T) {
	parser, err := NewMessageParser(Flags{Missing: []string{"-1"}}, "site")
	require.NoError(t, err)
	for payload, want := range map[string]string{
		"21.5":                   "p=21.5",
		"ON\n":                   "p=1",
		"-1":                     "",
		`{"value":3,"unit":"V"}`: "p=3",
		`{"sensor_id":7,"time":1710324000,"t":2}`:         "p.7.t=2@1710324000",
		`{"count":1,"x":{"y":false}}`:                     "p.count=1 p.x.y=0",
		`{"site":"n","sensor":"a","t":2}`:                 "n:p.a.t=2",
		`[{"name":"a","value":1},{"name":"b","value":2}]`: "p.a=1 p.b=2",
		"m,site=n,k=v a=1 1710324000\nbad\nm a=2":         "n:m.v.a=1@1710324000 :m.a=2 rejected",
		"a,b\n1,2\n": "p.a=1 p.b=2",
	} {
		parsed, err := parser.Parse(Message{Payload: []byte(payload), Name: "p"})
		require.NoError(t, err, payload)
		var got []string
		for i, r := range parsed.Readings {
			text := fmt.Sprint(parsed.Channels[r.Channel].Name, "=", r.Value)
			if r.Time > 0 {
				text += fmt.Sprint("@", r.Time/1e9)
			}
			if len(parsed.Feeds) > 0 {
				text = parsed.Feeds[i] + ":" + text
			}
			got = append(got, text)
		}
		for range parsed.Rejected {
			got = append(got, "rejected")
		}
		require.Equal(t, want, strings.Join(got, " "), payload)
	}
	_, err = parser.Parse(Message{Payload: []byte("hello"), Name: "p"})
	require.ErrorContains(t, err, `"hello"`)
}

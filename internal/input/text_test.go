package input

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// form is a file and the rows that it holds, or a part of the error that refuses it.
type form struct {
	name, text string
	flags      Flags
	want       string // rows parted by "; "
	refusal    string
}

func testForms(t *testing.T, forms []form) {
	for _, f := range forms {
		t.Run(f.name, func(t *testing.T) {
			got := read(t, f.text, f.flags)
			if f.refusal != "" {
				require.ErrorContains(t, got.err, f.refusal)
			} else {
				require.NoError(t, got.err)
			}
			require.Equal(t, f.want, strings.Join(got.rows, "; "))
		})
	}
}

func TestOneTableHoweverItIsSaved(t *testing.T) {
	const plain = "time,a,b\n2024-03-13 10:00:00,1.5,-2000\n2024-03-13 10:01:00,2.25,3\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	require.NoError(t, err)
	rows := func(first, second string) string { return first + ",1.5,-2000\n" + second + ",2.25,3\n" }
	timed := func(first, second string) string { return "time,a,b\n" + rows(first, second) }
	body := rows("2024-03-13 10:00:00", "2024-03-13 10:01:00")
	for name, text := range map[string]string{
		"plain":              plain,
		"windows":            "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"old mac":            strings.ReplaceAll(plain, "\n", "\r"),
		"no last line end":   strings.TrimSpace(plain),
		"utf-16":             utf16,
		"bars":               strings.ReplaceAll(plain, ",", " | "),
		"spaces":             strings.ReplaceAll(plain, ",", "   "),
		"decimal commas":     "Zeit;a;b\n13.03.2024 10:00;1,5;-2.000,0\n13.03.2024 10:01;2,25;3\n",
		"quoted commas":      "time,a,b\n13/03/2024 10:00,\"1,5\",-2000\n13/03/2024 10:01,\"2,25\",3\n",
		"spaces and commas":  "date time a b\n13.03.2024 10:00 1,5 -2000\n13.03.2024 10:01 2,25 3\n",
		"accountants":        "time,a,b\n2024-03-13 10:00,1.5,\"(2,000.00)\"\n2024-03-13 10:01,2.25,+3\n",
		"units in cells":     "time,a,b\n2024-03-13 10:00,1.5 °C,−2000%\n2024-03-13 10:01,2.25 °C,3%\n",
		"sep line":           "sep=,\n" + plain,
		"titles":             "Plant report\nExported:,2024-03-14\nSerial,1234\n\n" + plain,
		"a table above":      "lat,lon,zone,utc_offset\n52.5,13.4,GMT,0\n\n" + plain,
		"prefixes":           "time,a,b\n2024-03-13 10:00,1.5,-2 kW\n2024-03-13 10:01,2.25,3 W\n",
		"station id":         "STATION_ID,time,a,b\n" + rows("44,2024-03-13 10:00 a", "44,2024-03-13 10:01 a"),
		"count below":        plain + "2,,\n",
		"padded titles":      "Plant report,,\nSerial,1234,\n,,\n" + plain + ",,\n",
		"comments":           "# made by a logger, v2\n" + strings.Replace(plain, "000\n", "000\n# restart\n", 1),
		"commented header":   "# " + plain,
		"units":              "time,a,b\n,m3/h,bar\n" + body,
		"groups":             ",Pump,\n" + plain,
		"logger":             "\"TOA5\",\"S\",\"CR\"\n\"TIMESTAMP\",\"a\",\"b\"\n\"TS\",\"V\",\"C\"\n\"\",\"Avg\",\"Smp\"\n" + body,
		"repeated header":    strings.Replace(plain, "000\n", "000\ntime,a,b\n", 1),
		"totals":             plain + "Total,3.75,-1997\n",
		"footer":             plain + "\nEnd of data\nRows: 2\n",
		"trailing delimiter": "time,a,b\n" + strings.ReplaceAll(body, "\n", ",\n"),
		"row counter":        "Scan,time,a,b\n" + rows("7,2024-03-13 10:00", "8,2024-03-13 10:01"),
		"pandas index":       ",time,a,b\n" + rows("0,2024-03-13 10:00", "1,2024-03-13 10:01"),
		"r row names":        "time,a,b\n" + rows(`"1",2024-03-13 10:00`, `"2",2024-03-13 10:01`),
		"text with a break":  "note,time,a,b\n" + rows("\"one\n\"\"two\"\", three\",2024-03-13 10:00", "5\" pipe,2024-03-13 10:01"),
		"date and time":      "Date,Time,a,b\n" + rows("03/13/2024,10:00:00 AM", "03/13/2024,10:01:00 AM"),
		"time and date":      "Time,Date,a,b\n" + rows("10:00,2024-03-13 00:00:00", "10:01,2024-03-13 00:00:00"),
		"dotted time":        "Date,Time,a,b\n" + rows("13/03/2024,10.00.00", "13/03/2024,10.01.00"),
		"calendar":           "year,month,day,hour,minute,a,b\n" + rows("2024,3,13,10,0", "2024,3,13,10,1"),
		"buoy":               "#YY MM DD hh mm a b\n#yr mo dy hr mn m/s degC\n2024 03 13 10 00 1.5 -2000\n2024 03 13 10 01 2.25 3\n",
		"zone in header":     "\"Date Time, GMT+01:00\",a,b\n" + rows("2024-03-13 11:00", "2024-03-13 11:01"),
		"offsets":            timed("2024-03-13T15:30:00+05:30", "2024-03-13 05:01:00.000 -0500"),
		"historian":          timed("13-Mar-24 10:00:00", "13-Mar-24 10:01:00"),
		"long dates":         timed(`"Wednesday, March 13, 2024 10:00 AM"`, `"Mar 13th 2024 at 10:01 a.m."`),
		"unix date":          timed("Wed Mar 13 10:00:00 UTC 2024", "Wed Mar 13 2024 11:01:00 GMT+0100 (CET)"),
		"chinese":            timed("2024年3月13日 10:00", "2024/3/13 10:01"),
		"compact":            timed("202403131000", "202403131001"),
		"basic iso":          timed("20240313T100000Z", "20240313_100100"),
		"epoch":              timed("1710324000", "1710324060.0"),
		"epoch ms":           timed("1710324000000", "1.71032406E+12"),
		"epoch ns":           timed("1710324000000000000", "1710324060000000000"),
		"serial dates":       timed("45364.4166666667", "45364.4173611111"),
		"second time":        "time,unix time,a,b\n" + rows("2024-03-13 10:00,1710324000", "2024-03-13 10:01,1710324060"),
		"json":               `{"ts":1710324000,"a":1.5,"b":"-2000"}` + "\n" + `{"b":3, "a":2.25, "ts":1710324060, "c":null}`,
		"json array":         "[\n {\n  \"time\": \"2024-03-13T10:00:00Z\",\n  \"a\": 1.5, \"b\": -2e3\n },\n {\"time\": \"2024-03-13T10:01:00Z\", \"\\u0061\": 2.25, \"b\": 3}\n]\n",
		"long":               "time,name,value\n2024-03-13 10:00,a,1.5\n2024-03-13 10:00,b,-2000\n2024-03-13 10:01,a,2.25\n2024-03-13 10:01,b,3\n",
		"long, newest first": "tag;value;quality;time\na;2.25;192;2024-03-13 10:01\na;1.5;192;2024-03-13 10:00\nb;3;192;2024-03-13 10:01\nb;-2000;0;2024-03-13 10:00\n",
		"long, unnamed":      "a,2024-03-13 10:00,1.5\na,2024-03-13 10:01,2.25\nb,2024-03-13 10:00,-2000\nb,2024-03-13 10:01,3\n",
		"line protocol":      "# DML\na value=1.5 1710324000\nb value=-2000i,note=\"x, y\" 1710324000\na value=2.25 1710324060000\nb value=3u 1710324060000000000\n",
	} {
		testForms(t, []form{{name: name, text: text, want: "2024-03-13T10:00:00 a=1.5 b=-2000; 2024-03-13T10:01:00 a=2.25 b=3"}})
	}
}

func TestHeadersAndCells(t *testing.T) {
	testForms(t, []form{
		{name: "no header", text: "1.5,2\n3,4\n", want: "column1=1.5 column2=2; column1=3 column2=4"},
		{name: "whole numbers", text: "1,2\n3,4\n", want: "column1=1 column2=2; column1=3 column2=4"},
		{name: "lone column", text: "1.5\n\nNaN\n2\n", want: "feed=1.5; feed=_; feed=2"},
		{name: "lone named column", text: "c0\nNaN\n2\n", want: "c0=_; c0=2"},
		{name: "lone decimal comma", text: "a\n1,5\n2,5\n", want: "a=1.5; a=2.5"},
		{name: "padded ids", text: "001,002\n5,6\n", want: "001=5 002=6"},
		{name: "ids beside a time", text: "time,7,8\n2024-03-13,5,6\n", want: "2024-03-13T00:00:00 7=5 8=6"},
		{name: "header by flag", text: "7,8\n5,6\n", flags: Flags{Header: "yes"}, want: "7=5 8=6"},
		{name: "repeated names", text: "a,a,a_2\n1,2,3\n", want: "a=1 a_3=2 a_2=3"},
		{name: "merged cells", text: "P1,,P2,\nt,v,t,v\n1,2,3,4\n", want: "P1.t=1 P1.v=2 P2.t=3 P2.v=4"},
		{name: "missing words", text: "a,b\n1,NAN\nBad Data,2\n,\nunavailable,\n#N/A,Odd\n5,6\n", want: "a=1 b=_; a=_ b=2; a=_ b=_; a=_ b=_; a=5 b=6"},
		{name: "first row missing", text: "a,b\nNaN,NaN\n,2\n1,\n", want: "a=_ b=_; a=_ b=2; a=1 b=_"},
		{name: "masked", text: "a,b\ninf,9.9e37\n-9999.0,1e999\n1,2\n", flags: Flags{Missing: []string{"-9999"}}, want: "a=_ b=_; a=_ b=_; a=1 b=2"},
		{name: "switches", text: "a,b\nTRUE,off\nfalse,On\n", want: "a=1 b=0; a=0 b=1"},
		{name: "elapsed time", text: "Time (s),a\n0,5\n0.1,6\n", want: "a=5; a=6"},
		{name: "kept counter", text: "index,a\n0,5\n1,6\n", flags: Flags{Keep: []string{"index"}}, want: "index=0 a=5; index=1 a=6"},
		{name: "ignored", text: "a,b1,B2\n1,2,3\n", flags: Flags{Ignore: []string{"b*"}}, want: "a=1"},
		{name: "latin-1", text: "\xb0C\n1\n", flags: Flags{Encoding: "windows-1252"}, want: "°C=1"},
		{name: "nested json", text: `{"p":{"f":1,"x":[2,true]},"s":"hi","n":NaN}`, want: "p.f=1 p.x.0=2 p.x.1=1"},
		{name: "doubtful comma", text: "a\tb\n1,234\t5\n", refusal: "--decimal"},
		{name: "settled comma", text: "a\tb\n1,234\t5\n", flags: Flags{Decimal: "point"}, want: "a=1234 b=5"},
		{name: "empty", refusal: "has no rows"},
		{name: "only a header", text: "a,b\n", refusal: "has no rows"},
		{name: "only text", text: "a,b\nx,y\nz,w\n", refusal: "a (text)"},
		{name: "workbook", text: "PK\x03\x04....", refusal: "save the sheet as CSV"},
	})
}

func TestTimes(t *testing.T) {
	const doubtful = "time,a\n01/02/2024 10:00,1\n"
	testForms(t, []form{
		{name: "day or month", text: doubtful, refusal: "--time-format dmy for 1 February 2024, or --time-format mdy for 2 January 2024"},
		{name: "by order", text: doubtful, flags: Flags{TimeFormat: "mdy"}, want: "2024-01-02T10:00:00 a=1"},
		{name: "by picture", text: doubtful, flags: Flags{TimeFormat: "DD/MM/YYYY HH:mm"}, want: "2024-02-01T10:00:00 a=1"},
		{name: "by pattern", text: doubtful, flags: Flags{TimeFormat: "%d/%m/%Y %H:%M", Timezone: "+01:00"}, want: "2024-02-01T09:00:00 a=1"},
		{name: "by running on", text: "time,a\n01/02/2024 23:00,1\n01/02/2024 23:30,2\n01/03/2024 00:00,3\n",
			want: "2024-01-02T23:00:00 a=1; 2024-01-02T23:30:00 a=2; 2024-01-03T00:00:00 a=3"},
		{name: "days or months", text: "date,a\n01/01/2024,1\n01/02/2024,2\n01/03/2024,3\n", refusal: "--time-format"},
		{name: "clocks go back", text: "time,a\n2024-10-27 02:30,1\n2024-10-27 02:00,2\n2024-10-27 02:30,3\n", flags: Flags{Timezone: "Europe/Rome"},
			want: "2024-10-27T00:30:00 a=1; 2024-10-27T01:00:00 a=2; 2024-10-27T01:30:00 a=3"},
		{name: "an hour twice", text: "time,a\n2024-10-27 02:00,1\n2024-10-27 02:00,2\n", flags: Flags{Timezone: "Europe/Rome"},
			want: "2024-10-27T00:00:00 a=1; 2024-10-27T01:00:00 a=2"},
		{name: "file order", text: "time,a\n2024-10-27 02:30,1\n2024-10-27 02:00,2\n", want: "2024-10-27T02:30:00 a=1; 2024-10-27T02:00:00 a=2"},
		{name: "doubtful zone", text: "time,a\n2024-03-13 10:00 CST,1\n", refusal: "--timezone"},
		{name: "no such column", text: doubtful, flags: Flags{Time: "when"}, refusal: `no column "when"`},
	})
	late := read(t, "time,a\n"+lines(5000, func(int) string { return "01/02/2024 10:00,1" })+"01/13/2024 10:00,2\n", Flags{})
	require.NoError(t, late.err)
	require.Equal(t, "2024-01-02T10:00:00 a=1", late.rows[0], "settled far into the file")
}

func TestBadLines(t *testing.T) {
	testForms(t, []form{
		{name: "short", text: "a,b\n1,2\n3\n5,6\n", want: "a=1 b=2", refusal: "feed.dat: line 3: has 1 cells where the table has 2"},
		{name: "short first", text: "a,b,c\n3\n5,6,7\n8,9,1\n", refusal: "line 2"},
		{name: "long", text: "a,b\n1,2\n1,2\n3,4,5\n", want: "a=1 b=2; a=1 b=2", refusal: "line 4"},
		{name: "words", text: "a,b\n1,2\nlogger reset\n5,6\n", want: "a=1 b=2", refusal: "line 3"},
		{name: "quote", text: "a,b\n1,2\n1,2\n3,\"4\n5,6\n", want: "a=1 b=2; a=1 b=2", refusal: "line 4: a quote is never closed"},
		{name: "time", text: "time,a\n2024-03-13,1\n2024-03-32,2\n2024-03-14,3\n", want: "2024-03-13T00:00:00 a=1", refusal: `line 3: "2024-03-32" is not a time`},
		{name: "json", text: "{\"a\":1}\n{\"a\":\n{\"a\":3}\nx\n", want: "a=1", refusal: "line 2: not a JSON object"},
		{name: "line protocol", text: "m a=1 1700000000\nm a=2 1700000001\nm a 1700000002\n", want: "2023-11-14T22:13:20 m.a=1", refusal: "line 3"},
		{name: "skipped", text: "a,b\n1,2\n3\n5,6\n", flags: Flags{SkipBadLines: true}, want: "a=1 b=2; a=5 b=6"},
		{name: "half written", text: "a,b\n1,2\n3", want: "a=1 b=2"},
		{name: "ragged by habit", text: "a,b\n1\n2\n3\n4,5\n", want: "a=1 b=_; a=2 b=_; a=3 b=_; a=4 b=5"},
	})
}

func TestLimits(t *testing.T) {
	testForms(t, []form{
		{name: "line", text: "a\n" + strings.Repeat("1", 17<<20), refusal: "limit of 16 MiB"},
		{name: "columns", text: strings.Repeat("1,", 70000) + "1\n", refusal: "limit of 65536"},
		{name: "nesting", text: strings.Repeat(`{"a":`, 100) + "\n", refusal: "limit of 32"},
	})
}

func TestNumbersThatOnlyLookSpecialStayChannels(t *testing.T) {
	got := read(t, "c0,c1,c2,c3,c4\n"+lines(100, func(i int) string { return fmt.Sprintf("%d,%d,7,%d,%g", i, 1700000000+i, i%2, float64(i)/8) }), Flags{})
	require.NoError(t, got.err)
	require.Equal(t, "c0=99 c1=1.700000099e+09 c2=7 c3=1 c4=12.375", got.rows[99])
}

func TestSettingsThatLookLikeRows(t *testing.T) {
	got := read(t, "Writer\t2\nSamples\t60\t60\t\nDelta\t1.0\t1.0\t\nx\ta\tb\tComment\n"+lines(60, func(i int) string { return fmt.Sprintf("%d.5\t1\t2", i) }), Flags{})
	require.NoError(t, got.err)
	require.Len(t, got.rows, 60)
	require.Equal(t, "x=0.5 a=1 b=2", got.rows[0])
}

func TestAColumnThatIsEmptyAtFirstIsAChannel(t *testing.T) {
	text := "a,b,never\n" + strings.Repeat(",1,\n", 5000) + "2,3,\n"
	file := read(t, text, Flags{})
	require.Equal(t, []string{"a=_ b=1", "a=2 b=3"}, file.rows[4999:])
	require.Equal(t, []Ignored{{"never", "empty"}}, file.report.Ignored)
	pipe := run(t, []string{"-"}, Options{Stdin: strings.NewReader(text)}, 0)
	require.Equal(t, []string{"b=1", "b=3 a=2"}, pipe.rows[4999:])
}

func TestStatusColumnsDoNotMakeATableLong(t *testing.T) {
	got := read(t, "time,device,mode,a\n"+lines(3000, func(i int) string {
		return fmt.Sprintf("%s,pump1,%s,%d", stamp(i/4), []string{"idle", "run"}[i/50%2], i%13)
	}), Flags{})
	require.NoError(t, got.err)
	require.Len(t, got.rows, 3000)
	require.Equal(t, []Ignored{{"device", "text"}, {"mode", "text"}}, got.report.Ignored)
}

func TestReportCountsWhatIsMasked(t *testing.T) {
	got := read(t, "a,b\n1,inf\nodd,-200\n3\n4,5\n", Flags{Missing: []string{"-200"}, SkipBadLines: true, Ignore: []string{"c"}})
	require.Contains(t, got.report.Lines(), `no column or channel is called "c"`)
	require.Equal(t, [4]int64{1, 1, 1, 1}, [4]int64{got.report.Unreadable, got.report.Absurd, got.report.Declared, got.report.BadLines})
	require.Contains(t, got.report.Lines(), `1 cell of text taken as missing, such as "odd" in a`)
}

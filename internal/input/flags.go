package input

import "time"

// Flags says how to read the input. Every command that reads files embeds it.
// The zero value works everything out from the files.
type Flags struct {
	Header       string        `group:"Input" env:"BUFFET_HEADER" enum:"auto,yes,no" default:"auto" help:"Whether a text table starts with column names: auto, yes or no."`
	Delimiter    string        `group:"Input" env:"BUFFET_DELIMITER" placeholder:"CHAR" help:"What separates a text table's cells: one character, tab or space."`
	Decimal      string        `group:"Input" env:"BUFFET_DECIMAL" enum:"auto,point,comma" default:"auto" help:"The decimal mark: auto, point or comma."`
	Encoding     string        `group:"Input" env:"BUFFET_ENCODING" placeholder:"NAME" help:"The encoding of text that is not UTF-8 and has no byte-order mark, such as windows-1252."`
	Missing      []string      `group:"Input" env:"BUFFET_MISSING" placeholder:"V" help:"Values that stand for a missing reading, as in --missing=-200,-9999."`
	Ignore       []string      `group:"Input" env:"BUFFET_IGNORE" placeholder:"COL" help:"Columns or channels to leave out. A * matches any text."`
	Keep         []string      `group:"Input" env:"BUFFET_KEEP" placeholder:"COL" help:"Columns that are channels, although they look like row counters, times or tags."`
	Tags         []string      `group:"Input" env:"BUFFET_TAGS" placeholder:"COL" help:"Columns that say which series a record belongs to, or none."`
	Time         string        `group:"Input" env:"BUFFET_TIME" placeholder:"COL" help:"The time column: a name, a number from 1, DATE+TIME for two columns, or none."`
	TimeFormat   string        `group:"Input" env:"BUFFET_TIME_FORMAT" placeholder:"F" help:"How times are written: dmy, mdy, ymd, a pattern such as %d/%m/%Y %H:%M, or a number's unit: s, ms, us, ns, excel."`
	Timezone     string        `group:"Input" env:"BUFFET_TIMEZONE" placeholder:"Z" help:"The zone of times that name none, such as Europe/Rome or +01:00. UTC by default."`
	Step         time.Duration `group:"Input" env:"BUFFET_STEP" placeholder:"D" help:"Align readings to rows this far apart, such as 10s. Long-form input defaults to its usual interval."`
	Hold         time.Duration `group:"Input" env:"BUFFET_HOLD" placeholder:"D" help:"How long an aligned channel keeps its last reading. By default it keeps none."`
	Counters     []string      `group:"Input" env:"BUFFET_COUNTERS" placeholder:"COL" help:"Channels that only count up, to be read as rates. A * matches any text."`
	SkipBadLines bool          `group:"Input" env:"BUFFET_SKIP_BAD_LINES" help:"Count and pass over lines that cannot be read, instead of stopping."`
	Channels     string        `group:"Input" env:"BUFFET_CHANNELS" placeholder:"FILE" help:"A CSV file of channels with their aliases, units, counters and hold ages."`
}

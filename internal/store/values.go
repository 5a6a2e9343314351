package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"math"
	"time"

	"github.com/buffet-io/buffet/internal/frame"
	"github.com/buffet-io/buffet/internal/table"
)

// Time is Unix nanoseconds, or [NoTime]. It is RFC 3339 in JSON and an integer in SQL.
type Time int64

// NoTime is an empty string in JSON and NULL in SQL.
const NoTime = Time(table.NoTime)

// UTC converts a time that is not [NoTime].
func (t Time) UTC() time.Time { return time.Unix(0, int64(t)).UTC() }

// MarshalText implements [encoding.TextMarshaler].
func (t Time) MarshalText() ([]byte, error) { return frame.AppendTime(nil, int64(t)), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Time) UnmarshalText(text []byte) error {
	if *t = NoTime; len(text) == 0 {
		return nil
	}
	parsed, err := time.Parse(time.RFC3339Nano, string(text))
	*t = Time(parsed.UnixNano())
	return err
}

// Value implements [driver.Valuer].
func (t Time) Value() (driver.Value, error) {
	return sql.NullInt64{Int64: int64(t), Valid: t != NoTime}.Value()
}

// Scan implements [sql.Scanner].
func (t *Time) Scan(source any) error {
	if nanoseconds, ok := source.(int64); ok { // the usual case, without reflection
		*t = Time(nanoseconds)
		return nil
	}
	var stored sql.NullInt64
	err := stored.Scan(source)
	if *t = NoTime; stored.Valid {
		*t = Time(stored.Int64)
	}
	return err
}

// Number is a float that is null in JSON and SQL unless it is finite. A null reads as NaN.
type Number float64

// Finite reports whether n is neither NaN nor infinite.
func (n Number) Finite() bool { return math.Abs(float64(n)) <= math.MaxFloat64 }

// MarshalJSON implements [json.Marshaler].
func (n Number) MarshalJSON() ([]byte, error) {
	if !n.Finite() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Number) UnmarshalJSON(text []byte) error {
	*n = Number(math.NaN())
	return json.Unmarshal(text, (*float64)(n))
}

// Value implements [driver.Valuer].
func (n Number) Value() (driver.Value, error) {
	return sql.NullFloat64{Float64: float64(n), Valid: n.Finite()}.Value()
}

// Scan implements [sql.Scanner].
func (n *Number) Scan(source any) error {
	if value, ok := source.(float64); ok {
		*n = Number(value)
		return nil
	}
	var stored sql.NullFloat64
	err := stored.Scan(source)
	if *n = Number(math.NaN()); stored.Valid {
		*n = Number(stored.Float64)
	}
	return err
}

// Span is the rows from From up to, but not including, To.
type Span struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// AllRows spans every row that a feed can have.
var AllRows = Span{0, math.MaxInt64}

// Rows returns the number of rows.
func (s Span) Rows() int64 { return max(0, s.To-s.From) }

// Within returns the rows that are in both spans.
func (s Span) Within(other Span) Span { return Span{max(s.From, other.From), min(s.To, other.To)} }

package exact

import "math"

// Table holds the readings y, on the scale that the priors apply to.
// Samplers only read it, so chains may share one.
type Table struct {
	Rows, Channels int
	readings       []float64 // row-major, with 0 for a missing reading
	missingInRow   [][]int32 // the channels that each row lacks
	missingRows    [][]int32 // the rows that each channel lacks
}

// NewTable copies columns of equal length, in which NaN is a missing reading.
func NewTable(columns [][]float64) *Table {
	rows, channels := len(columns[0]), len(columns)
	t := &Table{
		Rows: rows, Channels: channels, readings: make([]float64, rows*channels),
		missingInRow: make([][]int32, rows), missingRows: make([][]int32, channels),
	}
	for d, column := range columns {
		for n, reading := range column {
			if math.IsNaN(reading) {
				t.missingInRow[n] = append(t.missingInRow[n], int32(d))
				t.missingRows[d] = append(t.missingRows[d], int32(n))
			} else {
				t.readings[n*channels+d] = reading
			}
		}
	}
	return t
}

func (t *Table) row(n int) []float64 { return t.readings[n*t.Channels:][:t.Channels] }

// clearMissing zeroes the entries of a row vector that row n has no reading for.
func (t *Table) clearMissing(n int, values []float64) {
	for _, d := range t.missingInRow[n] {
		values[d] = 0
	}
}

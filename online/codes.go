package online

import (
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
)

const (
	// codeDeviations is how far out a reading must be to be taken for a logger's code.
	codeDeviations = 16
	// fewestCodes is how many codes in one row are masked. Fewer are left to alarm, and the sampler
	// sets them aside one by one; it would take more for a source.
	fewestCodes = 3
)

// loggerCodes are the sizes that loggers write, with either sign, when they have no reading.
var loggerCodes = []float64{999, 999.9, 6999, 7999, 9999, 9999.9, 32767, 32768, 65535, 99999, 999999, 1<<31 - 1, 1 << 31, 1<<32 - 1}

// maskCodes makes infinite the far cells that hold a code, in each row that has several.
func (b *binding) maskCodes(dst kernel.Matrix, from int, far []kernel.Cell) {
	var codes []kernel.Cell
	for i, cell := range far {
		if size := math.Abs(b.bySlot[cell.Col][from+int(cell.Row)]); size >= loggerCodes[0] && slices.Contains(loggerCodes, size) {
			codes = append(codes, cell)
		}
		if len(codes) == 0 || i+1 < len(far) && far[i+1].Row == cell.Row {
			continue
		}
		if len(codes) >= fewestCodes {
			for _, code := range codes {
				dst.Row(int(code.Row))[code.Col] = float32(math.Inf(1))
			}
		}
		codes = codes[:0]
	}
}

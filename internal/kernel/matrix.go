package kernel

import (
	"encoding/binary"
	"errors"
	"math"
)

// Lanes is the number of float32 values that kernels handle together, on every processor.
const Lanes = 16

// Pad rounds n up to a multiple of [Lanes].
func Pad(n int) int { return (n + Lanes - 1) &^ (Lanes - 1) }

// Matrix is a row-major float32 matrix whose stride is a multiple of [Lanes].
// Kernels read and write whole vectors, so they also touch the padding up to Pad(Cols).
type Matrix struct {
	Rows, Cols, Stride int
	Data               []float32
}

// NewMatrix returns a matrix of zeros.
func NewMatrix(rows, cols int) Matrix {
	return Matrix{Rows: rows, Cols: cols, Stride: Pad(cols), Data: make([]float32, rows*Pad(cols))}
}

// Reshape gives m a new size, reusing its memory if it can. The contents are then undefined.
func (m *Matrix) Reshape(rows, cols int) {
	size := rows * Pad(cols)
	if cap(m.Data) < size {
		m.Data = make([]float32, size)
	}
	*m = Matrix{Rows: rows, Cols: cols, Stride: Pad(cols), Data: m.Data[:size]}
}

// Resized returns a copy of m that is cut, or extended with zeros, to a new size.
func (m Matrix) Resized(rows, cols int) Matrix {
	out := NewMatrix(rows, cols)
	for i := range min(rows, m.Rows) {
		copy(out.Row(i), m.Row(i))
	}
	return out
}

// Clone returns a copy of m.
func (m Matrix) Clone() Matrix { return m.Resized(m.Rows, m.Cols) }

// Row returns row i without its padding.
func (m Matrix) Row(i int) []float32 { return m.Data[i*m.Stride:][:m.Cols] }

// Padded returns row i with its padding.
func (m Matrix) Padded(i int) []float32 { return m.Data[i*m.Stride:][:Pad(m.Cols)] }

// Slice returns a view of rows from to to−1.
func (m Matrix) Slice(from, to int) Matrix {
	return Matrix{Rows: to - from, Cols: m.Cols, Stride: m.Stride, Data: m.Data[min(from*m.Stride, len(m.Data)):min(to*m.Stride, len(m.Data))]}
}

// Columns returns a view of columns from to to−1. from is a multiple of [Lanes].
func (m Matrix) Columns(from, to int) Matrix {
	return Matrix{Rows: m.Rows, Cols: to - from, Stride: m.Stride, Data: m.Data[min(from, len(m.Data)):]}
}

// MarshalBinary writes the size and then the rows, little-endian and without padding.
func (m Matrix) MarshalBinary() ([]byte, error) {
	data := make([]byte, 0, 8+4*m.Rows*m.Cols)
	data = binary.LittleEndian.AppendUint32(data, uint32(m.Rows))
	data = binary.LittleEndian.AppendUint32(data, uint32(m.Cols))
	for i := range m.Rows {
		for _, value := range m.Row(i) {
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(value))
		}
	}
	return data, nil
}

var errMatrixSize = errors.New("a saved matrix does not have the size that it states")

// UnmarshalBinary reads what MarshalBinary wrote.
func (m *Matrix) UnmarshalBinary(data []byte) error {
	if len(data) < 8 || len(data)%4 != 0 {
		return errMatrixSize
	}
	rows, cols := uint64(binary.LittleEndian.Uint32(data)), uint64(binary.LittleEndian.Uint32(data[4:]))
	if data = data[8:]; rows*cols != uint64(len(data)/4) || max(rows, cols) > 1<<24 {
		return errMatrixSize
	}
	*m = NewMatrix(int(rows), int(cols))
	for i := range m.Rows {
		for j := range m.Cols {
			m.Data[i*m.Stride+j] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*(i*m.Cols+j):]))
		}
	}
	return nil
}

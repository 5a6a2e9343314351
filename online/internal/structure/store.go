package structure

import "github.com/buffet-io/buffet/internal/kernel"

// Store keeps a bounded sample of past rows, in order and evenly spread: one from
// each run of Stride rows, picked at random so that no cycle hides. NaN is a gap.
type Store struct {
	Rows    kernel.Matrix
	Stride  int64
	Offered int64 // rows so far
}

func capacity(channels int) int {
	if channels <= kernel.Lanes {
		return 4096
	}
	return 2048
}

// Offer shows the store the next rows. It reaches back two to four half-lives.
func (s *Store) Offer(rows kernel.Matrix, halfLife float64) {
	first := s.Offered
	s.Stride, s.Offered = max(s.Stride, 1), first+int64(rows.Rows)
	for run := first / s.Stride * s.Stride; run < s.Offered; run += s.Stride {
		if run >= first && run%(2*s.Stride) == 0 && s.Rows.Rows >= capacity(rows.Cols) {
			s.makeRoom(halfLife)
		}
		if pick := run + int64(kernel.Hash(uint32(run)))%s.Stride; pick >= first && pick < s.Offered {
			s.keep(rows.Padded(int(pick - first)))
		}
	}
}

func (s *Store) keep(padded []float32) {
	m := &s.Rows
	if len(m.Data) == cap(m.Data) {
		rows := min(max(2*m.Rows, 256), max(capacity(m.Cols), m.Rows)+2)
		m.Data = append(make([]float32, 0, rows*len(padded)), m.Data...)
	}
	m.Rows, m.Data = m.Rows+1, append(m.Data, padded...)
}

// makeRoom halves the sample's density, or drops its oldest rows once it reaches far enough back.
func (s *Store) makeRoom(halfLife float64) {
	n := s.Rows.Rows
	if float64(s.Stride)*float64(n) >= 2*halfLife {
		copy(s.Rows.Data, s.Rows.Slice(n/8, n).Data)
		s.Rows = s.Rows.Slice(0, n-n/8)
		return
	}
	for i := range n / 2 {
		copy(s.Rows.Padded(i), s.Rows.Padded(2*i+int(kernel.Hash(uint32(i))&1)))
	}
	s.Rows, s.Stride = s.Rows.Slice(0, n/2), 2*s.Stride
}

// Whole says whether the store still has every row that it was offered.
func (s *Store) Whole() bool { return int64(s.Rows.Rows) == s.Offered }

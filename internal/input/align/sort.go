package align

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
)

// Source returns its next reading, or io.EOF after the last.
type Source func() (Reading, error)

// FromSlice returns a source of the given readings.
func FromSlice(readings []Reading) Source {
	return func() (Reading, error) {
		if len(readings) == 0 {
			return Reading{}, io.EOF
		}
		first := readings[0]
		readings = readings[1:]
		return first, nil
	}
}

// Merge interleaves sources by time. Of equal times, the earlier source's comes first.
func Merge(sources []Source) Source {
	if len(sources) == 1 {
		return sources[0]
	}
	var fronts fronts
	started := 0
	return func() (Reading, error) {
		if started == len(sources) && len(fronts) > 0 {
			var err error
			if fronts[0].Reading, err = sources[fronts[0].source](); errors.Is(err, io.EOF) {
				heap.Pop(&fronts)
			} else if err != nil {
				return Reading{}, err
			} else {
				heap.Fix(&fronts, 0)
			}
		}
		for ; started < len(sources); started++ {
			if reading, err := sources[started](); err == nil {
				heap.Push(&fronts, front{reading, started})
			} else if !errors.Is(err, io.EOF) {
				return Reading{}, err
			}
		}
		if len(fronts) == 0 {
			return Reading{}, io.EOF
		}
		return fronts[0].Reading, nil
	}
}

type front struct {
	Reading
	source int
}

type fronts []front

func (f fronts) Len() int      { return len(f) }
func (f fronts) Swap(i, j int) { f[i], f[j] = f[j], f[i] }
func (f *fronts) Push(x any)   { *f = append(*f, x.(front)) }
func (f *fronts) Pop() any     { *f = (*f)[:len(*f)-1]; return nil }
func (f fronts) Less(i, j int) bool {
	return f[i].Time < f[j].Time || f[i].Time == f[j].Time && f[i].source < f[j].source
}

// Sorter puts readings in time order in bounded memory, with a temporary file for what does not fit.
type Sorter struct {
	// RunLength is how many readings are sorted in memory at a time.
	RunLength int

	run     []ranked
	file    *os.File
	spilled []Source
}

// ranked keeps equal times in the order in which they came.
type ranked struct {
	time          int64
	value         float64
	channel, rank int32
}

const spilledBytes = 20

// Add takes a reading.
func (s *Sorter) Add(r Reading) error {
	if s.run = append(s.run, ranked{r.Time, r.Value, int32(r.Channel), int32(len(s.run))}); len(s.run) < s.RunLength {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("sorting readings by time: %w", err)
	}
	return nil
}

func (s *Sorter) sort() {
	slices.SortFunc(s.run, func(a, b ranked) int {
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		}
		return int(a.rank - b.rank)
	})
}

func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "buffet-sort-"); err != nil {
			return err
		}
		os.Remove(s.file.Name()) // where the system allows it, so that a kill leaves nothing behind
	}
	s.sort()
	out := bufio.NewWriterSize(s.file, 64<<10)
	for _, r := range s.run {
		record := binary.LittleEndian.AppendUint64(out.AvailableBuffer(), uint64(r.time))
		record = binary.LittleEndian.AppendUint64(record, math.Float64bits(r.value))
		_, _ = out.Write(binary.LittleEndian.AppendUint32(record, uint32(r.channel))) // Flush reports any failure
	}
	size := int64(len(s.run)) * spilledBytes
	in := bufio.NewReaderSize(io.NewSectionReader(s.file, int64(len(s.spilled))*size, size), 64<<10)
	record := make([]byte, spilledBytes)
	s.run, s.spilled = s.run[:0], append(s.spilled, func() (Reading, error) {
		_, err := io.ReadFull(in, record)
		le := binary.LittleEndian
		return Reading{int64(le.Uint64(record)), math.Float64frombits(le.Uint64(record[8:])), int(le.Uint32(record[16:]))}, err
	})
	return out.Flush()
}

// Sorted returns all the readings. Call it once, after the last Add.
func (s *Sorter) Sorted() Source {
	s.sort()
	return Merge(append(s.spilled, func() (Reading, error) {
		if len(s.run) == 0 {
			return Reading{}, io.EOF
		}
		r := s.run[0]
		s.run = s.run[1:]
		return Reading{r.time, r.value, int(r.channel)}, nil
	}))
}

// Close removes the temporary file.
func (s *Sorter) Close() {
	if s.file != nil {
		s.file.Close()
		os.Remove(s.file.Name())
	}
}

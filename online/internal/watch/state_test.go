package watch

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/buffet-io/buffet/online/internal/block"
	"github.com/fxamacker/cbor/v2"
	"gonum.org/v1/gonum/mat"
)

func save(t *testing.T, m *Monitor) []byte {
	t.Helper()
	data, err := cbor.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// eventful plants a feed in which a little of everything happens.
func eventful(seed uint64, channels int, rho float64) *feed {
	f := plant(seed, 6000, channels, 2, rho)
	for range 30 {
		row := f.rng.IntN(5500)
		f.add(f.rng.IntN(channels), row, row+1+f.rng.IntN(2)*f.rng.IntN(300), float32(20*f.rng.NormFloat64()))
	}
	f.set(1, 1500, 2500, 0.5)
	f.drop(0.01 * float64(seed%3))
	f.set(2, 3000, 4000, nan)
	late := 100 + f.rng.IntN(int(200+2000*(seed%2)))
	for d := channels - 3; d < channels; d++ {
		f.set(d, 0, late, nan)
	}
	f.named = func(row int) int { return channels - 3 + 3*min(row/late, 1) }
	f.learn = 5000 + f.rng.IntN(500)
	return f
}

func (w *watched) nameAll(t *testing.T) {
	t.Helper()
	for _, alarm := range w.events(AlarmStarted, 0, w.Rows) {
		if _, err := w.Name(alarm.Row, fmt.Sprint(alarm.Row), true); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCutsAndRestartsChangeNothing(t *testing.T) {
	for seed := range uint64(12) {
		f := eventful(seed, []int{8, 18, 66}[seed/4], 0.9*float64(seed/2%2))
		whole, cut := f.start().until(3000), f.start()
		whole.nameAll(t)
		whole.until(6000)
		for cut.Rows < 6000 {
			if cut.until(min(int(cut.Rows/3000+1)*3000, int(cut.Rows)+1+f.rng.IntN(1<<f.rng.IntN(8)))); cut.Rows == 3000 {
				cut.nameAll(t)
			}
			if f.rng.IntN(10) == 0 {
				data := save(t, cut.Monitor)
				cut.Monitor = new(Monitor)
				if err := cbor.Unmarshal(data, cut.Monitor); err != nil {
					t.Fatal(err)
				}
			}
		}
		for row, score := range whole.Score {
			if score != cut.Score[row] || math.IsInf(float64(score), 0) {
				t.Fatalf("seed %d, row %d: scores %v and %v", seed, row, score, cut.Score[row])
			}
		}
		if !reflect.DeepEqual(whole.Output, cut.Output) || !bytes.Equal(save(t, whole.Monitor), save(t, cut.Monitor)) {
			t.Errorf("seed %d: the results or states differ", seed)
		}
	}
}

// mangle does something awful to a stretch of one channel.
func (f *feed) mangle(end int) {
	from, size := f.rng.IntN(end), float32(math.Pow(10, 9*f.rng.Float64()-3.5))
	change := []func(int, float32) float32{
		func(int, float32) float32 { return nan },
		func(int, float32) float32 { return size },
		func(_ int, value float32) float32 { return value + size },
		func(_ int, value float32) float32 { return max(min(value*size, 1e6), -1e6) },
		func(row int, _ float32) float32 { return size * float32(row%2) },
		func(row int, _ float32) float32 { return size * float32(row-from) / float32(end) },
		func(row int, _ float32) float32 { return f.values.Row(row)[0] },
	}
	f.edit(f.rng.IntN(f.values.Cols), from, min(end, from+1+f.rng.IntN(1<<f.rng.IntN(12))), change[f.rng.IntN(len(change))])
}

func TestRecoversFromAnything(t *testing.T) {
	for seed := range uint64(60) {
		f := plant(seed, 9000, 1+int(seed%70), 0, 0.9*float64(seed%2))
		f.settings.HalfLife = []float64{100, 20_000, math.Inf(1)}[seed%3]
		for range 40 {
			f.mangle(4000)
		}
		w := f.watch()
		for row, score := range w.Score {
			if !(score >= 0 && score < 1e3) {
				t.Fatalf("seed %d: row %d scores %v", seed, row, score)
			}
		}
		for _, event := range w.Events {
			for _, blame := range event.Blame {
				if !(math.Abs(float64(blame.Expected)) < 1e12) {
					t.Fatalf("seed %d: %+v", seed, event)
				}
			}
		}
		if share := w.share(7000, 9000); share > 0.01 {
			t.Errorf("seed %d: %v of the last rows are in alarm", seed, share)
		}
	}
}

func TestStateIsBounded(t *testing.T) {
	for _, rho := range []float64{0, 0.9} {
		for _, channels := range []int{32, 512} {
			f := plant(1, 1<<19/channels, channels, 1, rho)
			f.settings.AlarmRate = 0.05
			size := len(save(t, f.watch().Monitor))
			if size > 5000*channels {
				t.Errorf("%d channels take %d bytes", channels, size)
			}
		}
	}
}

func TestHealthyRowsAllocateNothing(t *testing.T) {
	bothKinds(t, 40_000, func(t *testing.T, f *feed) {
		f.settings.AlarmRate = 1e-9
		f.drop(0.02)
		w := f.start().until(34_048)
		var blocks []*block.Rows
		for from := 34_048; from+block.Span < 40_000; from += block.Span {
			blocks = append(blocks, f.block(from, from+block.Span))
		}
		var out Output
		if allocations := testing.AllocsPerRun(20, func() {
			out = Output{out.Score[:0], out.Alarm[:0], out.TopChannel[:0], nil}
			w.Observe(blocks[0], &out)
			blocks = blocks[1:]
		}); allocations > 1 {
			t.Errorf("%v allocations for a block", allocations)
		}
	})
}

func TestInvertAgreesWithGonum(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for n := 1; n < 20; n++ {
		factor := mat.NewDense(n, 2*n, nil)
		factor.Apply(func(int, int, float64) float64 { return rng.NormFloat64() }, factor)
		var square, want mat.Dense
		square.Mul(factor, factor.T())
		if err := want.Inverse(&square); err != nil {
			t.Fatal(err)
		}
		var packed triangle
		for i := range n {
			packed = append(packed, square.RawRowView(i)[:i+1]...)
		}
		if !packed.invert(n, new([]float64)) {
			t.Fatalf("size %d: refused", n)
		}
		var got mat.Dense
		if got.Apply(func(i, j int, _ float64) float64 { return packed.at(i, j) }, &want); !mat.EqualApprox(&got, &want, 1e-9) {
			t.Errorf("size %d: the inverses differ", n)
		}
	}
}

func BenchmarkObserve(b *testing.B) {
	for _, channels := range []int{16, 32, 64, 512} {
		for _, rho := range []float64{0, 0.9} {
			for _, gaps := range []float64{0, 0.1} {
				b.Run(fmt.Sprintf("channels=%d/memory=%v/gaps=%v", channels, rho, gaps), func(b *testing.B) {
					f := plant(1, max(1<<20/channels, 16_384), channels, 4, rho)
					f.drop(gaps)
					var blocks []*block.Rows
					for from := 0; from < f.values.Rows; from += block.Span {
						blocks = append(blocks, f.block(from, from+block.Span))
					}
					m, out, hot := New(f.settings), Output{}, f.block(0, block.Span)
					var spent time.Duration
					for b.Loop() {
						// The sampler leaves its block in the cache.
						next := blocks[int(m.Rows/block.Span)%len(blocks)]
						copyRows(hot.Values, next.Values)
						copyRows(hot.Residuals, next.Residuals)
						copyRows(hot.Activations, next.Activations)
						hot.First, hot.Gaps = m.Rows, append(hot.Gaps[:0], next.Gaps...)
						out = Output{out.Score[:0], out.Alarm[:0], out.TopChannel[:0], out.Events[:0]}
						start := time.Now()
						m.Observe(hot, &out)
						spent += time.Since(start)
					}
					b.ReportMetric(float64(spent.Nanoseconds())/float64(m.Rows), "ns/row")
				})
			}
		}
	}
}

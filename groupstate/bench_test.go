package groupstate

import (
	"testing"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

type reading struct{ Sensor, Value int64 }

type summary struct{ Sensor, Count, Sum int64 }

// benchmark runs a function over a million keys, in checkpointed batches in which each key has one row.
func benchmark(b *testing.B, function Function[int64, reading, summary]) {
	const keys = 1_000_000
	in, rows := new(sources.Memory[reading]), make([]reading, keys)
	write := function.Apply(dataframe.NewSession().ReadStream(in, "").GroupBy("sensor")).WriteTo(sinks.Blackhole{})
	query, err := batch.Start(b.Context(), batch.Options{Checkpoint: b.TempDir(), Log: quiet}, write)
	must(b, err)
	b.ReportAllocs()
	b.ResetTimer()
	for round := range b.N {
		stride := []int64{7919, 104_729, 611_953}[round%3] // so that the keys come in another order each time
		for i := range rows {
			rows[i] = reading{int64(i) * stride % keys, int64(i)}
		}
		must(b, in.Add(rows...))
		must(b, query.ProcessAllAvailable(b.Context()))
	}
	b.ReportMetric(float64(b.N)*keys/b.Elapsed().Seconds(), "rows/s")
	must(b, query.Stop())
}

func BenchmarkFlatMap(b *testing.B) {
	benchmark(b, FlatMap(func(sensor int64, rows []reading, state *State[summary]) ([]summary, error) {
		s := state.Get()
		for _, row := range rows {
			s = summary{sensor, s.Count + 1, s.Sum + row.Value}
		}
		state.Update(s)
		return []summary{s}, nil
	}, Options{}))
}

func BenchmarkProcess(b *testing.B) {
	summaries := NewValueState[summary]("summary", NoTTL)
	benchmark(b, Process(func(sensor int64, rows []reading, g *Group) ([]summary, error) {
		s, _ := summaries.Get(g)
		for _, row := range rows {
			s = summary{sensor, s.Count + 1, s.Sum + row.Value}
		}
		summaries.Update(g, s)
		return []summary{s}, nil
	}, nil, Options{}))
}

package source

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
)

type counter struct{ atomic.Int64 }

func (c *counter) Collect(rows arrow.Record) error         { c.Add(rows.NumRows()); return nil }
func (c *counter) Reject(record connector.BadRecord) error { return fmt.Errorf("rejected %v", record) }

// BenchmarkRead includes the work of the embedded broker.
func BenchmarkRead(b *testing.B) {
	benchmarkRead(b, func(t testing.TB) *cluster { return fakeCluster(t, kfake.NumBrokers(1)) })
}

func benchmarkRead(b *testing.B, start func(testing.TB) *cluster) {
	const total = 1_000_000
	spec := specOf([]types.Field{
		{Name: "id", Type: types.BigInt}, {Name: "product", Type: types.String},
		{Name: "amount", Type: types.Int}, {Name: "ts", Type: types.Timestamp},
	})
	spec.Workers = runtime.GOMAXPROCS(0)
	for _, test := range []struct {
		name  string
		codec kgo.CompressionCodec
	}{{"none", kgo.NoCompression()}, {"lz4", kgo.Lz4Compression()}, {"zstd", kgo.ZstdCompression()}} {
		b.Run(test.name, func(b *testing.B) {
			c := start(b).create(4)
			producer := c.client(kgo.ProducerBatchCompression(test.codec), kgo.ProducerBatchMaxBytes(64<<10))
			for n := range total {
				producer.Produce(b.Context(), &kgo.Record{Partition: int32(n % 4), Value: fmt.Appendf(nil,
					`{"id":%d,"product":"p%d","amount":%d,"ts":"2026-01-01T00:%02d:%02dZ"}`,
					n, n%997, n%101, n/60%60, n%60)}, nil)
			}
			c.check(producer.Flush(b.Context()))
			q := c.openWith(opts{"kafka.metadata.max.age.ms": "1000"}, spec, nil)
			b.ReportAllocs()
			for b.Loop() {
				if rows := readInParallel(q, spec.Workers); rows != total {
					b.Fatalf("read %d rows", rows)
				}
			}
			b.ReportMetric(float64(b.N)*total/b.Elapsed().Seconds(), "records/s")
		})
	}
}

func readInParallel(q *query, workers int) int64 {
	var rows counter
	var running sync.WaitGroup
	splits := make(chan connector.Split, workers)
	for worker := range workers {
		running.Go(func() {
			for s := range splits {
				if err := s.Decode(q.Context(), worker, &rows); err != nil {
					q.Error(err)
				}
			}
		})
	}
	err := q.Read(q.Context(), q.plan(connector.PlanRequest{}).Ranges, func(s connector.Split) error {
		splits <- s
		return nil
	})
	close(splits)
	running.Wait()
	q.check(err)
	return rows.Load()
}

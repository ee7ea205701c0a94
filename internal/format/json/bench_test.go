package json

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/options"
)

var bidFields = []types.Field{
	{Name: "auction", Type: types.BigInt}, {Name: "bidder", Type: types.BigInt}, {Name: "price", Type: types.BigInt},
	{Name: "channel", Type: types.String}, {Name: "url", Type: types.String}, {Name: "ts", Type: types.Timestamp},
	{Name: "extra", Type: types.String},
}

func bids() [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	records := make([][]byte, vec.ChunkRows)
	for i := range records {
		records[i] = fmt.Appendf(nil, `{"auction":%d,"bidder":%d,"price":%d,"channel":"%s",`+
			`"url":"https://shop.example/item/%d?ref=feed","ts":"%s","extra":"%016x%016x"}`,
			100000+i/20, random.IntN(100000), random.IntN(10000), []string{"Google", "Apple", "Facebook"}[random.IntN(3)],
			random.IntN(50000), time.UnixMilli(1709251200000+int64(i)).UTC().Format("2006-01-02T15:04:05.000Z"),
			random.Uint64(), random.Uint64())
		records[i] = withSlack(string(records[i]))
	}
	return records
}

func bidDecoder(t testing.TB, columns []int, bulk bool) (decodeAll func(), rows *vec.Batch) {
	p := format.Projection{Fields: bidFields, Columns: columns, Zone: time.UTC}
	decoder, err := ReadFormat(options.New("", ReadOptions, nil), false).NewDecoder(p)
	if err != nil {
		t.Fatal(err)
	}
	records, rows := bids(), vec.NewBatch(p.Types())
	return func() {
		rows.Reset()
		rest := records
		if bulk {
			rest = records[decoder.(*Decoder).DecodeMany(records, rows.Columns):]
		}
		for _, record := range rest {
			if err := decoder.Decode(record, rows.Columns); err != nil {
				t.Fatal(err)
			}
		}
		rows.Len = len(records)
	}, rows
}

func TestDecodeDoesNotAllocate(t *testing.T) {
	for _, bulk := range []bool{false, true} {
		decodeAll, _ := bidDecoder(t, format.All(bidFields), bulk)
		if allocations := testing.AllocsPerRun(2, decodeAll); allocations > 0 {
			t.Errorf("%v allocations for a chunk", allocations)
		}
	}
}

// perRecord also reports the best round, which a busy machine disturbs least.
func perRecord(b *testing.B, round func()) {
	best := time.Hour
	for b.Loop() {
		start := time.Now()
		round()
		best = min(best, time.Since(start))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*vec.ChunkRows), "ns/record")
	b.ReportMetric(float64(best)/vec.ChunkRows, "best-ns/record")
}

func BenchmarkDecode(b *testing.B) {
	for _, columns := range [][]int{format.All(bidFields), {0, 2, 5}} {
		for _, bulk := range []bool{false, true} {
			b.Run(fmt.Sprint(len(columns), "of7/bulk=", bulk), func(b *testing.B) {
				decodeAll, _ := bidDecoder(b, columns, bulk)
				perRecord(b, decodeAll)
			})
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	decodeAll, rows := bidDecoder(b, format.All(bidFields), false)
	decodeAll()
	writer := Sink.NewWriter(types.Struct(bidFields...), time.UTC)
	var line []byte
	perRecord(b, func() {
		for i := range rows.Len {
			line = writer.AppendRow(line[:0], rows, i)
		}
	})
}

package json

import (
	"fmt"
	"math/rand/v2"
	"strings"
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

var eventFields = []types.Field{
	{Name: "id", Type: types.String}, {Name: "ts", Type: types.Timestamp},
	{Name: "user", Type: types.Struct(types.Field{Name: "id", Type: types.BigInt}, types.Field{Name: "country", Type: types.String}, types.Field{Name: "email", Type: types.String})},
	{Name: "page", Type: types.String}, {Name: "referrer", Type: types.String},
	{Name: "items", Type: types.Array(types.Struct(types.Field{Name: "sku", Type: types.String}, types.Field{Name: "qty", Type: types.Int}, types.Field{Name: "price", Type: types.Double}))},
	{Name: "tags", Type: types.Array(types.String)}, {Name: "props", Type: types.Map(types.String, types.String)},
}

// events are too many for the processor to learn their shapes. They are the lines of one text.
func events() [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(least, most int, item func() string) string {
		items := make([]string, least+random.IntN(most-least+1))
		for i := range items {
			items[i] = item()
		}
		return strings.Join(items, ",")
	}
	maybe := func(percent int, text string) string { return strings.Repeat(text, (percent+random.IntN(100))/100) }
	var lines []byte
	for i := range 2 * vec.ChunkRows {
		lines = append(fmt.Appendf(lines, `{"id":"%032x","kind":"view","ts":"%s","user":{"id":%d,"country":"C%d"%s},"page":"https://shop.example/item/%d?from=feed"%s%s,"tags":[%s],"props":{%s}}`,
			random.Uint64(), time.UnixMilli(1709251200000+int64(5*i)).UTC().Format("2006-01-02T15:04:05.000000-07:00"), random.IntN(500000), random.IntN(60),
			maybe(60, `,"email":"u123456@host12.example"`), random.IntN(90000), maybe(40, `,"referrer":"search: \"caf\u00e9\""`),
			maybe(20, `,"items":[`+some(1, 6, func() string {
				return fmt.Sprintf(`{"sku":"S-%d","qty":%d,"price":%.2f}`, random.IntN(3000), 1+random.IntN(5), 900*random.Float64())
			})+"]"),
			some(0, 3, func() string { return `"sale"` }), some(0, 3, func() string { return fmt.Sprintf(`"k%d":"%d"`, random.IntN(20), random.IntN(100)) })), '\n')
	}
	return linesOf(lines)
}

func linesOf(text []byte) (records [][]byte) {
	spans, _ := format.FrameLines(nil, text, true)
	for _, span := range spans {
		records = append(records, text[span.From:span.To])
	}
	return records
}

func BenchmarkDecodeNested(b *testing.B) {
	for _, columns := range [][]int{format.All(eventFields), {1, 2}, {1, 5}} {
		b.Run(fmt.Sprint(columns), func(b *testing.B) {
			p := format.Projection{Fields: eventFields, Columns: columns, Zone: time.UTC}
			decoder, records, rows, at := standard(false).recordDecoder(p), events(), vec.NewBatch(p.Types()), 0
			perRecord(b, func() {
				rows.Reset()
				if at = (at + vec.ChunkRows) % len(records); decoder.DecodeMany(records[at:][:vec.ChunkRows], rows.Columns) < vec.ChunkRows {
					b.Fatal("a record is bad")
				}
			})
		})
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

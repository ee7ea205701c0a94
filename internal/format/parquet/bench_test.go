package parquet

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

var bidFields = fieldsOf(
	"auction BIGINT, bidder BIGINT, channel STRING, extra STRING, price BIGINT, ts TIMESTAMP, url STRING")

// bids returns chunks of rows whose columns have from four distinct values to no two alike.
func bids(chunks int) []*vec.Batch {
	random := rand.New(rand.NewPCG(1, 2))
	all := make([]*vec.Batch, chunks)
	for c := range all {
		b := vec.NewBatch(types.Of(bidFields))
		for all[c] = b; b.Len < vec.ChunkRows; b.Len++ {
			i := int64(c*vec.ChunkRows + b.Len)
			for column, value := range []any{
				max(0, i/20-random.Int64N(500)), random.Int64N(100_000),
				[]string{"google", "apple", "baidu", "facebook"}[random.IntN(4)],
				fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()), random.Int64N(10_000),
				1_709_251_200_000_000 + i/10*1000, fmt.Sprintf("https://shop.example/item/%d?ref=feed", random.IntN(50_000)),
			} {
				b.Columns[column].AppendBoxed(value)
			}
		}
	}
	return all
}

// BenchmarkEncode compares the encoder with the library's fastest path, given the same codec.
func BenchmarkEncode(b *testing.B) {
	chunks := bids(128)
	for name, write := range map[string]func(io.Writer){
		"vectors":                 vectorWriter(chunks),
		"ColumnWriter/plain":      libraryWriter(chunks, false),
		"ColumnWriter/dictionary": libraryWriter(chunks, true),
	} {
		b.Run(name, func(b *testing.B) {
			var file bytes.Buffer
			write(&file)
			for b.Loop() {
				file.Reset()
				write(&file)
			}
			rows := float64(len(chunks) * vec.ChunkRows)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/rows, "ns/row")
			b.ReportMetric(float64(file.Len())/rows, "bytes/row")
		})
	}
}

func vectorWriter(chunks []*vec.Batch) func(io.Writer) {
	schema := NewSchema(bidFields)
	encoder := NewEncoder(schema, Snappy)
	return func(out io.Writer) {
		encoder.Reset()
		for _, chunk := range chunks {
			check(encoder.Write(chunk))
		}
		must(encoder.Seal())
		file := must(NewFileWriter(out, schema))
		check(file.Append(encoder))
		check(file.Close())
	}
}

func libraryWriter(chunks []*vec.Batch, dictionary bool) func(io.Writer) {
	group := library.Group{} // sorted by name, as bidFields is
	for _, field := range bidFields {
		node := map[bool]library.Node{true: library.String(), false: library.Int(64)}[field.Type.IsBytes()]
		if dictionary && field.Name != "extra" {
			group[field.Name] = library.Optional(library.Encoded(node, &library.RLEDictionary))
		} else {
			group[field.Name] = library.Optional(library.Encoded(node, &library.Plain))
		}
	}
	writer := library.NewWriter(nil, library.NewSchema("bid", group), library.Compression(Snappy))
	values := make([]library.Value, vec.ChunkRows)
	return func(out io.Writer) {
		writer.Reset(out)
		for _, chunk := range chunks {
			for c, v := range chunk.Columns {
				if v.Type.IsBytes() {
					for i := range values {
						values[i] = library.ByteArrayValue(v.Bytes(i)).Level(0, 1, c)
					}
				} else {
					for i, n := range vec.Values[int64](v) {
						values[i] = library.Int64Value(n).Level(0, 1, c)
					}
				}
				must(writer.ColumnWriters()[c].WriteRowValues(values))
			}
		}
		check(writer.Close())
	}
}

func BenchmarkDecode(b *testing.B) {
	var data bytes.Buffer
	vectorWriter(bids(128))(&data)
	in := bytes.NewReader(data.Bytes())
	projection := must(must(Open(in, in.Size())).Project(bidFields))
	reader, chunk, rows := new(Reader), vec.NewBatch(types.Of(bidFields)), 0
	for b.Loop() {
		check(reader.Start(in, projection, 0))
		for more := true; more; rows, more = rows+chunk.Len, chunk.Len > 0 {
			chunk.Reset()
			check(reader.Read(chunk))
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(rows), "ns/row")
}

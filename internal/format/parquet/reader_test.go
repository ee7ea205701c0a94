package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/text"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
)

func fieldsOf(schema string) []types.Field { return must(sql.ParseSchema(schema)).Fields() }

func show(b *vec.Batch, err error) string {
	if err != nil {
		return err.Error()
	}
	var cells []string
	for row := range b.Len {
		for _, column := range b.Columns {
			cells = append(cells, string(text.Append(nil, column, row, time.UTC)))
		}
	}
	return strings.Join(cells, "|")
}

type foreignRow struct {
	Delta  int64    `parquet:"delta,delta"`
	Small  int32    `parquet:"small,delta"`
	Prefix string   `parquet:"prefix,delta"`
	Length string   `parquet:"length"`
	Split  float64  `parquet:"split,split"`
	Enum   string   `parquet:"enum,enum,dict"`
	ID     [16]byte `parquet:"id,uuid"`
	U8     uint8    `parquet:"u8"`
	U32    uint32   `parquet:"u32"`
	U64    uint64   `parquet:"u64"`
	Millis int64    `parquet:"millis,timestamp(millisecond)"`
	Nanos  int64    `parquet:"nanos,timestamp(nanosecond)"`
	Bare   []int32  `parquet:"bare"`
	Flag   *bool    `parquet:"flag,optional"`
}

func foreignFile(rows int, options ...library.WriterOption) []byte {
	var file bytes.Buffer
	all := make([]foreignRow, rows)
	for i := range all {
		all[i] = foreignRow{
			Delta: int64(i) << 62, Small: int32(-i), Prefix: fmt.Sprint("pre", i), Length: "ab"[:i%3], Split: float64(i) / 2,
			Enum: "E", ID: [16]byte{0: 0xab, 15: byte(i)}, U8: 255, U32: 1<<32 - 1, U64: 1<<64 - 1, Millis: -1, Nanos: -1,
			Bare: []int32{1, 2}[:i%3], Flag: []*bool{nil, new(true), new(false)}[i%3],
		}
	}
	check(library.Write(&file, all, options...))
	return file.Bytes()
}

func TestTypesAndEncodingsOfOtherWriters(t *testing.T) {
	const want = "-4611686018427387904|-4999|pre4999|a|2499.5|E|ab000000-0000-0000-0000-000000000087|255|4294967295|" +
		"18446744073709551615|1969-12-31 23:59:59.999|1969-12-31 23:59:59.999999|[1]|true"
	for _, options := range [][]library.WriterOption{
		{library.DataPageVersion(1), library.Compression(&library.Brotli)},
		{library.DataPageVersion(2), library.PageBufferSize(1000), library.MaxRowsPerRowGroup(4500)},
	} {
		if got := show(must(decode(foreignFile(5000, options...), nil)).Slice(4999, 5000), nil); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

// TestLegacyLayouts writes a schema as "repetition name children annotation", where a leaf is an INT32.
func TestLegacyLayouts(t *testing.T) {
	for layout, want := range map[string]string{
		"2 a 0":                                  "array<int>",
		"2 a 1, 1 x 0":                           "array<struct<x:int>>",
		"1 a 1 list, 2 element 0":                "array<int>",
		"1 a 1 list, 2 bag 1, 1 array 0":         "array<int>",
		"1 a 1 list, 2 array 1, 0 x 0":           "array<struct<x:int>>",
		"1 a 1 list, 2 a_tuple 1, 0 x 0":         "array<struct<x:int>>",
		"1 a 1 list, 2 e 2, 0 x 0, 0 y 0":        "array<struct<x:int,y:int>>",
		"1 a 1 list, 2 array 1 list, 2 array 0":  "array<array<int>>",
		"1 a 1 pairs, 2 map 2, 0 k 0, 1 v 0":     "map<int,int>",
		"1 a 1 map, 2 map 2 pairs, 0 k 0, 1 v 0": "map<int,int>",
		"1 a 1 map, 2 map 1, 0 k 0":              "array<int>",
	} {
		elements := []meta.SchemaElement{{NumChildren: thrift.New[int32](1)}}
		for line := range strings.SplitSeq(layout, ",") {
			e := meta.SchemaElement{Type: thrift.New(meta.Int32)}
			var note string
			_, _ = fmt.Sscan(line, &e.RepetitionType.V, &e.Name, &e.NumChildren.V, &note)
			e.ConvertedType.V, e.ConvertedType.Valid = map[string]deprecated.ConvertedType{
				"list": deprecated.List, "map": deprecated.Map, "pairs": deprecated.MapKeyValue,
			}[note]
			elements = append(elements, e)
		}
		if got := must(must((&treeBuilder{elements: elements}).root()).children[0].sqlType()); got.String() != want {
			t.Errorf("%s: got %s, want %s", layout, got, want)
		}
	}
}

func TestReadingAsOtherFields(t *testing.T) {
	fields := fieldsOf("n INT, f FLOAT, d DECIMAL(5,2), day DATE, l ARRAY<STRUCT<x: TINYINT, y: STRING>>")
	data := encode(fields, Snappy, &vec.Batch{Len: 2, Columns: []*vec.Vector{
		vec.Of(fields[0].Type, nil, int32(-7)), vec.Of(fields[1].Type, float32(0.5), nil),
		vec.Of(fields[2].Type, decimal.FromInt(-150), nil), vec.Of(fields[3].Type, int32(1), nil),
		vec.Of(fields[4].Type, []any{[]any{int8(1), "a"}, nil}, nil),
	}})
	for schema, want := range map[string]string{
		"F DOUBLE, other STRING, N BIGINT":           "0.5|null|null|null|null|-7",
		"n DECIMAL(12,2), d DECIMAL(30,3)":           "null|-1.500|-7.00|null",
		"n DOUBLE, day TIMESTAMP_NTZ":                "null|1970-01-02 00:00:00|-7.0|null",
		"l ARRAY<STRUCT<z: INT, Y: STRING, x: INT>>": "[{null, a, 1}, null]|null",
		"l ARRAY<STRUCT<z: INT>>":                    "[{null}, null]|null",
		"n FLOAT":                                    "column `n` is INT in the file, and cannot be read as FLOAT",
		"n DECIMAL(11,2)":                            "column `n` is INT in the file, and cannot be read as DECIMAL(11,2)",
		"d DECIMAL(9,1)":                             "column `d` is DECIMAL(5,2) in the file, and cannot be read as DECIMAL(9,1)",
		"n TIMESTAMP":                                "column `n` is INT in the file, and cannot be read as TIMESTAMP",
		"l ARRAY<STRUCT<y: INT>>":                    "column `l.y` is STRING in the file, and cannot be read as INT",
	} {
		if got := show(decode(data, fieldsOf(schema))); got != want {
			t.Errorf("%s: got %s, want %s", schema, got, want)
		}
	}
}

func TestMerge(t *testing.T) {
	for _, c := range [][3]string{
		{"a INT, b DATE", "c STRING, A BIGINT", "struct<a:bigint,b:date,c:string>"},
		{"a INT, b DECIMAL(5,4)", "a FLOAT, b INT", "struct<a:double,b:decimal(14,4)>"},
		{"a MAP<INT, STRUCT<x: INT>>", "a MAP<BIGINT, STRUCT<y: INT>>", "struct<a:map<bigint,struct<x:int,y:int>>>"},
		{"a TIMESTAMP_NTZ, b STRING", "a TIMESTAMP, b BINARY", "struct<a:timestamp,b:binary>"},
		{"a BIGINT", "a DOUBLE", "column `a` is DOUBLE, and BIGINT in an earlier file"},
		{"a STRUCT<x: STRING>", "a STRUCT<x: INT>", "column `a.x` is INT, and STRING in an earlier file"},
	} {
		merged, err := Merge(fieldsOf(c[0]), fieldsOf(c[1]))
		if got := fmt.Sprint(err); err != nil && got != c[2] || err == nil && types.Struct(merged...).String() != c[2] {
			t.Errorf("%s with %s: got %s, %v", c[0], c[1], types.Struct(merged...), err)
		}
	}
}

// withoutChecksums blanks the page checksums of a file, so that damage reaches the decoders.
func withoutChecksums(data []byte) []byte {
	file := must(Open(bytes.NewReader(data), int64(len(data))))
	for _, chunk := range file.groups[0].Columns {
		var pages pageReader
		for check(pages.open(bytes.NewReader(data), file, &chunk)); pages.at < pages.end; {
			start := pages.at
			header, _, err := pages.next()
			check(err)
			crc := binary.AppendVarint(nil, int64(header.CRC))
			at := data[start:][bytes.Index(data[start:], crc):][:len(crc)]
			fill(at, 0x80)
			at[len(at)-1] = 0
		}
	}
	return data
}

func samples() [][]byte {
	fields := fieldsOf("m MAP<STRING, ARRAY<STRUCT<x: DECIMAL(25,1), y: BOOLEAN>>>, s STRING")
	b := vec.NewBatch(types.Of(fields))
	for b.Len = 0; b.Len < 20; b.Len++ {
		items := []any{[]any{decimal.FromInt(5), true}, nil, []any{nil, false}}[:b.Len%4]
		b.Columns[0].AppendBoxed(vec.Map{Keys: []any{"k", "l"}, Values: []any{items, nil}})
		b.Columns[1].AppendBoxed([]any{"a", nil, "bc"}[b.Len%3])
	}
	return [][]byte{withoutChecksums(encode(fields, codecs["none"], b)), withoutChecksums(foreignFile(5))}
}

// survive reads a file that may be damaged. Whatever rows come out must be whole.
func survive(t *testing.T, data []byte) {
	b, err := decode(data, nil)
	if err != nil && strings.Contains(err.Error(), "panic") {
		t.Fatal(err)
	}
	if err == nil {
		show(b, nil)
	}
}

func TestDamageIsAnError(t *testing.T) {
	for _, data := range samples() {
		must(decode(data, nil))
		for i := range data {
			if _, err := decode(data[:i], nil); err == nil {
				t.Fatalf("the first %d bytes of %d pass for a file", i, len(data))
			}
			data[i] ^= 1 << (i % 8)
			survive(t, data)
			data[i] ^= 1 << (i % 8)
		}
	}
	data := encodeColumn(vec.Of(types.String, "some text"))
	data[bytes.Index(data, []byte("text"))]++
	if got := show(decode(data, nil)); got != "column `c`: the page at byte 4 does not match its checksum" {
		t.Error(got)
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range samples() {
		f.Add(data)
	}
	f.Fuzz(survive)
}

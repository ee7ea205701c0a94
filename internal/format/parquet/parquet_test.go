package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"
	meta "github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format/formattest"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// encode returns a file with a row group for each batch.
func encode(fields []types.Field, codec Codec, groups ...*vec.Batch) []byte {
	var file bytes.Buffer
	schema := NewSchema(fields)
	writer, encoder := must(NewFileWriter(&file, schema)), NewEncoder(schema, codec)
	for _, b := range groups {
		for from := 0; from < b.Len; from += vec.ChunkRows {
			check(encoder.Write(b.Slice(from, min(b.Len, from+vec.ChunkRows))))
		}
		must(encoder.Seal())
		check(writer.Append(encoder))
		encoder.Reset()
	}
	check(writer.Close())
	return file.Bytes()
}

func encodeColumn(v *vec.Vector) []byte {
	return encode([]types.Field{{Name: "c", Type: v.Type}}, Snappy, &vec.Batch{Columns: []*vec.Vector{v}, Len: v.Len})
}

// decode reads a whole file, with its own fields if given none.
func decode(data []byte, fields []types.Field) (*vec.Batch, error) {
	file, err := Open(bytes.NewReader(data), int64(len(data)))
	if err == nil && fields == nil {
		fields, err = file.Fields()
	}
	if err != nil {
		return nil, err
	}
	projection, err := file.Project(fields)
	all, chunk, reader := vec.NewBatch(types.Of(fields)), vec.NewBatch(types.Of(fields)), new(Reader)
	for group := 0; err == nil && group < file.RowGroups(); group++ {
		for err = reader.Start(bytes.NewReader(data), projection, group); err == nil; {
			chunk.Reset()
			if err = reader.Read(chunk); err != nil || chunk.Len == 0 {
				break
			}
			all.AppendRange(chunk, 0, chunk.Len)
		}
	}
	return all, err
}

func openWithLibrary(data []byte) *library.File {
	return must(library.OpenFile(bytes.NewReader(data), int64(len(data))))
}

// rewrite passes a file through the library's reader, row by row, and then its writer.
func rewrite(data []byte, options ...library.WriterOption) []byte {
	var out bytes.Buffer
	file := openWithLibrary(data)
	reader := library.NewReader(file)
	writer := library.NewWriter(&out, append(options, file.Schema())...)
	for rows := make([]library.Row, 7); ; {
		n, err := reader.ReadRows(rows)
		must(writer.WriteRows(rows[:n]))
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
	}
	check(writer.Close())
	return out.Bytes()
}

func sameRows(t formattest.T, got, want *vec.Batch) {
	for i, column := range want.Columns {
		formattest.Same(t, got.Columns[i], column)
	}
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := formattest.Fields(t, 3)
		codec := codecs[rapid.SampledFrom(slices.Sorted(maps.Keys(codecs))).Draw(t, "codec")]
		first, second := formattest.Rows(t, fields), formattest.Rows(t, fields)
		repeated, want := vec.NewBatch(types.Of(fields)), vec.NewBatch(types.Of(fields))
		for range rapid.IntRange(1, 40).Draw(t, "repeats") {
			repeated.AppendRange(second, 0, second.Len)
		}
		want.AppendRange(first, 0, first.Len)
		want.AppendRange(repeated, 0, repeated.Len)
		data := encode(fields, codec, first, repeated)

		got := must(decode(data, nil))
		for i, field := range fields {
			if !got.Columns[i].Type.Equal(field.Type) {
				t.Fatalf("%s came back as %s", field.Type, got.Columns[i].Type)
			}
		}
		sameRows(t, got, want)
		version := library.DataPageVersion(rapid.IntRange(1, 2).Draw(t, "version"))
		sameRows(t, must(decode(rewrite(data, version, library.PageBufferSize(64), library.Compression(codec)), fields)), want)
	})
}

func TestDecimalsOfEveryPrecision(t *testing.T) {
	for precision := 1; precision <= types.MaxPrecision; precision++ {
		typ := types.Decimal(precision, precision/2)
		top := must(decimal.Parse(strings.Repeat("9", precision), types.Decimal(precision, 0)))
		want := vec.Of(typ, decimal.FromInt(1), top, nil, top.Negate(), decimal.FromInt(-1))
		data := encodeColumn(want)
		formattest.Same(t, must(decode(rewrite(data), nil)).Columns[0], want)
		ours, theirs := chunkOf(data).Statistics, chunkOf(rewrite(data)).Statistics
		if !bytes.Equal(ours.MinValue, theirs.MinValue) || !bytes.Equal(ours.MaxValue, theirs.MaxValue) {
			t.Errorf("%s has the bounds %+v, and %+v from the library", typ, ours, theirs)
		}
	}
}

func chunkOf(data []byte) meta.ColumnMetaData {
	return openWithLibrary(data).Metadata().RowGroups[0].Columns[0].MetaData
}

func TestDictionaryLastsWhileItPays(t *testing.T) {
	const rows = 200_000
	random := rand.New(rand.NewPCG(1, 2))
	text := func(n int) any { return fmt.Sprintf("%040d", n) }
	for name, c := range map[string]struct {
		value           func(i int) any
		numbered, plain bool
	}{
		"few values":             {func(i int) any { return text(i % 7) }, true, false},
		"many, and they repeat":  {func(int) any { return text(random.IntN(15_000)) }, true, false},
		"all differ":             {text, false, true},
		"few at first":           {func(i int) any { return text(max(i-70_000, 0)) }, true, true},
		"NULL for a whole page":  {func(i int) any { return map[bool]any{true: text(1)}[i == 0] }, false, true},
		"NULL after a full page": {func(i int) any { return map[bool]any{true: text(1)}[i < 4096*13] }, true, true},
	} {
		want := vec.New(types.String)
		for i := range rows {
			want.AppendBoxed(c.value(i))
		}
		data := encodeColumn(want)
		has := func(encoding meta.Encoding) bool {
			return slices.ContainsFunc(chunkOf(data).EncodingStats, func(s meta.PageEncodingStats) bool {
				return s.PageType == meta.DataPage && s.Encoding == encoding
			})
		}
		if has(meta.RLEDictionary) != c.numbered || has(meta.Plain) != c.plain {
			t.Errorf("%s: the pages are %+v", name, chunkOf(data).EncodingStats)
		}
		formattest.Same(t, must(decode(data, nil)).Columns[0], want)
	}
}

func TestStatistics(t *testing.T) {
	long, top := strings.Repeat("a", 63), strings.Repeat("\xff", 70)
	for _, c := range []struct {
		column *vec.Vector
		want   string
	}{
		{vec.Of(types.Int, int32(3), nil, int32(-1), int32(3)), `1 "\xff\xff\xff\xff" "\x03\x00\x00\x00"`},
		{vec.Of(types.Boolean, true, false), `0 "\x00" "\x01"`},
		{vec.Of(types.Float, float32(0)), `0 "\x00\x00\x00\x80" "\x00\x00\x00\x00"`},
		{vec.Of(types.Float, float32(math.Copysign(0, -1))), `0 "\x00\x00\x00\x80" "\x00\x00\x00\x00"`},
		{vec.Of(types.Double, 1.0, math.NaN(), 2.0), `0 "" ""`},
		{vec.Of(types.String, nil, nil), `2 "" ""`},
		{vec.Of(types.String, "é", "z", "b"), `0 "b" "é"`},
		{vec.Of(types.String, long+"a"), `0 "` + long + `a" "` + long + `a"`},
		{vec.Of(types.String, long+"az"), `0 "` + long + `a" "` + long + `b"`},
		{vec.Of(types.String, long+"é"), `0 "` + long + `" "` + long[1:] + `b"`},
		{vec.Of(types.String, "a", "\xff"), `0 "" ""`},
		{vec.Of(types.Binary, "a"+top), fmt.Sprintf(`0 %q "b"`, "a"+top[:63])},
		{vec.Of(types.Binary, "a", top), `0 "" ""`},
	} {
		s := chunkOf(encodeColumn(c.column)).Statistics
		if got := fmt.Sprintf("%d %q %q", s.NullCount, s.MinValue, s.MaxValue); got != c.want {
			t.Errorf("%q: got %s, want %s", c.column.Boxed(), got, c.want)
		}
	}
}

func TestDeepestNesting(t *testing.T) {
	typ, value := types.Int, any(int32(7))
	for range maxLevel / 2 {
		typ, value = types.Array(typ), []any{value, nil}
	}
	check(Check(typ))
	want := vec.Of(typ, value, nil, []any{})
	formattest.Same(t, must(decode(encodeColumn(want), nil)).Columns[0], want)
	if Check(types.Array(typ)) == nil {
		t.Error("a type that is nested too deeply passes")
	}
}

func TestEncodingAllocatesNothingPerRow(t *testing.T) {
	chunks, encoder := bids(50), NewEncoder(NewSchema(bidFields), Snappy)
	allocations := testing.AllocsPerRun(2, func() {
		for _, chunk := range chunks {
			check(encoder.Write(chunk))
		}
		must(encoder.Seal())
		encoder.Reset()
	})
	if rows := len(chunks) * vec.ChunkRows; allocations > float64(rows)/100 {
		t.Errorf("%v allocations for %d rows", allocations, rows)
	}
}

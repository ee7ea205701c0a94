package csv

import (
	"bytes"
	stdcsv "encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/formattest"
	"github.com/mbatch-engine/mbatch/internal/options"
)

func set(pairs ...string) *options.Set {
	values := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		values[pair[0]] = pair[1]
	}
	return options.New("", options.Join(ReadOptions, WriteOptions), values)
}

func write(t formattest.T, style Style, fields []types.Field, rows *vec.Batch) []byte {
	var file bytes.Buffer
	encoder := style.NewFileEncoder(&file, fields, time.UTC)
	if err := encoder.Write(rows); err != nil {
		t.Fatal(err)
	}
	if err := encoder.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// read returns nil for a file whose start is refused.
func read(t formattest.T, f *Format, file []byte, fields []types.Field, cut uint) (rows *vec.Batch, firstBad error) {
	layout, bad := f.Begin(format.Head{Text: file, Whole: true, Fields: fields, Warn: func(string) {}})
	if bad != nil {
		return nil, bad
	}
	decoder, err := layout.Records.NewDecoder(format.Projection{Fields: fields, Columns: format.All(fields), Zone: time.UTC})
	if err != nil {
		t.Fatal(err)
	}
	rows = vec.NewBatch(types.Of(fields))
	for _, record := range formattest.Frame(t, f, file, fields, cut) {
		if err := decoder.Decode(record, rows.Columns); firstBad == nil {
			firstBad = err
		}
		rows.Len++
	}
	return rows, firstBad
}

func TestWrittenRowsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := formattest.Fields(t, 0)
		rows := formattest.Rows(t, fields)
		shared := append([]string{"header", "true"}, rapid.SampledFrom([][]string{
			nil, {"sep", ";"}, {"sep", `\t`, "escape", `\`}, {"sep", "||", "quote", "'", "escape", "'"},
		}).Draw(t, "dialect")...)
		file := write(t, ReadStyle(set(shared...), Sink), fields, rows)
		got, err := read(t, ReadFormat(set(shared...), false), file, fields, rapid.Uint().Draw(t, "cut"))
		if err != nil {
			t.Fatalf("%q: %v", file, err)
		}
		for i, column := range got.Columns {
			formattest.Same(t, column, rows.Columns[i])
		}
	})
}

func TestOpenQuotesCostLinearTime(t *testing.T) {
	const lines = 200_000
	file := []byte(strings.Repeat("a\",\"b\n", lines))
	if records := formattest.Frame(t, ReadFormat(set(), false), file, fuzzFields, 1000); len(records) != lines {
		t.Errorf("%d records", len(records))
	}
}

func TestEmptyTextDiffersFromNull(t *testing.T) {
	fields := []types.Field{{Name: "a", Type: types.String}, {Name: "b", Type: types.String}}
	rows := &vec.Batch{Len: 3, Columns: []*vec.Vector{vec.Of(types.String, "", nil, nil), vec.Of(types.String, nil, "", nil)}}
	if got, want := write(t, ReadStyle(set("nullValue", "NA"), Sink), fields, rows), "\"\",NA\nNA,\"\"\nNA,NA\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSafeForSpreadsheets(t *testing.T) {
	fields := []types.Field{{Name: "=name", Type: types.String}, {Name: "n", Type: types.Int}}
	for text, want := range map[string]string{
		"=1+1": "'=1+1", " @x": "' @x", "+1+1": "'+1+1", "-2-3": "'-2-3", "-cmd|x": "'-cmd|x", "\t1": "'\t1", "＝1": "'＝1",
		"'=1": "''=1", "a;=b": `"a;=b"`, "a;b": "a;b", "'tis": "'tis", "a=b": "a=b", "-": "-", "-1.5e3": "-1.5e3",
		"+1 (555) 010-0199": "+1 (555) 010-0199", "+49 30/1234 ext. 5": "+49 30/1234 ext. 5",
	} {
		rows := &vec.Batch{Len: 1, Columns: []*vec.Vector{vec.Of(types.String, text), vec.Of(types.Int, int32(-1))}}
		got := write(t, ReadStyle(set(), Display), fields, rows)
		if want := "'=name,n\n" + want + ",-1\n"; string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
		back, err := read(t, ReadFormat(set("header", "true"), false), got, fields, 0)
		if err != nil || string(back.Columns[0].Bytes(0)) != text {
			t.Errorf("%q is not read back from %q: %v", text, got, err)
		}
	}
}

var fuzzFields = []types.Field{{Name: "a", Type: types.Int}, {Name: "b", Type: types.String}, {Name: "c", Type: types.Timestamp}}

func FuzzFile(f *testing.F) {
	for _, seed := range []string{
		"a,b,c\n1,\"x\n\"\"y\"\"\",2024-01-01\n", "sep=;\nTitle\nA; B; C\r\n1,5; \"x\\\"\"; 1/2/2024 1:00 PM", "1,\"open\n2,b,\n,,\n",
	} {
		f.Add([]byte(seed), uint(9))
	}
	f.Fuzz(func(t *testing.T, file []byte, cut uint) {
		for _, pairs := range [][]string{nil, {"header", "true", "allowMissingColumns", "true"}, {"sep", "||", "comment", "#"}} {
			reading := ReadFormat(set(pairs...), false)
			if rows, _ := read(t, reading, file, fuzzFields, cut); rows != nil {
				for _, column := range rows.Columns {
					if column.Len != rows.Len {
						t.Fatalf("%d values in %d rows", column.Len, rows.Len)
					}
				}
			}
			if layout, bad := reading.Begin(format.Head{Text: file, Whole: true, Warn: func(string) {}}); bad == nil {
				inferrer := reading.NewInferrer(time.UTC)
				inferrer.Begin(layout)
				for _, record := range formattest.Frame(t, reading, file, nil, cut) {
					_ = inferrer.Add(record)
				}
			}
		}
	})
}

func FuzzCells(f *testing.F) {
	f.Add([]byte("a,\"b\n\"\"c\\\"\"\",\n\n\"\\\",\"\""))
	f.Fuzz(compareWithStandard)
}

func compareWithStandard(t *testing.T, file []byte) {
	standard := stdcsv.NewReader(bytes.NewReader(file))
	standard.FieldsPerRecord = -1
	want, err := standard.ReadAll()
	if err != nil || bytes.ContainsRune(file, '\r') { // encoding/csv drops a return inside quotes
		return
	}
	reading := ReadFormat(set("skipEmptyRows", "false"), false)
	spans, _ := reading.framer(reading.dialect, func(string) {}).frame(nil, file, true)
	var got [][]string
	for _, span := range spans {
		s := newSplitter(reading.dialect)
		s.split(file[span.From:span.To])
		got = append(got, s.texts())
	}
	blank := func(row []string) bool { return len(row) == 1 && strings.TrimSpace(row[0]) == "" }
	if got, want = slices.DeleteFunc(got, blank), slices.DeleteFunc(want, blank); !slices.EqualFunc(got, want, slices.Equal) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func BenchmarkDecode(b *testing.B) {
	fields := []types.Field{
		{Name: "a", Type: types.BigInt}, {Name: "b", Type: types.Double}, {Name: "c", Type: types.String},
		{Name: "d", Type: types.String}, {Name: "e", Type: types.Timestamp},
	}
	var file []byte
	for i := range vec.ChunkRows {
		file = fmt.Appendf(file, "%d,%d.25,Google,https://shop.example/item/%d,2024-03-01T00:00:%02d.123Z\n", i*977, i, i, i%60)
	}
	layout, _ := ReadFormat(set(), false).Begin(format.Head{Text: file, Fields: fields})
	decoder, _ := layout.Records.NewDecoder(format.Projection{Fields: fields, Columns: format.All(fields), Zone: time.UTC})
	rows := vec.NewBatch(types.Of(fields))
	var spans []format.Span
	b.ReportAllocs()
	for b.Loop() {
		rows.Reset()
		spans, _ = layout.Frame(spans[:0], file, true)
		for _, span := range spans {
			if err := decoder.Decode(file[span.From:span.To], rows.Columns); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*vec.ChunkRows), "ns/record")
}

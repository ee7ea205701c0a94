package parquet

import (
	"bytes"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format/formattest"
	"github.com/mbatch-engine/mbatch/internal/format/prune"
)

func TestSiftingLeavesOutOnlyRowsThatFail(t *testing.T) {
	dropped := 0
	rapid.Check(t, func(t *rapid.T) {
		fields := formattest.Fields(t, 2)
		some := formattest.Rows(t, fields)
		fields = append(fields, fieldsOf("sieve_a STRING, sieve_b INT, sieve_row BIGINT")...)
		all, first := vec.NewBatch(types.Of(fields)), len(some.Columns)
		texts := rapid.SliceOfN(rapid.SampledFrom([]any{"a", "b", "c", "d", nil}), 1, 9).Draw(t, "texts")
		for row := range rapid.IntRange(1, 600).Draw(t, "rows") * min(some.Len, 1) {
			for i, column := range some.Columns {
				all.Columns[i].AppendRow(column, row%some.Len)
			}
			for i, value := range []any{texts[row%len(texts)], int32(row % 7), int64(row)} {
				all.Columns[first+i].AppendBoxed(value)
			}
			all.Len++
		}
		bound := rapid.Int32Range(0, 7).Draw(t, "bound")
		predicate := prune.New(fields, []connector.Filter{
			{Column: first, Op: connector.In, Values: []any{"a", "c"}}, {Column: first + 1, Op: connector.Less, Values: []any{bound}},
		})
		data := encode(fields, Snappy, all)
		if rapid.Bool().Draw(t, "small pages") {
			data = rewrite(data, library.PageBufferSize(rapid.IntRange(64, 900).Draw(t, "page")))
		}
		file := must(Open(bytes.NewReader(data), int64(len(data))))
		projection := must(file.Project(fields))
		for i, field := range fields {
			projection.Sift(i, predicate.TestOf(field))
		}
		reader, got, next, seen := new(Reader), vec.NewBatch(types.Of(fields)), 0, map[int]bool{}
		check(reader.Each(t.Context(), bytes.NewReader(data), projection, 0, file.RowGroups(), got, func() error {
			read, kept, sifted := reader.Sifted()
			want := vec.NewBatch(types.Of(fields))
			for row := range got.Len {
				if sifted {
					row = int(kept[row])
				}
				want.AppendRange(all, next+row, next+row+1)
				seen[next+row] = true
			}
			sameRows(t, got, want)
			next += read
			return nil
		}))
		for row := range all.Len {
			if text := texts[row%len(texts)]; (text == "a" || text == "c") && int32(row%7) < bound && !seen[row] {
				t.Fatalf("row %d passes, but was left out", row)
			}
		}
		dropped += all.Len - len(seen)
	})
	if dropped == 0 {
		t.Error("no row was left out")
	}
}

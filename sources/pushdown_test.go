package sources_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/sources"
)

// gathered is the rows that a source gives.
type gathered struct{ *vec.Batch }

func (g gathered) Collect(rows arrow.Record) error {
	fields, err := types.FromArrow(rows.Schema().Fields())
	g.AppendRange(vec.FromRecord(rows, types.Of(fields)), 0, int(rows.NumRows()))
	return err
}

func (gathered) Reject(bad connector.BadRecord) error { return fmt.Errorf("%s", bad.Reason) }

func scan(t *testing.T, source connector.Source, fields []types.Field, limit int64, filters ...connector.Filter) *vec.Batch {
	t.Helper()
	out := gathered{vec.NewBatch(types.Of(fields))}
	reader, err := source.Open(t.Context(), connector.ReadSpec{
		Schema: types.ArrowSchema(fields), Columns: format.All(fields), Filters: filters, Limit: limit, Zone: time.UTC, Workers: 1,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	step, err := reader.Plan(t.Context(), connector.PlanRequest{})
	if err == nil {
		err = reader.Read(t.Context(), step.Ranges, func(s connector.Split) error { return s.Decode(t.Context(), 0, out) })
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.Batch
}

func passing(rows *vec.Batch, f connector.Filter) (count int) {
	column := rows.Columns[f.Column]
	for row := range rows.Len {
		passes := column.IsNull(row) == (f.Op == connector.IsNull)
		if passes && f.Values != nil {
			passes = slices.ContainsFunc(f.Values, func(value any) bool {
				order := vec.Compare(column, row, vec.Of(column.Type, value), 0)
				return map[connector.FilterOp]bool{
					"=": order == 0, "IN": order == 0, "!=": order != 0, "<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0,
				}[f.Op]
			})
		}
		if passes {
			count++
		}
	}
	return count
}

// TestFiltersLoseNoRow reads row groups of three rows from another library's writer, some as wider types.
func TestFiltersLoseNoRow(t *testing.T) {
	type stored struct {
		Small    *int32  `parquet:"small,optional"`
		Unsigned uint32  `parquet:"unsigned"`
		Real     float32 `parquet:"real"`
		Text     string  `parquet:"text"`
		Price    int64   `parquet:"price,decimal(2:10)"`
		At       int64   `parquet:"at,timestamp(nanosecond)"`
		Flag     bool    `parquet:"flag"`
		Part     int32   `parquet:"part"` // the folder's value stands in its place
	}
	fields := []types.Field{
		{Name: "small", Type: types.BigInt}, {Name: "unsigned", Type: types.BigInt}, {Name: "real", Type: types.Double},
		{Name: "text", Type: types.String}, {Name: "price", Type: types.Decimal(14, 4)}, {Name: "at", Type: types.Timestamp},
		{Name: "flag", Type: types.Boolean}, {Name: "part", Type: types.Int},
	}
	random, root := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	for _, folder := range []string{"part=1", "PART=02", "part=__HIVE_DEFAULT_PARTITION__"} {
		rows := make([]stored, 30)
		for i := range rows {
			rows[i] = stored{
				Unsigned: random.Uint32(), Price: random.Int64N(99) - 50, At: random.Int64N(20_000) - 10_000, Flag: random.IntN(2) == 0, Part: 9,
				Real: float32([]float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), 0, 0.1, 7}[random.IntN(6)]),
				Text: []string{"", "a", "z", "é", "a string that is longer than the bounds which writers keep of it, " + fmt.Sprint(i)}[random.IntN(5)],
			}
			if random.IntN(2) == 0 {
				rows[i].Small = new(random.Int32N(9) - 4)
			}
		}
		_ = os.Mkdir(filepath.Join(root, folder), 0o777) // or else the next line fails
		if err := parquet.WriteFile(filepath.Join(root, folder, "a"), rows, parquet.MaxRowsPerRowGroup(3)); err != nil {
			t.Fatal(err)
		}
	}
	source := sources.Files{Path: root, Format: "parquet", Static: true}
	all := scan(t, source, fields, 0)
	for column, field := range fields {
		values := slices.DeleteFunc(all.Columns[column].Boxed(), func(value any) bool { return value == nil })
		pruned := false
		for try := range 54 {
			f := connector.Filter{Column: column, Op: []connector.FilterOp{"IN", "=", "!=", "<", "<=", ">", ">=", "IS NULL", "IS NOT NULL"}[try%9]}
			for range []int{3, 1, 1, 1, 1, 1, 1, 0, 0}[try%9] {
				f.Values = append(f.Values, values[random.IntN(len(values))])
			}
			some := scan(t, source, fields, 0, f)
			if got, want := passing(some, f), passing(all, f); got != want {
				t.Errorf("%s %s %v: %d rows pass, want %d", field.Name, f.Op, f.Values, got, want)
			}
			pruned = pruned || f.Values != nil && some.Len < all.Len
		}
		if !pruned {
			t.Errorf("no comparison of %s left a row out", field.Name)
		}
	}
}

func TestPartitionsLimitsAndEstimates(t *testing.T) {
	fields := []types.Field{{Name: "price", Type: types.Decimal(5, 1)}, {Name: "day", Type: types.Int}}
	secondDay, dear := connector.Filter{Column: 1, Op: "=", Values: []any{int32(2)}}, connector.Filter{Op: ">", Values: []any{decimal.FromInt(35)}}
	for _, name := range []string{"file", "delta"} {
		root := filepath.ToSlash(t.TempDir())
		s := dataframe.NewSession()
		if _, err := s.Exec(t.Context(), "CREATE TABLE t PARTITIONED BY (day) WITH ('connector' = '"+name+"', 'path' = '"+root+"')"); err != nil {
			t.Fatal(err)
		}
		if _, err := s.Exec(t.Context(), "INSERT INTO t SELECT CAST(p AS DECIMAL(5,1)) AS price, day FROM VALUES (1, 1), (2, 2), (3, 2), (4, 3) v(p, day)"); err != nil {
			t.Fatal(err)
		}
		source := map[string]connector.Source{"file": sources.Files{Path: root, Format: "parquet", Static: true}, "delta": sources.Delta{Path: root}}[name]
		if got := scan(t, source, fields, 0, secondDay).Len; got != 2 {
			t.Errorf("%s: a partition of 2 rows gave %d", name, got)
		}
		if got := scan(t, source, fields, 0, dear).Len; got != 1 {
			t.Errorf("%s: a row group of 1 row gave %d", name, got)
		}
		if got := scan(t, source, fields, 1).Len; got < 1 || got > 2 {
			t.Errorf("%s: a limit of 1 gave %d rows, and so not one file", name, got)
		}
		size, err := source.(connector.Estimator).Estimate(t.Context(), connector.ReadSpec{Schema: types.ArrowSchema(fields), Filters: []connector.Filter{secondDay}})
		if err != nil || size.Rows != 2 || size.Bytes <= 0 {
			t.Errorf("%s: the estimate of 2 rows is %+v, %v", name, size, err)
		}
	}
}

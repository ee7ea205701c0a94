package dataframe

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

func double(rows arrow.Record) (arrow.Array, error) {
	out := array.NewFloat64Builder(memory.DefaultAllocator)
	for _, x := range rows.Column(0).(*array.Float64).Float64Values() {
		out.Append(2 * x)
	}
	return out.NewArray(), nil
}

func TestRegisteredFunctions(t *testing.T) {
	s, _ := ordersIn(t)
	type part struct {
		Place int
		Text  string
	}
	must(t, errors.Join(
		s.RegisterTableFunction("unnest_udtf", func(tags []string) []string { return tags }),
		s.RegisterTableFunction("parts", func(text string) (parts []part, _ error) {
			for i, word := range strings.Fields(text) {
				parts = append(parts, part{i, word})
			}
			return parts, nil
		}),
		s.RegisterFunction("next", func(n int) int { return n + 1 }),
		s.RegisterFunction("known", func(n *uint8) bool { return n != nil }),
		s.RegisterFunction("glue", func(with string, all ...string) string { return strings.Join(all, with) }),
		s.RegisterFunction("label", func(p part) *string { return new(fmt.Sprint(p.Place, p.Text)) }),
		s.RegisterArrowFunction("twice", "x DOUBLE", "DOUBLE", double),
	))
	for query, want := range map[string]string{
		"SELECT users, tag FROM Orders, LATERAL TABLE(unnest_udtf(tags)) t AS tag": `{"users":1,"tag":"a"} {"users":1,"tag":"b"} {"users":2,"tag":"c"}`,
		"SELECT * FROM parts('a b')":                                                       `{"Place":0,"Text":"a"} {"Place":1,"Text":"b"}`,
		"SELECT next(amount) n, known(amount) k FROM Orders WHERE users = 1":               `{"n":4,"k":true} {"n":null,"k":false}`,
		"SELECT glue('-', 'a', 1) a, glue('') b, next(NULL) c, known(NULL) d":              `{"a":"a-1","b":"","c":null,"d":false}`,
		"SELECT label(named_struct('text', 'x', 'place', 2)) l":                            `{"l":"2x"}`,
		"SELECT twice(users) x FROM Orders WHERE users > 1":                                `{"x":4.0} {"x":6.0}`,
		"SELECT next(users) n, count(*) c FROM Orders GROUP BY next(users) HAVING c > 1":   `{"n":2,"c":2}`,
		"SELECT transform(array(1, NULL), x -> next(x)) a, sum(next(users)) b FROM Orders": `{"a":[2,null],"b":11}`,
	} {
		if got := jsonOf(t, s.SQL(query)); got != want {
			t.Errorf("%s\n got %s\nwant %s", query, got, want)
		}
	}
}

func TestEachCallRunsOnceForEachRow(t *testing.T) {
	var calls atomic.Int64
	s := NewSession()
	must(t, s.RegisterFunction("f", func(n int64) int64 { calls.Add(1); return n }))
	must(t, s.RegisterTableFunction("rows", func(n int64) []int64 { calls.Add(1); return []int64{n, n} }))
	for _, query := range []string{
		"SELECT f(1) FROM range(100)",
		"SELECT x, x + x FROM (SELECT f(id) x FROM range(100)) WHERE x > 5 AND x < 90",
		"SELECT f(id) x, x + x FROM range(100) ORDER BY x",
		"SELECT id FROM range(100) WHERE f(id) BETWEEN 0 AND 50",
		"SELECT nullif(f(id), 3) FROM range(100)",
		"SELECT CASE f(id) WHEN 1 THEN 1 WHEN 2 THEN 2 END FROM range(100)",
		"SELECT f(id) IN (id + 1, id + 2, 7) FROM range(100)",
		"SELECT f(id), count(*) FROM range(100) GROUP BY 1 HAVING f(id) > 3",
		"SELECT f(id), id, count(*) FROM range(100) GROUP BY CUBE(f(id), id)",
		"SELECT avg(x), max(x) FROM (SELECT f(id) x FROM range(100))",
		"SELECT sum(f(id)) FROM range(100) GROUP BY ROLLUP(id)",
		"SELECT transform(array(1, 2), y -> y + x) FROM (SELECT f(id) x FROM range(100))",
		"SELECT x, explode(array(1, 2)) FROM (SELECT f(id) x FROM range(100))",
		"SELECT count(*) FROM range(100) GROUP BY session_window(timestamp_seconds(f(id)), '1 second')",
		"SELECT count(*) FROM range(100) GROUP BY window(timestamp_seconds(f(id)), '4 seconds', '1 second')",
		"SELECT s.* FROM (SELECT named_struct('a', f(id), 'b', 1) s FROM range(100))",
		"SELECT y FROM range(100), LATERAL TABLE(rows(id)) t AS y WHERE y > 4",
	} {
		calls.Store(0)
		if _, err := s.SQL(query).Collect(t.Context()); err != nil || calls.Load() != 100 {
			t.Errorf("%s: %d calls, and the error %v", query, calls.Load(), err)
		}
	}
}

func explodes(o order) (string, error) { return o.Tags[5], nil }

func TestFailuresNameTheFunction(t *testing.T) {
	s, orders := ordersIn(t)
	must(t, errors.Join(
		s.RegisterFunction("boom", func(n int) int { return 1 / (n - 1) }),
		s.RegisterFunction("tiny", func(n int8) int8 { return n }),
		s.RegisterTableFunction("refuses", func() ([]int, error) { return nil, io.ErrNoProgress }),
		s.RegisterArrowFunction("mistyped", "x DOUBLE", "INT", double),
	))
	run := func(df DataFrame) error { _, err := df.Collect(t.Context()); return err }
	wantError(t, run(s.SQL("SELECT boom(1)")), "function boom failed", "divide by zero", "functions_test.go:")
	wantError(t, run(s.SQL("SELECT tiny(300)")), "function tiny failed", "300", "int8")
	wantError(t, run(s.SQL("SELECT tiny(1, 2)")), "tiny takes 1 arguments")
	wantError(t, run(s.SQL("SELECT tiny(array(1))")), "tiny needs TINYINT as argument 1")
	wantError(t, run(s.SQL("SELECT mistyped(1)")), "mistyped", "float64")
	wantError(t, run(Map(orders, explodes)), "dataframe.explodes failed", "index out of range")
	wantError(t, run(Map(orders, func(o struct{ Amount int }) (int, error) { return 0, nil })), "Amount cannot hold a NULL")
	if err := run(s.SQL("SELECT * FROM refuses()")); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("got %v", err)
	}
	must(t, run(s.SQL("SELECT if(users > 9, boom(1), 0) FROM Orders")))
	wantError(t, s.RegisterFunction("f", 1), "has to be a Go function")
	wantError(t, s.RegisterFunction("f", func(any) int { return 0 }), "no SQL type")
	wantError(t, s.RegisterTableFunction("f", strings.ToUpper), "not a slice")
}

func TestMapReadsOnlyItsFields(t *testing.T) {
	_, orders := ordersIn(t)
	type in struct{ Users int }
	type out struct {
		Half float64 `mbatch:"half,DECIMAL(3,1)"`
	}
	halves := Map(orders.WithColumn("bad", Expr("1 div 0")), func(o in) (out, error) { return out{float64(o.Users) / 2}, nil })
	if got := jsonOf(t, halves.Where("half >= 1")); got != `{"half":1.0} {"half":1.5}` {
		t.Errorf("got %s", got)
	}
}

func BenchmarkFunction(b *testing.B) {
	for name, function := range map[string]any{
		"direct": func(n int64) int64 { return n + 1 }, "reflected": func(n uint32) uint32 { return n + 1 },
	} {
		b.Run(name, func(b *testing.B) {
			s := NewSession()
			must(b, s.RegisterFunction("f", function))
			b.ReportAllocs()
			_, err := s.SQL(fmt.Sprintf("SELECT max(f(id)) FROM range(%d)", b.N)).Collect(b.Context())
			must(b, err)
		})
	}
}

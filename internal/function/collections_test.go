package function

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func (t *testTable) lambda(params int, body func(p []*expr.Expr) *expr.Expr) *expr.Expr {
	return expr.Lambda(expr.Numbered("p", params), func(p []*expr.Expr) (*expr.Expr, error) { return body(p), nil })
}

// plainRow is a row of the columns of TestTextAndArrayKernelsMatchPlainCode, with none of them NULL.
type plainRow struct {
	s, u string
	k    int
	a    []any
}

func keepIf(a []any, keep func(i int, x any) bool) []any {
	kept := []any{}
	for i, x := range a {
		if keep(i, x) {
			kept = append(kept, x)
		}
	}
	return kept
}

func plainCalls(t *testTable, s, u, k, a *expr.Expr) map[*expr.Expr]func(r plainRow) any {
	above := t.lambda(1, func(p []*expr.Expr) *expr.Expr { return t.call(">", p[0], k) })
	large := func(r plainRow) []any {
		return keepIf(r.a, func(_ int, x any) bool { return x != nil && int(x.(int32)) > r.k })
	}
	unknownUnless := func(found bool, r plainRow) any {
		if !found && slices.Contains(r.a, nil) {
			return nil
		}
		return found
	}
	return map[*expr.Expr]func(r plainRow) any{
		t.call("length", s):        func(r plainRow) any { return len([]rune(r.s)) },
		t.call("contains", s, u):   func(r plainRow) any { return strings.Contains(r.s, r.u) },
		t.call("repeat", s, k):     func(r plainRow) any { return strings.Repeat(r.s, max(r.k, 0)) },
		t.call("split", s, u):      func(r plainRow) any { return strings.Split(r.s, r.u) },
		t.call("replace", s, u, k): func(r plainRow) any { return strings.ReplaceAll(r.s, r.u, fmt.Sprint(r.k)) },
		t.call("size", a):          func(r plainRow) any { return len(r.a) },
		t.call("filter", a, above): func(r plainRow) any { return large(r) },
		t.call("exists", a, above): func(r plainRow) any { return unknownUnless(len(large(r)) > 0, r) },
		t.call("substring", s, expr.IntLiteral(2), k): func(r plainRow) any {
			rest := []rune(r.s)[min(1, len(r.s)):]
			return string(rest[:min(max(r.k, 0), len(rest))])
		},
		t.call("rpad", s, k, u): func(r plainRow) any { return string([]rune(r.s + strings.Repeat(r.u, 9))[:max(r.k, 0)]) },
		t.call("array_contains", a, k): func(r plainRow) any {
			return unknownUnless(slices.Contains(r.a, any(int32(r.k))), r)
		},
		t.call("array_distinct", a): func(r plainRow) any {
			return keepIf(r.a, func(i int, x any) bool { return slices.Index(r.a, x) == i })
		},
		t.call("get", a, k): func(r plainRow) any {
			if r.k < 0 || r.k >= len(r.a) {
				return nil
			}
			return r.a[r.k]
		},
		t.call("transform", a, t.lambda(2, func(p []*expr.Expr) *expr.Expr { return t.call("concat_ws", u, p[1], p[0]) })): func(r plainRow) any {
			texts := make([]string, len(r.a))
			for i, x := range r.a {
				texts[i] = strings.TrimSuffix(fmt.Sprint(i, r.u, x), r.u+"<nil>")
			}
			return texts
		},
		t.call("aggregate", a, s, t.lambda(2, func(p []*expr.Expr) *expr.Expr { return t.call("concat_ws", u, p[0], p[1]) })): func(r plainRow) any {
			for _, x := range keepIf(r.a, func(_ int, x any) bool { return x != nil }) {
				r.s += fmt.Sprint(r.u, x)
			}
			return r.s
		},
	}
}

// The chunk is a slice that starts in the middle, and the slots under NULLs hold values.
func TestTextAndArrayKernelsMatchPlainCode(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for _, alphabet := range [][]rune{[]rune("ab,"), []rune("aé😀,")} {
		table := newTestTable(t, 600)
		text := func(least, most int) func(int) any {
			return func(int) any {
				runes := make([]rune, least+r.IntN(most))
				for i := range runes {
					runes[i] = alphabet[r.IntN(len(alphabet))]
				}
				return string(runes)
			}
		}
		s, u := table.column("s", types.String, text(0, 20)), table.column("u", types.String, text(1, 2))
		k := table.column("k", types.Int, func(int) any { return r.Int32N(12) - 3 })
		a := table.column("a", types.Array(types.Int), func(int) any {
			elements := make([]any, r.IntN(1+r.IntN(90)))
			for i := range elements {
				if r.IntN(12) > 0 {
					elements[i] = r.Int32N(40) - 30
				}
			}
			return elements
		})
		for range 50 {
			table.batch.Columns[0].Nulls.Set(r.IntN(600))
			table.batch.Columns[3].Nulls.Set(r.IntN(600))
		}
		table.batch = *table.batch.Slice(37, 590)
		for e, plain := range plainCalls(table, s, u, k, a) {
			comparePlain(table, e, plain)
		}
	}
}

func comparePlain(t *testTable, e *expr.Expr, plain func(plainRow) any) {
	got, err := t.eval(e)
	if err != nil || got.Len != t.batch.Len {
		t.Fatalf("%s: %v", e, err)
	}
	for i, columns := 0, t.batch.Columns; i < got.Len; i++ {
		var want any
		isNull := func(id expr.ColumnID) bool { return columns[slices.Index(t.ids, id)].IsNull(i) }
		if e.Name == "aggregate" && columns[0].IsNull(i) {
			continue
		} else if !slices.ContainsFunc(e.Columns(), isNull) {
			elements, _ := columns[3].Get(i).([]any)
			want = plain(plainRow{columns[0].Text(i), columns[1].Text(i), int(columns[2].Get(i).(int32)), elements})
		}
		if fmt.Sprint(got.Get(i)) != fmt.Sprint(want) {
			t.Fatalf("%s: row %d is %v, want %v", e, i, got.Get(i), want)
		}
	}
}

func TestHugeResultsAreRefused(t *testing.T) {
	table := newTestTable(t, vec.ChunkRows)
	huge := table.column("huge", types.Int, func(int) any { return int32(math.MaxInt32) })
	one, x := expr.IntLiteral(1), expr.TextLiteral("x")
	long, wide := table.call("repeat", x, expr.IntLiteral(10_000)), table.call("repeat", x, expr.IntLiteral(1<<20))
	for e, want := range map[*expr.Expr]string{
		table.call("repeat", x, huge):                                               "more than 64 MiB",
		table.call("lpad", x, huge):                                                 "more than 64 MiB",
		table.call("space", huge):                                                   "more than 64 MiB",
		table.call("replace", long, x, long):                                        "more than 64 MiB",
		table.call("sequence", one, huge):                                           "more than 10000000 elements",
		table.call("array_repeat", x, huge):                                         "more than 10000000 elements",
		table.call("array_insert", table.call("array", x), huge, x):                 "more than 10000000 elements",
		table.call("array_repeat", wide, expr.IntLiteral(1000)):                     "more than 256 MiB",
		table.call("concat", wide, huge):                                            "more than 256 MiB",
		table.call("space", table.call("least", huge, expr.IntLiteral(60_000_000))): "more than 256 MiB",
	} {
		_, err := table.eval(e)
		if fault.KindOf(err) != fault.KindData || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %.300v, want %s", e, err, want)
		}
	}
}

// Spark fails for these too, but with no error class that a recorded case could name.
func TestMalformedArgumentsAreErrors(t *testing.T) {
	table, one := newTestTable(t, 1), expr.IntLiteral(1)
	for _, e := range []*expr.Expr{
		table.call("unbase64", expr.TextLiteral("Q")), table.call("unbase64", expr.TextLiteral("QQ=")),
		table.call("unbase64", expr.TextLiteral("QUJD=")), table.call("unbase64", expr.TextLiteral("QQ==QQ==")),
		table.call("format_string", expr.TextLiteral("%d"), expr.TextLiteral("a")), table.call("format_string", expr.TextLiteral("%s")),
		table.call("sequence", one, expr.IntLiteral(5), expr.IntLiteral(0)), table.call("sequence", expr.IntLiteral(5), one, one),
		table.call("map_from_arrays", table.call("array", one), table.call("array")),
	} {
		if _, err := table.eval(e); fault.KindOf(err) != fault.KindData {
			t.Errorf("%s: got %v", e, err)
		}
	}
}

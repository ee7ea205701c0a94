package dataframe_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

func TestJoins(t *testing.T) {
	s := dataframe.NewSession()
	a, b := s.SQL("SELECT * FROM VALUES (1), (2), (2) t (n)"), s.SQL("SELECT * FROM VALUES (2), (3) t (n)")
	for name, c := range map[string]struct {
		frame dataframe.DataFrame
		want  []int
	}{
		"on":        {a.As("l").Join(b.As("r"), "l.n < r.n", dataframe.Inner).SelectExpr("l.n * 10 + r.n AS n"), []int{12, 13, 23, 23}},
		"self":      {a.As("l").Join(a.As("r"), dataframe.Col("l.n").Gt(dataframe.Col("r.n")), dataframe.Inner).Select("r.n"), []int{1, 1}},
		"using":     {a.JoinUsing(b, dataframe.FullOuter, "n"), []int{1, 2, 2, 3}},
		"shadowed":  {a.JoinUsing(b.As("r"), dataframe.LeftOuter, "n").Where("r.n IS NULL"), []int{1}},
		"anti":      {b.JoinUsing(a, dataframe.Anti, "n"), []int{3}},
		"cross":     {b.CrossJoin(b.Rename("n", "m")).SelectExpr("n * m AS n"), []int{4, 6, 6, 9}},
		"intersect": {a.Intersect(a), []int{1, 2}},
		"both":      {a.IntersectAll(a), []int{1, 2, 2}},
		"except":    {a.Except(b), []int{1}},
		"less":      {a.ExceptAll(b), []int{1, 2}},
	} {
		rows, err := dataframe.CollectAs[struct{ N int }](t.Context(), c.frame)
		var got []int
		for _, row := range rows {
			got = append(got, row.N)
		}
		if slices.Sort(got); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v and %v, want %v", name, got, err, c.want)
		}
	}
	if a.JoinUsing(b, "sideways", "n").Err() == nil {
		t.Error("an unknown kind is accepted")
	}
}

func TestJoinAsOfNowLooksUp(t *testing.T) {
	s := dataframe.NewSession()
	users := s.Read(sources.Lookup(asMany, connector.LookupOptions{}), "").As("u")
	joined := s.SQL("SELECT * FROM VALUES (2), (0) t (n)").JoinAsOf(users, dataframe.Expr("PROCTIME()"), "u.id = n", dataframe.LeftOuter)
	got, err := textsOf(t, joined.SelectExpr("concat_ws(':', n, u.name) AS text"))
	if want := []string{"2:u0", "2:u1", "0"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestJoinAsOfEventTimeMeetsTheVersionThatHeld(t *testing.T) {
	type event struct {
		K  string
		V  int
		TS time.Time
	}
	type pair struct{ Amount, Rate int }
	at := func(second int64, v int) event { return event{"eur", v, time.Unix(second, 0)} }
	s, orders, rates, out := dataframe.NewSession(), new(sources.Memory[event]), new(sources.Memory[event]), new(sinks.Memory[pair])
	left := s.ReadStream(orders, "").WithWatermark("ts", 0).As("o")
	right := s.ReadStream(rates, "k STRING, v BIGINT, ts TIMESTAMP, PRIMARY KEY (k) NOT ENFORCED").WithWatermark("ts", 0).As("r")
	if left.JoinAsOf(left.As("r"), dataframe.Col("o.ts"), "o.k = r.k", dataframe.Inner).Err() == nil {
		t.Error("a stream with no primary key is accepted as versions")
	}
	joined := left.JoinAsOf(right, dataframe.Col("o.ts"), "o.k = r.k", dataframe.Inner).SelectExpr("o.v AS amount", "r.v AS rate")
	if err := errors.Join(orders.Add(at(5, 1), at(15, 2), at(25, 3), at(99, 4)), rates.Add(at(10, 100), at(20, 200), at(30, 300))); err != nil {
		t.Fatal(err)
	}
	query, err := batch.Start(t.Context(), batch.Options{}, joined.WriteTo(out))
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(query.ProcessAllAvailable(t.Context()), query.Stop())
	if want := []pair{{2, 100}, {3, 200}}; err != nil || !slices.Equal(out.Rows(), want) {
		t.Errorf("got %v and %v, want %v", out.Rows(), err, want)
	}
}

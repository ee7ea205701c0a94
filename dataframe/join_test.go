package dataframe_test

import (
	"slices"
	"testing"

	"github.com/mbatch-engine/mbatch/dataframe"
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

package dataframe

import (
	"slices"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/testkit/casefile"
)

const salesView = `CREATE TEMP VIEW sales AS SELECT * FROM VALUES ('a', 1, 10, 'x'), ('a', 2, 20, NULL), ('a', 2, 5, 'y'),
	('b', 1, NULL, 'z'), ('b', NULL, 7, 'w') t(shop, q, n, note);`

// answerOf returns sorted rows as JSON, or the main class of an error.
func answerOf(t *testing.T, df DataFrame, err error) string {
	var rows []struct{ JSON string }
	if err == nil {
		rows, err = CollectAs[struct{ JSON string }](t.Context(), df.SelectExpr("to_json(struct(*)) AS json"))
	}
	if problem := fault.As(err); problem != nil && problem.Class != "" {
		class, _, _ := strings.Cut(problem.Class, ".")
		return class
	} else if err != nil {
		return err.Error()
	}
	var lines []string
	for _, row := range rows {
		lines = append(lines, row.JSON)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestScripts(t *testing.T) {
	for _, path := range []string{"testdata/scripts.txt", "testdata/own_scripts.txt"} {
		casefile.Each(t, path, func(c casefile.Case) {
			s, last := NewSession(), strings.LastIndexByte(c.Input, '\n')+1
			_, err := s.Exec(t.Context(), salesView+c.Input[:last])
			if got := answerOf(t, s.SQL(c.Input[last:]), err); got != c.Want {
				t.Errorf("%s:%d: %s\ngot:\n%s\nwant:\n%s", path, c.Line, c.Input, got, c.Want)
			}
		})
	}
}

func TestReshapingAndArguments(t *testing.T) {
	s := NewSession()
	if _, err := s.Exec(t.Context(), salesView); err != nil {
		t.Fatal(err)
	}
	sales := s.Table("sales")
	for want, df := range map[string]DataFrame{
		`{"shop":"a","1":10,"two":25} {"shop":"b"}`: sales.GroupBy("shop").Pivot("q", 1, Lit(2).As("two")).Agg(Sum("n")),
		`{"a":35}`: sales.GroupBy().Pivot("shop", "a").Agg(Sum("n")),
		`{"shop":"b","k":"n","v":7} {"shop":"b","k":"q"}`: sales.Where("n = 7").Drop("note").Unpivot([]string{"shop"}, nil, "k", "v"),
		`{"k":"n","v":7}`:       sales.Where("n = 7").Unpivot(nil, []string{"n"}, "k", "v"),
		`{"n":20,"s":"' --"}`:   s.SQL("SELECT n, ? AS s FROM sales WHERE n > ?", "' --", 10),
		`{"m":20}`:              s.SQL("SELECT max(n) AS m FROM IDENTIFIER(:t) WHERE q IN (:q)", Named("q", 2), Named("t", "sales")),
		"UNBOUND_SQL_PARAMETER": s.SQL("SELECT ?, ?", 1),
	} {
		if got := strings.ReplaceAll(answerOf(t, df, nil), "\n", " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

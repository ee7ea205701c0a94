package analyzer

import (
	"strings"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/plan/physical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
	"github.com/mbatch-engine/mbatch/internal/testkit/casefile"
)

// stepOf returns the relation that a line such as `select a; b + 1` makes of its input.
func stepOf(input unresolved.Relation, line string) (unresolved.Relation, error) {
	verb, rest, _ := strings.Cut(line, " ")
	words := strings.Fields(rest)
	parse := func(list string) []unresolved.Expr {
		exprs, _ := each.Try(strings.Split(list, ";"), sql.ParseExpr)
		return exprs
	}
	switch verb {
	case "select":
		return &unresolved.Project{Input: input, Items: parse(rest)}, nil
	case "where":
		return &unresolved.Filter{Input: input, Condition: parse(rest)[0]}, nil
	case "withColumn":
		return &unresolved.WithColumns{Input: input, Columns: []*unresolved.Alias{{Value: parse(rest[len(words[0]):])[0], Names: words[:1]}}}, nil
	case "orderBy":
		return &unresolved.Sort{Input: input, Order: []unresolved.SortItem{{Value: parse(rest)[0], NullsFirst: true}}}, nil
	case "explodeOuter":
		rows := &unresolved.TableFunction{Call: parse(words[0])[0].(*unresolved.Call)}
		return &unresolved.Join{Kind: unresolved.LeftJoin, Left: input, Right: &unresolved.Aliased{Input: rows, Columns: append([]string(nil), words[1:]...)}}, nil
	case "groupBy", "cube":
		keys, aggregates, _ := strings.Cut(rest, " agg ")
		return unresolved.Grouped(input, map[string]unresolved.GroupingKind{"cube": unresolved.Cube}[verb], parse(keys), parse(aggregates)), nil
	case "watermark":
		return &unresolved.WithWatermark{Input: input, Column: rest, Delay: time.Minute}, nil
	case "dropDuplicates":
		return &unresolved.Deduplicate{Input: input, Columns: words}, nil
	case "drop":
		return &unresolved.DropColumns{Input: input, Names: words}, nil
	case "rename":
		return &unresolved.Rename{Input: input, From: words[0], To: words[1]}, nil
	case "as":
		return &unresolved.Aliased{Input: input, Name: rest}, nil
	case "limit":
		return &unresolved.Limit{Input: input, Count: parse("1")[0]}, nil
	case "unionSelf":
		return &unresolved.SetOperation{Operator: "UNION", All: true, Inputs: []unresolved.Relation{input, input}}, nil
	default:
		_, other, err := analyse(rest)
		inputs := []unresolved.Relation{input, &unresolved.Resolved{Analysed: other}}
		return &unresolved.SetOperation{Operator: "UNION", All: true, ByName: true, AllowMissing: verb == "unionByNameWithMissing", Inputs: inputs}, err
	}
}

func TestFrameSteps(t *testing.T) {
	casefile.Run(t, "testdata/frames.txt", func(input string) string {
		lines := strings.Split(input, "\n")
		a, r, err := analyse(lines[0])
		for i := 1; i < len(lines) && err == nil; i++ {
			var step unresolved.Relation
			if step, err = stepOf(&unresolved.Resolved{Analysed: r}, lines[i]); err == nil {
				r, err = a.Analyze(step)
			}
		}
		return explained(t, r, "", err)
	})
}

// These take milliseconds unless a step is quadratic or exponential.
func TestLargeQueries(t *testing.T) {
	repeat := strings.Repeat
	doubling := func(body string) string {
		return repeat("WITH x AS (", 40) + "SELECT a FROM u" + repeat(") "+body, 40)
	}
	for name, test := range map[string]struct {
		script string
		fits   bool
	}{
		"long AND":    {"SELECT k FROM events WHERE ts IS NULL" + repeat(" AND 1 / v <> 1", 5000), true},
		"long IN":     {"SELECT k FROM events WHERE v IN (1" + repeat(", 1", 20_000) + ")", true},
		"long sum":    {"SELECT v" + repeat(" + v", 4000) + " FROM events GROUP BY v", true},
		"long UNION":  {"SELECT * FROM (TABLE u" + repeat(" UNION ALL TABLE u", 2000) + ") WHERE a > 0", true},
		"long VALUES": {"VALUES (1, 'a')" + repeat(", (1, 'a')", 10_000), true},
		"wide SELECT": {"SELECT a" + repeat(", a + 1", 5000) + " FROM u", true},
		"doubling values": {"SELECT * FROM " + repeat("(SELECT v + v AS v FROM ", 100) + "events" +
			repeat(")", 100) + " WHERE v > 0", true},
		"doubling subqueries": {doubling("SELECT (TABLE x) + (TABLE x) AS a"), true},
		"doubling unions":     {doubling("TABLE x UNION ALL TABLE x"), false},
	} {
		t.Run(name, func(t *testing.T) {
			_, r, err := analyse(test.script)
			if test.fits && err == nil {
				physical.Explain(physical.Query(r.Node, physical.SuitableMode(r.Node)), physical.Settings{})
			} else if test.fits || err == nil || fault.As(err).Class != tooComplex {
				t.Errorf("got %v", err)
			}
		})
	}
}

func FuzzAnalyse(f *testing.F) {
	for _, file := range []string{"testdata/spark.txt", "testdata/plans.txt"} {
		casefile.Each(f, file, func(c casefile.Case) {
			_, script := withMode(c.Input)
			f.Add(script)
		})
	}
	f.Fuzz(func(t *testing.T, script string) {
		_, r, err := analyse(script)
		if err != nil && fault.As(err) == nil {
			t.Errorf("not a fault: %v", err)
		} else if r != nil {
			explained(t, r, "", err)
		}
	})
}

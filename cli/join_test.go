package cli

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/testkit/casefile"
)

const withJoinTables = `WITH a (k, v) AS (VALUES (1, 10), (2, 20), (2, 25), (2, NULL), (3, 30), (NULL, 40)),
  b (k, w) AS (VALUES (1, 10), (2, 15), (2, 25), (3, NULL), (4, 45), (NULL, 35)),
  c (k, x) AS (VALUES (1L, 15), (2L, NULL), (5L, 10)) `

func TestStaticJoinsGiveSparksAnswers(t *testing.T) { checkAnswers(t, "testdata/spark/joins.txt") }

func TestQueriesGiveSparksAnswers(t *testing.T) { checkAnswers(t, "testdata/spark/queries.txt") }

func checkAnswers(t *testing.T, path string) {
	casefile.Each(t, path, func(c casefile.Case) {
		got := mbatch(t, "sql", "-e", withJoinTables+c.Input, "--format", "csv")
		if class, fails := strings.CutPrefix(c.Want, "error "); fails {
			if !strings.Contains(got.stderr, "["+class+"]") {
				t.Errorf("line %d: %s\nwant %s, got %s", c.Line, c.Input, class, got.stderr)
			}
			return
		}
		records, err := csv.NewReader(strings.NewReader(strings.ReplaceAll(got.stdout, "\n\n", "\n\"\"\n"))).ReadAll()
		if err != nil || got.code != 0 {
			t.Errorf("line %d: %s\n%v %s", c.Line, c.Input, err, got.stderr)
			return
		}
		var lines []string
		for _, record := range records {
			for i, value := range record {
				if value == "" {
					record[i] = "NULL"
				}
			}
			lines = append(lines, strings.Join(record, " | "))
		}
		if slices.Sort(lines[1:]); strings.Join(lines, "\n") != c.Want {
			t.Errorf("line %d: %s\ngot:\n%s\nwant:\n%s", c.Line, c.Input, strings.Join(lines, "\n"), c.Want)
		}
	})
}

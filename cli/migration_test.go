package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

// Each query runs over half the input with narrow types, and over the rest with wide ones, other columns and another
// order of them. What is in brackets is left out after the edit, and what is in braces before it.
var migrations = []struct{ mode, query string }{
	{"complete", "SELECT k, v g, [avg(v) a,] sum(v) s, min(v), max_by(s, v * 1000 + id) m, count(DISTINCT v), sum(d), sort_array(collect_set(v)) FROM e GROUP BY [k, 2]{2, k}"},
	{"append", "SELECT k, [count(*) a,] sum(v), max(d) FROM e GROUP BY k, session_window(ts, '3 seconds')"},
	{"append", "SELECT DISTINCT ON (v, k) v, k FROM e"},
	{"append", "SELECT id, [s a,] [max(v) OVER (PARTITION BY k ORDER BY ts) b,] sum(v) OVER (PARTITION BY k ORDER BY ts) t, " +
		"min(v) OVER (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING) m, lag(d) OVER (PARTITION BY k ORDER BY ts) l FROM e"},
	{"append", "SELECT l.id, [l.s a,] r.id other, r.d FROM e l JOIN e r ON l.v = r.v AND r.ts BETWEEN l.ts AND l.ts + INTERVAL '20' SECOND"},
	{"changelog", "SELECT k, id, [s a,] d FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY v, id) n FROM e) WHERE n <= 2"},
	{"changelog", "SELECT k, id, [s a,] d FROM (SELECT *, rank() OVER (PARTITION BY k ORDER BY v DESC) n FROM c) WHERE n <= 3"},
	{"changelog", "SELECT k, [count(*) a,] sum(v), max(v), count(DISTINCT d), min_by(id, v * 100 + id) m FROM c GROUP BY k"},
	{"changelog", "SELECT l.k, [l.s a,] r.d FROM c l LEFT JOIN c r ON l.v = r.id"},
}

func TestMigratedStateGivesTheStaticAnswer(t *testing.T) {
	for number, m := range migrations {
		t.Run(fmt.Sprint(number), func(t *testing.T) {
			t.Chdir(t.TempDir())
			r, got := rand.New(rand.NewPCG(uint64(number), 0)), map[string]int{}
			for half := range 2 {
				writeMigrationInput(t, r, half)
				writeFile(t, "p.sql", migrationScript(m.mode, m.query, half == 1, false))
				args := []string{"run", "p.sql", "--trigger", "available-now", "--parallelism", fmt.Sprint(2 + half)}
				if half == 1 {
					if args = append(args, "--flush-windows"); m.mode == "complete" {
						clear(got)
					}
				}
				result := mbatch(t, args...)
				if tallyRows(t, got, result.succeeds(t), 1); half == 1 && !strings.Contains(result.stderr, "migrated") {
					t.Errorf("nothing was migrated: %s", result.stderr)
				}
			}
			rows := len(got)
			writeFile(t, "static.sql", migrationScript(m.mode, m.query, true, true))
			tallyRows(t, got, mbatch(t, "run", "static.sql").succeeds(t), -1)
			if maps.DeleteFunc(got, func(_ string, count int) bool { return count == 0 }); len(got) > 0 || rows == 0 {
				t.Errorf("of %d rows, these are too many or too few: %v", rows, got)
			}
		})
	}
}

func writeMigrationInput(t *testing.T, r *rand.Rand, half int) {
	var events, changes string
	for i := range 60 {
		row := func(id int) string {
			return fmt.Sprintf(`{"id":%d,"k":"k%d","v":%d,"d":%d.5,"s":"s%d","ts":%d}`, id, r.IntN(3), r.IntN(12)-2, r.IntN(5), i, 1+60*half+i)
		}
		form := []string{`{"op":"u","after":%s}`, `{"op":"u","after":%s}`, `{"op":"d","before":%s}`}[r.IntN(3)]
		events, changes = events+row(60*half+i)+"\n", changes+fmt.Sprintf(form, row(r.IntN(30)))+"\n"
	}
	writeFile(t, fmt.Sprintf("e/%d.json", half), events)
	writeFile(t, fmt.Sprintf("c/%d.json", half), changes)
}

func migrationScript(mode, query string, edited, static bool) string {
	columns, left := "id INT, k STRING, v INT, d DECIMAL(4,1), s STRING, ts TIMESTAMP", `\{[^}]*\}|[\[\]]`
	if edited {
		columns, left = "ts TIMESTAMP, extra STRING, s STRING, d DECIMAL(24,1), v BIGINT, k STRING, id BIGINT", `\[[^\]]*\]|[{}]`
	}
	return fmt.Sprintf(`CREATE TABLE e (%s, WATERMARK FOR ts AS ts - INTERVAL '10' SECOND) WITH ('connector' = 'file', 'path' = 'e', 'format' = 'json', 'static' = '%t');
		CREATE TABLE c (%[1]s, PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'file', 'path' = 'c', 'format' = 'debezium-json', 'static' = '%[2]t');
		CREATE TABLE o WITH ('connector' = 'console', 'format' = 'json', 'outputMode' = '%s');
		INSERT INTO o %s`, columns, static, mode, regexp.MustCompile(left).ReplaceAllString(query, ""))
}

// tallyRows adds up printed changes, without the columns that the edit drops.
func tallyRows(t *testing.T, tally map[string]int, printed string, sign int) {
	for line := range strings.Lines(printed) {
		var frame struct {
			Op  string
			Row map[string]any
		}
		if err := json.Unmarshal([]byte(line), &frame); err != nil {
			t.Fatal(err)
		}
		delete(frame.Row, "a")
		delete(frame.Row, "b")
		tally[printedRow("", frame.Row)] += sign * map[string]int{"insert": 1, "delete": -1}[frame.Op]
	}
}

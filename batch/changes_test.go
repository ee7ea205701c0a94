package batch_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

// ledger adds up the console's inserts and deletes.
type ledger map[string]int

func (l ledger) apply(t *testing.T, printed *bytes.Buffer) {
	t.Helper()
	inBatch := map[string]string{}
	for line := range strings.Lines(printed.String()) {
		var change struct {
			Batch int
			Op    string
			Row   json.RawMessage
		}
		if err := json.Unmarshal([]byte(line), &change); err != nil {
			t.Fatal(err)
		}
		row := string(change.Row)
		if earlier := inBatch[fmt.Sprint(change.Batch, row)]; earlier != "" && earlier != change.Op {
			t.Fatalf("one batch inserts and deletes %s", row)
		}
		inBatch[fmt.Sprint(change.Batch, row)] = change.Op
		if l[row] += map[string]int{"insert": 1, "delete": -1}[change.Op]; l[row] < 0 {
			t.Fatalf("%s is deleted and was not inserted", row)
		} else if l[row] == 0 {
			delete(l, row)
		}
	}
}

// trial feeds random rows to a query over the tables a and b, and restarts it for each batch.
type trial struct {
	folder, query string
	random        *rand.Rand
	rows          int
	unordered     bool
}

func (r *trial) feed(t *testing.T) {
	for _, table := range []string{"a", "b"} {
		var lines strings.Builder
		maybe := func(n int) string { return strings.Replace(fmt.Sprint(r.random.IntN(n+1)-1), "-1", "null", 1) }
		for range r.random.IntN(12) {
			r.rows++
			fmt.Fprintf(&lines, `{"id":%d,"k":%s,"v":%s,"ts":%d}`+"\n", r.rows, maybe(4), maybe(9), 1000+r.rows/2+r.random.IntN(10))
		}
		if err := os.MkdirAll(filepath.Join(r.folder, table), 0o777); err != nil {
			t.Fatal(err)
		}
		name := fmt.Sprintf("%04d-%d.json", r.rows, r.random.Uint32())
		if err := os.WriteFile(filepath.Join(r.folder, table, name), []byte(lines.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func (r *trial) write(static, watermark bool, out *bytes.Buffer) dataframe.Write {
	s, columns := dataframe.NewSession(), "id INT, k INT, v INT, ts TIMESTAMP"
	if watermark {
		columns += ", WATERMARK FOR ts AS ts - INTERVAL '10' SECOND"
	}
	for _, table := range []string{"a", "b"} {
		files := sources.Files{Path: filepath.Join(r.folder, table), Format: "json", Static: static}
		if static {
			_ = s.Read(files, columns).CreateOrReplaceTempView(table)
		} else {
			_ = s.ReadStream(files, columns).CreateOrReplaceTempView(table)
		}
	}
	if r.unordered && !static {
		return s.SQL(r.query).WriteTo(unordered{sinks.Console{Format: "json", Out: out}})
	}
	return s.SQL(r.query).WriteTo(sinks.Console{Format: "json", Out: out})
}

// unordered is a console for which, as for most sinks, changes that are net already are not gathered first.
type unordered struct{ sinks.Console }

func (u unordered) Describe(schema *arrow.Schema, mode connector.OutputMode) (connector.SinkInfo, error) {
	info, err := u.Console.Describe(schema, mode)
	info.Ordered = false
	return info, err
}

// eitherMode returns micro-batches, or continuous mode with barriers that are rare or as frequent as can be.
func eitherMode(random *rand.Rand) batch.Trigger {
	return []batch.Trigger{batch.Every(0), batch.Every(0), batch.Continuous(0), batch.Continuous(time.Hour)}[random.IntN(4)]
}

// stream runs the query over what is new.
func (r *trial) stream(t *testing.T, mode connector.OutputMode, flush bool, result ledger) {
	t.Helper()
	var printed bytes.Buffer
	query := must[*batch.Query](t)(batch.Start(t.Context(), batch.Options{
		Checkpoint: filepath.Join(r.folder, "checkpoint"), Trigger: eitherMode(r.random), UntilDrained: true, FlushWindows: flush,
		Parallelism: 1 + r.random.IntN(3), Log: quiet,
	}, r.write(false, mode == connector.Append, &printed).OutputMode(mode)))
	if err := query.Wait(); err != nil {
		t.Fatal(err)
	}
	result.apply(t, &printed)
}

// check compares a result with the query's over static tables, which takes other operators.
func (r *trial) check(t *testing.T, result ledger) {
	t.Helper()
	var printed bytes.Buffer
	if err := r.write(true, false, &printed).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	want := ledger{}
	if want.apply(t, &printed); !maps.Equal(result, want) {
		t.Fatalf("after %d rows, %s\n got %v\nwant %v", r.rows, r.query, result, want)
	}
}

// changingSteps each turn rows of k and v into such rows, and take some back.
var changingSteps = []string{
	"SELECT k, CAST(sum(v) % 7 AS INT) AS v FROM (%s) GROUP BY k",
	"SELECT v AS k, CAST(count(*) AS INT) AS v FROM (%s) GROUP BY v HAVING count(k) <> 2",
	"SELECT k % 2 AS k, coalesce(min(v), 0) + 2 * max(v) AS v FROM (%s) GROUP BY 1",
	"SELECT v % 3 AS k, CAST(count(DISTINCT k) + sum(DISTINCT v) + size(collect_list(v)) AS INT) AS v FROM (%s) GROUP BY 1",
	"SELECT CAST(avg(v) * 8 AS INT) AS k, CAST(median(k) * 2 + count_if(v > 2) AS INT) AS v FROM (%s)",
	"SELECT k % 3 AS k, CAST(sum(v * 1.5) + avg(v * 2.0) + try_sum(v) AS INT) AS v FROM (%s) GROUP BY 1",
	"SELECT nvl(l.k, b.k) AS k, nvl(l.v, 1) + nvl(b.v, 2) AS v FROM (%s) l FULL JOIN b ON l.k = b.k AND l.v < b.v",
	"SELECT l.k, r.v FROM (%s) l LEFT JOIN (SELECT k, max(v) AS v FROM b GROUP BY k) r ON l.v = r.v",
	"SELECT k, v FROM (%s) WHERE v NOT IN (SELECT CAST(count(*) AS INT) FROM b GROUP BY k)",
	"SELECT k, v FROM (%s) l WHERE EXISTS (SELECT 1 FROM b WHERE b.k = l.k AND b.v > l.v)",
	"SELECT k, v FROM b EXCEPT ALL SELECT k, v FROM (%s)",
	"SELECT k, v FROM (%s) INTERSECT SELECT k, v FROM b",
	"SELECT DISTINCT k, v FROM (%s)",
	"SELECT k, v FROM (%s) ORDER BY v DESC, k LIMIT 4 OFFSET 1",
	"SELECT k, v + r AS v FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY v) AS r FROM (%s)) WHERE r <= 2",
	"SELECT k, v FROM (SELECT *, row_number() OVER (PARTITION BY k % 2 ORDER BY v DESC, k) AS r FROM (%s)) WHERE r BETWEEN 2 AND 5",
	"SELECT r AS k, v FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY v) AS r FROM (%s)) WHERE r <= 100",
	"SELECT r AS k, v FROM (SELECT *, rank() OVER (ORDER BY v DESC) AS r FROM (%s)) WHERE r < 6",
	"SELECT k, v FROM (SELECT *, dense_rank() OVER (PARTITION BY k % 2 ORDER BY v NULLS LAST) AS r FROM (%s)) WHERE r = 2",
	"SELECT k, v FROM (%s) UNION ALL SELECT k, max(v) FROM b GROUP BY k",
}

func TestChangesAddUpToTheStaticAnswer(t *testing.T) {
	for seed := range shortened[uint64](90, 24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r, result := &trial{folder: t.TempDir(), query: "SELECT k, v FROM a", random: rand.New(rand.NewPCG(seed, 0))}, ledger{}
			for range 1 + seed%3 {
				r.query = strings.Replace(changingSteps[r.random.IntN(len(changingSteps))], "%s", r.query, 1)
			}
			for range 5 {
				r.feed(t)
				r.stream(t, connector.Changelog, false, result)
				r.check(t, result)
			}
		})
	}
}

func TestChangesAreNetForAnySink(t *testing.T) {
	const numbered = "(SELECT k, v, row_number() OVER (PARTITION BY k ORDER BY v DESC) AS r FROM a)"
	for seed, query := range []string{
		"SELECT k, count(*) AS n FROM a GROUP BY k HAVING n % 3 > 0",
		"SELECT count(*) % 2 AS n FROM a GROUP BY k",
		"SELECT k, count(*) % 2 AS n FROM a GROUP BY k",
		"SELECT * FROM " + numbered + " WHERE r <= 3",
		"SELECT k, v FROM " + numbered + " WHERE r = 1",
		"SELECT k, v FROM " + numbered + " WHERE r <= 4",
		"SELECT v FROM " + numbered + " WHERE r = 1",
	} {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			r, result := &trial{folder: t.TempDir(), query: query, random: rand.New(rand.NewPCG(uint64(seed), 0)), unordered: true}, ledger{}
			for range 8 {
				r.feed(t)
				r.stream(t, connector.Changelog, false, result)
				r.check(t, result)
			}
		})
	}
}

func TestEventTimeOrderGivesTheStaticAnswer(t *testing.T) {
	for seed, query := range []string{
		"SELECT id, sum(v) OVER w AS s, max(v) OVER w AS m, rank() OVER w AS r, dense_rank() OVER w AS d FROM a WINDOW w AS (PARTITION BY k ORDER BY ts)",
		"SELECT id, row_number() OVER w AS n, lag(v, 3, -1) OVER w AS l FROM a WINDOW w AS (ORDER BY ts, id)",
		"SELECT id, avg(v) OVER w AS s, min(v) OVER w AS m FROM a WINDOW w AS (PARTITION BY k ORDER BY ts, id ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING)",
		"SELECT id, count(*) OVER (PARTITION BY k ORDER BY ts RANGE INTERVAL 7 SECONDS PRECEDING) AS n FROM a",
		"SELECT id, sum(v) OVER (PARTITION BY k ORDER BY ts, id ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING) AS s FROM a",
		"SELECT id, sum(v) OVER (PARTITION BY k ORDER BY ts RANGE BETWEEN UNBOUNDED PRECEDING AND INTERVAL 3 SECONDS PRECEDING) AS s FROM a",
		"SELECT id, max(v) OVER (PARTITION BY k ORDER BY ts RANGE BETWEEN INTERVAL 9 SECONDS PRECEDING AND INTERVAL 2 SECONDS PRECEDING) AS m, " +
			"count(*) OVER (PARTITION BY k ORDER BY ts RANGE CURRENT ROW) AS n FROM a",
		"SELECT * FROM (SELECT *, rank() OVER (PARTITION BY start ORDER BY n DESC) AS r FROM " +
			"(SELECT window.start, k, count(*) AS n FROM a GROUP BY window(ts, '10 seconds', '5 seconds'), k)) WHERE r <= 2",
		// One aggregation serves both uses of c. Each of the others differs from it in one thing.
		"WITH c AS (SELECT window, k, count(*) AS n FROM a GROUP BY window(ts, '10 seconds', '5 seconds'), k) " +
			"SELECT c.window.start, k FROM c JOIN (SELECT window, max(n) AS n FROM c GROUP BY window) m ON c.window = m.window AND c.n = m.n",
		strings.ReplaceAll("SELECT k, sum(v) FROM a GROUP BY k, @ UNION ALL SELECT k, sum(v) FROM a GROUP BY k, @ UNION ALL "+
			"SELECT k, sum(DISTINCT v) FROM a GROUP BY k, @ UNION ALL SELECT k, sum(v) FROM a WHERE k > 1 GROUP BY k, @ UNION ALL "+
			"SELECT k, sum(v) FILTER (WHERE v > 1) FROM a GROUP BY k, @ UNION ALL SELECT v, sum(k) FROM a GROUP BY v, @ UNION ALL "+
			"SELECT k, sum(v) FROM b GROUP BY k, @ UNION ALL SELECT k, sum(v) FROM a GROUP BY k, window(ts, '7 seconds') UNION ALL "+
			"SELECT k, percentile(v, 0.2) FROM a GROUP BY k, @ UNION ALL SELECT k, percentile(v, 0.8) FROM a GROUP BY k, @", "@", "window(ts, '10 seconds')"),
		"SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY w ORDER BY v, id) AS r FROM (SELECT *, window(ts, '5 seconds') AS w FROM a)) WHERE r = 1",
	} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r, result := &trial{folder: t.TempDir(), query: query, random: rand.New(rand.NewPCG(uint64(seed), 0))}, ledger{}
			for step := range 10 {
				r.feed(t)
				r.stream(t, connector.Append, step == 9, result)
				if step == 8 && len(result) == 0 {
					t.Fatal("the watermark has emitted nothing")
				}
			}
			r.check(t, result)
		})
	}
}

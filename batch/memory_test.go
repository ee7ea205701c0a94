package batch_test

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/internal/data/memory"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/session"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

// printUnder returns what a static query prints under a memory pool.
func printUnder(t *testing.T, pool *memory.Pool, spillDir, query string) (string, error) {
	var out bytes.Buffer
	s := session.New()
	s.Configure(func(s *session.Settings) {
		s.Memory, s.SpillDir, s.Stdout, s.Log, s.Parallelism = pool, spillDir, &out, quiet, 2
	})
	_, err := s.Exec(t.Context(), `CREATE TABLE o WITH ('connector' = 'console', 'format' = 'json');
		CREATE VIEW a AS SELECT id, nullif(id * 7 % 9001, 14) AS k FROM range(5000);
		CREATE VIEW b AS SELECT id, if(id % 5 = 0, 21, nullif(id % 7000, 7)) AS k, repeat(CAST(id AS STRING), 20) AS text, array(id, NULL) AS list FROM range(15000);
		INSERT INTO o `+query, session.Pipeline{})
	if pool.Reserved() != 0 {
		t.Errorf("%d bytes are still reserved", pool.Reserved())
	}
	return out.String(), err
}

func TestStaticQueriesGiveTheSameRowsInLittleMemory(t *testing.T) {
	for _, query := range []string{
		"SELECT * FROM b ORDER BY k DESC NULLS FIRST",
		"SELECT * FROM b ORDER BY text, id LIMIT 14000 OFFSET 10",
		"SELECT a.id AS l, b.* FROM a JOIN b ON a.k = b.k",
		"SELECT a.id, b.text FROM a LEFT JOIN b ON a.k = b.k AND a.id % 3 < b.id % 3",
		"SELECT a.id, b.text FROM b RIGHT JOIN a ON a.k <=> b.k",
		"SELECT a.id AS l, b.* FROM a FULL JOIN b ON a.k = b.k AND b.id % 2 = 0 ORDER BY a.id, b.id",
		"SELECT id FROM a LEFT SEMI JOIN b ON a.k = b.k AND b.id > a.id * 2",
		"SELECT id FROM a LEFT ANTI JOIN b ON a.k = b.k",
		"SELECT id, EXISTS (SELECT 1 FROM b WHERE a.k = b.k) AS found FROM a",
		"SELECT r.id, b.text FROM range(2) r CROSS JOIN b",
	} {
		want := must[string](t)(printUnder(t, memory.NewPool(1<<30), t.TempDir(), query))
		if got := must[string](t)(printUnder(t, memory.NewExactPool(1), t.TempDir(), query)); got != want || len(want) < 1000 {
			t.Errorf("%s: %d bytes differ from the %d in memory", query, len(got), len(want))
		}
	}
}

func TestWideValuesAreMadeInSmallerChunksAndHugeOnesRefused(t *testing.T) {
	got, err := printUnder(t, memory.NewPool(32<<20), "", "SELECT count(DISTINCT h) AS n FROM (SELECT hash(repeat(text, 100)) AS h FROM b WHERE id < 5000)")
	if err != nil || !strings.Contains(got, `"n":5000`) {
		t.Errorf("got %s and %v", got, err)
	}
	for query, name := range map[string]string{
		"SELECT hash(repeat(text, 600000)) FROM b":                                          "repeat",
		"SELECT max(n) FROM (SELECT count(*) OVER (ORDER BY repeat(text, 20)) AS n FROM b)": "one key of o/",
	} {
		if _, err := printUnder(t, memory.NewPool(32<<20), "", query); fault.As(err) == nil || fault.As(err).Class != memory.Class || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", query, err)
		}
	}
}

func TestAnIdleQueryGivesMemoryBackToABusyOne(t *testing.T) {
	pool := memory.NewExactPool(8 << 20)
	defer func(own *memory.Pool) { memory.Process = own }(memory.Process)
	memory.Process = pool
	var queries []*batch.Query
	var inputs []*sources.Memory[event]
	for range 2 {
		in := new(sources.Memory[event])
		counts := dataframe.NewSession().ReadStream(in, "").GroupBy("id").Count().WriteTo(sinks.Blackhole{}).OutputMode(connector.Update)
		query := must[*batch.Query](t)(batch.Start(t.Context(), batch.Options{Parallelism: 1, Log: quiet}, counts))
		addNumbers(t, in, 0, 90_000)
		if err := query.ProcessAllAvailable(t.Context()); err != nil {
			t.Fatal(err)
		}
		if queries, inputs = append(queries, query), append(inputs, in); len(queries) == 1 && pool.Reserved() <= pool.Capacity()/2 {
			t.Fatalf("alone, a query holds only %d bytes", pool.Reserved())
		}
	}
	eventually(func() bool { return pool.Reserved() <= pool.Capacity() })
	addNumbers(t, inputs[0], 0, 1)
	err := cmp.Or(queries[0].ProcessAllAvailable(t.Context()), queries[0].Stop(), queries[1].Stop())
	if first := queries[0].LastProgress().StateOperators[0]; err != nil || first.SpilledBytes == 0 || first.NumRowsTotal != 90_000 || pool.Reserved() != 0 {
		t.Errorf("%v; the first has %+v, and %d bytes are still reserved", err, first, pool.Reserved())
	}
}

func TestAFailingSpillFolderIsNamedAndLosesNothing(t *testing.T) {
	in, out, spill := new(sources.Memory[event]), new(sinks.Memory[int64]), filepath.Join(t.TempDir(), "spill")
	write := dataframe.NewSession().ReadStream(in, "").DropDuplicates("id").Select("id").WriteTo(out)
	options := batch.Options{Checkpoint: t.TempDir(), Memory: 1 << 20, SpillDir: spill, Log: quiet}
	query := must[*batch.Query](t)(batch.Start(t.Context(), options, write))
	must[any](t)(nil, cmp.Or(os.Remove(spill), os.WriteFile(spill, nil, 0o600)))
	addNumbers(t, in, 0, 50_000)
	if err := query.Wait(); fault.KindOf(err) != fault.KindOutage || !strings.Contains(err.Error(), "cannot be kept in "+spill) {
		t.Fatalf("got %v", err)
	}
	must[any](t)(nil, cmp.Or(os.Remove(spill), drainInto(t, options, write)))
	if got := slices.Sorted(slices.Values(out.Rows())); !slices.Equal(got, upTo(50_000)) {
		t.Errorf("got %d rows", len(got))
	}
}

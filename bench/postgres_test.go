package bench

import (
	"bytes"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/internal/connectors/postgres/pgtest"
)

// BenchmarkPostgresSink streams rows into a table, and then loads the same rows into an equal table with one binary COPY
// of bytes that are ready in memory. It needs MBATCH_TEST_POSTGRES.
func BenchmarkPostgresSink(b *testing.B) {
	if os.Getenv("MBATCH_TEST_POSTGRES") == "" {
		b.Skip("MBATCH_TEST_POSTGRES is not set")
	}
	const rows = 2_000_000
	for _, c := range []struct{ name, index, key string }{
		{"append", "", ""}, {"append-indexed", "PRIMARY KEY", ""}, {"upsert", "PRIMARY KEY", "(PRIMARY KEY (id))"},
	} {
		b.Run(c.name, func(b *testing.B) {
			schema := pgtest.NewSchema(b)
			conn, err := pgx.Connect(b.Context(), schema.URL)
			check(b, err)
			defer conn.Close(b.Context())
			var sink, plain time.Duration
			for b.Loop() {
				schema.Exec(`DROP TABLE IF EXISTS sink, plain, mbatch_markers;
					CREATE TABLE sink (id bigint ` + c.index + `, shop integer, price numeric(10,2), url text, ts timestamptz);
					CREATE TABLE plain (LIKE sink INCLUDING ALL)`)
				start := time.Now()
				run(b, fmt.Sprintf(`CREATE TABLE numbers WITH ('connector' = 'rate', 'numRows' = '%d');
					CREATE TABLE sink %s WITH ('connector' = 'postgres', 'url' = '%s', 'table' = 'sink');
					INSERT INTO sink SELECT value AS id, int(value %% 1000) AS shop, CAST(value %% 9973 AS DECIMAL(10,2)) AS price,
					  concat('https://shop.example/item/', value) AS url, timestamp AS ts FROM numbers`, rows, c.key, schema.URL),
					batch.Options{Checkpoint: b.TempDir(), Trigger: batch.AvailableNow()})
				sink += time.Since(start)

				var data bytes.Buffer
				_, err := conn.PgConn().CopyTo(b.Context(), &data, "COPY sink TO STDOUT (FORMAT binary)")
				check(b, err)
				start = time.Now()
				_, err = conn.PgConn().CopyFrom(b.Context(), &data, "COPY plain FROM STDIN (FORMAT binary)")
				check(b, err)
				plain += time.Since(start)
				schema.Expect("SELECT count(*) FROM plain", fmt.Sprint(rows))
			}
			b.ReportMetric(float64(b.N*rows)/sink.Seconds(), "sink-rows/s")
			b.ReportMetric(float64(b.N*rows)/plain.Seconds(), "copy-rows/s")
			b.ReportMetric(plain.Seconds()/sink.Seconds(), "share")
		})
	}
}

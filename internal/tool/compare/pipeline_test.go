package compare

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	jsonformat "github.com/mbatch-engine/mbatch/internal/format/json"
	"github.com/mbatch-engine/mbatch/internal/frontend/session"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/internal/tool/broker"
	"github.com/mbatch-engine/mbatch/internal/tool/latency"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// TestEachRowHasItsRecordsTime feeds the records (a, 1), (a, 2) and (b, 3), scheduled at 10, 20 and 30.
func TestEachRowHasItsRecordsTime(t *testing.T) {
	for _, c := range []struct{ mode, query, want string }{
		{"append", "SELECT * FROM t WHERE n > 1", "a 2 20, b 3 30"},
		{"append", "SELECT explode(array(n, -n)) AS x FROM t WHERE k = 'b'", "-3 30, 3 30"},
		{"append", "SELECT DISTINCT ON (k) k, n FROM t", "a 1 10, b 3 30"},
		{"append", "SELECT k FROM t WHERE n = 1 UNION ALL SELECT 'c' FROM t WHERE n = 3", "a 10, c 30"},
		{"append", "SELECT v FROM t JOIN (VALUES ('b', 'x')) d(k, v) USING (k)", "x 30"},
		{"append", "SELECT l.n FROM t l JOIN t r ON l.n + 1 = r.n", "1 20, 2 30"},
		{"append", "SELECT n FROM t WHERE k IN (SELECT 'b')", "3 30"},
		{"update", "SELECT k, sum(n) AS total FROM t GROUP BY ROLLUP (k)", "6 30, a 3 20, b 3 30"},
		{"changelog", "SELECT count(*) AS c FROM t GROUP BY k", "1 30, 2 20"},
	} {
		t.Run(c.query, func(t *testing.T) {
			t.Parallel()
			embedded := must(broker.Start("127.0.0.1:0", broker.Topic{Name: "in", Partitions: 1}, broker.Topic{Name: "out", Partitions: 1}))
			defer embedded.Close()
			client := must(kgo.NewClient(kgo.SeedBrokers(embedded.Addr()), kgo.DefaultProduceTopic("in"), kgo.ConsumeTopics("out"), kgo.KeepControlRecords()))
			defer client.Close()
			for _, record := range []string{`"a","n":1,"*":10`, `"a","n":2,"*":20`, `"b","n":3,"*":30`} {
				must(0, client.ProduceSync(t.Context(), kgo.StringRecord(`{"k":`+strings.Replace(record, "*", latency.Field, 1)+"}")).FirstErr())
			}
			job := Job{
				Script: `CREATE TABLE t (k STRING, n INT) WITH ('connector' = 'kafka', 'subscribe' = 'theirs', 'format' = 'csv');
					CREATE TABLE o WITH ('connector' = 'console', 'outputMode' = '` + c.mode + `'); INSERT INTO o ` + c.query,
				Kafka: map[string]string{"kafka.bootstrap.servers": embedded.Addr()}, Trigger: "0", Checkpoint: t.TempDir(),
				Topics: latency.Topics{In: []string{"in"}, Out: []string{"out"}},
			}
			s := session.New()
			s.Configure(func(settings *session.Settings) { settings.Log = slog.New(slog.DiscardHandler) })
			must(0, job.Serve(t.Context(), s, strings.NewReader(""), io.Discard))
			if got := readValues(t.Context(), client); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

// readValues returns the values in the JSON objects of the topic out.
func readValues(ctx context.Context, client *kgo.Client) string {
	var rows []string
	for next, end := int64(0), must(kadm.NewClient(client).ListEndOffsets(ctx, "out"))["out"][0].Offset; next < end; {
		for _, record := range client.PollFetches(ctx).Records() {
			if next = record.Offset + 1; !record.Attrs.IsControl() {
				var values []string
				for field := range strings.SplitSeq(string(record.Value), ",") {
					_, value, _ := strings.Cut(field, ":")
					values = append(values, strings.Trim(value, `"}`))
				}
				rows = append(rows, strings.Join(values, " "))
			}
		}
	}
	slices.Sort(rows)
	return strings.Join(rows, ", ")
}

func TestTheLoadFitsItsTable(t *testing.T) {
	fields := must(sql.ParseSchema("id BIGINT, a TINYINT, b DECIMAL(3,2), c DECIMAL(2,2), d FLOAT, e BINARY, f DATE, ts TIMESTAMP, local TIMESTAMP_NTZ, " +
		"`g\"` ARRAY<STRUCT<x: BOOLEAN, at: TIMESTAMP, ntz: TIMESTAMP_NTZ>>, h MAP<STRING, SMALLINT>")).Fields()
	projection := format.Projection{Fields: fields, Columns: format.All(fields), Zone: time.UTC}
	decoder := must(jsonformat.ReadFormat(options.New("", jsonformat.ReadOptions, nil), false).NewDecoder(projection))
	rows, records, at := vec.NewBatch(projection.Types()), must(newRecords(fields, nil)), time.UnixMicro(1_700_000_000_123_456)
	for n := range 500 {
		record := append(records(nil, n, at), `"end":0}`...)
		if err := decoder.Decode(record, rows.Columns); err != nil || slices.ContainsFunc(rows.Columns, (*vec.Vector).HasNulls) {
			t.Fatalf("%s: %v", record, err)
		}
	}
	if vec.Values[int64](rows.Columns[0])[499] != 499 || vec.Values[int64](rows.Columns[7])[0] != at.UnixMicro() {
		t.Error("the id does not count, or the timestamp is not the scheduled time")
	}

	records = must(newRecords(fields[:8], []byte(`{"id":12345678901234567,"TS":"old"}`+"\n{}\n")))
	if got := string(records(nil, 2, at)); got != `{"id":12345678901234567,"ts":"2023-11-14T22:13:20.123456Z",` || !json.Valid(append(records(nil, 1, at), `"end":0}`...)) {
		t.Error(got)
	}
	for _, bad := range []string{"", "[1]", "{} null", `{"a":`} {
		if _, err := newRecords(fields, []byte(bad)); err == nil {
			t.Errorf("the sample %q is taken", bad)
		}
	}
}

//go:build integration

package integration

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/internal/storage/storagetest"
	"github.com/mbatch-engine/mbatch/internal/tool/spark/sparktest"
)

// engines runs a project's pipeline to its end on either engine.
type engines struct {
	project
	jvm   *sparktest.JVM
	flags []string
}

func (e engines) onMbatch(t *testing.T) {
	t.Helper()
	e.mbatch(t, append([]string{"run", "pipeline.sql", "--trigger", "available-now"}, e.flags...)...)
}

func (e engines) job(t *testing.T) string {
	t.Helper()
	return e.mbatch(t, append([]string{"export", "spark", "pipeline.sql", "--trigger", "available-now", "--allow-at-least-once"}, e.flags...)...)
}

func (e engines) run(t *testing.T, job string) sparktest.Outcome {
	t.Helper()
	environment := map[string]string{}
	for _, name := range []string{"MBATCH_TEST_KAFKA", "MBATCH_TEST_POSTGRES"} {
		environment[name] = os.Getenv(name)
	}
	return e.jvm.Run(t, e.folder, job, environment)
}

func (e engines) onSpark(t *testing.T) {
	t.Helper()
	e.run(t, e.job(t)).Rows(t)
}

func psql(t *testing.T, statement string) string {
	t.Helper()
	return output(t, "", statement, "psql", required(t, "MBATCH_TEST_POSTGRES"), "-qAt", "-v", "ON_ERROR_STOP=1")
}

func newSchema(t *testing.T) string {
	schema := fmt.Sprint("spark_", time.Now().UnixNano())
	psql(t, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { psql(t, "DROP SCHEMA "+schema+" CASCADE") })
	return schema
}

// produceIDs sends the records from one id up to another.
func produceIDs(t *testing.T, topic string, from, to int) {
	var records strings.Builder
	for id := from; id < to; id++ {
		fmt.Fprintf(&records, "%d|{\"id\":%[1]d}\n", id)
	}
	output(t, "", records.String(), "kcat", "-P", "-b", required(t, "MBATCH_TEST_KAFKA"), "-t", topic, "-K", "|")
}

func consume(t *testing.T, topic, format string) []string {
	text := output(t, "", "", "kcat", "-C", "-e", "-q", "-b", required(t, "MBATCH_TEST_KAFKA"), "-t", topic, "-f", format+`\n`)
	return slices.Sorted(slices.Values(strings.Split(text, "\n")))
}

const kafkaTable = `'connector' = 'kafka', 'kafka.bootstrap.servers' = '${env:MBATCH_TEST_KAFKA}'`

func TestSinksOnSpark(t *testing.T) {
	settings := map[string]string{
		"spark.sql.extensions":            "io.delta.sql.DeltaSparkSessionExtension",
		"spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog", "spark.databricks.delta.snapshotPartitions": "1",
	}
	var bucket string
	if sparktest.Full() {
		bucket = storagetest.S3(t)
		settings["spark.jars"] = sparktest.Jars(t) + "," + sparktest.Jars(t, "s3")
		for name, value := range map[string]string{
			"endpoint": os.Getenv("AWS_ENDPOINT_URL"), "endpoint.region": "us-east-1", "path.style.access": "true",
			"aws.credentials.provider": "software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider",
		} {
			settings["spark.hadoop.fs.s3a."+name] = value
		}
	}
	built := newProject(t, "")
	jvm := sparktest.Start(t, settings)
	test := func(name string, inCI bool, body func(*testing.T, engines)) {
		t.Run(name, func(t *testing.T) {
			if !inCI && !sparktest.Full() {
				t.Skip("set MBATCH_TEST_SPARK=full to run it")
			}
			body(t, engines{project: project{t.TempDir(), built.binary}, jvm: jvm})
		})
	}
	test("every sink moves", true, func(t *testing.T, e engines) { everySinkMoves(t, e, e.folder) })
	test("on S3", false, func(t *testing.T, e engines) { everySinkMoves(t, e, bucket) })
	test("a job is fenced", false, aJobIsFenced)
	test("the same output", false, theSameOutput)
	test("keys and modes", false, keysAndModes)
	test("Kafka's formats", false, kafkasFormats)
	test("Kafka's login", false, kafkasLogin)
}

const everySink = `
CREATE TABLE events (id INT) WITH (` + kafkaTable + `, 'subscribe' = '%[1]s');
CREATE TABLE files WITH ('connector' = 'file', 'path' = '%[2]s/files', 'format' = 'parquet');
CREATE TABLE db WITH ('connector' = 'postgres', 'url' = '${env:MBATCH_TEST_POSTGRES}', 'table' = '%[3]s.Ids');
CREATE TABLE lake WITH ('connector' = 'delta', 'path' = '%[2]s/lake');
CREATE TABLE copy WITH (` + kafkaTable + `, 'topic' = '%[4]s');
INSERT INTO files SELECT id FROM events;
INSERT INTO db SELECT id FROM events;
INSERT INTO lake SELECT id FROM events;
INSERT INTO copy SELECT id FROM events;`

// cutShort makes a job fail when it comes to its second sink, so that only the first has the batch.
func cutShort(job string) string {
	return strings.Replace(job, `if __name__ ==`, "PostgresSink.move_rows = lambda self: 1 / 0\n\nif __name__ ==", 1)
}

func everySinkMoves(t *testing.T, e engines, root string) {
	brokers, schema := required(t, "MBATCH_TEST_KAFKA"), newSchema(t)
	in, out := createTopic(t, brokers, 2), createTopic(t, brokers, 2)
	e.write(t, "pipeline.sql", fmt.Sprintf(everySink, in, root, schema, out))
	e.flags = []string{"--checkpoint", root + "/checkpoint"}
	steps := []func(*testing.T){e.onMbatch, func(t *testing.T) {
		if failure := e.run(t, cutShort(e.job(t))).Failure; !strings.Contains(failure, "ZeroDivisionError") {
			t.Fatalf("the job was not cut short: %s", failure)
		}
	}, e.onSpark, e.onMbatch}
	if sparktest.Full() { // Spark begins the pipeline, and later comes back to it
		steps = slices.Concat([]func(*testing.T){e.onSpark}, steps, []func(*testing.T){e.onSpark})
	}
	for i, step := range steps {
		produceIDs(t, in, 10*i, 10*i+10)
		step(t)
	}
	count := 10 * len(steps)
	for _, table := range []string{"parquet.`" + root + "/files`", "delta.`" + root + "/lake`"} {
		got := e.mbatch(t, "sql", "--format", "csv", "-e", "SELECT count(*) AS a, count(DISTINCT id) AS b FROM "+table)
		if want := fmt.Sprintf("a,b\n%d,%[1]d", count); got != want {
			t.Errorf("%s has %q, want %q", table, got, want)
		}
	}
	const tables = "(SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE schemaname = '%s')"
	got := psql(t, fmt.Sprintf(`SELECT count(*), count(DISTINCT id), `+tables+` FROM %[1]s."Ids"`, schema))
	if want := fmt.Sprintf("%d|%[1]d|Ids mbatch_markers", count); got != want {
		t.Errorf("PostgreSQL has %q, want %q", got, want)
	}
	if records := consume(t, out, "%s"); len(records) != count || len(slices.Compact(records)) != count {
		t.Errorf("Kafka has %v, want %d records", records, count)
	}
}

// overtaken has mbatch take the pipeline over, and finish it, after a job has fenced its sinks.
const overtaken = `
def start_late(self, trigger, start=Stream.start):
    import subprocess
    subprocess.run([%q, "run", "pipeline.sql", "--trigger", "available-now"], check=True)
    start(self, trigger)
Stream.start = start_late

if __name__ ==`

func aJobIsFenced(t *testing.T, e engines) {
	schema, in := newSchema(t), createTopic(t, required(t, "MBATCH_TEST_KAFKA"), 1)
	produceIDs(t, in, 0, 5)
	for name, options := range map[string]string{
		"file": "'path' = 'files', 'format' = 'parquet', 'static' = 'true'", "delta": "'path' = 'lake'",
		"postgres": "'url' = '${env:MBATCH_TEST_POSTGRES}', 'table' = '" + schema + ".ids'",
	} {
		e.folder = t.TempDir()
		table := fmt.Sprintf("CREATE TABLE t WITH ('connector' = '%s', %s);", name, options)
		e.write(t, "pipeline.sql", table+"CREATE TABLE e (id INT) WITH ("+kafkaTable+", 'subscribe' = '"+in+"'); INSERT INTO t SELECT * FROM e")
		outcome := e.run(t, strings.Replace(e.job(t), "if __name__ ==", fmt.Sprintf(overtaken, e.binary), 1))
		if !strings.Contains(outcome.Failure, "Outage: this query is fenced out") {
			t.Errorf("%s: %+v", name, outcome)
		}
		if got := e.mbatch(t, "sql", "--format", "json", "-e", table+"SELECT count(*) AS n FROM t"); got != `{"n":5}` {
			t.Errorf("%s has %s rows, want 5", name, got)
		}
	}
}

const allTypes = `
CREATE TABLE t (id INT, s STRING, ts TIMESTAMP) WITH ('connector' = 'file', 'path' = 'in.json', 'format' = 'json');
CREATE VIEW plain AS SELECT id, s, ts, CAST(ts AS DATE) AS day, CAST(ts AS TIMESTAMP_NTZ) AS wall, id > 1 AS big, id / 3 AS third,
  CAST(id / 7 AS DECIMAL(12,9)) AS seventh FROM t;
CREATE VIEW nested AS SELECT *, CAST(s AS BINARY) AS bytes, array(s, NULL) AS list, named_struct('at', ts, 'none', s) AS pair FROM plain;
CREATE TABLE a PARTITIONED BY (s) WITH ('connector' = 'file', 'path' = '${to}/parquet', 'format' = 'parquet', 'compression' = 'lz4');
CREATE TABLE b WITH ('connector' = 'file', 'path' = '${to}/avro', 'format' = 'avro', 'compression' = 'none');
CREATE TABLE c WITH ('connector' = 'file', 'path' = '${to}/json', 'format' = 'json', 'compression' = 'gzip');
CREATE TABLE d WITH ('connector' = 'file', 'path' = '${to}/csv', 'format' = 'csv', 'header' = 'true', 'sep' = ';');
CREATE TABLE e PARTITIONED BY (day) WITH ('connector' = 'delta', 'path' = '${to}/delta');
CREATE TABLE f WITH ('connector' = 'postgres', 'url' = '${env:MBATCH_TEST_POSTGRES}', 'table' = '${schema}.${to}');
CREATE TABLE g WITH (` + kafkaTable + `, 'topic' = '${topic}', 'keyColumns' = 'id', 'keyFormat' = 'csv', 'headersColumn' = 'headers');
INSERT INTO a SELECT * FROM nested; INSERT INTO b SELECT * FROM nested; INSERT INTO c SELECT * FROM nested;
INSERT INTO d SELECT * FROM plain; INSERT INTO e SELECT * FROM nested;
INSERT INTO f SELECT *, id * INTERVAL '1.5' SECOND AS span, id * INTERVAL 7 MONTH AS term, array(ts) AS times, double('NaN') AS nan FROM nested;
INSERT INTO g SELECT *, map('from', 'test') AS headers FROM nested;`

func theSameOutput(t *testing.T, e engines) {
	e.write(t, "pipeline.sql", allTypes)
	e.write(t, "in.json", `{"id":1,"s":" a;\"b\"/\\ é ","ts":"2026-03-01T12:00:00.123456Z"}`+"\n"+`{"id":2}`)
	schema, written := newSchema(t), map[string][]string{}
	for engine, run := range map[string]func(engines, *testing.T){"mbatch": engines.onMbatch, "spark": engines.onSpark} {
		topic := createTopic(t, required(t, "MBATCH_TEST_KAFKA"), 3)
		e.flags = []string{"--set", "to=" + engine + "_out", "--set", "schema=" + schema, "--set", "topic=" + topic, "--name", engine}
		run(e, t)
		written[engine] = append(consume(t, topic, "%p %k %h %s"), psql(t, "SELECT * FROM "+schema+"."+engine+"_out ORDER BY id"))
		for _, format := range []string{"parquet", "avro", "json", "delta"} {
			query := fmt.Sprintf("SELECT * FROM %s.`%s_out/%[1]s` ORDER BY id", format, engine)
			written[engine] = append(written[engine], e.mbatch(t, "sql", "--format", "json", "-e", query))
		}
		files, _ := filepath.Glob(filepath.Join(e.folder, engine+"_out", "csv", "*.csv"))
		written[engine] = append(written[engine], output(t, "", "", "sort", files...))
	}
	if got, want := strings.Join(written["spark"], "\n"), strings.Join(written["mbatch"], "\n"); got != want {
		t.Errorf("Spark wrote\n%s\nand mbatch\n%s", got, want)
	}
	// Spark reads back the static tables that mbatch wrote.
	e.flags = nil
	e.write(t, "pipeline.sql", `CREATE TABLE t (id INT) WITH ('connector' = 'file', 'path' = 'in.json', 'format' = 'json');
		CREATE TABLE db (id INT, list ARRAY<STRING>, pair STRUCT<at: TIMESTAMP>, wall TIMESTAMP_NTZ, seventh DECIMAL(12,9))
		  WITH ('connector' = 'postgres', 'url' = '${env:MBATCH_TEST_POSTGRES}', 'table' = '`+schema+`.mbatch_out');
		CREATE TABLE out WITH ('connector' = 'console', 'format' = 'json');
		INSERT INTO out SELECT struct(db.*) AS db, struct(d.*) AS d, struct(p.*) AS p, struct(a.*) AS a FROM t JOIN db USING (id) `+
		"JOIN delta.`mbatch_out/delta` d USING (id) JOIN parquet.`mbatch_out/parquet` p USING (id) JOIN avro.`mbatch_out/avro` a USING (id)")
	e.printsTheSame(t)
}

// printsTheSame checks that a pipeline's console shows the same rows on both engines.
func (e engines) printsTheSame(t *testing.T) {
	t.Helper()
	sorted := func(text string) []string {
		return slices.Sorted(slices.Values(strings.Split(strings.TrimSpace(text), "\n")))
	}
	got, want := e.run(t, e.job(t)).Rows(t), e.mbatch(t, "run", "pipeline.sql", "--trigger", "available-now")
	if want == "" || !slices.Equal(sorted(got), sorted(want)) {
		t.Errorf("Spark gives\n%s\nand mbatch\n%s", got, want)
	}
}

const keyedTables = `
CREATE TABLE events (id INT) WITH (` + kafkaTable + `, 'subscribe' = '%s');
CREATE TABLE latest (PRIMARY KEY (k) NOT ENFORCED) WITH (
  'connector' = 'postgres', 'url' = '${env:MBATCH_TEST_POSTGRES}', 'table' = '%[2]s.latest', 'mergeSchema' = 'true');
CREATE TABLE totals (PRIMARY KEY (k) NOT ENFORCED) WITH (
  'connector' = 'postgres', 'url' = '${env:MBATCH_TEST_POSTGRES}', 'table' = '%[2]s.totals', 'outputMode' = 'update');
CREATE TABLE top WITH ('connector' = 'postgres', 'url' = '${env:MBATCH_TEST_POSTGRES}', 'table' = '%[2]s.top', 'outputMode' = 'complete');
INSERT INTO latest SELECT id %% 2 AS k, id, concat('{"n":', id, '}') AS doc FROM events;
INSERT INTO totals SELECT id %% 2 AS k, count(*) AS n FROM events GROUP BY 1;
INSERT INTO top SELECT max(id) AS id FROM events;`

func keysAndModes(t *testing.T, e engines) {
	schema, in := newSchema(t), createTopic(t, required(t, "MBATCH_TEST_KAFKA"), 1)
	psql(t, "CREATE TABLE "+schema+`.latest ("K" bigint PRIMARY KEY, doc jsonb)`)
	e.write(t, "pipeline.sql", fmt.Sprintf(keyedTables, in, schema))
	for _, from := range []int{0, 6} {
		produceIDs(t, in, from, from+6)
		e.onSpark(t)
	}
	got := psql(t, "SET search_path = "+schema+`; SELECT "K", id, doc->'n' FROM latest ORDER BY 1; SELECT * FROM totals ORDER BY 1; TABLE top`)
	if want := "0|10|10\n1|11|11\n0|6\n1|6\n11"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if err := os.RemoveAll(filepath.Join(e.folder, ".mbatch", "pipeline", "spark", "state-totals")); err != nil {
		t.Fatal(err)
	}
	if failure := e.run(t, e.job(t)).Failure; !strings.Contains(failure, "state cannot move") {
		t.Errorf("with its state gone, the job gives: %s", failure)
	}
}

const recordFormats = `
CREATE TABLE texts (k INT, id BIGINT, at TIMESTAMP, headers ARRAY<STRUCT<key: STRING, value: BINARY>> METADATA, n INT METADATA FROM 'offset')
WITH (` + kafkaTable + `, 'subscribe' = '%s', 'keyColumns' = 'k', 'keyFormat' = 'csv', 'mode' = 'DROPMALFORMED');
CREATE TABLE avros (k STRING, NAME STRING, id BIGINT, absent INT) WITH (` + kafkaTable + `, 'subscribePattern' = '%s',
  'keyColumns' = 'k', 'keyFormat' = 'raw', 'format' = 'avro', 'startingTimestamp' = '2020-01-01T00:00:00Z',
  'avroSchema' = '{"type":"record","name":"r","fields":[{"name":"id","type":"int"},{"name":"name","type":"string"}]}');
CREATE TABLE out WITH ('connector' = 'console', 'format' = 'json');
INSERT INTO out SELECT * FROM texts;
INSERT INTO out SELECT * FROM avros;`

func kafkasFormats(t *testing.T, e engines) {
	brokers := required(t, "MBATCH_TEST_KAFKA")
	texts, avros := createTopic(t, brokers, 1), createTopic(t, brokers, 1)
	output(t, "", "1|{\"id\":5,\"at\":1700000000}\n2|{\"id\":\n3|\nx|{}\n", "kcat", "-P", "-Z", "-b", brokers, "-t", texts, "-K", "|", "-H", "h=v")
	output(t, "", "key|\x04\x06ann\n", "kcat", "-P", "-b", brokers, "-t", avros, "-K", "|")
	e.write(t, "pipeline.sql", fmt.Sprintf(recordFormats, texts, avros))
	e.printsTheSame(t)
}

func kafkasLogin(t *testing.T, e engines) {
	const password = `a "quoted" \ one;`
	brokers := required(t, "MBATCH_TEST_KAFKA")
	topic := createTopic(t, brokers, 1)
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	user := kadm.UpsertSCRAM{User: topic, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}
	if _, err := kadm.NewClient(client).AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{user}); err != nil {
		t.Fatal(err)
	}
	plain := netip.MustParseAddrPort(brokers)
	e.flags = []string{"--set", "password=" + password}
	e.write(t, "pipeline.sql", fmt.Sprintf(`CREATE TABLE e (id INT) WITH ('connector' = 'kafka', 'kafka.bootstrap.servers' = '%s',
		  'subscribe' = '%s', 'kafka.security.protocol' = 'SASL_PLAINTEXT', 'kafka.sasl.mechanism' = 'SCRAM-SHA-256',
		  'kafka.sasl.username' = '%[2]s', 'kafka.sasl.password' = '${password}');
		CREATE TABLE out WITH ('connector' = 'console', 'format' = 'json');
		INSERT INTO out SELECT * FROM e`, netip.AddrPortFrom(plain.Addr(), plain.Port()+1), topic))
	produceIDs(t, topic, 7, 8)
	got := e.jvm.Run(t, e.folder, e.job(t), map[string]string{"MBATCH_E_KAFKA_SASL_PASSWORD": password}).Rows(t)
	if want := `{"batch":0,"op":"insert","row":{"id":7}}` + "\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

package source

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/json"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	optionset "github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/offsets"
)

// query plays the engine's part.
type query struct {
	t        testing.TB
	reader   connector.Reader
	fields   []types.Field
	position offsets.Position
	log      bytes.Buffer
	rows     []string // as JSON
	rejected []connector.BadRecord
}

// start opens a table with options written as name=value. With no schema, it infers one.
func start(t testing.TB, path, schema string, options []string, metadata ...string) (*query, error) {
	values := map[string]string{"path": path}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		values[name] = value
	}
	q, source := &query{t: t, position: offsets.Position{}}, New(optionset.New("the file source", Options, values))
	if schema == "" {
		inferred, err := source.(connector.SchemaInferrer).InferSchema(t.Context(), time.UTC)
		if err != nil {
			return q, err
		}
		q.fields = must(types.FromArrow(inferred.Fields()))
	} else {
		q.fields = must(sql.ParseSchema(schema)).Fields()
	}
	var err error
	q.reader, err = source.Open(t.Context(), connector.ReadSpec{
		Schema: types.ArrowSchema(q.fields), Columns: format.All(q.fields), Metadata: metadata,
		Zone: time.UTC, Workers: 1, Log: slog.New(slog.NewTextHandler(&q.log, nil)),
	})
	return q, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (q *query) plan(request connector.PlanRequest) offsets.Step {
	request.From = q.position
	return must(q.reader.Plan(q.t.Context(), request))
}

// run reads a step and moves past it.
func (q *query) run(step offsets.Step) error {
	q.rows = nil
	err := q.reader.Read(q.t.Context(), step.Ranges, func(s connector.Split) error { return s.Decode(q.t.Context(), 0, q) })
	if err == nil {
		q.position.Apply(step)
	}
	return err
}

func (q *query) next() error { return q.run(q.plan(connector.PlanRequest{})) }

// expect runs one epoch, which must give the rows.
func (q *query) expect(rows string) {
	q.t.Helper()
	if err := q.next(); err != nil {
		q.t.Fatal(err)
	}
	if got := strings.Join(q.rows, " "); got != rows {
		q.t.Fatalf("got rows %s, want %s", got, rows)
	}
}

func (q *query) expectWarning(text string) {
	q.t.Helper()
	if !strings.Contains(q.log.String(), text) {
		q.t.Fatalf("the log lacks %q: %s", text, q.log.String())
	}
	q.log.Reset()
}

func (q *query) Collect(record arrow.Record) error {
	fields := must(types.FromArrow(record.Schema().Fields()))
	b, writer := vec.FromRecord(record, types.Of(fields)), json.Sink.NewWriter(types.Struct(fields...), time.UTC)
	for i := range b.Len {
		q.rows = append(q.rows, string(writer.AppendRow(nil, b, i)))
	}
	return nil
}

func (q *query) Reject(record connector.BadRecord) error {
	record.Raw = bytes.Clone(record.Raw)
	q.rejected = append(q.rejected, record)
	return nil
}

// put writes a file that was last changed at the given second.
func put(t testing.TB, path, content string, second int64) string {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = os.WriteFile(path, []byte(content), 0o666)
	}
	if err == nil {
		err = os.Chtimes(path, time.Time{}, time.Unix(second, 0))
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func expectError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

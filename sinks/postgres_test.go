//go:build integration

package sinks_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/connector/sinktest"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/ratecontrol"
	"github.com/mbatch-engine/mbatch/sinks"
)

func TestPostgresSurvivesCrashes(t *testing.T) {
	for name, key := range map[string][]string{"appends": nil, "upserts": {"id"}} {
		t.Run(name, func(t *testing.T) {
			sinktest.Run(t, func(t *testing.T) sinktest.Fixture {
				t.Parallel()
				d := newDatabase(t)
				return sinktest.Fixture{
					Sink: sinks.Postgres{URL: d.URL, Table: "t", PrimaryKey: key},
					Read: func(ctx context.Context) ([]int64, error) { return d.IDs(ctx, "t") },
				}
			})
		})
	}
}

func (d *database) sink(table string, key ...string) sinks.Postgres {
	return sinks.Postgres{URL: d.URL + "&application_name=" + d.Name, Table: table, PrimaryKey: key}
}

// One query writes every mode, while its connections are cut after some commits and so in the middle of other batches.
func TestPostgresKeepsEveryModeThroughOutages(t *testing.T) {
	const rows = 30_000
	slow := ratecontrol.Defaults()
	slow.MaxRate = 6000
	for name, trigger := range triggers {
		t.Run(name, func(t *testing.T) {
			d, cuts := newDatabase(t), 0
			s := overNumbers(rows, "SELECT value AS id, value % 997 AS k FROM numbers")
			counts := s.GroupBy("k").Count()
			options := batch.Options{Checkpoint: t.TempDir(), Trigger: trigger, RateControl: slow, OnProgress: func(p batch.Progress) {
				if p.BatchID%2 == 0 && cuts < 3 {
					cuts++
					d.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '" + d.Name + "'")
				}
			}}
			d.succeeds(drain(t, options,
				s.WriteTo(d.sink("appended")),
				s.WriteTo(d.sink("latest", "k")),
				counts.WriteTo(d.sink("updated", "k")).OutputMode(connector.Update),
				counts.WriteTo(d.sink("whole")).OutputMode(connector.Complete),
				counts.SelectExpr("count AS n").GroupBy("n").Count().WriteTo(d.sink("changed", "n")).OutputMode(connector.Changelog)))
			d.Expect("SELECT count(*), count(DISTINCT id) FROM appended", fmt.Sprint(rows, "|", rows))
			d.Expect("TABLE latest ORDER BY k", d.Rows("SELECT max(id), k FROM appended GROUP BY k ORDER BY k"))
			d.Expect("TABLE updated ORDER BY k", d.Rows("SELECT k, count(*) FROM appended GROUP BY k ORDER BY k"))
			d.Expect("TABLE whole ORDER BY k", d.Rows("TABLE updated ORDER BY k"))
			d.Expect("TABLE changed ORDER BY n", "30|907 31|90")
			d.Expect("SELECT count(*), count(DISTINCT (epoch, attempt)), min(epoch) > 1 FROM mbatch_markers", "5|1|t")
		})
	}
}

// driver plays the engine's part for rows of one BIGINT.
type driver struct {
	*database
	connector.TransactionalOutput
	ctx context.Context
}

var idSchema = types.ArrowSchema([]types.Field{{Name: "id", Type: types.BigInt}})

func (d *database) takeOver(sink sinks.Postgres) driver {
	ctx, cancel := context.WithTimeout(d.Context(), 20*time.Second) // less than the sink waits for a lock
	output, err := sink.Open(ctx, connector.WriteSpec{Pipeline: "p", Schema: idSchema, Mode: connector.Append, Log: slog.New(slog.DiscardHandler)})
	d.succeeds(err)
	d.Cleanup(func() { cancel(); output.Close() })
	p := driver{d, output.(connector.TransactionalOutput), ctx}
	_, err = p.Fence(ctx)
	d.succeeds(err)
	return p
}

// write returns what prepares and commits an epoch that has written one row.
func (p driver) write(id int64) (commit func() error) {
	marker := connector.Marker{Attempt: rand.Text()}
	transaction, err := p.Begin(p.ctx, connector.Epoch{Attempt: marker.Attempt})
	p.succeeds(err)
	writer, err := transaction.NewWriter()
	p.succeeds(err)
	rows := &vec.Batch{Columns: []*vec.Vector{vec.Of(types.BigInt, id)}, Len: 1}
	written := errors.Join(writer.Write(rows.Record(idSchema), false), writer.Close())
	return func() error {
		staged, err := transaction.Prepare(p.ctx)
		if err = errors.Join(written, err); err != nil {
			transaction.Abort()
			return err
		}
		return p.Commit(p.ctx, marker, staged)
	}
}

// awaitCopy returns once one of the sink's sessions has sent rows and waits in its transaction.
func (p driver) awaitCopy() {
	for p.Rows("SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction' AND query LIKE 'COPY%' AND application_name = '"+p.Name+"'") == "0" {
		p.succeeds(p.ctx.Err())
	}
}

func TestPostgresEpochsDoNotWaitForEachOther(t *testing.T) {
	for _, key := range [][]string{{"id"}, nil} {
		d := newDatabase(t)
		d.Exec("CREATE TABLE t (id bigint PRIMARY KEY)")
		p := d.takeOver(d.sink("t", key...))
		second := p.write(1)
		p.awaitCopy()
		d.succeeds(p.write(1)())
		if err := second(); key == nil {
			d.fails(err, "duplicate key")
		} else {
			d.succeeds(err)
		}
	}
}

func TestPostgresFenceEndsAProcessThatHoldsTheMarker(t *testing.T) {
	d := newDatabase(t)
	d.succeeds(d.takeOver(d.sink("t")).write(1)())
	// Another writer, which follows the documented steps, is paused before its COMMIT.
	paused, err := pgx.Connect(t.Context(), d.URL)
	d.succeeds(err)
	defer paused.Close(t.Context())
	_, err = paused.Exec(t.Context(), `BEGIN; SELECT pg_advisory_xact_lock_shared(hashtextextended('mbatch/`+d.Name+`/t/p', 0));
		INSERT INTO t VALUES (2); UPDATE mbatch_markers SET epoch = 1`)
	d.succeeds(err)
	d.succeeds(d.takeOver(d.sink("t")).write(3)())
	if _, err := paused.Exec(t.Context(), "COMMIT"); err == nil {
		t.Error("the paused process has committed")
	}
	d.Expect("TABLE t ORDER BY id", "1 3")
}

func TestPostgresNoticesChangesUnderIt(t *testing.T) {
	d := newDatabase(t)
	p := d.takeOver(d.sink("t"))
	expectOutage := func(err error) {
		t.Helper()
		if !errors.Is(err, connector.ErrUnavailable) {
			t.Fatalf("got %v, want an outage", err)
		}
		_, err = p.Fence(p.ctx)
		d.succeeds(err)
	}
	d.Exec("ALTER TABLE t ALTER id TYPE float8") // which would take the same eight bytes
	expectOutage(p.write(1)())
	d.succeeds(p.write(2)())
	d.Exec("UPDATE mbatch_markers SET attempt = 'older'") // as on a standby that lagged
	expectOutage(p.write(3)())
	d.Expect("TABLE t", "2")

	d.Exec("DELETE FROM mbatch_markers")
	d.fails(p.write(4)(), "was removed while the query ran")
	d.Exec("INSERT INTO mbatch_markers VALUES ('t', 'pipeline.static', 2, 'newer')")
	d.fails(d.insert("", "", "SELECT 5 AS id"), "not of format version 1")
	d.Exec("DROP TABLE t")
	d.succeeds(d.insert("", "", "SELECT 6 AS id"))
}

func TestPostgresChecksDeferredConstraintsBeforeAnySinkCommits(t *testing.T) {
	d := newDatabase(t)
	d.Exec("CREATE TABLE second (id bigint UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	rows := overNumbers(2, "SELECT 1 AS id FROM numbers")
	d.fails(drain(t, batch.Options{Checkpoint: t.TempDir()}, rows.WriteTo(d.sink("first")), rows.WriteTo(d.sink("second"))), "duplicate key")
	d.Expect("TABLE first", "")
}

func TestPostgresNeedsOnlyTheDocumentedRights(t *testing.T) {
	d := newDatabase(t)
	d.succeeds(d.insert("", "", "SELECT 1 AS id"))
	d.Exec(strings.ReplaceAll(`CREATE ROLE ~ LOGIN PASSWORD 'secret'; GRANT USAGE ON SCHEMA ~ TO ~;
		GRANT SELECT, INSERT, UPDATE, DELETE ON mbatch_markers TO ~`, "~", d.Name))
	t.Cleanup(func() { d.Exec("DROP OWNED BY " + d.Name + "; DROP ROLE " + d.Name) })
	d.URL += "&password=secret&user=" + d.Name
	d.fails(d.insert("", "", "SELECT 2 AS id"), "permission denied for table t")
	d.Exec("GRANT INSERT ON t TO " + d.Name)
	d.succeeds(d.insert("", "", "SELECT 3 AS id"))
	d.Expect("TABLE t", "1 3")
}

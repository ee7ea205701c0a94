//go:build integration

package main

import (
	"context"
	"database/sql"
	"testing"

	"github.com/mbatch-engine/mbatch/connector/sinktest"
	"github.com/mbatch-engine/mbatch/internal/connectors/postgres/pgtest"
)

func connect(t *testing.T) (*pgtest.Schema, *sql.DB) {
	schema := pgtest.NewSchema(t)
	db, err := sql.Open("pgx", schema.URL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return schema, db
}

func TestSinkSurvivesCrashes(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Fixture {
		schema, db := connect(t)
		return sinktest.Fixture{Sink: numbers{db}, Read: func(ctx context.Context) ([]int64, error) { return schema.IDs(ctx, "numbers") }}
	})
}

func TestEachNumberIsWrittenOnce(t *testing.T) {
	schema, db := connect(t)
	checkpoint := t.TempDir()
	for range 2 {
		if err := run(t.Context(), db, checkpoint); err != nil {
			t.Fatal(err)
		}
	}
	schema.Expect("SELECT count(*), count(DISTINCT id) FROM numbers", "100000|100000")
}

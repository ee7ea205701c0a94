//go:build integration

package compat

import (
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mbatch-engine/mbatch/internal/connectors/postgres/pgtest"
	"github.com/mbatch-engine/mbatch/internal/testkit/scripttest"
)

func TestStoredInPostgres(t *testing.T) {
	resumeAll(t, "resume-postgres", testscript.Params{
		Setup: func(env *testscript.Env) error {
			schema := pgtest.NewSchema(env.T().(testing.TB))
			env.Values["schema"] = schema
			env.Setenv("DATABASE_URL", schema.URL)
			return nil
		},
		Cmds: scripttest.Commands{"tables": moveTables, "psql": psql},
	})
}

// dump returns the statements that make a schema's tables, with their types, keys and rows.
func dump(schema *pgtest.Schema) (statements string) {
	for table := range strings.FieldsSeq(schema.Rows("SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1")) {
		statements += schema.Rows(strings.ReplaceAll(`SELECT format(
			E'CREATE TABLE @ (%s%s);\nINSERT INTO @ SELECT * FROM json_populate_recordset(NULL::@, %L);\n',
			(SELECT string_agg(concat_ws(' ', attname, format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN 'NOT NULL' END), ', ' ORDER BY attnum)
			 FROM pg_attribute WHERE attrelid = '@'::regclass AND attnum > 0),
			(SELECT ', ' || pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = '@'::regclass AND contype = 'p'),
			(SELECT json_agg(t) FROM @ t))`, "@", table))
	}
	return statements
}

// tables save writes the tables of $DATABASE_URL to tables.sql, after a comment with their place. tables load makes them again.
func moveTables(ts *testscript.TestScript, _ bool, args []string) {
	schema := ts.Value("schema").(*pgtest.Schema)
	address, err := url.Parse(schema.URL)
	ts.Check(err)
	place := address.Host + address.Path
	if args[0] == "save" {
		ts.Check(os.WriteFile(ts.MkAbs("tables.sql"), []byte("-- "+place+"\n"+dump(schema)), 0o666))
		return
	}
	before, statements, _ := strings.Cut(strings.TrimPrefix(ts.ReadFile("tables.sql"), "-- "), "\n")
	relocate(ts, strings.NewReplacer(before, place))
	schema.Exec(statements)
}

// psql STATEMENT [ROWS] runs a statement, or checks the rows of a query.
func psql(ts *testscript.TestScript, _ bool, args []string) {
	if got := ts.Value("schema").(*pgtest.Schema).Rows(args[0]); len(args) > 1 && got != args[1] {
		ts.Fatalf("got %s", got)
	}
}

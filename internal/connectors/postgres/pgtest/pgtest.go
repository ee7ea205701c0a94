// Package pgtest gives a test a schema on a real server.
package pgtest

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Schema is one test's own, and the only one on the search path of its URL.
type Schema struct {
	testing.TB
	URL, Name string
	conn      *pgx.Conn
}

// NewSchema makes one on the server that MBATCH_TEST_POSTGRES names, and drops it after the test.
func NewSchema(t testing.TB) *Schema {
	t.Helper()
	s := &Schema{TB: t, URL: os.Getenv("MBATCH_TEST_POSTGRES"), Name: "test_" + strings.ToLower(rand.Text())}
	if s.URL == "" {
		t.Fatal("MBATCH_TEST_POSTGRES is not set")
	}
	s.URL += map[bool]string{false: "?", true: "&"}[strings.Contains(s.URL, "?")] + "search_path=" + s.Name
	var err error
	if s.conn, err = pgx.Connect(t.Context(), s.URL+"&timezone=UTC&lock_timeout=20s"); err != nil {
		t.Fatal(err)
	}
	s.Exec("CREATE SCHEMA " + s.Name)
	t.Cleanup(func() {
		s.Exec("DROP SCHEMA " + s.Name + " CASCADE")
		s.conn.Close(context.Background())
	})
	return s
}

// Exec runs statements.
func (s *Schema) Exec(statements string) {
	s.Helper()
	if _, err := s.conn.Exec(context.Background(), statements); err != nil {
		s.Fatal(err)
	}
}

// Rows returns a query's rows as the server spells them, with | between values, ∅ for NULL, and a space between rows.
func (s *Schema) Rows(query string) string {
	s.Helper()
	results, err := s.conn.PgConn().Exec(s.Context(), query).ReadAll()
	if err != nil {
		s.Fatal(err)
	}
	var rows []string
	for _, row := range results[0].Rows {
		values := make([]string, len(row))
		for i, value := range row {
			if values[i] = string(value); value == nil {
				values[i] = "∅"
			}
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	return strings.Join(rows, " ")
}

// Expect checks the Rows of a query.
func (s *Schema) Expect(query, want string) {
	s.Helper()
	if got := s.Rows(query); got != want {
		s.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

// IDs returns the column id of a table.
func (s *Schema) IDs(ctx context.Context, table string) ([]int64, error) {
	rows, _ := s.conn.Query(ctx, "SELECT id FROM "+table) // the rows carry its error
	return pgx.CollectRows(rows, pgx.RowTo[int64])
}

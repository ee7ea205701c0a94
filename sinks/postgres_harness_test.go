//go:build integration

package sinks_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/internal/connectors/postgres/pgtest"
)

type database struct{ *pgtest.Schema }

func newDatabase(t *testing.T) *database { return &database{pgtest.NewSchema(t)} }

// insert writes a static query to the table t, which is declared with the given columns and further options.
func (d *database) insert(columns, options, query string) error {
	_, err := dataframe.NewSession().Exec(d.Context(), fmt.Sprintf(`SET 'timeZone' = 'Asia/Tokyo';
		CREATE TABLE t %s WITH ('connector' = 'postgres', 'url' = '%s', 'table' = 't' %s); INSERT INTO t %s`, columns, d.URL, options, query))
	return err
}

func (d *database) succeeds(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *database) fails(err error, want string) {
	d.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		d.Errorf("got %v, want an error with %q", err, want)
	}
}

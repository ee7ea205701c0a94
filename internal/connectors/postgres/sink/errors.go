package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// SQLSTATE codes, and the beginnings of those of a class.
const (
	insufficientPrivilege = "42501"
	noUniqueIndex         = "42P10"
)

var (
	// A lost connection, a read-only standby, a timeout, a deadlock, a full disk, a lock not given, a shutdown, an I/O error.
	passingStates = []string{"08", "25006", "25P03", "25P04", "40", "53", "55P03", "57", "58"}
	// A key changed twice, a bad value, a constraint, a view's check, a value too large for an index, a trigger's RAISE.
	dataStates = []string{"21", "22", "23", "44", "54", "P0"}
	// The table, its row type or their entries in the catalog.
	duplicateStates = []string{"42P07", "42710", "23505"}
)

func stateOf(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

func hasState(err error, states []string) bool {
	return slices.ContainsFunc(states, func(state string) bool { return strings.HasPrefix(stateOf(err), state) })
}

// unlessCreated drops the error of a CREATE TABLE that another process was first with.
func unlessCreated(err error) error {
	if hasState(err, duplicateStates) {
		return nil
	}
	return err
}

// blame names the column of a server's error.
func blame(err error, column string) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && column != "" {
		server.Message = fmt.Sprintf("column `%s`: %s", column, server.Message)
	}
	return err
}

// explain says whose fault an error is, and whether it may pass.
func (o *output) explain(ctx context.Context, err error) error {
	server, fromServer := errors.AsType[*pgconn.PgError](err)
	switch name := o.Description(); {
	case err == nil || fault.As(err) != nil:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, connector.ErrFenced):
		return fault.Outage("this query is fenced out of %s: %w", name, connector.ErrFenced).
			WithClass("CONCURRENT_QUERY").
			WithHint("A pipeline of the same name writes the table now. Run only one of them, or name them differently.")
	case errors.Is(err, errMarkerGone):
		return fault.Outage("the marker of %s was removed while the query ran", name).
			WithClass("SINK_MARKER.LOST").
			WithHint("It records what is committed. Leave %s alone when you delete old rows.", o.marker.markers)
	case !fromServer || hasState(err, passingStates):
		// The driver has a line for each try at a connection, with TLS and without.
		tries := slices.Compact(strings.Split(err.Error(), "\n\t"))
		return fault.Outage("%s is %w: %s", name, connector.ErrUnavailable, strings.Join(tries, " ")).WithClass("FAILED_JDBC")
	case hasState(err, dataStates):
		return fault.Data("SINK_REFUSED_ROW", "%s refuses a row: %s", name, describe(server))
	case server.Code == noUniqueIndex:
		return fault.Script("DATA_SOURCE_TABLE_SCHEMA_MISMATCH", "%s has no primary key or unique index on just the columns of the declared PRIMARY KEY", name).
			WithHint("Create one, or declare the key that the table has.")
	default:
		return fault.Outage("cannot write to %s: %s", name, describe(server)).WithClass("FAILED_JDBC")
	}
}

func describe(server *pgconn.PgError) string {
	text := fmt.Sprintf("%s (SQLSTATE %s)", server.Message, server.Code)
	for _, more := range []string{server.Detail, server.Where} {
		if more != "" {
			text += "; " + more
		}
	}
	return text
}

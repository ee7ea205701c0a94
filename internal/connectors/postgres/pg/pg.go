// Package pg has what the PostgreSQL source and sink share: how a table is named, reached and matched to a query.
package pg

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/mbatch-engine/mbatch/internal/options"
)

// ConnectTimeout bounds the making of a connection, unless the URL has a connect_timeout.
const ConnectTimeout = 8 * time.Second

// Address is a table, and the database that has it.
type Address struct {
	// Name is "table" or "schema.table".
	Name   string
	config *pgxpool.Config
}

// Options is for ReadAddress.
var Options = options.List{
	{
		Name: "url", Required: true, Secret: true,
		Help: "`postgres://user:password@host:5432/database`, with libpq's parameters such as `sslmode`, `hostaddr` and `keepalives_idle`, or any setting of the server. Those for GSS encryption, revocation lists, OAuth, SCRAM keys, key logs, `requirepeer`, `requiressl` and load balancing are refused.",
	},
	{Name: "table", Required: true, Help: "A name or `schema.name`, in its own letter case. The schema has to exist."},
}

// ReadAddress reads the options 'url' and 'table'. The address is of no use if set has an error.
func ReadAddress(set *options.Set) Address {
	url, name := set.String("url"), set.String("table")
	config, err := parseURL(strings.TrimPrefix(url, "jdbc:"))
	if err != nil {
		set.Fail("url", "%s", err)
	}
	return Address{name, config}
}

// Description names the table in plans and logs.
func (a Address) Description() string { return "postgres[" + a.Name + "]" }

// Place names the server, the database and the table, with no secret.
func (a Address) Place() string {
	c := a.config.ConnConfig
	return fmt.Sprintf("%s:%d/%s/%s", c.Host, c.Port, c.Database, a.Name)
}

// Identifier returns the table's name, after that of its schema if it has one.
func (a Address) Identifier() pgx.Identifier { return strings.SplitN(a.Name, ".", 2) }

// Pool returns at most size connections, each made when it is first needed. If setUp is not "", each runs it first.
func (a Address) Pool(ctx context.Context, size int, setUp string) (*pgxpool.Pool, error) {
	config := a.config.Copy()
	config.MaxConns = int32(size)
	c := config.ConnConfig
	c.RuntimeParams["timezone"], c.RuntimeParams["client_encoding"] = "UTC", "UTF8"
	if c.RuntimeParams["application_name"] == "" {
		c.RuntimeParams["application_name"] = "mbatch"
	}
	if c.ConnectTimeout == 0 {
		c.ConnectTimeout = ConnectTimeout
	}
	if setUp != "" {
		config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, setUp)
			return err
		}
	}
	return pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
}

// Quote spells the name of a column.
func Quote(name string) string { return pgx.Identifier{name}.Sanitize() }

// IndexOf finds a column by its name, or else by that in any letter case. It returns -1 if there is none.
func IndexOf(columns []string, name string) int {
	if place := slices.Index(columns, name); place >= 0 {
		return place
	}
	return slices.IndexFunc(columns, func(column string) bool { return strings.EqualFold(column, name) })
}

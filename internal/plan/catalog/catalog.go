// Package catalog keeps the databases and tables that outlive a session.
package catalog

import (
	"context"
	"errors"
	"path"
	"regexp"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// Default is the database that is always there.
const Default = "default"

// Catalog has databases and their tables. Its names are in lower case, and have passed CheckName.
type Catalog interface {
	// Databases returns the names of all, in order.
	Databases(ctx context.Context) ([]string, error)
	// Database returns nil if there is none of that name.
	Database(ctx context.Context, name string) (*Database, error)
	// CreateDatabase gives ErrExists if the name is taken.
	CreateDatabase(ctx context.Context, d *Database) error
	// DropDatabase forgets one that has no tables.
	DropDatabase(ctx context.Context, name string) error

	// Tables returns the names of a database's tables, in order.
	Tables(ctx context.Context, database string) ([]string, error)
	// Table returns nil if there is none of that name.
	Table(ctx context.Context, name Name) (*Table, error)
	// CreateTable gives ErrExists if the name is taken. Before the table can be found, it calls fill to write its first rows.
	CreateTable(ctx context.Context, t *Table, fill func() error) error
	// DropTable forgets a table, and deletes its files if it is managed.
	DropTable(ctx context.Context, t *Table) error

	// Folder returns where a database keeps its managed tables.
	Folder(database string) string
}

// ErrExists says that a name is taken.
var ErrExists = errors.New("it exists already")

// Database is a namespace of tables.
type Database struct {
	Name    string `json:"-"`
	Comment string `json:"comment,omitempty"`
}

// Name is that of a table.
type Name struct{ Database, Table string }

func (n Name) String() string { return n.Database + "." + n.Table }

// Table is what CREATE TABLE ... USING has said.
type Table struct {
	Name     Name   `json:"-"`
	Provider string `json:"provider"`
	// Columns has each as SQL declares it, with those of the partitions last.
	Columns       []string          `json:"columns"`
	PartitionedBy []string          `json:"partitionedBy,omitempty"`
	Options       map[string]string `json:"options,omitempty"`
	Properties    map[string]string `json:"properties,omitempty"`
	Comment       string            `json:"comment,omitempty"`
	// Managed says that the catalog owns its files. Otherwise they are at Location, or it has none.
	Managed  bool   `json:"managed,omitempty"`
	Location string `json:"location,omitempty"`
}

// Path returns where a table's files are. As in Spark, a relative location is in the folder of its database.
func Path(c Catalog, t *Table) string {
	switch {
	case t.Managed:
		return c.Folder(t.Name.Database) + "/" + t.Name.Table
	case t.Location == "" || path.IsAbs(t.Location) || strings.Contains(t.Location, ":"):
		return t.Location
	default:
		return storage.Clean(c.Folder(t.Name.Database) + "/" + t.Location)
	}
}

// A name is a part of a path, so it has neither a dot nor a slash. With _ in front it would be hidden, or the catalog's own.
var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_]{0,127}$`)

// CheckName refuses what cannot name a database or a table.
func CheckName(name string) error {
	if validName.MatchString(name) {
		return nil
	}
	return fault.Script("INVALID_SCHEMA_OR_RELATION_NAME", "`%s` cannot name a database or one of its tables", name).
		WithHint("Use up to 128 letters, digits and underscores, and start with a letter or a digit.")
}

package catalog

import (
	"cmp"
	"context"
	"slices"
)

// Draft returns a Catalog that reads as base does, and keeps its own changes in memory. It never fills a table.
func Draft(base Catalog) Catalog {
	return &draft{Catalog: base, databases: map[string]*Database{}, tables: map[Name]*Table{}}
}

// draft has nil for what it has dropped.
type draft struct {
	Catalog
	databases map[string]*Database
	tables    map[Name]*Table
}

func edited(names []string, name string, exists bool) []string {
	if names = slices.DeleteFunc(names, func(other string) bool { return other == name }); exists {
		names = append(names, name)
	}
	return slices.Sorted(slices.Values(names))
}

func (d *draft) Databases(ctx context.Context) ([]string, error) {
	names, err := d.Catalog.Databases(ctx)
	for name, database := range d.databases {
		names = edited(names, name, database != nil)
	}
	return names, err
}

func (d *draft) Database(ctx context.Context, name string) (*Database, error) {
	if database, changed := d.databases[name]; changed {
		return database, nil
	}
	return d.Catalog.Database(ctx, name)
}

func (d *draft) CreateDatabase(ctx context.Context, database *Database) error {
	if existing, err := d.Database(ctx, database.Name); existing != nil || err != nil {
		return cmp.Or(err, ErrExists)
	}
	d.databases[database.Name] = database
	return nil
}

func (d *draft) DropDatabase(_ context.Context, name string) error {
	d.databases[name] = nil
	return nil
}

func (d *draft) Tables(ctx context.Context, database string) ([]string, error) {
	names, err := d.Catalog.Tables(ctx, database)
	for name, table := range d.tables {
		if name.Database == database {
			names = edited(names, name.Table, table != nil)
		}
	}
	return names, err
}

func (d *draft) Table(ctx context.Context, name Name) (*Table, error) {
	if table, changed := d.tables[name]; changed {
		return table, nil
	}
	return d.Catalog.Table(ctx, name)
}

func (d *draft) CreateTable(ctx context.Context, t *Table, _ func() error) error {
	if existing, err := d.Table(ctx, t.Name); existing != nil || err != nil {
		return cmp.Or(err, ErrExists)
	}
	d.tables[t.Name] = t
	return nil
}

func (d *draft) DropTable(_ context.Context, t *Table) error {
	d.tables[t.Name] = nil
	return nil
}

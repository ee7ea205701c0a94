package unresolved

// CatalogChange is a statement that changes the databases or the tables that outlive a session, or chooses among them.
type CatalogChange interface {
	Statement
	changesCatalog()
}

// CreateTableUsing is Spark's CREATE TABLE ... USING. If it is Temporary, only the session knows the table.
type CreateTableUsing struct {
	CreateTable
	Provider, Location string
	Properties         []Option
	Temporary          bool
	Query              Relation // of AS, or nil
}

// Truncate deletes all rows of a table.
type Truncate struct {
	At
	Name string
}

// CreateDatabase adds a database.
type CreateDatabase struct {
	At
	Name, Comment string
	IfNotExists   bool
}

// DropDatabase removes a database, and with Cascade its tables.
type DropDatabase struct {
	At
	Name              string
	IfExists, Cascade bool
}

// Use chooses the database in which plain names are looked up.
type Use struct {
	At
	Database string
}

func (*CreateTableUsing) changesCatalog() {}
func (*Truncate) changesCatalog()         {}
func (*CreateDatabase) changesCatalog()   {}
func (*DropDatabase) changesCatalog()     {}
func (*Use) changesCatalog()              {}

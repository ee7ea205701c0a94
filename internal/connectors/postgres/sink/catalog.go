package sink

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/mbatch-engine/mbatch/internal/connectors/postgres/pg"
	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// table is what the database's catalog says of the sink's table.
type table struct {
	// Plain says that COPY can write it, and that no row of it waits for another transaction:
	// it has no unique index, exclusion constraint, trigger, rule or policy.
	Plain bool
	// Rewritten says that a trigger may fill in a row before it is stored.
	Rewritten bool
	// Unlogged names a table that gets its rows and is emptied by a crash, or is "".
	Unlogged string
	Columns  []column
}

// column is one of a table. A domain counts as the type under it.
type column struct {
	Name     string
	Declared string // its type, as the table's definition has it
	NotNull  bool
	Filled   bool   // it gets a value where none is written
	Computed bool   // it is generated, and takes no value
	Base     string // its type, without a length
	Stored   string // with one
	IsArray  bool

	// Of its values, or of an array's elements.
	Type     string // as in pg_type
	OID      uint32
	Modifier int32    // the length or precision, or -1
	Labels   []string // of an enum
}

const tableQuery = `
WITH RECURSIVE parts(oid) AS (SELECT to_regclass($1)::oid UNION SELECT inhrelid FROM pg_inherits JOIN parts ON inhparent = parts.oid),
reached(oid) AS (SELECT to_regclass($1)::oid UNION SELECT next.oid FROM reached, LATERAL ( -- through views and partitions
  SELECT inhrelid FROM pg_inherits WHERE inhparent = reached.oid UNION
  SELECT refobjid FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass
  WHERE ev_class = reached.oid AND ev_type = '1') next(oid))
SELECT json_build_object(
  'Plain', relkind IN ('r', 'p') AND NOT relhasrules AND NOT relrowsecurity
    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = ANY (ARRAY(TABLE parts)) AND (indisunique OR indisexclusion))
    AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (ARRAY(TABLE parts))),
  'Rewritten', EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgtype & 7 = 7), -- BEFORE INSERT FOR EACH ROW
  'Unlogged', (SELECT min(oid::regclass::text) FROM pg_class WHERE oid = ANY (ARRAY(TABLE reached)) AND relkind = 'r' AND relpersistence = 'u'),
  'Columns', (
    SELECT json_agg(json_build_object(
      'Name', attname, 'Declared', format_type(atttypid, atttypmod), 'NotNull', base.required, 'Filled', base.filled,
      'Computed', attgenerated <> '', 'Base', format_type(t.oid, -1), 'IsArray', t.oid <> e.oid, 'Type', e.typname, 'OID', e.oid::bigint,
      'Modifier', base.modifier, 'Stored', format_type(t.oid, base.modifier),
      'Labels', (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = e.oid)) ORDER BY attnum)
    FROM pg_attribute, LATERAL (
      WITH RECURSIVE domains(oid, modifier, required, filled, depth) AS (
        SELECT atttypid, atttypmod, attnotnull, atthasdef OR attidentity <> '', 0
        UNION ALL
        SELECT typbasetype, typtypmod, required OR typnotnull, filled OR typdefault IS NOT NULL, depth + 1
        FROM domains JOIN pg_type USING (oid) WHERE typtype = 'd')
      SELECT * FROM domains ORDER BY depth DESC LIMIT 1) base
    JOIN pg_type t ON t.oid = base.oid
    JOIN pg_type e ON e.oid = CASE t.typcategory WHEN 'A' THEN t.typelem ELSE t.oid END
    WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped))
FROM pg_class c WHERE oid = to_regclass($1)`

// schemaQuery gives the schema of a table, or that in which it would be created.
const schemaQuery = `SELECT coalesce(
  (SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)), current_schema(), 'public')`

// locate returns the name of the table with that of its schema.
func (o *output) locate(ctx context.Context) (pgx.Identifier, error) {
	name := o.Identifier()
	if len(name) == 2 {
		return name, nil
	}
	var schema string
	err := o.pool.QueryRow(ctx, schemaQuery, name.Sanitize()).Scan(&schema)
	return pgx.Identifier{schema, name[0]}, err
}

// inspect returns the table, or nil if there is none.
func (o *output) inspect(ctx context.Context) (t *table, err error) {
	if err = o.pool.QueryRow(ctx, tableQuery, o.name.Sanitize()).Scan(&t); errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return t, err
}

func (t *table) names() (names []string) {
	for _, c := range t.Columns {
		names = append(names, c.Name)
	}
	return names
}

// missing returns the fields for which the table has no column.
func (t *table) missing(fields []types.Field) (missing []types.Field) {
	names := t.names()
	for _, field := range fields {
		if pg.IndexOf(names, field.Name) < 0 {
			missing = append(missing, field)
		}
	}
	return missing
}

// definitions returns the definition of a column for each field, after a prefix.
func definitions(prefix string, fields []types.Field) string {
	var columns []string
	for _, field := range fields {
		columns = append(columns, prefix+pg.Quote(field.Name)+" "+pg.TypeFor(field.Type))
	}
	return strings.Join(columns, ", ")
}

func (o *output) createStatement() string {
	columns := definitions("", o.fields)
	if len(o.key) > 0 {
		var key []string
		for _, place := range o.key {
			key = append(key, pg.Quote(o.fields[place].Name))
		}
		columns += ", PRIMARY KEY (" + strings.Join(key, ", ") + ")"
	}
	return "CREATE TABLE " + o.name.Sanitize() + " (" + columns + ")"
}

func (o *output) extendStatement(added []types.Field) string {
	return "ALTER TABLE " + o.name.Sanitize() + " " + definitions("ADD COLUMN IF NOT EXISTS ", added)
}

package sink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/postgres/pg"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// The temporary tables in which an epoch's rows wait, unless they go straight to the sink's.
const (
	stagedRows = "pg_temp.mbatch_rows"
	stagedKeys = "pg_temp.mbatch_deleted"
)

// layout is how a query's rows get into one table.
//
// Rows that can wait for a lock must not touch the table before the epoch before them has committed, since that one
// might then wait for them in turn, which the database cannot see as a deadlock. They are staged, and applied in Prepare.
type layout struct {
	table            *table
	inserts, deletes stream
	begin            []string // starts a transaction
	apply            []step
}

// stream is one kind of COPY.
type stream struct {
	statement string
	columns   []binding
}

// step is a statement of Prepare.
type step struct {
	statement string
	column    string // the one to blame if it fails, or ""
}

// binding is a column of the query and the table's column for it.
type binding struct {
	column
	place    int // in the query's rows
	required bool
	encode   encoder
	parsed   bool // it travels as text, for the server to read
}

func (b binding) staged() string { return fmt.Sprint("c", b.place) }

// value is the expression for the table's column over a staged row s.
func (b binding) value() string {
	if b.parsed {
		return "s." + b.staged() + "::" + b.Base
	}
	return "s." + b.staged()
}

// stored is value as the column would hold it, which may be rounded.
func (b binding) stored() string {
	if b.Type == "bit" || b.Type == "varbit" { // a cast would cut what the column refuses
		return b.value()
	}
	return b.value() + "::" + b.Stored
}

func (b binding) stagedDefinition() string {
	switch {
	case !b.parsed:
		return b.staged() + " " + b.Base
	case b.IsArray:
		return b.staged() + " text[]"
	default:
		return b.staged() + " text"
	}
}

func (b binding) quoted() string { return pg.Quote(b.Name) }

func list(columns []binding, separator string, item func(binding) string) string {
	items := make([]string, len(columns))
	for i, b := range columns {
		items[i] = item(b)
	}
	return strings.Join(items, separator)
}

// newLayout checks that the table can take the query's rows. It leaves out the columns that mergeSchema will add.
func (o *output) newLayout(t *table) (*layout, error) {
	if t.Unlogged != "" {
		return nil, fault.Script("UNSUPPORTED_FEATURE.TABLE_OPERATION", "%s cannot be written exactly once, since %s is UNLOGGED: a crash of the server would empty it and keep its marker",
			o.Description(), t.Unlogged).WithHint("Run ALTER TABLE %s SET LOGGED.", t.Unlogged)
	}
	columns, err := o.bind(t)
	if err != nil {
		return nil, err
	}
	name := o.name.Sanitize()
	l := &layout{table: t, begin: []string{"BEGIN ISOLATION LEVEL READ COMMITTED"}}
	isParsed := func(b binding) bool { return b.parsed }
	if t.Plain && len(o.key) == 0 && o.mode == connector.Append && !slices.ContainsFunc(columns, isParsed) {
		l.inserts = stream{fmt.Sprintf("COPY %s (%s) FROM STDIN (FORMAT binary)", name, list(columns, ", ", binding.quoted)), columns}
		// Binary values say nothing of their types, so the columns have to stay as they were when they were checked.
		l.begin = append(l.begin, "LOCK ONLY "+name+" IN ROW EXCLUSIVE MODE")
		return l, nil
	}
	l.inserts = l.stage(stagedRows, columns)
	for _, b := range columns {
		if b.parsed { // on its own, since the server's error would not name the column
			l.apply = append(l.apply, step{fmt.Sprintf("SELECT count(%s) FROM %s s", b.value(), stagedRows), b.Name})
		}
	}
	isKey := func(b binding) bool { return slices.Contains(o.key, b.place) }
	key := slices.DeleteFunc(slices.Clone(columns), func(b binding) bool { return !isKey(b) })
	sameKey := list(key, " AND ", func(b binding) string { return "t." + b.quoted() + " = " + b.stored() })
	switch {
	case o.mode == connector.Changelog:
		l.deletes = l.stage(stagedKeys, key)
		l.add("DELETE FROM %s t USING %s s WHERE %s", name, stagedKeys, sameKey)
	case o.mode == connector.Complete && len(key) > 0:
		l.add("DELETE FROM %s t WHERE NOT EXISTS (SELECT FROM %s s WHERE %s)", name, stagedRows, sameKey)
	case o.mode == connector.Complete: // TRUNCATE would block readers, and show an empty table to older snapshots
		l.add("DELETE FROM %s", name)
	}
	l.add("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s s%s", name, list(columns, ", ", binding.quoted),
		list(columns, ", ", binding.value), stagedRows, onConflict(key, slices.DeleteFunc(slices.Clone(columns), isKey)))
	return l, nil
}

func (l *layout) add(format string, args ...any) {
	l.apply = append(l.apply, step{statement: fmt.Sprintf(format, args...)})
}

// stage returns the stream into a temporary table, which lasts as long as its connection.
func (l *layout) stage(name string, columns []binding) stream {
	l.begin = append(l.begin, fmt.Sprintf("CREATE TEMP TABLE IF NOT EXISTS %s (%s) ON COMMIT DELETE ROWS",
		name, list(columns, ", ", binding.stagedDefinition)))
	return stream{"COPY " + name + " FROM STDIN (FORMAT binary)", columns}
}

func onConflict(key, others []binding) string {
	if len(key) == 0 {
		return ""
	}
	action := "NOTHING"
	if len(others) > 0 {
		action = "UPDATE SET " + list(others, ", ", func(b binding) string { return b.quoted() + " = excluded." + b.quoted() })
	}
	return " ON CONFLICT (" + list(key, ", ", binding.quoted) + ") DO " + action
}

func (o *output) bind(t *table) (columns []binding, err error) {
	names := t.names()
	for place, field := range o.fields {
		at, isKey := pg.IndexOf(names, field.Name), slices.Contains(o.key, place)
		if at < 0 && (isKey || !o.mergeSchema) {
			return nil, o.lacks(field, names, isKey)
		} else if at < 0 {
			continue
		}
		b := binding{column: t.Columns[at], place: place, required: isKey || t.Columns[at].NotNull && !t.Rewritten}
		if b.Computed {
			return nil, fault.Script("DATA_SOURCE_TABLE_SCHEMA_MISMATCH", "column `%s` of %s is generated, and cannot be written", b.Name, o.Description()).
				WithHint("Leave it out of the query.")
		}
		if b.encode, b.parsed = encoderFor(field.Type, b.column, o.zone); b.encode == nil {
			return nil, fault.Script("INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST", "column `%s` of %s is %s, which cannot take %s",
				b.Name, o.Description(), b.Declared, field.Type.SQL()).WithHint("CAST the value in the query, or change the column's type.")
		}
		columns = append(columns, b)
	}
	for _, c := range t.Columns {
		if c.NotNull && !c.Filled && !t.Rewritten && !slices.ContainsFunc(columns, func(b binding) bool { return b.Name == c.Name }) {
			return nil, fault.Script("INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_FIND_DATA", "column `%s` of %s is NOT NULL, and the query has no value for it",
				c.Name, o.Description()).WithHint("Select one, or give the column a default.")
		}
	}
	return columns, nil
}

func (o *output) lacks(field types.Field, names []string, isKey bool) error {
	remedy := "Set 'mergeSchema' = 'true' to have it added."
	if isKey {
		remedy = "A column of the key is never added."
	}
	return fault.Script("INCOMPATIBLE_DATA_FOR_TABLE.EXTRA_COLUMNS", "%s has no column `%s`", o.Description(), field.Name).
		WithHint("It has %s. %s", strings.Join(names, ", "), remedy)
}

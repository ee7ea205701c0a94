package plan

import (
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format/debezium"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Upsert turns changes into the table that they make. A row replaces that of its key or, if Deleted is true in it,
// removes that. The output is the input without Deleted.
type Upsert struct {
	Input   Node
	Keys    []expr.ColumnID
	Deleted expr.ColumnID
	// Counted says that the Keys are all the data and not a primary key, so that equal rows add up.
	Counted bool
	// InOrder has the changes come out in the order in which they came in. Over a static input, which gives only
	// the final rows, their numbers in that order replace the last column instead.
	InOrder bool
	// Unavailable, if not 0, is the column debezium.Unavailable, which the output lacks too.
	// Origins then has the places in an event's row from which each column is made, with -1 for anything else.
	Unavailable expr.ColumnID
	Origins     map[expr.ColumnID][]int
}

func (n *Upsert) Inputs() []Node { return []Node{n.Input} }
func (n *Upsert) retracts() bool { return IsStreaming(n) }

func (n *Upsert) Columns() []Column {
	return slices.DeleteFunc(slices.Clone(n.Input.Columns()), func(column Column) bool { return column.ID == n.Deleted || column.ID == n.Unavailable })
}

// provided is what a source gives a table.
type provided struct {
	node           Node
	data, metadata []Column
	deleted        *Column // nil if rows are only added
	unavailable    *Column // nil if no row can leave a value out
}

// provide returns the rows of a table, as changes if its records are change events, or are Kafka's and have a primary key.
func (a Analyzer) provide(table *Table, primaryKey []string) (provided, error) {
	metadata, err := types.FromArrow(table.Info.Metadata)
	if err != nil {
		return provided{}, err
	}
	events := strings.EqualFold(table.Info.Format, debezium.Name)
	if events {
		table.Fields = debezium.Fields(table.Fields)
	}
	scan := &Scan{Table: table}
	for i, field := range slices.Concat(table.Fields, metadata) {
		if scan.Output = append(scan.Output, columnOf(field)); i < len(table.Fields) {
			scan.Fields = append(scan.Fields, i)
		} else {
			scan.Metadata = append(scan.Metadata, field.Name)
		}
	}
	p := provided{node: scan, data: scan.Output[:len(table.Fields)], metadata: scan.Output[len(table.Fields):]}
	switch {
	case events:
		return p.ofEvents(primaryKey != nil), nil
	case primaryKey != nil && table.Info.Kind == "kafka":
		return a.withTombstones(p, primaryKey)
	default:
		return p, nil
	}
}

func textLiteral(value string) *expr.Expr { return expr.Literal(types.String, value) }

// ofEvents turns each event into the row that it adds, after the one that it removes. With a key, an update needs only the first.
func (p provided) ofEvents(keyed bool) provided {
	before, after, op := p.data[debezium.Before].Ref(), p.data[debezium.After].Ref(), p.data[debezium.Op].Ref()
	change := func(row *expr.Expr, deleted bool) *expr.Expr {
		return expr.Struct([]string{"row", "deleted"}, []*expr.Expr{row, expr.Literal(types.Boolean, deleted)})
	}
	branches := []*expr.Expr{called("=", op, textLiteral("d")), called("array", change(before, true))}
	if !keyed {
		const noOldRow = "an update has no 'before'; declare the table's PRIMARY KEY, or have the database log whole rows"
		old := called("if", called("isnull", before), called("raise_error", textLiteral(noOldRow)), before)
		branches = append(branches, called("=", op, textLiteral("u")), called("array", change(old, true), change(after, false)))
	}
	row, deleted := newColumn("row", after.Type), newColumn("deleted", types.Boolean)
	changes := &Generate{
		Input: p.node, Keep: IDs(p.node.Columns()), Generated: []Column{row, deleted},
		Rows: called("case", append(branches, called("isnotnull", op), called("array", change(after, false)))...),
	}
	data := mapped(row.Type.Fields, func(field types.Field) Named {
		return named(field.Name, called(".", row.Ref(), textLiteral(field.Name)))
	})
	rows := provided{
		node: extend(changes, data), data: columnsOf(data), deleted: &deleted,
		metadata: slices.Concat(p.metadata, p.data[debezium.Op:debezium.Unavailable]),
	}
	if keyed && slices.ContainsFunc(data, func(item Named) bool { return item.Type.IsBytes() || item.Type.IsNested() }) {
		rows.unavailable = &p.data[debezium.Unavailable]
	}
	return rows
}

// withTombstones makes a record with no value delete its key. Unless the table's keyColumns have read that from
// the record's key, it is taken to be a JSON object there or, for a key of one column, the value as text.
func (a Analyzer) withTombstones(p provided, primaryKey []string) (provided, error) {
	field := func(name string) *expr.Expr { return p.metadata[scopeOf(p.metadata).indexOf(name)].Ref() }
	deleted := named("deleted", called("isnull", field("value")))
	keyText, err := a.Env.Cast(field("key"), types.String)
	items, data := []Named{deleted}, slices.Clone(p.data)
	for _, name := range primaryKey {
		place := scopeOf(data).indexOf(name)
		if place < 0 || err != nil {
			continue // a metadata or computed column, which has its value anyway
		}
		column := data[place]
		inKey := called("get_json_object", keyText, textLiteral("$['"+column.Name+"']"))
		enveloped := called("get_json_object", keyText, textLiteral("$.payload['"+column.Name+"']"))
		candidates := []*expr.Expr{inKey, enveloped}
		if len(primaryKey) == 1 {
			candidates = append(candidates, keyText)
		}
		var fromKey *expr.Expr
		if fromKey, err = a.Env.TryCast(called("coalesce", candidates...), column.Type); err == nil {
			unreadable := called("raise_error", textLiteral("the key of a tombstone does not give "+column.Name+"; set 'keyColumns' and 'keyFormat'"))
			items = append(items, named(column.Name, called("if", deleted.Expr, called("coalesce", column.Ref(), fromKey, unreadable), column.Ref())))
			data[place] = items[len(items)-1].Column
		}
	}
	return provided{node: extend(p.node, items), data: data, metadata: p.metadata, deleted: &deleted.Column}, err
}

// withDeleted returns the relation of a table's changes with the columns that tell the deletes and the unavailable values.
func withDeleted(r *Relation, p provided) *Relation {
	node, columns := r.Node, slices.Clip(r.columns)
	for _, column := range []*Column{p.deleted, p.unavailable} {
		if column != nil {
			node, _ = thread(node, func(n Node) (Node, *Column) {
				if IndexOf(n.Columns(), column.ID) >= 0 {
					return n, column
				}
				return nil, nil
			}, nil)
			columns = append(columns, scopedOf(*column))
		}
	}
	return newRelation(node, columns, nil)
}

// originsOf returns the places in data of the columns from which the steps of a table's declaration make one of theirs.
func originsOf(n Node, id expr.ColumnID, data []Column) (places []int) {
	if place := IndexOf(data, id); place >= 0 || is[*Generate](n) {
		return []int{place}
	}
	project, ok := n.(*Project)
	if !ok {
		return originsOf(n.Inputs()[0], id, data)
	}
	for _, read := range project.Items[IndexOf(n.Columns(), id)].Expr.Columns() {
		if IndexOf(project.Input.Columns(), read) >= 0 {
			places = append(places, originsOf(project.Input, read, data)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(places)))
}

// upserted returns the table that the result of withDeleted makes.
func upserted(changes *Relation, p provided, schema *sql.Schema) (*Relation, error) {
	last := len(changes.columns) - 1
	node := &Upsert{Input: changes.Node, Deleted: p.deleted.ID, Counted: schema.PrimaryKey == nil}
	if p.unavailable != nil {
		last--
		node.Unavailable, node.Origins = p.unavailable.ID, map[expr.ColumnID][]int{}
		for _, column := range node.Columns() {
			node.Origins[column.ID] = originsOf(node.Input, column.ID, p.data)
		}
	}
	names := schema.PrimaryKey
	if node.Counted {
		names = types.Names(schema.Fields())
	}
	for _, name := range names {
		place := changes.columns[:last].indexOf(name)
		if place < 0 {
			return nil, fault.Locate(unresolved([]string{name}, changes.columns[:last]), schema.Columns[0].Pos)
		}
		node.Keys = append(node.Keys, changes.columns[place].id)
	}
	return newRelation(node, changes.columns[:last], nil), nil
}

// asVersions returns a table as the changes that make it, and the condition that a change is no delete.
// For a table that is not made by an Upsert, that is nil.
func asVersions(table *Relation) (*Relation, *expr.Expr) {
	node, deleted := thread(table.Node, func(n Node) (Node, *Column) {
		if upsert, ok := n.(*Upsert); ok {
			return added(upsert.wholeChanges(), "deleted", expr.Column(upsert.Deleted, "deleted", types.Boolean))
		}
		return nil, nil
	}, nil)
	if deleted == nil {
		return table, nil
	}
	return edited(table, func(r *Relation) { r.Node, r.wide, r.hidden = node, node, nil }), called("not", deleted.Ref())
}

// wholeChanges returns the input for a step that has no earlier row from which to take an unavailable value.
func (n *Upsert) wholeChanges() Node {
	if n.Unavailable == 0 {
		return n.Input
	}
	const reason = "a version for a temporal join has the placeholder for an unavailable (TOAST) value. " + debezium.UnavailableHint
	columns := n.Input.Columns()
	optional := called(".", columns[IndexOf(columns, n.Unavailable)].Ref(), textLiteral("optional"))
	yes := expr.Literal(types.Boolean, true)
	return &Filter{Input: n.Input, Condition: called("if", called("coalesce", optional, yes), yes, called("raise_error", textLiteral(reason)))}
}

// InOrderOfArrival returns an optimized plan in which the rows of an Upsert come in the order of their last changes,
// and a column that tells them apart. If n has no Upsert under its stateless steps, the column is nil.
func InOrderOfArrival(n Node) (Node, *Column) {
	streaming := IsStreaming(n)
	return thread(n, func(n Node) (Node, *Column) {
		upsert, ok := n.(*Upsert)
		if !ok || IsStreaming(n) != streaming {
			return nil, nil
		}
		keys := []*expr.Expr{expr.Literal(types.Int, int32(0))}
		for _, column := range n.Columns() {
			if slices.Contains(upsert.Keys, column.ID) && !column.Type.Contains(types.KindMap) {
				keys = append(keys, column.Ref())
			}
		}
		upsert = edited(upsert, func(n *Upsert) { n.InOrder = true })
		if n = upsert; !streaming {
			var number *Column
			upsert.Input, number = added(upsert.Input, "arrival", expr.Literal(types.BigInt, int64(0)))
			n = &Sort{Input: upsert, Keys: []SortKey{{Column: number.ID}}}
		}
		return added(n, "row_key", called("xxhash64", keys...))
	}, nil)
}

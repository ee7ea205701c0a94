package logical

import (
	"cmp"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Schema returns the fields of an analysed plan, with the nullability and the metadata that Spark gives them.
// They are for people and other programs: no operator relies on them.
func Schema(n Node) []types.Field { return schemas{}.of(n) }

// schemas remembers each node's fields, because an analysed plan may use a node many times.
type schemas map[Node][]types.Field

func (s schemas) of(n Node) []types.Field {
	if s[n] == nil {
		s[n] = s.derive(n)
	}
	return s[n]
}

func (s schemas) derive(n Node) []types.Field {
	known := inputFields{}
	for side, input := range n.Inputs() {
		join, isJoin := n.(*Join)
		columns := input.Columns()
		for i, field := range s.of(input) {
			field.NotNull = field.NotNull && (!isJoin || !join.Pads(side))
			known[columns[i].ID] = field
		}
	}
	columns := n.Columns()
	fields := make([]types.Field, len(columns))
	for i, column := range columns {
		field, passed := known[column.ID]
		if !passed {
			field = types.Field{Type: column.Type, NotNull: column.NotNull, Metadata: column.Metadata}
		}
		switch n := n.(type) {
		case *Project:
			field = known.item(n.Items[i])
		case *Aggregate:
			if i < len(n.Keys) {
				field = known.item(n.Keys[i])
			} else {
				field.NotNull = !n.Calls[i-len(n.Keys)].Call.Nullable()
			}
		case *Expand:
			field.NotNull = !slices.ContainsFunc(n.Projections, func(row []*expr.Expr) bool { return !known.of(row[i]).NotNull })
		case *Union:
			field.Metadata = s.of(n.Branches[0])[i].Metadata
			field.NotNull = !slices.ContainsFunc(n.Branches, func(branch Node) bool { return !s.of(branch)[i].NotNull })
		case *Generate:
			if own := i - len(n.Keep); own >= 0 {
				field = known.of(n.Rows).Type.Elem.Fields[own]
				field.NotNull = field.NotNull && !n.Outer
			}
		case *Over:
			if !passed {
				field.NotNull = n.Calls[i-len(columns)+len(n.Calls)].isNeverNull()
			}
		case *Window, *Join: // which add a window, or a mark
			field.NotNull = field.NotNull || !passed
		}
		field.Name = column.Name
		fields[i] = field
	}
	return fields
}

func (call OverCall) isNeverNull() bool {
	if call.Aggregate != nil {
		return !call.Aggregate.Nullable()
	}
	return call.Function != "lag" && call.Function != "nth_value"
}

// inputFields is what is known of the columns that a node reads.
type inputFields map[expr.ColumnID]types.Field

func (known inputFields) item(item Named) types.Field {
	field := known.of(item.Expr)
	field.Metadata = cmp.Or(item.Metadata, field.Metadata)
	return field
}

// of describes the value of e, down to the parts that a constructor puts together and that a generator takes apart.
func (known inputFields) of(e *expr.Expr) types.Field {
	if field, ok := known[e.Column]; ok && e.Op == expr.OpColumn {
		return field
	}
	field := types.Field{Type: e.Type, NotNull: !e.Nullable(func(id expr.ColumnID) bool { return !known[id].NotNull })}
	isNullable := func(arg *expr.Expr) bool { return !known.of(arg).NotNull }
	switch {
	case e.Op == expr.OpLiteral && e.Type.Kind == types.KindArray:
		elements, _ := e.Value.([]any)
		field.Type = Edited(e.Type, func(t *types.Type) { t.ElemNotNull = !slices.Contains(elements, nil) })
	case e.Calls("array"):
		field.Type = Edited(e.Type, func(t *types.Type) { t.ElemNotNull = !slices.ContainsFunc(e.Args, isNullable) })
	case (e.Calls("struct") || e.Calls("named_struct")) && len(e.Args) == len(e.Type.Fields):
		parts := each.Map(e.Args, known.of)
		for i := range parts {
			parts[i].Name = e.Type.Fields[i].Name
		}
		field.Type = types.Struct(parts...)
	case e.Calls(".") && e.Args[0].Type.Kind == types.KindStruct:
		whole, name := known.of(e.Args[0]), e.Args[1].Value
		if place := slices.IndexFunc(whole.Type.Fields, func(part types.Field) bool { return part.Name == name }); place >= 0 {
			field = whole.Type.Fields[place]
			field.NotNull = field.NotNull && whole.NotNull
		}
	case e.Calls("explode") || e.Calls("posexplode"):
		parts := slices.Clone(e.Type.Elem.Fields)
		for i := range parts { // a place or a key, but for the last
			parts[i].NotNull = i < len(parts)-1 || known.of(e.Args[0]).Type.ElemNotNull
		}
		field.Type = types.Array(types.Struct(parts...))
	case e.Calls(ExistsSubquery):
		field.NotNull = true
	}
	return field
}

package plan

import "github.com/mbatch-engine/mbatch/internal/frontend/sql"

// flatMap replaces each row by those that a function makes of it. The function is given all the columns,
// and binds to an array of structs, whose fields are the new columns.
func (r *Relation) flatMap(function sql.Function) (*Relation, error) {
	rows, err := function(mapped(r.columns, scoped.ref))
	if err != nil {
		return nil, err
	}
	node := &Generate{Input: r.Node, Rows: rows}
	for _, field := range rows.Type.Elem.Fields {
		node.Generated = append(node.Generated, newColumn(field.Name, field.Type))
	}
	return relationOf(node), nil
}

package analyzer

import (
	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// flatMap replaces each row by those that a function makes of it. The function is given all the columns,
// and binds to an array of structs, whose fields are the new columns.
func (r *Relation) flatMap(function unresolved.Function) (*Relation, error) {
	rows, err := function(each.Map(r.columns, scoped.ref))
	if err != nil {
		return nil, err
	}
	node := &logical.Generate{Input: r.Node, Rows: rows}
	for _, field := range rows.Type.Elem.Fields {
		node.Generated = append(node.Generated, logical.NewColumn(field.Name, field.Type))
	}
	return relationOf(node), nil
}

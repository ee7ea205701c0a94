package plan

// FlatMap replaces each row by those that a function makes of it. The function is given all the columns,
// and binds to an array of structs, whose fields are the new columns.
func (r *Relation) FlatMap(function Function) (*Relation, error) {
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

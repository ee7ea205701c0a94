package compare

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// carried is a plan with one more column at its end: the largest value of a field in the source rows behind each row.
type carried struct {
	Node logical.Node // nil if the field does not reach the output
	// Summarizes says that an aggregate is on the field's way, so that one row stands for many.
	Summarizes bool
}

// carry takes a BIGINT field through a plan. It must have been added to the end of tables' Fields after their analysis.
func carry(n logical.Node, name string) carried {
	c := &carrier{name: name}
	n, value := c.carry(n)
	if value == nil {
		return carried{}
	}
	own := slices.DeleteFunc(slices.Clone(n.Columns()), func(column logical.Column) bool { return column.Name == name })
	return carried{logical.NewProject(n, append(logical.Passed(own), logical.NewNamed(name, value))), c.summarizes}
}

type carrier struct {
	name       string
	summarizes bool
}

// carry returns n with the columns that the value needs, and the value over those columns, or nil.
func (c *carrier) carry(n logical.Node) (logical.Node, *expr.Expr) {
	inputs, values := slices.Clone(n.Inputs()), make([]*expr.Expr, len(n.Inputs()))
	for i := range inputs {
		inputs[i], values[i] = c.carry(inputs[i])
	}
	if _, isScan := n.(*logical.Scan); !isScan && !slices.ContainsFunc(values, func(e *expr.Expr) bool { return e != nil }) {
		return n, nil
	}
	added := logical.NewColumn(c.name, types.BigInt)
	switch n := n.WithInputs(inputs).(type) {
	case *logical.Scan:
		place := len(n.Table.Fields) - 1
		if place < 0 || n.Table.Fields[place].Name != c.name {
			return n, nil
		}
		n.Output, n.Fields = slices.Insert(slices.Clone(n.Output), len(n.Fields), added), append(slices.Clip(n.Fields), place)
		return n, added.Ref()
	case *logical.Project:
		n.Items = append(slices.Clip(n.Items), logical.Named{Column: added, Expr: values[0]})
		return n, added.Ref()
	case *logical.Generate:
		n.Input, n.Keep = logical.Extend(n.Input, []logical.Named{{Column: added, Expr: values[0]}}), append(slices.Clip(n.Keep), added.ID)
		return n, added.Ref()
	case *logical.Expand:
		n.Output = append(slices.Clip(n.Output), added)
		n.Projections = each.Map(n.Projections, func(row []*expr.Expr) []*expr.Expr { return append(slices.Clip(row), values[0]) })
		return n, added.Ref()
	case *logical.Aggregate:
		largest, _ := agg.Bind(expr.Env{}, "max", values) // of a BIGINT
		n.Calls, c.summarizes = append(slices.Clip(n.Calls), logical.AggregateCall{Column: added, Call: largest}), true
		return n, added.Ref()
	case *logical.Union:
		for i, branch := range n.Branches {
			own := slices.DeleteFunc(slices.Clone(branch.Columns()), func(column logical.Column) bool { return column.Name == c.name })
			if values[i] == nil {
				values[i] = expr.Literal(types.BigInt, nil)
			}
			n.Branches[i] = logical.NewProject(branch, append(logical.Passed(own), logical.NewNamed(c.name, values[i])))
		}
		n.Output = append(slices.Clip(n.Output), added)
		return n, added.Ref()
	default: // it passes its inputs' columns on, or else loses them
		visible := logical.SetOf(logical.IDs(n.Columns()))
		switch values = slices.DeleteFunc(values, func(e *expr.Expr) bool { return e == nil || !visible.Covers(e) }); len(values) {
		case 0:
			return n, nil
		case 1:
			return n, values[0]
		default:
			return n, logical.Called("greatest", values...)
		}
	}
}

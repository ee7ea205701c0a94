package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Carried is a plan with one more column at its end: the largest value of a field in the source rows behind each row.
type Carried struct {
	Node Node // nil if the field does not reach the output
	// Summarizes says that an aggregate is on the field's way, so that one row stands for many.
	Summarizes bool
}

// Carry takes a BIGINT field through a plan. It must have been added to the end of tables' Fields after their analysis.
func Carry(n Node, name string) Carried {
	c := &carrier{name: name}
	n, carried := c.carry(n)
	if carried == nil {
		return Carried{}
	}
	own := slices.DeleteFunc(slices.Clone(n.Columns()), func(column Column) bool { return column.Name == name })
	return Carried{project(n, append(passed(own), named(name, carried))), c.summarizes}
}

type carrier struct {
	name       string
	summarizes bool
}

// carry returns n with the columns that the value needs, and the value over those columns, or nil.
func (c *carrier) carry(n Node) (Node, *expr.Expr) {
	inputs, values := slices.Clone(n.Inputs()), make([]*expr.Expr, len(n.Inputs()))
	for i := range inputs {
		inputs[i], values[i] = c.carry(inputs[i])
	}
	if _, isScan := n.(*Scan); !isScan && !slices.ContainsFunc(values, func(e *expr.Expr) bool { return e != nil }) {
		return n, nil
	}
	added := newColumn(c.name, types.BigInt)
	switch n := withInputs(n, inputs).(type) {
	case *Scan:
		place := len(n.Table.Fields) - 1
		if place < 0 || n.Table.Fields[place].Name != c.name {
			return n, nil
		}
		n.Output, n.Fields = slices.Insert(slices.Clone(n.Output), len(n.Fields), added), append(slices.Clip(n.Fields), place)
		return n, added.Ref()
	case *Project:
		n.Items = append(slices.Clip(n.Items), Named{added, values[0]})
		return n, added.Ref()
	case *Generate:
		n.Input, n.Keep = extend(n.Input, []Named{{added, values[0]}}), append(slices.Clip(n.Keep), added.ID)
		return n, added.Ref()
	case *Expand:
		n.Output = append(slices.Clip(n.Output), added)
		n.Projections = mapped(n.Projections, func(row []*expr.Expr) []*expr.Expr { return append(slices.Clip(row), values[0]) })
		return n, added.Ref()
	case *Aggregate:
		largest, _ := agg.Bind(expr.Env{}, "max", values) // of a BIGINT
		n.Calls, c.summarizes = append(slices.Clip(n.Calls), AggregateCall{added, largest}), true
		return n, added.Ref()
	case *Union:
		for i, branch := range n.Branches {
			own := slices.DeleteFunc(slices.Clone(branch.Columns()), func(column Column) bool { return column.Name == c.name })
			if values[i] == nil {
				values[i] = expr.Literal(types.BigInt, nil)
			}
			n.Branches[i] = project(branch, append(passed(own), named(c.name, values[i])))
		}
		n.Output = append(slices.Clip(n.Output), added)
		return n, added.Ref()
	default: // it passes its inputs' columns on, or else loses them
		visible := setOf(IDs(n.Columns()))
		switch values = slices.DeleteFunc(values, func(e *expr.Expr) bool { return e == nil || !visible.covers(e) }); len(values) {
		case 0:
			return n, nil
		case 1:
			return n, values[0]
		default:
			return n, called("greatest", values...)
		}
	}
}

package analyzer

import (
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// maxPlanNodes stops views that each use the one before twice, and so double the plan at every step.
const maxPlanNodes = 200_000

const tooComplex = "FAILED_TO_PARSE_TOO_COMPLEX"

func (a Analyzer) setOperation(operation *unresolved.SetOperation) (*Relation, error) {
	if operation.Operator != "UNION" {
		return a.intersectOrExcept(operation)
	}
	branches, err := each.Try(operation.Inputs, a.Analyze)
	if err != nil {
		return nil, err
	}
	if operation.ByName {
		return a.unionByName(branches[0], branches[1], operation.AllowMissing)
	}
	r, err := a.union(branches...)
	if err == nil && !operation.All {
		r, err = r.distinct()
	}
	return r, fault.Locate(err, operation.Pos)
}

// union returns all the rows of the relations, whose columns meet by place. The first gives them their names,
// and says which is the event time.
func (a Analyzer) union(relations ...*Relation) (*Relation, error) {
	first := relations[0].Node.Columns()
	common := types.Of(logical.Fields(first))
	for n, r := range relations {
		if len(r.columns) != len(first) {
			return nil, fault.Script("NUM_COLUMNS_MISMATCH", "the first input of the union has %d columns, but input %d has %d",
				len(first), n+1, len(r.columns))
		}
		for i, column := range r.columns {
			wider, ok := expr.CommonType(common[i], column.typ)
			if !ok {
				return nil, fault.Script("INCOMPATIBLE_COLUMN_TYPE", "column %d of the union, %s, is %s in input %d but %s before",
					i+1, quoted(first[i].Name), column.typ.SQL(), n+1, common[i].SQL()).
					WithHint("Columns meet by place, not by name. Check their order, or CAST one.")
			}
			common[i] = wider
		}
	}
	branches, err := each.Try(relations, func(r *Relation) (logical.Node, error) { return a.widen(r.Node, common) })
	if err != nil {
		return nil, err
	}
	node := &logical.Union{Branches: branches, Output: slices.Clone(branches[0].Columns())}
	for i := range node.Output {
		node.Output[i].ID = expr.NewColumnID()
	}
	if err := checkSize(node); err != nil {
		return nil, err
	}
	return relationOf(node), nil
}

func checkSize(n logical.Node) error {
	size := 0
	if logical.Contains(n, func(logical.Node) bool { size++; return size > maxPlanNodes }) {
		return fault.Script(tooComplex, "the plan has more than %d steps", maxPlanNodes).
			WithHint("Each use of a view or a WITH query counts in full.")
	}
	return nil
}

// widen casts the columns of n to the given types.
func (a Analyzer) widen(n logical.Node, to []*types.Type) (logical.Node, error) {
	columns := n.Columns()
	if slices.EqualFunc(types.Of(logical.Fields(columns)), to, (*types.Type).Equal) {
		return n, nil
	}
	items := make([]logical.Named, len(columns))
	for i, column := range columns {
		value, err := a.Env.Cast(column.Ref(), to[i])
		if err != nil {
			return nil, err
		}
		items[i] = logical.NewNamed(column.Name, value)
	}
	return logical.NewProject(n, items), nil
}

// unionByName is Union with the columns, and the fields of structs, meeting by name.
// With allowMissing, one that a side lacks is NULL there.
func (a Analyzer) unionByName(left, right *Relation, allowMissing bool) (*Relation, error) {
	sides := []*Relation{left, right}
	for _, side := range sides {
		if err := checkUniqueNames(side.columns.names()); err != nil {
			return nil, err
		}
	}
	shape := mergeFields(logical.Fields(left.Node.Columns()), logical.Fields(right.Node.Columns()))
	sides, err := each.Try(sides, func(side *Relation) (*Relation, error) {
		values, err := a.binder("").arrange(itemsOf(side.columns), shape, allowMissing)
		if err != nil {
			return nil, err
		}
		items := make([]logical.Named, len(shape))
		for i, field := range shape {
			items[i] = logical.NewNamed(field.Name, values[i])
		}
		return relationOf(logical.NewProject(side.Node, items)), nil
	})
	if err != nil {
		return nil, err
	}
	return a.union(sides...)
}

// mergeFields returns the fields of left and then those that only right has, at every depth of structs.
func mergeFields(left, right []types.Field) []types.Field {
	merged := slices.Clone(left)
	for _, field := range right {
		if at := types.IndexOf(left, field.Name); at < 0 {
			merged = append(merged, field)
		} else if left[at].Type.Kind == types.KindStruct && field.Type.Kind == types.KindStruct {
			merged[at].Type = types.Struct(mergeFields(left[at].Type.Fields, field.Type.Fields)...)
		}
	}
	return merged
}

// arrange returns the value of each field of shape, taken from the item of its name.
func (b binder) arrange(items []item, shape []types.Field, allowMissing bool) ([]*expr.Expr, error) {
	return each.Try(shape, func(field types.Field) (*expr.Expr, error) {
		at := slices.IndexFunc(items, func(it item) bool { return strings.EqualFold(it.name, field.Name) })
		if at < 0 && allowMissing {
			return expr.Literal(field.Type, nil), nil
		} else if at < 0 {
			return nil, fault.Script("UNRESOLVED_COLUMN_AMONG_FIELD_NAMES", "only one side of the union has %s",
				quoted(field.Name)).WithHint("Allow missing columns to have it NULL on the other side.")
		}
		value := items[at].bound
		if value.Type.Kind != types.KindStruct || field.Type.Kind != types.KindStruct || value.Type.Equal(field.Type) {
			return value, nil
		}
		fields, err := b.fieldItems(value)
		if err != nil {
			return nil, err
		}
		values, err := b.arrange(fields, field.Type.Fields, allowMissing)
		if err != nil {
			return nil, err
		}
		rebuilt := expr.Struct(types.Names(field.Type.Fields), values)
		return b.Env.Call("nvl2", value, rebuilt, expr.Literal(rebuilt.Type, nil))
	})
}

func checkUniqueNames(names []string) error {
	seen := map[string]bool{}
	for _, name := range names {
		if seen[strings.ToLower(name)] {
			return fault.Script("COLUMN_ALREADY_EXISTS", "two columns are named %s", quoted(name)).
				WithHint("Give one of them another alias.")
		}
		seen[strings.ToLower(name)] = true
	}
	return nil
}

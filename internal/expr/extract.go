package expr

import (
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("collections", []function{
		{".", "base, name", "A field of a struct, that field of each struct in an array, or a map's value.", bindExtract},
		{"[]", "base, key", "An array's element, counted from 0; a map's value, or NULL; or a struct's field.", bindExtract},
	})
}

var errArrayIndex = &problem{"INVALID_ARRAY_INDEX", "the index is outside the array"}

// Field binds base.name.
func (env Env) Field(base *Expr, name string) (*Expr, error) {
	return env.Call(".", base, textLiteral(name))
}

func bindExtract(c *call) *Expr {
	name, named := literal[string](c.args[1])
	switch base := c.args[0].Type; {
	case named && base.Kind == types.KindStruct:
		return bindField(c, base, name, func(t *types.Type) *types.Type { return t }, (*vec.Vector).Field)
	case named && base.Kind == types.KindArray && base.Elem.Kind == types.KindStruct:
		return bindField(c, base.Elem, name, types.Array, fieldOfElements)
	case base.Kind == types.KindArray:
		if c.name = "[]"; !c.args[1].Type.IsIntegral() && c.args[1].Type.Kind != types.KindNull {
			return c.wrongType(1, "an integer")
		}
		return c.want(nil, types.BigInt).strict(base.Elem, eachRow(appendElement))
	case base.Kind == types.KindMap:
		c.name = "[]"
		c.wantOrdered(base.Key)
		return c.want(nil, base.Key).strict(base.Elem, eachRow(appendMapValue))
	case base.Kind == types.KindStruct:
		return c.fail(fault.Script("INVALID_EXTRACT_FIELD_TYPE", "%s needs a field's name as a string literal", c))
	case base.Kind == types.KindNull:
		return null(base)
	default:
		return c.fail(fault.Script("INVALID_EXTRACT_BASE_FIELD_TYPE", "%s needs a struct, an array or a map, but %s is %s",
			c, shorten(c.args[0].String()), base.SQL()))
	}
}

func bindField(c *call, holder *types.Type, name string, result func(*types.Type) *types.Type,
	get func(*vec.Vector, int) *vec.Vector,
) *Expr {
	i, names := types.IndexOf(holder.Fields, name), types.Names(holder.Fields)
	if i < 0 {
		return c.fail(fault.Script("FIELD_NOT_FOUND", "%s has no field %s; its fields are %s", shorten(c.args[0].String()),
			types.QuoteName(name), shorten(strings.Join(names, ", "))).WithHint("%s", fault.DidYouMean(name, names)))
	}
	if slices.ContainsFunc(names[i+1:], func(other string) bool { return strings.EqualFold(other, name) }) {
		return c.fail(fault.Script("AMBIGUOUS_REFERENCE_TO_FIELDS", "%s has several fields named %s",
			shorten(c.args[0].String()), types.QuoteName(name)))
	}
	c.name = "."
	return cheap(c.returns(result(holder.Fields[i].Type), func(in *Rows, args []*Expr) (*vec.Vector, error) {
		base, err := args[0].Eval(in)
		if err != nil {
			return nil, err
		}
		return get(base, i), nil
	}))
}

func fieldOfElements(array *vec.Vector, i int) *vec.Vector {
	field := array.Children[0].Field(i)
	return withEntries(array, types.Array(field.Type), field)
}

func appendElement(f *frame, i int) error {
	from, to := f.args[0].Bounds(i)
	index := vec.Values[int64](f.args[1])[i]
	if index < 0 || index >= int64(to-from) {
		return errArrayIndex
	}
	f.out.AppendRow(f.args[0].Children[0], from+int(index))
	return nil
}

func appendMapValue(f *frame, i int) error {
	entries := f.args[0]
	for k, end := entries.Bounds(i); k < end; k++ {
		if vec.Compare(entries.Children[0], k, f.args[1], i) == 0 {
			f.out.AppendRow(entries.Children[1], k)
			return nil
		}
	}
	return errNull
}

package expr

import (
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

func init() {
	Register("collections",
		Func(".", "base, name", "A field of a struct, that field of each struct in an array, or a map's value.", bindExtract, OfInstants),
		Func("[]", "base, key", "An array's element, counted from 0; a map's value, or NULL; or a struct's field.", bindExtract, OfInstants),
	)
}

// ErrArrayIndex is the problem of an index counted from 0.
var ErrArrayIndex = &Problem{"INVALID_ARRAY_INDEX", "the index is outside the array"}

// Field binds base.name.
func (env Env) Field(base *Expr, name string) (*Expr, error) {
	return env.Call(".", base, TextLiteral(name))
}

func bindExtract(c *Call) *Expr {
	name, named := LiteralValue[string](c.Args[1])
	switch base := c.Args[0].Type; {
	case named && base.Kind == types.KindStruct:
		return bindField(c, base, name, func(t *types.Type) *types.Type { return t }, (*vec.Vector).Field)
	case named && base.Kind == types.KindArray && base.Elem.Kind == types.KindStruct:
		return bindField(c, base.Elem, name, types.Array, fieldOfElements)
	case base.Kind == types.KindArray:
		if c.Name, c.traits = "[]", c.traits|MayBeNull; !c.Args[1].Type.IsIntegral() && c.Args[1].Type.Kind != types.KindNull {
			return c.WrongType(1, "an integer")
		}
		return c.Want(nil, types.BigInt).Strict(base.Elem, EachRow(appendElement))
	case base.Kind == types.KindMap:
		c.Name, c.traits = "[]", c.traits|MayBeNull
		c.WantOrdered(base.Key)
		return c.Want(nil, base.Key).Strict(base.Elem, EachRow(AppendMapValue))
	case base.Kind == types.KindStruct:
		return c.Fail(fault.Script("INVALID_EXTRACT_FIELD_TYPE", "%s needs a field's name as a string literal", c))
	case base.Kind == types.KindNull:
		return Null(base)
	default:
		return c.Fail(fault.Script("INVALID_EXTRACT_BASE_FIELD_TYPE", "%s needs a struct, an array or a map, but %s is %s",
			c, Shorten(c.Args[0].String()), base.SQL()))
	}
}

func bindField(c *Call, holder *types.Type, name string, result func(*types.Type) *types.Type,
	get func(*vec.Vector, int) *vec.Vector,
) *Expr {
	i, names := types.IndexOf(holder.Fields, name), types.Names(holder.Fields)
	if i < 0 {
		return c.Fail(fault.Script("FIELD_NOT_FOUND", "%s has no field %s; its fields are %s", Shorten(c.Args[0].String()),
			types.QuoteName(name), Shorten(strings.Join(names, ", "))).WithHint("%s", fault.DidYouMean(name, names)))
	}
	if slices.ContainsFunc(names[i+1:], func(other string) bool { return strings.EqualFold(other, name) }) {
		return c.Fail(fault.Script("AMBIGUOUS_REFERENCE_TO_FIELDS", "%s has several fields named %s",
			Shorten(c.Args[0].String()), types.QuoteName(name)))
	}
	c.Name, c.traits = ".", c.traits&^MayBeNull|keepsNull
	if base := c.Args[0]; base.Type.Kind == types.KindStruct && !holder.Fields[i].NotNull && base.Op != OpLiteral {
		c.traits |= MayBeNull
	}
	return Cheap(c.Returns(result(holder.Fields[i].Type), func(in *Rows, args []*Expr) (*vec.Vector, error) {
		base, err := args[0].Eval(in)
		if err != nil {
			return nil, err
		}
		return get(base, i), nil
	}))
}

func fieldOfElements(array *vec.Vector, i int) *vec.Vector {
	field := array.Children[0].Field(i)
	return WithEntries(array, types.Array(field.Type), field)
}

func appendElement(f *Frame, i int) error {
	from, to := f.Args[0].Bounds(i)
	index := vec.Values[int64](f.Args[1])[i]
	if index < 0 || index >= int64(to-from) {
		return ErrArrayIndex
	}
	f.Out.AppendRow(f.Args[0].Children[0], from+int(index))
	return nil
}

// AppendMapValue looks the second argument up in the first, for EachRow.
func AppendMapValue(f *Frame, i int) error {
	entries := f.Args[0]
	for k, end := entries.Bounds(i); k < end; k++ {
		if vec.Compare(entries.Children[0], k, f.Args[1], i) == 0 {
			f.Out.AppendRow(entries.Children[1], k)
			return nil
		}
	}
	return ErrNull
}

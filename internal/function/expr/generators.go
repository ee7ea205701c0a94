package expr

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

func init() {
	RegisterGenerators(
		Func("explode explode_outer", "x", "A row for each element of an array, or entry of a map.", bindExplode),
		Func("posexplode posexplode_outer", "x", "explode, with the position from 0 first.", bindExplode),
		Func("inline inline_outer", "structs", "A row for each struct of an array, with a column for each field.", bindInline),
		Func("json_tuple", "json, key, ...", "One row with the value of each key as text.", bindJSONTuple),
		Func("stack", "n, x, ...", "The values in n rows.", bindStack),
		Func("unnest", "x, ...", "explode or inline, by the type of x. Several arrays go side by side.", bindUnnest),
	)
}

var generators = map[string]*registered{}

// RegisterGenerators adds functions that make rows. Each binds as Generator says.
func RegisterGenerators(table ...Declaration) { register(generators, "generators", table) }

// DescribeGenerators is Functions for those that make rows.
func DescribeGenerators() []Function { return describe(generators) }

// Generators returns the names that Generator knows, in order.
func Generators() []string { return slices.Sorted(maps.Keys(generators)) }

// Generator binds a function that makes rows to an array of structs, one for each row, whose fields are its columns.
// An _outer form binds as the plain one does.
func (env Env) Generator(name string, args []*Expr) (*Expr, error) {
	c := &Call{Env: env, Name: strings.TrimSuffix(name, "_outer"), Args: slices.Clone(args)}
	f := generators[name]
	if len(args) < f.fewest || len(args) > f.most {
		return nil, fault.Script("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "%s does not take %d arguments", name, len(args))
	}
	if rows := f.bind(c); c.Err == nil {
		return rows, nil
	}
	return nil, c.Err
}

func bindUnnest(c *Call) *Expr {
	if len(c.Args) > 1 {
		c.Args = []*Expr{c.Call("arrays_zip", c.Args...)}
	}
	if holdsStructs(c.Args[0].Type) {
		return bindInline(c)
	}
	return bindExplode(c)
}

func holdsStructs(t *types.Type) bool {
	return t.Kind == types.KindArray && t.Elem.Kind == types.KindStruct && len(t.Elem.Fields) > 0
}

// rowsOf returns a call that views each array or map of its argument as structs of the columns that pick returns.
func rowsOf(name string, arg *Expr, fields []types.Field, pick func(*Context, *vec.Vector) []*vec.Vector) *Expr {
	t := types.Array(types.Struct(fields...))
	return Cheap(NewCall(name, t, []*Expr{arg}, func(in *Rows, args []*Expr) (*vec.Vector, error) {
		v, err := args[0].Eval(in)
		if err != nil {
			return nil, err
		}
		rows := retyped(v, t)
		rows.Children = []*vec.Vector{{Type: t.Elem, Len: v.Children[0].Len, Children: pick(in.Context, v)}}
		return rows, nil
	}))
}

// places numbers the elements of each array or map of v, from first.
func places(ctx *Context, v *vec.Vector, first int32) *vec.Vector {
	out := ctx.New(types.Int)
	slots := vec.Extend[int32](out, v.Children[0].Len)
	for row := range v.Len {
		from, to := v.Bounds(row)
		for i := range slots[from:to] {
			slots[from+i] = first + int32(i)
		}
	}
	return out
}

func bindExplode(c *Call) *Expr {
	var fields []types.Field
	switch t := c.Args[0].Type; t.Kind {
	case types.KindArray:
		fields = []types.Field{{Name: "col", Type: t.Elem}}
	case types.KindMap:
		fields = []types.Field{{Name: "key", Type: t.Key}, {Name: "value", Type: t.Elem}}
	default:
		return c.WrongType(0, "an array or a map")
	}
	if c.Name != "posexplode" {
		return rowsOf("explode", c.Args[0], fields, func(_ *Context, v *vec.Vector) []*vec.Vector { return v.Children })
	}
	fields = slices.Insert(fields, 0, types.Field{Name: "pos", Type: types.Int})
	return rowsOf(c.Name, c.Args[0], fields, func(ctx *Context, v *vec.Vector) []*vec.Vector {
		return append([]*vec.Vector{places(ctx, v, 0)}, v.Children...)
	})
}

func bindInline(c *Call) *Expr {
	if !holdsStructs(c.Args[0].Type) {
		return c.WrongType(0, "an array of structs")
	}
	return rowsOf("inline", c.Args[0], c.Args[0].Type.Elem.Fields, elementFields)
}

func elementFields(_ *Context, array *vec.Vector) []*vec.Vector {
	structs := array.Children[0]
	fields := make([]*vec.Vector, len(structs.Children))
	for i := range fields {
		fields[i] = structs.Field(i)
	}
	return fields
}

// WithOrdinality adds to the rows of a generator a last column that counts them from 1.
func WithOrdinality(rows *Expr) *Expr {
	fields := append(slices.Clone(rows.Type.Elem.Fields), types.Field{Name: "ordinality", Type: types.Int})
	return rowsOf("with_ordinality", rows, fields, func(ctx *Context, v *vec.Vector) []*vec.Vector {
		return append(elementFields(ctx, v), places(ctx, v, 1))
	})
}

// Numbered returns the names prefix0, prefix1 and so on.
func Numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

func bindStack(c *Call) *Expr {
	const mostRows = 100_000
	if c.Args[0].Type.Kind != types.KindInt {
		return c.WrongType(0, "an INT")
	}
	count, _ := ConstantArg[int32](c, 0)
	if count < 1 || count > mostRows {
		return c.Mismatch("VALUE_OUT_OF_RANGE", "needs a number of rows from 1 to %d", mostRows)
	}
	values := c.Args[1:]
	columns := slices.Repeat([]*types.Type{types.Null}, (len(values)+int(count)-1)/int(count))
	for i, value := range values {
		if column := &columns[i%len(columns)]; (*column).Kind == types.KindNull {
			*column = value.Type
		} else if value.Type.Kind != types.KindNull && !value.Type.Equal(*column) {
			return c.Mismatch("STACK_COLUMN_DIFF_TYPES", "has both %s and %s in column %d",
				(*column).SQL(), value.Type.SQL(), i%len(columns)+1)
		}
	}
	rows := make([]*Expr, count)
	for row := range rows {
		fields := make([]*Expr, len(columns))
		for i, t := range columns {
			if fields[i] = Null(t); row*len(columns)+i < len(values) {
				fields[i] = c.Cast(values[row*len(columns)+i], t)
			}
		}
		rows[row] = Struct(Numbered("col", len(fields)), fields)
	}
	return c.Call("array", rows...)
}

func bindJSONTuple(c *Call) *Expr {
	if slices.ContainsFunc(c.Args, func(arg *Expr) bool { return arg.Type.Kind != types.KindString }) {
		return c.Mismatch("NON_STRING_TYPE", "takes only strings")
	}
	return c.Sharing(0, func(document *Expr) *Expr {
		fields := make([]*Expr, len(c.Args)-1)
		for i, key := range c.Args[1:] {
			// A path has no escapes, so a key with a quote takes the dotted form.
			path := c.Call("if", c.Call("like", key, TextLiteral("%'%")),
				c.Call("concat", TextLiteral("$."), key), c.Call("concat", TextLiteral("$['"), key, TextLiteral("']")))
			fields[i] = c.Call("get_json_object", document, path)
		}
		return c.Call("array", Struct(Numbered("c", len(fields)), fields))
	})
}

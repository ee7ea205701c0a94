package udf

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// plain is a Go function that is called once for each row.
type plain struct {
	name     string
	function reflect.Value
	params   []*gotype.Type // the last is the element of a variadic one
	result   *gotype.Type
}

// Scalar returns the binder of a Go function with one result and perhaps an error.
func Scalar(name string, function any) (Binder, error) {
	f, err := newPlain(name, function)
	if err != nil {
		return nil, err
	}
	return f.bind, nil
}

// Table is Scalar for a function whose result is a slice of rows.
func Table(name string, function any) (Binder, error) {
	f, err := newPlain(name, function)
	if err != nil {
		return nil, err
	}
	if f.result.SQL.Kind != types.KindArray {
		return nil, fault.Script("INVALID_UDF_RETURN_TYPE", "the table function %s returns %s, not a slice of rows", name, f.result.Go)
	}
	return f.bind, nil
}

func newPlain(name string, function any) (f *plain, err error) {
	f = &plain{name: name, function: reflect.ValueOf(function)}
	t := reflect.TypeOf(function)
	if f.function.Kind() != reflect.Func || f.function.IsNil() ||
		t.NumOut() != 1 && (t.NumOut() != 2 || t.Out(1) != reflect.TypeFor[error]()) {
		return nil, fault.Script("INVALID_PARAMETER_VALUE",
			"%s has to be a Go function that returns a value, or a value and an error; not %T", name, function)
	}
	for i := range t.NumIn() {
		in := t.In(i)
		if t.IsVariadic() && i == t.NumIn()-1 {
			in = in.Elem()
		}
		param, err := gotype.Of(in)
		if err != nil {
			return nil, err
		}
		f.params = append(f.params, param)
	}
	f.result, err = gotype.Of(t.Out(0))
	return f, err
}

func (f *plain) bind(env expr.Env, args []*expr.Expr) (*expr.Expr, error) {
	fixed, variadic := len(f.params), f.function.Type().IsVariadic()
	if variadic {
		fixed--
	}
	if err := checkArity(f.name, fixed, variadic, len(args)); err != nil {
		return nil, err
	}
	args, call := slices.Clone(args), boundPlain{plain: f}
	for i := range args {
		param := f.params[min(i, len(f.params)-1)]
		read, err := param.Reader(args[i].Type)
		if err != nil && !param.SQL.Contains(types.KindStruct) { // a cast would match fields by place
			if args[i], err = castArgument(env, f.name, i, args[i], param.SQL); err == nil {
				read, err = param.Reader(param.SQL)
			}
		}
		if err != nil {
			return nil, err
		}
		call.arguments = append(call.arguments, argument{param, read})
	}
	return newCall(f.name, f.result.SQL, args, call.compute), nil
}

type boundPlain struct {
	*plain
	arguments []argument
}

type argument struct {
	*gotype.Type
	read gotype.Reader
}

func (f boundPlain) compute(in *expr.Rows, args []*vec.Vector) (*vec.Vector, error) {
	values, places := make([]reflect.Value, len(args)), make([]unsafe.Pointer, len(args))
	var required []*vec.Vector // a NULL in one of these has no Go value, and makes the result NULL
	for i, arg := range f.arguments {
		holder := reflect.New(arg.Go)
		values[i], places[i] = holder.Elem(), holder.UnsafePointer()
		if !arg.Nullable() && args[i].HasNulls() {
			required = append(required, args[i])
		}
	}
	result, out := reflect.New(f.result.Go), in.New(f.result.SQL)
	call := caller(f.function, values, result)
	for row := range in.Len {
		if slices.ContainsFunc(required, func(v *vec.Vector) bool { return v.IsNull(row) }) {
			out.AppendNull()
			continue
		}
		for i, arg := range f.arguments {
			if err := arg.read(args[i], row, places[i]); err != nil {
				return nil, err
			}
		}
		if err := call(); err != nil {
			return nil, err
		}
		if err := f.result.Append(out, result.UnsafePointer()); err != nil {
			return nil, err
		}
	}
	return out, nil
}

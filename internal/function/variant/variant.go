// Package variant has the functions of VARIANT values.
package variant

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/variant"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format/json"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("variant",
		expr.Func("parse_json", "json", "The VARIANT that a JSON text spells.", bindParse),
		expr.Func("try_parse_json", "json", "parse_json, or NULL for malformed text.", expr.Trying(bindParse), expr.MayBeNull),
		expr.Func("variant_get", "variant, path[, type]",
			"The value at a path such as '$.a[0]', cast to the type; NULL if there is none. Also variant:a[0]::type.", bindGet, expr.MayBeNull),
		expr.Func("try_variant_get", "variant, path[, type]", "variant_get, with NULL for what does not fit the type.",
			expr.Trying(bindGet), expr.MayBeNull),
		expr.Func("is_variant_null", "variant", "Whether it is JSON's null. It is false for NULL.", bindIsNull, expr.NeverNull),
		expr.Func("schema_of_variant", "variant", "The type of what it holds.", func(c *expr.Call) *expr.Expr {
			return c.WantExactly(0, types.Variant).Strict(types.String, func(f *expr.Frame) error {
				return expr.FillText(f, func(dst []byte, i int) ([]byte, error) { return variant.AppendType(dst, at(f, i).Type()), nil })
			})
		}),
		expr.Func("to_variant_object", "x", "A struct, map or array as a VARIANT, in which structs and maps are objects.",
			func(c *expr.Call) *expr.Expr {
				if t := c.Args[0].Type; !t.IsNested() || !variant.Holds(t, true) || t.Contains(types.KindNull) {
					return c.Mismatch("CAST_WITHOUT_SUGGESTION", "cannot make a VARIANT of %s", t.SQL())
				}
				return c.Strict(types.Variant, expr.IntoVariant)
			}),
	)
	expr.RegisterGenerators(expr.Func("variant_explode variant_explode_outer", "variant",
		"A row of pos, key and value for each field of an object or element of an array.", bindExplode))
}

func at(f *expr.Frame, i int) variant.Value { return variant.Of(f.Args[0].Bytes(i)) }

var inspectors = sync.Pool{New: func() any { return &json.Inspector{} }}

func bindParse(c *expr.Call) *expr.Expr {
	try := c.Try
	return c.Want(types.String).Strict(types.Variant, func(f *expr.Frame) error {
		in := inspectors.Get().(*json.Inspector)
		defer inspectors.Put(in)
		return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
			dst, bad := in.ParseVariant(dst, f.Args[0].Bytes(i))
			if bad == nil || try {
				return dst, expr.Unless(bad == nil, expr.ErrNull)
			}
			return dst, expr.NewProblem("MALFORMED_RECORD_IN_PARSING", bad.Reason)
		})
	})
}

func bindIsNull(c *expr.Call) *expr.Expr {
	return expr.Cheap(c.WantExactly(0, types.Variant).Lenient(types.Boolean, func(f *expr.Frame) error {
		return expr.Fill(f, func(i int) (bool, error) { return !f.Args[0].IsNull(i) && at(f, i).Kind() == types.KindNull, nil })
	}))
}

// step is a key of an object or, if the index is not negative, an element of an array.
type step struct {
	key   string
	index int
}

var stepSyntax = regexp.MustCompile(`^(?:\.([^.\[]+)|\['([^']*)'\]|\["([^"]*)"\]|\[(\d{1,9})\])`)

func compilePath(text string) ([]step, error) {
	var path []step
	rest, ok := strings.CutPrefix(text, "$")
	for ok && rest != "" {
		m := stepSyntax.FindStringSubmatch(rest)
		if ok = m != nil; ok {
			index, _ := strconv.Atoi(cmp.Or(m[4], "-1"))
			path, rest = append(path, step{m[1] + m[2] + m[3], index}), rest[len(m[0]):]
		}
	}
	if !ok {
		return nil, fault.Data("INVALID_VARIANT_GET_PATH", "%s is not a path into a VARIANT", expr.Shorten(expr.QuoteText(text))).
			WithHint("Start with $, and go on with .name, ['name'] or [0].")
	}
	return path, nil
}

func follow(v variant.Value, path []step) (_ variant.Value, found bool) {
	for _, s := range path {
		switch kind := v.Kind(); {
		case kind == types.KindStruct && s.index < 0:
			if v, found = v.Field(s.key); !found {
				return v, false
			}
		case kind == types.KindArray && s.index >= 0 && s.index < v.Len():
			v = v.At(s.index)
		default:
			return v, false
		}
	}
	return v, true
}

func bindGet(c *expr.Call) *expr.Expr {
	t := types.Variant
	if c.WantExactly(0, types.Variant).WantExactly(1, types.String); len(c.Args) == 3 {
		name, _ := expr.ConstantArg[string](c.WantExactly(2, types.String), 2)
		var err error
		if t, err = types.Parse(name); err != nil {
			return c.Fail(fault.Script("PARSE_SYNTAX_ERROR", "in the type of %s: %s", c.Name, fault.As(err).Message()))
		} else if !expr.ReadsVariant(t) {
			return c.Mismatch("CAST_WITHOUT_SUGGESTION", "cannot cast a VARIANT to %s", t.SQL())
		}
	}
	var compiled []step
	if text, fixed := expr.LiteralValue[string](c.Args[1]); fixed {
		compiled, _ = compilePath(text)
	}
	return c.Strict(t, func(f *expr.Frame) error {
		reader, pathAt := expr.VariantReader{Frame: f}, expr.Remembering(f.Args[1], compilePath)
		return expr.EachRow(func(f *expr.Frame, i int) (err error) {
			path := compiled
			if path == nil {
				if path, err = pathAt(i); err != nil {
					return err
				}
			}
			if v, found := follow(at(f, i), path); found {
				return reader.Append(f.Out, v)
			}
			return expr.ErrNull
		})(f)
	})
}

func bindExplode(c *expr.Call) *expr.Expr {
	row := types.Struct(types.Field{Name: "pos", Type: types.Int}, types.Field{Name: "key", Type: types.String},
		types.Field{Name: "value", Type: types.Variant})
	return c.WantExactly(0, types.Variant).Strict(types.Array(row), func(f *expr.Frame) error {
		reader, rows := expr.VariantReader{Frame: f}, f.Out.Children[0]
		return expr.EachRow(func(f *expr.Frame, i int) error {
			for k, v := 0, at(f, i); v.Kind() >= types.KindArray && k < v.Len(); k++ {
				if vec.Append(rows.Children[0], int32(k)); v.Kind() == types.KindStruct {
					rows.Children[1].AppendText(v.Key(k))
				} else {
					rows.Children[1].AppendNull()
				}
				_ = reader.Append(rows.Children[2], v.At(k)) // any value fits a VARIANT
				rows.EndNested()
			}
			f.Out.EndNested()
			return nil
		})(f)
	})
}

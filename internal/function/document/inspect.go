// Package document has the functions that read and write values of JSON, CSV, XML and Avro.
package document

import (
	"sync"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format/json"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("json",
		expr.Func("get_json_object", "json, path", "The text at a path such as '$.a[0].b' or '$.a[*]'; NULL if there is none.",
			bindGetJSONObject, expr.MayBeNull),
		expr.Func("json_array_length", "json", "The number of elements of a JSON array; NULL for anything else.",
			expr.Typed(types.Int, inspecting(jsonArrayLength), types.String), expr.MayBeNull),
		expr.Func("json_object_keys", "json", "The keys of a JSON object, in order; NULL for anything else.",
			bindJSONObjectKeys, expr.MayBeNull),
	)
}

var inspectors = sync.Pool{New: func() any { return &json.Inspector{} }}

// inspecting lends a loop an inspector for one chunk.
func inspecting(run func(f *expr.Frame, in *json.Inspector) error) expr.Loop {
	return func(f *expr.Frame) error {
		in := inspectors.Get().(*json.Inspector)
		defer inspectors.Put(in)
		return run(f, in)
	}
}

func bindGetJSONObject(c *expr.Call) *expr.Expr {
	return c.Want(types.String).Strict(types.String, inspecting(func(f *expr.Frame, in *json.Inspector) error {
		pathOf := expr.Remembering(f.Args[1], func(text string) (json.Path, error) {
			path, ok := json.CompilePath(text)
			return path, expr.Unless(ok, expr.ErrNull)
		})
		return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
			path, err := pathOf(i)
			if err != nil {
				return dst, err
			}
			dst, found := in.Extract(dst, f.Args[0].Bytes(i), path)
			return dst, expr.Unless(found, expr.ErrNull)
		})
	}))
}

func jsonArrayLength(f *expr.Frame, in *json.Inspector) error {
	return expr.Fill(f, func(i int) (int32, error) {
		length, ok := in.Length(f.Args[0].Bytes(i))
		return int32(length), expr.Unless(ok, expr.ErrNull)
	})
}

func bindJSONObjectKeys(c *expr.Call) *expr.Expr {
	return c.Want(types.String).Strict(types.Array(types.String), inspecting(func(f *expr.Frame, in *json.Inspector) error {
		keys := f.Out.Children[0]
		return expr.EachRow(func(f *expr.Frame, i int) error {
			if before := keys.Len; !in.Keys(f.Args[0].Bytes(i), keys.AppendBytes) {
				keys.Truncate(before)
				return expr.ErrNull
			}
			f.Out.EndNested()
			return nil
		})(f)
	}))
}

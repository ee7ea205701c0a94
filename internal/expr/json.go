package expr

import (
	"sync"

	"github.com/mbatch-engine/mbatch/internal/format/json"
	"github.com/mbatch-engine/mbatch/internal/types"
)

func init() {
	register("json", []function{
		{"get_json_object", "json, path", "The text at a path such as '$.a[0].b' or '$.a[*]'; NULL if there is none.",
			bindGetJSONObject},
		{"json_array_length", "json", "The number of elements of a JSON array; NULL for anything else.",
			typed(types.Int, inspecting(jsonArrayLength), types.String)},
		{"json_object_keys", "json", "The keys of a JSON object, in order; NULL for anything else.",
			bindJSONObjectKeys},
	})
}

var inspectors = sync.Pool{New: func() any { return &json.Inspector{} }}

// inspecting lends a loop an inspector for one chunk.
func inspecting(run func(f *frame, in *json.Inspector) error) loop {
	return func(f *frame) error {
		in := inspectors.Get().(*json.Inspector)
		defer inspectors.Put(in)
		return run(f, in)
	}
}

func bindGetJSONObject(c *call) *Expr {
	return c.want(types.String).strict(types.String, inspecting(func(f *frame, in *json.Inspector) error {
		pathOf := remembering(f.args[1], func(text string) (json.Path, error) {
			path, ok := json.CompilePath(text)
			return path, unless(ok, errNull)
		})
		return fillText(f, func(dst []byte, i int) ([]byte, error) {
			path, err := pathOf(i)
			if err != nil {
				return dst, err
			}
			dst, found := in.Extract(dst, f.args[0].Bytes(i), path)
			return dst, unless(found, errNull)
		})
	}))
}

func jsonArrayLength(f *frame, in *json.Inspector) error {
	return fill(f, func(i int) (int32, error) {
		length, ok := in.Length(f.args[0].Bytes(i))
		return int32(length), unless(ok, errNull)
	})
}

func bindJSONObjectKeys(c *call) *Expr {
	return c.want(types.String).strict(types.Array(types.String), inspecting(func(f *frame, in *json.Inspector) error {
		keys := f.out.Children[0]
		return eachRow(func(f *frame, i int) error {
			if before := keys.Len; !in.Keys(f.args[0].Bytes(i), keys.AppendBytes) {
				keys.Truncate(before)
				return errNull
			}
			f.out.EndNested()
			return nil
		})(f)
	}))
}
